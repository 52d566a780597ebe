"""A job that names no revision runs the code that the stack holds, or last held."""

import pytest

from cfn_rollout.sandbox.services.base import ServiceError
from support.holders import HOLDERS
from support.templates import job, job_resource, stack

MONTH = {"KeepForDays": 30}
HIDING = pytest.mark.parametrize("behaviour", [{"rollback_obeys_deletion_policy": True}], ids=["retain hides"])
TOPIC = {"Type": "AWS::SNS::Topic"}


def runs(aws):
    return aws.batch.resolve("report").image


def retained(image, logical_id="Job", policy="Retain", **more):
    return stack(
        Topic=TOPIC, **{logical_id: {**job_resource(image, Retention=MONTH, **more), "DeletionPolicy": policy}}
    )


def fail_with_no_copy(aws, template, code="AccessDeniedException", meanwhile=lambda: None, times=1000):
    before, deploy = aws.active(), aws.start(template, fail_at_end=True)
    while aws.active() == before:
        aws.wait(0.01)
    aws.fail_calls("RegisterJobDefinition", ServiceError(code, "No"), times=times)
    meanwhile()
    aws.clock.env.run(deploy)
    assert aws.stack().status == "UPDATE_ROLLBACK_COMPLETE"


@pytest.mark.parametrize("code", ["ClientException", "AccessDeniedException"])
def test_the_failed_revision_is_retired_if_no_copy_can_be_registered(aws, code):
    aws.ok(job("good", Retention=MONTH))
    fail_with_no_copy(aws, job("bad", Retention=MONTH), code)
    assert aws.active() == [1]


def test_a_right_that_is_slow_to_come_back_costs_no_revision(aws):
    aws.ok(job("good"))
    fail_with_no_copy(aws, job("bad"), times=3)
    assert aws.active() == [1, 2, 3]


@pytest.mark.parametrize(("holder", "left"), [("report:2", [1, 2]), ("report:1", [1])])
def test_only_a_holder_of_the_failed_revision_keeps_it_on_top(aws, holder, left):
    aws.install(FindRevisionsInUse="true")
    aws.ok(job("good", Retention={"KeepWhileInUse": True}))
    hold = HOLDERS["state machine"]
    fail_with_no_copy(aws, job("bad", Retention={"KeepWhileInUse": True}), meanwhile=lambda: hold(aws, holder))
    assert aws.active() == left


@HIDING
def test_retain_except_on_create_lets_the_rollback_through(aws):
    aws.ok(retained("good", policy="RetainExceptOnCreate"))
    aws.rolled_back(retained("bad", policy="RetainExceptOnCreate"), fail_at_end=True)
    assert runs(aws) == "good"


NEXT_REQUESTS = {
    "new tags": lambda aws: aws.ok(retained("good", Tags={"team": "a"})),
    "bad input": lambda aws: aws.rolled_back(retained("good", Typo=1)),
    "a rename": lambda aws: aws.ok(retained("good", JobDefinitionName="other")),
    "a rollback that deregisters": lambda aws: aws.rolled_back(
        stack(Topic=TOPIC, Job=job_resource("worse", Retention={"OnRollback": "DEREGISTER"})), fail_at_end=True
    ),
}


@HIDING
@pytest.mark.parametrize("failed_id", ["Job", "Renamed"])
@pytest.mark.parametrize("request_", NEXT_REQUESTS.values(), ids=NEXT_REQUESTS)
def test_the_next_request_mends_a_rollback_that_retain_hid(aws, request_, failed_id):
    aws.ok(retained("good"))
    aws.rolled_back(retained("bad", failed_id), fail_at_end=True)
    assert runs(aws) == "bad"

    request_(aws)

    assert runs(aws) == "good"
    assert {1, 2} <= set(aws.active())


@HIDING
@pytest.mark.parametrize("leave", [lambda aws: aws.delete(), lambda aws: aws.ok(stack(Topic=TOPIC))])
def test_so_does_the_resources_last_delete(aws, leave):
    aws.ok(retained("good", policy="Delete"))
    aws.rolled_back(retained("bad"), fail_at_end=True)

    leave(aws)

    assert runs(aws) == "good"
    assert {1, 2} <= set(aws.active())


def test_the_name_goes_back_to_a_resource_that_still_holds_it(aws):
    first = job_resource("first")
    aws.ok(stack(First=first, Second={**job_resource("second"), "DependsOn": "First"}))
    aws.ok(stack(First=first))
    assert runs(aws) == "first"


def test_what_was_registered_by_hand_stays_on_top(aws):
    aws.ok(job("good"))
    aws.register_by_hand()
    aws.ok(job("good", Tags={"team": "a"}))
    assert runs(aws) == "by-hand"


def test_the_last_revision_stays_with_one_that_is_held(aws):
    aws.install(FindRevisionsInUse="true")
    for image in "abc":
        aws.ok(job(image, Retention={"KeepWhileInUse": True}))
    aws.rolled_back(job("bad", Retention={"KeepWhileInUse": True}), fail_at_end=True)
    HOLDERS["job"](aws, "report:1")
    aws.delete()
    assert aws.active() == [1, 3, 5]
