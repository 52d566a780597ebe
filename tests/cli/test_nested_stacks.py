"""Nested stacks in the sandbox, in `rehearse` and in `status`."""

import json
from pathlib import Path
from unittest import mock

import pytest

from cfn_rollout.templates.nested import TemplateFile
from support.templates import GROUP, job, job_resource, on_template, own_group, resource, stack, update

STACK = "AWS::CloudFormation::Stack"
BROKEN = job_resource(JobDefinitionName="broken", Typo=1)


def nest(url="child.json", **properties):
    return resource(STACK, TemplateURL=url, **properties)


def on_disk(template, name="child.json", **children):
    return {name: TemplateFile(Path(name), template, children)}


def child_of(aws):
    return next(each for each in reversed(aws.stacks) if each.parent_id)


def active(aws):
    return [each.image for each in aws.batch.revisions["report"] if each.active]


def statuses(aws, since):
    """Of the root and the child together, in order."""
    seen = [
        (state.since, "child" if each.path else "root", state.status) for each in aws.stacks for state in each.history
    ]
    return [f"{who} {status}" for at, who, status in sorted(seen) if at >= since]


def test_a_child_gets_parameters_and_tags_and_gives_outputs(aws):
    child = job({"Ref": "Image"}) | {"Parameters": {"Image": {"Type": "String"}}}
    child["Outputs"] = {"Revision": {"Value": {"Fn::GetAtt": "Job.Revision"}}}
    root = stack(Child=nest(Parameters={"Image": "v7"}, Tags=[{"Key": "own", "Value": "b"}]))
    root["Outputs"] = {"Revision": {"Value": {"Fn::Sub": "${Child.Outputs.Revision}"}}}
    deployed = aws.ok(root, children=on_disk(child), tags={"team": "a"})
    assert deployed.outputs == {"Revision": "1"}
    assert active(aws) == ["v7"]
    (described,) = aws.cloudformation.describe_stacks({"StackName": child_of(aws).id})["Stacks"]
    assert described["RootId"] == deployed.id
    assert described["ParentId"] == deployed.id
    assert child_of(aws).tags == {"team": "a", "own": "b"}
    aws.delete()
    assert child_of(aws).status == "DELETE_COMPLETE"


def test_a_child_waits_for_its_roots_cleanup(aws):
    aws.ok(stack(Child=nest()), children=on_disk(job()))
    began = aws.clock.now()
    aws.ok(stack(Child=nest()), children=on_disk(job("v2")))
    assert statuses(aws, began)[2:] == [
        "child UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
        "root UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
        "child UPDATE_COMPLETE",
        "root UPDATE_COMPLETE",
    ]


def test_a_later_failure_rolls_a_child_and_its_own_child_back(aws):
    def children(image):
        return on_disk(stack(Inner=nest("inner")), **on_disk(job(image), "inner"))

    aws.ok(stack(Child=nest()), children=children("v1"))
    aws.rolled_back(stack(Child=nest()), children=children("v2"), fail_at_end=True)
    assert [each.status for each in aws.stacks[1:]] == ["UPDATE_ROLLBACK_COMPLETE"] * 3
    assert active(aws)[-1] == "v1"
    assert child_of(aws).root_id == aws.stack().id


def test_a_failure_in_a_child_fails_the_root(aws):
    aws.ok(stack(Child=nest()), children=on_disk(job()))
    began = aws.clock.now()
    assert "[Bad]" in aws.rolled_back(stack(Child=nest()), children=on_disk(stack(Job=job_resource(), Bad=BROKEN)))
    assert statuses(aws, began)[2:] == [
        "child UPDATE_ROLLBACK_IN_PROGRESS",
        "root UPDATE_ROLLBACK_IN_PROGRESS",
        "child UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
        "root UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
        "child UPDATE_ROLLBACK_COMPLETE",
        "root UPDATE_ROLLBACK_COMPLETE",
    ]


@pytest.mark.parametrize("ending", [{"fail_at_end": True}, {"cancel_after": 2}, {"cancel_after": 4.02}])
def test_a_child_that_a_failed_update_added_is_deleted(aws, ending):
    other = resource("AWS::SQS::Queue")
    aws.ok(stack(Other=other))
    aws.rolled_back(stack(Other=other, Child=nest()), children=on_disk(job()), **ending)
    aws.settle()
    assert child_of(aws).status == "DELETE_COMPLETE"
    assert not any(each.active for listed in aws.batch.revisions.values() for each in listed)


def test_with_rollback_disabled_the_next_deploy_goes_on_with_the_same_child(aws):
    aws.deploy(stack(Child=nest()), children=on_disk(stack(Job=job_resource(), Bad=BROKEN)), disable_rollback=True)
    assert child_of(aws).status == "CREATE_FAILED"
    aws.ok(stack(Child=nest()), children=on_disk(job()))
    assert [each.status for each in aws.stacks[1:]] == ["UPDATE_COMPLETE"] * 2
    assert active(aws) == ["v1"]


def rolling(version):
    return {"template": stack(Child=nest()), "children": on_disk(update(2, LaunchTemplate=on_template(version)))}


