"""Deploys of several attempts: one fails with rollback disabled, and the next succeeds or is rolled back."""

import pytest

from support.templates import job

pytestmark = pytest.mark.parametrize("behaviour", [{}, {"reverse_update_after_new_id": True}], ids=str)

TWO = {"KeepLast": 2}


def fail(aws, template):
    assert aws.deploy(template, disable_rollback=True, fail_at_end=True).status == "UPDATE_FAILED"


def test_a_failed_attempt_does_not_push_the_last_good_revision_out(aws):
    aws.ok(job("good", Retention=TWO))
    fail(aws, job("bad", Retention=TWO))
    aws.ok(job("better", Retention=TWO))
    assert aws.active() == [1, 2, 3]
    aws.ok(job("best", Retention=TWO))
    assert aws.active() == [3, 4]


@pytest.mark.parametrize("name", ["report", "other"])
@pytest.mark.parametrize("on_rollback", ["KEEP", "DEREGISTER"])
def test_a_rollback_goes_back_past_every_attempt(aws, on_rollback, name):
    policy = {"OnRollback": on_rollback}
    aws.ok(job("good", Retention=policy))
    fail(aws, job("bad", Retention=policy))
    aws.rolled_back(job("worse", Retention=policy, JobDefinitionName=name), fail_at_end=True)
    assert aws.stack().resources["Job"].physical_id == aws.batch.resolve("report:1").arn
    assert aws.batch.resolve("report").image == "good"


def test_a_cancelled_attempt_under_a_third_name_is_rolled_back(aws):
    aws.ok(job("good"))
    fail(aws, job("bad", JobDefinitionName="other"))
    aws.rolled_back(job("worse"), cancel_after=1.02)
    aws.settle()
    assert aws.stack().resources["Job"].physical_id == aws.batch.resolve("report:1").arn
