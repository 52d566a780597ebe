"""`revisions` against CloudFormation and ECR: what was left behind, what may go, and which images are gone."""

import json
from types import SimpleNamespace

import boto3
import pytest
from moto.ecr.models import ecr_backends

from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.templates.reading import read_template
from support.templates import CASES, job, job_resource, stack

DAY = 86400
DENIED = ServiceError("AccessDenied", "not authorized", 403)
TOPIC = {"Type": "AWS::SNS::Topic"}
REPOSITORY = "123456789012.dkr.ecr.us-east-1.amazonaws.com/team/report"


def retained(image, **retention):
    resource = job_resource(image, Retention=retention or None)
    return stack(Job={**resource, "UpdateReplacePolicy": "Retain", "DeletionPolicy": "Retain"})


def hold(owner, logical_id, kind, physical_id):
    """The sandbox neither imports nor nests."""
    owner.resources[logical_id] = Deployed(logical_id, kind, {}, physical_id=physical_id)
    owner.resource_statuses[logical_id] = "CREATE_COMPLETE"


@pytest.fixture
def listed(run):
    def column(key, *arguments):
        return [each[key] for each in json.loads(run("revisions", *(arguments or ["report"]), "--json").output)]

    return column


@pytest.fixture
def prune(run):
    return lambda *more: run("revisions", "report", "--prune", "--yes", *more)


@pytest.fixture
def three_retained(aws):
    for image in "abc":
        aws.ok(retained(image, KeepLast=2))


@pytest.mark.usefixtures("three_retained")
class TestLeftBehind:
    def test_only_what_the_stack_holds_is_current(self, listed):
        assert listed("state") == ["left behind", "left behind", "current"]

    def test_prune_goes_by_retention(self, aws, prune):
        prune()
        assert aws.active() == [2, 3]
        prune("--all")
        assert aws.active() == [3]

    @pytest.mark.parametrize("days", [0, 100])
    def test_the_stack_is_gone(self, aws, listed, prune, days):
        aws.delete()
        aws.wait(days * DAY + 1)
        assert listed("state") == ["left behind"] * 3
        prune()
        assert aws.active() == []

    def test_a_deleted_stack_is_found_by_name(self, aws, listed):
        aws.delete()
        assert listed("revision", "--stack", "app") == [1, 2, 3]

    def test_one_that_another_stack_imported_stays(self, aws, prune):
        aws.delete()
        hold(
            aws.ok(stack(Topic=TOPIC), "successor"), "Job", "AWS::Batch::JobDefinition", aws.batch.find("report:3").arn
        )
        prune("--all")
        assert aws.active() == [3]

    def test_a_stack_that_the_list_misses_keeps_its_revision(self, aws, prune, monkeypatch):
        monkeypatch.setattr(aws.cloudformation, "list_stacks", lambda _: {"StackSummaries": []})
        prune("--all")
        assert 3 in aws.active()

    def test_a_failed_stack_can_still_roll_back(self, aws, prune):
        aws.deploy(retained("d", KeepLast=1), fail_at_end=True, disable_rollback=True)
        assert "app is UPDATE_FAILED and may roll back" in prune("--all").output
        assert aws.active() == [1, 2, 3, 4]

    def test_nothing_goes_during_a_deploy(self, aws, listed, prune):
        aws.start(retained("d", KeepLast=1))
        aws.wait(1)
        prune("--all")
        assert listed("state") == ["undecided", "undecided", "current"]

    def test_a_nested_stack_waits_for_its_root(self, aws, prune):
        root = aws.deploy(stack(Topic=TOPIC), "root", fail_at_end=True, disable_rollback=True)
        aws.stack().root_id = root.id
        prune("--all")
        assert aws.active() == [1, 2, 3]

    @pytest.mark.parametrize(
        "operation",
        ["ListStacks", "DescribeStacks", "ListStackResources", "DescribeStackResources", "DescribeStackEvents"],
    )
    def test_what_was_not_checked_stays(self, aws, run, prune, operation):
        aws.fail_calls(operation, DENIED, times=99)
        assert "Did not check which revisions" in run("revisions", "report").output
        prune("--all")
        assert aws.active() == [1, 2, 3]

    def test_a_policy_that_cannot_be_read_protects(self, aws, prune):
        aws.batch.deregister_job_definition({"jobDefinition": "report:3"})
        prune()
        assert aws.active() == [1, 2]


def test_the_field_case(aws, listed):
    for tag in "abc":
        aws.ok(read_template(CASES / "job-retain.yaml"), parameters={"Tag": tag})
    assert listed("state", "kept") == ["left behind", "left behind", "current"]
    assert listed("is_protected", "kept") == [True, True, False]


def test_days_count_from_the_deploy_that_left_it(aws, prune, monkeypatch):
    monkeypatch.setattr("cfn_rollout.live.revision_listing.time", SimpleNamespace(time=aws.clock.now))
    for image in "abc":
        aws.wait(20 * DAY)
        aws.ok(retained(image, KeepForDays=15))
    prune()
    assert aws.active() == [2, 3]