@pytest.fixture
def group(aws):
    aws.add_group()
    aws.add_template_version()
    aws.eks.roll_seconds = lambda _: 900
    aws.ok(**rolling(1))


@pytest.fixture
def status(aws, run):
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now, sleep=aws.wait):
        yield lambda name="app": json.loads(run("status", name, "--json").stdout)


def test_a_cancel_during_a_childs_roll_takes_the_group_back(aws, group):
    aws.rolled_back(**rolling(2), cancel_after=300)
    assert child_of(aws).status == "UPDATE_ROLLBACK_COMPLETE"
    assert aws.eks.group(GROUP).values["launchTemplate"]["version"] == "1"


def test_status_shows_a_roll_in_a_child(aws, group, status):
    aws.start(**rolling(2))
    aws.wait(600)
    assert status()["nodegroups"] == status(child_of(aws).name)["nodegroups"]
    assert status()["nodegroups"][GROUP]["step"] == "rolling to launch template version 2"
    aws.settle()


def test_status_gives_the_cause_in_a_child_that_is_gone(aws, status):
    aws.deploy(stack(Child=nest()), children=on_disk(stack(Bad=BROKEN)))
    (cause,) = status()["causes"]
    assert cause.startswith(f"{child_of(aws).name}: Bad: ")
    assert "Typo" in cause


def test_status_names_what_to_skip_in_a_child(aws, group, status):
    aws.eks.failing_rolls = {2: "PodEvictionFailure"}
    assert aws.deploy(**rolling(2), fail_at_end=True).status == "UPDATE_ROLLBACK_FAILED"
    steps = status()["next_steps"]
    assert steps == status(child_of(aws).name)["next_steps"]
    skip = steps[-1].partition("--resources-to-skip ")[2].split()
    assert skip == [f"{child_of(aws).name}.Roll"]
    assert aws.continue_rollback(skip=skip).status == "UPDATE_ROLLBACK_COMPLETE"
    assert child_of(aws).status == "UPDATE_ROLLBACK_COMPLETE"


def test_fail_roll_fires_in_a_child(run):
    files = {"1.json": stack(Child=nest("a.json")), "a.json": own_group("a"), "b.json": own_group("b")}
    files["2.json"] = stack(Child=nest("b.json"))
    result = run("rehearse", "1.json", "2.json", "--fail-roll", "1", "--delete", "--json", files=files)
    report = json.loads(result.stdout)
    assert [each["status"] for each in report["deploys"]] == [
        "CREATE_COMPLETE",
        "UPDATE_ROLLBACK_COMPLETE",
        "DELETE_COMPLETE",
    ]
    failed = [each["logical_id"] for each in report["deploys"][1]["events"] if each["status"] == "UPDATE_FAILED"]
    assert failed == ["Child/Roll", "Child"]
    assert report["placeholders"] == []


KEY = "a" * 64
CDK_URL = {"Fn::Join": ["", ["https://s3.", {"Ref": "AWS::Region"}, f"/bucket/{KEY}.json"]]}


@pytest.mark.parametrize(
    "declared",
    [
        resource("AWS::Serverless::Application", Location="./child.json"),
        nest("https://bucket/x") | {"Metadata": {"aws:asset:path": "child.json"}},
        nest(CDK_URL),
    ],
)
def test_where_a_childs_template_is_found(run, declared):
    assets = {"files": {KEY: {"source": {"path": "child.json"}}}}
    files = {"root.json": stack(Child=declared), "child.json": job(), "app.assets.json": assets}
    report = json.loads(run("rehearse", "root.json", "--json", files=files).stdout)
    assert [each["name"] for each in report["job_definitions"]] == ["report"]


def test_a_child_that_is_not_on_disk_is_reported(run):
    result = run("rehearse", "root.json", files={"root.json": stack(Child=nest("https://bucket/child.json"))})
    assert "The nested stack Child is not rehearsed" in result.stdout


def test_a_template_that_includes_itself_is_refused(run):
    result = run("rehearse", "a.json", files={"a.json": stack(B=nest("b.json")), "b.json": stack(A=nest("./a.json"))})
    assert result.exit_code == 2
    assert "a.json -> b.json -> a.json" in result.stderr


@pytest.mark.parametrize(
    ("given", "words"), [({}, "no value and no default for Ids"), ({"Ids": ["a"]}, "must be given as a string")]
)
def test_a_childs_parameters_are_checked(aws, given, words):
    child = job() | {"Parameters": {"Ids": {"Type": "CommaDelimitedList"}}}
    assert words in aws.rolled_back(stack(Child=nest(Parameters=given)), children=on_disk(child))


def test_a_made_up_value_fits_a_childs_list(aws):
    child = job({"Fn::Select": [2, {"Ref": "Ids"}]}) | {"Parameters": {"Ids": {"Type": "CommaDelimitedList"}}}
    aws.ok(stack(Child=nest(Parameters={"Ids": {"Fn::ImportValue": "ids"}})), children=on_disk(child))
    assert active(aws) == ["ids-2"]
