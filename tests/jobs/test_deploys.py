"""Custom::JobDefinitionRevision, from template to end state: creating and changing."""

import pytest

from cfn_rollout.sandbox.services.base import ServiceError
from support.templates import job, job_resource, stack

ARN = "arn:aws:batch:us-east-1:123456789012:job-definition/report"
BODIES = {
    "ecs": {
        "EcsProperties": {
            "TaskProperties": [{"Containers": [{"Image": "v1", "Essential": True, "Command": [1, "true"]}]}]
        }
    },
    "eks": {
        "EksProperties": {
            "PodProperties": {
                "HostNetwork": False,
                "Containers": [{"Image": "v1", "Resources": {"Limits": {"cpu": 1, "nvidia.com/gpu": "1"}}}],
                "Volumes": [{"Name": "scratch", "EmptyDir": {}}],
            }
        }
    },
    "multinode": {
        "Type": "multinode",
        "NodeProperties": {
            "NumNodes": 2,
            "MainNode": 0,
            "NodeRangeProperties": [{"TargetNodes": "0:", "Container": {"Vcpus": 1, "Memory": 512, "Image": "v1"}}],
        },
    },
}
REGISTERED = {
    "ecs": {
        "type": "container",
        "ecsProperties": {
            "taskProperties": [{"containers": [{"image": "v1", "essential": True, "command": ["1", "true"]}]}]
        },
    },
    "eks": {
        "type": "container",
        "eksProperties": {
            "podProperties": {
                "hostNetwork": False,
                "containers": [{"image": "v1", "resources": {"limits": {"cpu": "1", "nvidia.com/gpu": "1"}}}],
                "volumes": [{"name": "scratch", "emptyDir": {}}],
            }
        },
    },
    "multinode": {
        "type": "multinode",
        "nodeProperties": {
            "numNodes": 2,
            "mainNode": 0,
            "nodeRangeProperties": [{"targetNodes": "0:", "container": {"vcpus": 1, "memory": 512, "image": "v1"}}],
        },
    },
}


def test_the_native_type_refuses_a_job_on_the_earlier_revision(aws):
    held = aws.ok(job("0.0.0", kind="AWS::Batch::JobDefinition")).resources["Job"].physical_id
    aws.ok(job("0.0.1", kind="AWS::Batch::JobDefinition"))
    with pytest.raises(ServiceError, match="is not in ACTIVE status"):
        aws.batch.resolve(held)


def test_a_job_on_the_earlier_revision_is_accepted(aws):
    held = aws.ok(job("0.0.0")).resources["Job"].physical_id
    assert aws.ok(job("0.0.1")).resources["Job"].physical_id == f"{ARN}:2"
    assert aws.batch.resolve(held).image == "0.0.0"
    assert aws.batch.resolve("report").image == "0.0.1"
    assert not aws.step_functions.executions


@pytest.mark.parametrize("body", BODIES)
def test_each_kind_of_definition_is_registered_with_the_apis_types(aws, body):
    aws.ok(job(ContainerProperties=None, **BODIES[body]))
    assert aws.batch.resolve("report").definition == REGISTERED[body]
    assert aws.attributes("Job") == {
        "JobDefinitionArn": f"{ARN}:1",
        "JobDefinitionName": "report",
        "Revision": "1",
        "UnversionedArn": ARN,
    }


def test_going_back_makes_a_third_revision(aws):
    for image in ("a", "b", "a"):
        aws.ok(job(image))
    assert aws.active() == [1, 2, 3]
    assert aws.batch.resolve("report").image == "a"


def test_a_dropped_property_is_not_carried_over(aws):
    aws.ok(job(Timeout={"AttemptDurationSeconds": 60}))
    aws.ok(job())
    assert "timeout" not in aws.batch.resolve("report").definition


def test_a_made_up_name_is_stable_and_differs_between_stacks(aws):
    names = []
    for image, stack_name in (("v1", "app"), ("v2", "app"), ("v1", "other")):
        aws.ok(job(image, JobDefinitionName=None), stack_name)
        names.append(aws.attributes("Job", stack_name)["JobDefinitionName"])
    assert names[0] == names[1] != names[2]
    assert names[0].startswith("app-Job-")


def test_a_new_revision_has_all_the_tags(aws):
    aws.ok(job("v1", Tags={"team": "data"}), tags={"env": "prod", "team": "all"})
    aws.ok(job("v2", Tags={"team": "data"}), tags={"env": "prod", "team": "all"})
    assert aws.user_tags("report:2") == {"env": "prod", "team": "data"}
    assert len(aws.batch.find("report:2").tags) == 2 + 3


def test_a_change_of_tags_keeps_the_arn_and_other_peoples_tags(aws):
    aws.ok(job(Tags={"team": "data", "old": "x"}))
    aws.batch.tag_resource({"resourceArn": f"{ARN}:1", "tags": {"scanner": "seen"}})
    assert aws.ok(job(Tags={"team": "ml", "größe": "ß"})).resources["Job"].physical_id == f"{ARN}:1"
    assert aws.user_tags("report:1") == {"team": "ml", "größe": "ß", "scanner": "seen"}