def test_a_failed_deploys_policy_does_not_count(aws, listed, prune):
    for image in "ab":
        aws.ok(job(image, Retention={"KeepForDays": 30}))
    aws.fail_calls("TagResource", ServiceError("ClientException", "refused"), times=99)
    aws.deploy(job("bad", Retention={"KeepLast": 1}), fail_at_end=True)
    assert listed("state")[1:3] == ["current", "left behind"]
    prune()
    assert aws.active()[:2] == [1, 2]


def test_a_stack_with_nested_renamed_and_shared_definitions(aws, run, listed):
    for name in ("old", "report"):
        aws.ok(job(JobDefinitionName=name))
    for image in "ab":
        aws.ok(job(image, JobDefinitionName="inner"), "child")
        aws.ok(job(image), "neighbour")
    aws.register_by_hand("unrelated")
    hold(aws.stack(), "Child", "AWS::CloudFormation::Stack", aws.stack("child").id)
    assert listed("name", "--stack", "app") == ["inner", "inner", "old", "report", "report", "report"]
    assert "Retired: inner:1, old:1." in run("revisions", "--stack", "app", "--prune", "-y").output
    assert aws.active() == [1, 2, 3]


@pytest.mark.parametrize("arguments", [[], ["report", "--stack", "provider"], ["--stack", "nope"]])
def test_one_name_or_one_stack_that_exists(aws, run, arguments):
    assert run("revisions", *arguments).exit_code == 2


@pytest.fixture
def push(aws):
    def pushed(tag, region="us-east-1"):
        ecr = boto3.client("ecr", region_name=region)
        ecr.create_repository(repositoryName="team/report")
        manifest = {"schemaVersion": 2, "mediaType": "application/vnd.docker.distribution.manifest.v2+json"}
        body = json.dumps({**manifest, "layers": []})
        return ecr.put_image(repositoryName="team/report", imageManifest=body, imageTag=tag)["image"]["imageId"]

    yield pushed
    ecr_backends.reset()


def register(aws, kind="container", **body):
    aws.batch.register_job_definition({"jobDefinitionName": "report", "type": kind, **body})


def test_a_kept_revision_whose_image_was_collected(aws, push, run):
    push("b")
    for tag in "ab":
        aws.ok(job(f"{REPOSITORY}:{tag}"))
    _, old, new = run("revisions", "report").output.splitlines()
    assert "its image is gone" in old
    assert "gone" not in new


def test_tags_digests_regions_and_other_registries(aws, push, listed):
    digest = push("latest")["imageDigest"]
    push("far", "eu-west-1")
    expected = {
        REPOSITORY: "present",
        f"{REPOSITORY}:moved@{digest}": "present",
        f"{REPOSITORY}@sha256:{'0' * 64}": "gone",
        f"{REPOSITORY}:far": "gone",
        f"{REPOSITORY.replace('us-east-1', 'eu-west-1')}:far": "present",
        f"{REPOSITORY}-deleted:a": "gone",
        "busybox:1": "not checked",
    }
    for image in expected:
        register(aws, containerProperties={"image": image, "vcpus": 1, "memory": 512})
    assert {each["image"]: each["status"] for (each,) in listed("images")} == expected


def test_another_accounts_registry_that_may_not_be_read(aws, run):
    for tag in "ab":
        aws.ok(job(f"{REPOSITORY.replace('123456789012', '999999999999')}:{tag}"))
    aws.fail_calls("DescribeImages", ServiceError("AccessDeniedException", "not authorized"))
    output = run("revisions", "report").output
    assert "Did not check the image 999999999999" in output
    assert "gone" not in output
    assert [each["registryId"] for each in aws.calls("DescribeImages")] == ["999999999999"]


def test_every_container_counts(aws, listed):
    ecs = {"ecsProperties": {"taskProperties": [{"containers": [{"image": "a"}, {"image": "b"}]}]}}
    pod = {"initContainers": [{"image": "d"}], "containers": [{"image": "c"}], "metadata": {"labels": {"image": "no"}}}
    eks = {"eksProperties": {"podProperties": pod}}
    register(aws, **ecs)
    register(aws, **eks)
    plain = {"container": {"image": "e", "vcpus": 1, "memory": 512}}
    register(aws, "multinode", nodeProperties={"nodeRangeProperties": [plain, ecs, eks]})
    assert ["".join(each["image"] for each in images) for images in listed("images")] == ["ab", "cd", "eabcd"]


def test_a_role_with_only_batchs_rights_still_prunes_released_revisions(aws, run):
    for image in "abc":
        aws.ok(job(image))
    aws.fail_calls("ListStacks", DENIED, times=99)
    assert run("revisions", "report", "--prune", "--yes").exit_code == 0
    assert aws.active() == [3]
