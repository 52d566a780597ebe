"""The construct, added to a deployed native definition without retain_native."""

import functools
import json

import aws_cdk as cdk
import pytest

import cfn_rollout_cdk
from support.cdk import ecs_job, only, synth
from support.linting import findings
from support.planning import planned
from support.released import V0_3

OURS = "Custom::JobDefinitionRevision"
ADVICE = "retainNative: true (Python: retain_native=True)"


@pytest.fixture
def behaviour():
    return {"native_delete_goes_by_name": True}


@functools.cache
def app(form, name="report", *, is_released=False, policy=None):
    library = V0_3.module("cfn_rollout_cdk") if is_released else cfn_rollout_cdk

    def build(stack):
        job = ecs_job(stack, name=name)
        if form != "native":
            library.JobDefinitionRevision(stack, "Revisions", job_definition=job, retain_native=form == "retained")
        if policy:
            cdk.RemovalPolicies.of(job).apply(policy)

    return synth(build)


def errors(template, previous):
    return [each for each in findings(template, previous) if each.startswith("E")]


def test_it_is_refused_and_each_command_says_so_beforehand(aws, run):
    aws.ok(app("native"))
    (error,) = errors(app("ours"), app("native"))
    assert error.startswith("E9115")
    assert ADVICE in json.dumps(planned(aws, app("ours"))["failures"])
    rehearsed = run("rehearse", "1.json", "2.json", "--json", files={"1.json": app("native"), "2.json": app("ours")})
    assert "takes two deploys" in rehearsed.stdout
    reason = aws.rolled_back(app("ours"))
    assert "may deregister report:1" in reason
    assert ADVICE in reason
    assert "jobDefinitionName" not in reason
    assert [each.active for each in aws.batch.revisions["report"]] == [True]


def test_the_refusal_gives_a_generated_name(aws):
    aws.ok(app("native", None))
    (deployed,) = aws.batch.revisions
    assert f"pass '{deployed}' as jobDefinitionName" in aws.rolled_back(app("ours", None))
    assert (list(aws.batch.revisions), aws.active(deployed)) == ([deployed], [1])


def test_a_retry_with_rollback_disabled_is_refused_too(aws):
    aws.ok(app("native"))
    for _ in range(2):
        assert aws.deploy(app("ours"), disable_rollback=True).status == "UPDATE_FAILED"
        assert ADVICE in " ".join(aws.failures())
    assert aws.active() == [1]


@pytest.mark.parametrize(
    "behaviour", [{"native_delete_goes_by_name": True, "native_retag_registers": each} for each in (False, True)]
)
def test_two_steps_pass_and_so_do_leaving_and_coming_back(aws):
    aws.ok(app("native"))
    for before, after in (("native", "retained"), ("retained", "ours"), ("ours", "retained"), ("retained", "ours")):
        assert errors(app(after), app(before)) == []
        aws.ok(app(after))
    assert all(each.active for each in aws.batch.revisions["report"])


def test_plan_sees_the_tag(aws):
    aws.ok(app("retained"))
    assert planned(aws, app("ours"))["failures"] == []


def test_a_new_definition_in_an_old_stack_passes_though_its_name_is_in_use(aws):
    aws.register_by_hand()
    aws.ok(synth(lambda stack: cdk.CfnWaitConditionHandle(stack, "Other")))
    aws.ok(app("ours"))
    assert aws.active() == [1, 2]


def test_what_0_3_retained_needs_its_tag_first(aws):
    untagged = app("retained", is_released=True)
    aws.ok(untagged)
    (error,) = errors(app("ours"), untagged)
    assert "lacks the tag cfn-rollout:retained" in error
    assert "even if it is retained already" in aws.rolled_back(app("ours"))
    aws.ok(app("retained"))
    aws.ok(app("ours"))
    assert aws.active() == [1, 2]


def test_what_0_3_moved_over_keeps_its_id_and_its_revision(aws):
    released = app("ours", is_released=True)
    aws.guard.other_code[only(released, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_3.handler
    aws.ok(app("retained", is_released=True))
    aws.ok(released)
    assert only(app("ours"), OURS)[0] == only(released, OURS)[0]
    assert errors(app("ours"), released) == []
    aws.rolled_back(app("ours"), fail_at_end=True)
    aws.ok(app("ours"))
    assert [each.active for each in aws.batch.revisions["report"]] == [True, True]


def test_no_removal_policy_makes_the_tag_untrue(aws):
    aws.ok(app("retained", policy=cdk.RemovalPolicy.DESTROY))
    aws.ok(app("ours"))
    assert aws.active() == [1, 2]
