"""What CloudFormation's read API shows, and when, seen through a real boto3 client."""

import json

import pytest
from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws as clients
from support.scripted import thing
from support.templates import stack


def described():
    return clients.client("cloudformation").describe_stacks(StackName="app")["Stacks"][0]


def newest_event(logical_id):
    events = clients.client("cloudformation").describe_stack_events(StackName="app")["StackEvents"]
    return next(event for event in events if event["LogicalResourceId"] == logical_id)


def test_a_stale_reply_misses_the_latest_status(box):
    box.deploy(stack(A=thing()))
    box.cloudformation.stale_replies = 1
    assert [described()["StackStatus"] for _ in range(2)] == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]


@pytest.mark.parametrize("behaviour", [{"stack_reads_lag_for": 60}])
def test_lagging_reads_show_no_stack_at_first_and_catch_up(box):
    box.deploy(stack(A=thing()))
    with pytest.raises(ClientError, match="does not exist"):
        described()
    box.wait(60)
    box.deploy(stack(A=thing(N=2)))
    assert described()["StackStatus"] == "CREATE_COMPLETE"
    box.wait(60)
    assert described()["StackStatus"] == "UPDATE_COMPLETE"


@pytest.mark.parametrize(
    ("behaviour", "status"),
    [({}, "UPDATE_IN_PROGRESS"), ({"rollback_moves_last_updated": True}, "UPDATE_ROLLBACK_IN_PROGRESS")],
    ids=["at the start", "at the rollback"],
)
def test_last_updated_time(box, status):
    box.deploy(stack(A=thing(N=1)))
    history = box.deploy(stack(A=thing(N=2)), fail_at_end=True).history
    moved = next(state.since for state in history if state.status == status)
    assert described()["LastUpdatedTime"].timestamp() == pytest.approx(moved, abs=0.01)


@pytest.mark.parametrize("disabled", [False, True])
def test_whether_rollback_is_disabled(box, disabled):
    box.deploy(stack(A=thing()), disable_rollback=disabled)
    assert described()["DisableRollback"] is disabled


def test_events_show_the_reason_of_a_failure_only(box):
    template = stack(A=thing("A", Reason="All is well."), B=thing("B", Fail="Create", Reason="No room."))
    events = box.deploy(template, disable_rollback=True).events
    assert "ResourceStatusReason" not in newest_event("A")
    assert [event.note for event in events if event.note] == ["All is well."]
    assert "No room." in newest_event("B")["ResourceStatusReason"]


def test_events_carry_the_type_and_the_properties_as_strings(box):
    box.deploy(stack(A=thing(N=[1, True])))
    event = newest_event("A")
    assert event["ResourceType"] == "Custom::NodegroupUpdate"
    assert json.loads(event["ResourceProperties"])["N"] == ["1", "true"]