def test_an_empty_variable_makes_no_needless_revision(aws):
    variables = [{"Name": name, "Value": value} for name, value in (("Z", "1"), ("EMPTY", ""), ("A", "2"))]
    container = {"Vcpus": 1, "Memory": 512, "Image": "v1", "Environment": variables}
    aws.ok(job(ContainerProperties=container))
    aws.ok(job(ContainerProperties=container, Tags={"a": "b"}))
    aws.ok(job(ContainerProperties=container, Retention={"KeepLast": 3}))
    assert aws.active() == [1]


@pytest.mark.parametrize(
    "typed",
    [
        {"Type": "Container"},
        {"PropagateTags": "True"},
        {"PropagateTags": "true", "SchedulingPriority": "3"},
        {"PlatformCapabilities": ["ec2"]},
        {"Tags": [{"Key": "team", "Value": "data"}]},
        {"Timeout": "", "RetryStrategy": {"Attempts": ""}},
        {"ContainerProperties": None, "containerProperties": {"vcpus": 1, "memory": 512, "image": "v1"}},
        {"ContainerProperties": {"Vcpus": 1, "Memory": 512, "Image": "v1", "JobRoleArn": "", "LinuxParameters": {}}},
    ],
    ids=str,
)
def test_another_spelling_is_the_same_definition(aws, typed):
    clean = {
        "ContainerProperties": {"Vcpus": 1, "Memory": 512, "Image": "v1"},
        "PropagateTags": True,
        "SchedulingPriority": 3,
        "PlatformCapabilities": ["EC2"],
        "Tags": {"team": "data"},
    }
    aws.ok(job(**clean))
    aws.ok(job(**{**clean, **typed}))
    assert aws.active() == [1]
    assert aws.user_tags("report:1") == {"team": "data"}


def test_bad_input_names_every_problem_and_changes_nothing(aws):
    container = {"Imgae": "v1", "Ulimits": [{"Name": "nofile", "HardLimit": "lots", "SoftLimit": 1}]}
    reason = aws.rolled_back(job(JobDefinitionName="a b", ContainerProperties=container, Retention={"KeepLast": 0}))
    assert "ContainerProperties.Imgae: unknown property. Did you mean Image?" in reason
    assert "ContainerProperties.Ulimits[0].HardLimit: expected a whole number" in reason
    assert "JobDefinitionName: must be 1 to 128" in reason
    assert "Retention.KeepLast: must be at least 1" in reason
    assert aws.world.changes == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"ContainerProperties": {"Image": "v2", "Command": ["x" * 25_000]}}, "Batch allows 24576"),
        ({"Tags": {f"k{n}": "v" for n in range(48)}}, "only 47 fit"),
        ({"Tags": {"cfn-rollout:state": "mine"}}, "taken by the provider"),
        ({"Tags": {"aws:mine": "x"}}, "Tag aws:mine is not valid"),
        ({"Type": "multinode"}, "multinode needs NodeProperties"),
        ({"ContainerProperties": "v2"}, "ContainerProperties: expected an object"),
    ],
)
def test_bad_input_fails_an_update_and_the_rollback_succeeds(aws, bad, cause):
    aws.ok(job())
    assert cause in aws.rolled_back(job("v2", **bad))
    assert aws.active() == [1]


@pytest.mark.parametrize(
    ("behaviour", "status"),
    [({}, "UPDATE_COMPLETE"), ({"new_id_counts_as_replacement": True}, "UPDATE_FAILED")],
    ids=str,
)
def test_no_revision_is_lost_with_rollback_disabled(aws, status):
    aws.ok(job("a"))
    assert aws.deploy(job("b"), disable_rollback=True).status == status
    assert aws.active() == [1, 2]


def test_a_misspelt_type_is_refused(aws):
    assert "Did you mean Custom::JobDefinitionRevision?" in aws.rolled_back(job(kind="Custom::JobDefinitionRevison"))


def test_a_revision_that_someone_deregistered_is_registered_again(aws):
    aws.ok(job())
    aws.batch.deregister_job_definition({"jobDefinition": "report:1"})
    aws.ok(job(Tags={"a": "b"}))
    assert aws.active() == [2]


@pytest.mark.parametrize("behaviour", [{}, {"native_delete_goes_by_name": True}], ids=str)
def test_a_native_definition_moves_over_in_two_deploys(aws):
    native = job_resource(kind="AWS::Batch::JobDefinition")
    aws.ok(stack(Old=native))
    aws.ok(stack(Old={**native, "DeletionPolicy": "Retain"}))
    aws.ok(job(Retention={"KeepLast": 1}))
    assert aws.active() == [1, 2]
