"""What the TypeScript JobDefinitionRevision does for the rest of the app."""

import pytest

from cfn_rollout.runtime.job_definition.properties import UNRESOLVED_SECRET
from support.cdk import of_type
from support.submitters import LICENCE, QUEUE, move_over_and_check, permitted, role_named
from support.two_stacks import a_reader_of_the_revision_follows, an_execution_outlasts_five_deploys


def test_every_submitter_keeps_every_revision_through_a_move_that_another_stack_uses(aws, ts):
    steps = [("v1", None), ("v1", {"retainNative": True}), ("v1", {}), ("v2", {})]
    move_over_and_check(aws, *(ts.stacks("submitters", *step, QUEUE, LICENCE) for step in steps))


def test_a_secure_reference_is_refused_in_the_handlers_words(ts):
    with pytest.raises(RuntimeError) as refusal:
        ts.stacks("doubtfulJob", "{{resolve:secretsmanager:db}}", {})
    assert UNRESOLVED_SECRET in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"keepLast": 3}, ["retentionIsOff"]), ({}, []), ({"retainNative": True}, ["unnamedDefinition"])],
)
def test_warnings_for_an_unnamed_definition_that_is_retained(ts, options, expected):
    warnings = ts.stacks("doubtfulJob", "v1", options)["app"]["Outputs"]["Warnings"]["Value"]
    assert [name for name in ("retentionIsOff", "unnamedDefinition") if name in warnings] == expected


def test_an_execution_outlasts_five_deploys_of_two_stacks(aws, ts):
    aws.install(FindRevisionsInUse="true")
    an_execution_outlasts_five_deploys(aws, lambda image: ts.stacks("workflowElsewhere", image, QUEUE))


def test_the_reader_follows_a_raw_override_and_synth_warns_of_what_it_cannot_see(ts):
    first, second, unseen = (ts.stacks("overriddenImage", image) for image in ("a", "b", "{{resolve:ssm:tag}}"))
    assert first["user"] != second["user"]
    assert [each["app"]["Outputs"]["Warnings"]["Value"] for each in (first, unseen)] == ["(0)", "(1)"]


def test_workflows_go_on_after_leaving(aws, ts):
    for image, options in (("a", {}), ("b", {"retainNative": True}), ("c", {"retainNative": True})):
        aws.ok(ts.stacks("leaving", image, options, QUEUE)["app"])
    active = [each.arn for name in aws.batch.revisions for each in aws.batch.active(name)]
    assert len(permitted(aws, role_named(aws, "Caller"), active)) == 3


@pytest.mark.parametrize(("image_type", "expected"), [("EKS_AL2023_NVIDIA", "EKS_NODEADM"), ("ECS_AL2023", None)])
def test_a_launch_template_gets_the_user_data_type_that_cdk_would_set(ts, image_type, expected):
    environment = ts.stacks("eksEnvironment", image_type)["app"]["Resources"]["Environment"]
    assert environment["Properties"]["ComputeResources"]["LaunchTemplate"].get("UserdataType") == expected


def test_a_stack_that_reads_only_the_revision_follows_it(aws, ts):
    a_reader_of_the_revision_follows(aws, lambda image: ts.stacks("overriddenImage", image))


def test_a_move_in_one_step_is_refused(aws, ts):
    native, ours = (ts.stacks("submitters", "v1", options, QUEUE, LICENCE)["app"] for options in (None, {}))
    aws.ok(native)
    assert "retainNative: true" in aws.rolled_back(ours)
    assert aws.active() == [1]


def test_a_retained_definition_still_hears_of_its_rollback(ts):
    (definition,) = of_type(ts.stacks("doubtfulJob", "v1", {})["app"], "Custom::JobDefinitionRevision").values()
    assert definition["DeletionPolicy"] == "RetainExceptOnCreate"
