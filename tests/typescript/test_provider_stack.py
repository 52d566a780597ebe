"""RolloutProviderStack: the provider's own template, deployed by a TypeScript app."""

import hashlib
import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from cfn_rollout.deploy import bundle, template
from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.runtime.values import stringified
from support.templates import job

ROLE = "arn:aws:iam::123456789012:role/"


@pytest.fixture
def stacks(ts):
    return lambda *call: ts.stacks(*call, module="provider-apps")


def take_over(aws, synthesised):
    """Over the stack that `install` made."""
    return json.loads(aws.ok(synthesised["rollout"], "provider").outputs["Settings"])


def test_one_app_deploys_the_provider_and_what_needs_it(aws, stacks):
    token = aws.stack("provider").outputs["ServiceToken"]
    for key in "ab":
        synthesised = stacks("both", key)
        settings = take_over(aws, synthesised)
        aws.ok(expand(synthesised["app"]).template)
    assert (aws.rolls, aws.batch.resolve("report:1").image, aws.batch.resolve("report").image) == (1, "a", "b")
    assert aws.stack("provider").outputs["ServiceToken"] == token
    assert settings["PassRoleArns"] == [f"{ROLE}app-ContainerExecutionRo*", f"{ROLE}app-NodesNodeGroupRole7B*"]
    assert (settings["TransformName"], settings["FindRevisionsInUse"]) == ("CfnRollout", "false")


def test_it_has_the_resources_that_install_deploys(aws, stacks):
    def deployed():
        found = {name: stringified(each.properties) for name, each in aws.stack("provider").resources.items()}
        return found | {"Function": found["Function"] | {"Code": None}}

    parameters = {
        "JobDefinitionNames": "a,b-*",
        "ClusterNames": "",
        "PassRoleArns": f"{ROLE}jobs",
        "FindRevisionsInUse": "true",
        "LogRetentionDays": 7,
        "PermissionsBoundaryArn": "arn:aws:iam::123456789012:policy/boundary",
        "ExportName": "other",
        "TransformName": "CfnRolloutOther",
    }
    assert parameters.keys() == template.PARAMETERS.keys() - {"CodeBucket", "CodeKey"}
    aws.install(**parameters)
    installed = deployed()
    props = {name[0].lower() + name[1:]: value for name, value in parameters.items()}
    props |= {"jobDefinitionNames": ["a", "b-*"], "clusterNames": [], "passRoleArns": [f"{ROLE}jobs"]}
    take_over(aws, stacks("alone", props | {"findRevisionsInUse": True}))
    assert deployed() == installed
    assert aws.stack("provider").exports.keys() == {"other"}


def test_it_may_read_a_stacks_template_to_restore_a_drained_group(aws, stacks):
    take_over(aws, stacks("both", "a"))
    assert "cloudformation:GetTemplate" in aws.guard.granted(aws.stack("provider"))


def test_the_package_carries_the_zip_and_the_template(ts):
    files = Path(ts.folder, "node_modules/cfn-rollout/provider")
    assert hashlib.sha256((files / "provider.zip").read_bytes()).digest() == hashlib.sha256(bundle.build()).digest()
    assert (files / "provider.yaml").read_text() == template.as_yaml()


def test_each_kind_of_role_is_named_without_a_reference(aws, stacks):
    synthesised = stacks("roles")
    passed = take_over(aws, synthesised)["PassRoleArns"]
    assert [each.rpartition(":role/")[2] for each in passed] == [
        "given",
        "jobs/n-us-east-1",
        "imported",
        "a-stack-with-a-rathe*-Foreign10987019*",
        "app*-DContainerExecutionR*",
        "nodes",
    ]
    assert "passRoleArns of rollout" in synthesised["app"]["Outputs"]["Warnings"]["Value"]


@pytest.mark.parametrize("name", ["app--prod", "a---name--that--is--longer--than--its--share"])
def test_a_role_is_matched_with_and_without_collapsed_hyphens(aws, stacks, name):
    patterns = take_over(aws, stacks("hyphens", name))["PassRoleArns"]

    def is_passed(stack):
        role = f"{ROLE}{stack[:25]}-{'JobContainerExecutionRole0123ABCD'[:25]}-AbCdEf012345"
        return any(fnmatchcase(role, each) for each in patterns)

    assert is_passed(name)
    assert is_passed(re.sub("-+", "-", name))
    assert not is_passed(name.replace("--", "-other-", 1))


def test_by_itself_it_passes_a_strict_synth(ts):
    ts.stacks("alone", {}, module="provider-apps")
    assert ts.warnings == []


@pytest.mark.parametrize(("count", "patterns"), [(30, 30), (70, 1)])
def test_many_roles_fit_into_the_providers_policy(aws, stacks, count, patterns):
    assert len(take_over(aws, stacks("many", count))["PassRoleArns"]) == patterns


def test_a_prop_may_come_from_another_stack(aws, stacks):
    synthesised = stacks("imported")
    assert "Conditions" not in synthesised["rollout"]
    role = next(iter(aws.ok(synthesised["app"]).resources.values()))
    assert take_over(aws, synthesised)["PassRoleArns"] == [role.attributes["Arn"]]


def test_keep_while_in_use_brings_its_rights(aws, stacks):
    synthesised = stacks("both", "a", {}, {"keepLast": 1, "keepWhileInUse": True})
    assert take_over(aws, synthesised)["FindRevisionsInUse"] == "true"
    aws.ok(expand(synthesised["app"]).template)


def test_a_pipeline_prepares_the_app_after_the_provider_is_deployed(stacks):
    resources = stacks("pipeline")["app"]["Resources"].values()
    (stages,) = (each["Properties"]["Stages"] for each in resources if each["Type"] == "AWS::CodePipeline::Pipeline")
    order = {each["Name"]: each["RunOrder"] for each in stages[-1]["Actions"]}
    assert order["rollout.Deploy"] < order["app.Prepare"]
    assert stages[-2]["Name"] == "Assets"


def test_install_leaves_it_alone_and_plan_knows_its_rights(aws, stacks, run, tmp_path):
    take_over(aws, stacks("alone", {"jobDefinitionNames": ["etl-*"]}))
    assert "Upgrade it with `cdk deploy`" in run("install", "--stack-name", "provider").output
    (tmp_path / "app.json").write_text(json.dumps(job()))
    shown = run("plan", tmp_path / "app.json", "--stack", "app", "--json").stdout
    assert "RolloutProviderStack provider first, with jobDefinitionNames" in shown


ERRORS = {
    "is in another stage": ("elsewhere", "stage"),
    "its region is eu-west-1": ("elsewhere", "region"),
    "a stack of its own": ("elsewhere", "inside"),
    "Call serve": ("servedTooLate",),
    "it needs the macro": ("both", "a", {"transformName": ""}),
    "starts with CfnRollout": ("alone", {"transformName": "Other"}),
    "needs findRevisionsInUse": ("both", "a", {"findRevisionsInUse": False}, {"keepWhileInUse": True}),
    "Give ARNs": ("alone", {"passRoleArns": ["jobs"]}),
}


@pytest.mark.parametrize("cause", ERRORS)
def test_what_cannot_work_fails_at_synth(stacks, cause):
    with pytest.raises(RuntimeError, match=cause):
        stacks(*ERRORS[cause])
