"""CloudFormation's side, against a scripted handler: which events it sends, in which stack status."""

import pytest

from cfn_rollout.runtime.values import TemplateError
from support.scripted import CLEANUP, ROLLBACK, ROLLBACK_CLEANUP, sent, thing
from support.templates import stack


def second_deploy(box, changed, name="A", **options):
    """The final status, and what was sent after the forward request."""
    box.deploy(stack(A=thing(N=1)))
    return box.deploy(stack(**{name: changed}), **options).status, sent(box, 2)


def test_create_failed(box):
    assert box.deploy(stack(A=thing(N=1, Fail="Create"))).status == "ROLLBACK_COMPLETE"
    assert sent(box, 1) == [("Delete", "P1", "1", "ROLLBACK_IN_PROGRESS")]


def test_create_cancelled_by_a_sibling(box):
    box.deploy(stack(A=thing(N=1, Ignore="Create"), B=thing("B", Fail="Create")))
    ((_, physical_id, _, status),) = [each for each in sent(box, 2) if each[2] == "1"]
    assert physical_id.startswith("app-A-")
    assert status == "ROLLBACK_IN_PROGRESS"


def test_update_gave_a_new_id(box):
    assert second_deploy(box, thing("P2", N=2)) == ("UPDATE_COMPLETE", [("Delete", "P1", "1", CLEANUP)])


@pytest.mark.parametrize(("more", "options"), [({"Fail": "Update"}, {}), ({}, {"fail_at_end": True})])
def test_update_failed_or_a_sibling_did(box, more, options):
    assert second_deploy(box, thing(N=2, **more), **options) == (
        "UPDATE_ROLLBACK_COMPLETE",
        [("Update", "P1", "1", ROLLBACK)],
    )
    assert box.custom.exchanges[-1].event["OldResourceProperties"]["N"] == "2"


@pytest.mark.parametrize(("more", "options"), [({"Fail": "Update"}, {}), ({}, {"fail_at_end": True})])
def test_a_new_id_is_deleted_in_place_of_a_reverse_update(box, more, options):
    assert second_deploy(box, thing("P2", N=2, **more), **options)[1] == [("Delete", "P2", "2", ROLLBACK_CLEANUP)]


@pytest.mark.parametrize("behaviour", [{"reverse_update_after_new_id": True}])
def test_the_other_reading_sends_a_reverse_update_too(box):
    events = second_deploy(box, thing("P2", N=2), fail_at_end=True)[1]
    assert events == [("Update", "P2", "1", ROLLBACK), ("Delete", "P2", "2", ROLLBACK_CLEANUP)]


def test_cancel_sends_only_the_reverse_update(box):
    assert second_deploy(box, thing(N=2, Ignore="Update"), cancel_after=60)[1] == [("Update", "P1", "1", ROLLBACK)]


@pytest.mark.parametrize(
    ("fails", "deleted"), [(False, ("Delete", "P1", "1", CLEANUP)), (True, ("Delete", "P2", "2", ROLLBACK_CLEANUP))]
)
def test_logical_id_renamed(box, fails, deleted):
    assert second_deploy(box, thing("P2", N=2), "B", fail_at_end=fails)[1] == [deleted]
    assert sent(box)[1] == ("Create", None, "2", "UPDATE_IN_PROGRESS")


def test_a_failed_cleanup_delete_is_tried_three_times_and_abandoned(box):
    box.deploy(stack(A=thing(Fail="Delete")))
    assert box.deploy(stack(A=thing("P2"))).status == "UPDATE_COMPLETE"
    assert [action for action, *_ in sent(box, 2)] == ["Delete"] * 3


@pytest.mark.parametrize(("timeout", "seconds"), [(None, 3600), (12, 12)])
def test_silence_times_out(box, timeout, seconds):
    events = box.deploy(stack(A=thing(Ignore="Create", ServiceTimeout=timeout))).events
    started, failed = [event for event in events if event.logical_id == "A"][:2]
    assert failed.at - started.at == seconds
    assert "did not receive a response" in failed.reason


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (thing(Reason="x" * 4096), "too long"),
        (thing(""), "Invalid PhysicalResourceId"),
        (thing("x" * 1025), "Invalid PhysicalResourceId"),
        (thing(ServiceTimeout=7200), "between 1 and 3600"),
    ],
)
def test_the_protocols_limits(box, given, reason):
    events = box.deploy(stack(A=given)).events
    assert reason in next(event.reason for event in events if event.status == "CREATE_FAILED")


def test_neither_token_nor_type_can_change(box):
    assert second_deploy(box, thing(ServiceToken="other")) == ("UPDATE_ROLLBACK_COMPLETE", [])
    with pytest.raises(TemplateError, match="Update of resource type is not permitted"):
        box.deploy(stack(A={"Type": "AWS::SNS::Topic"}))


def test_properties_arrive_as_strings(box):
    box.deploy(stack(A=thing(N={"a": [1, True, 1.30]})))
    assert sent(box)[0][2] == {"a": ["1", "true", "1.3"]}


def test_deletion_policies(box):
    kept = {"DeletionPolicy": "Retain", "UpdateReplacePolicy": "Retain"}
    for physical_id in ("P1", "P2"):
        box.deploy(stack(A={**thing(physical_id), **kept}))
    box.delete()
    assert [action for action, *_ in sent(box)] == ["Create", "Update"]


def test_dependants_are_made_last_and_deleted_first(box):
    box.deploy(stack(A=thing("A", N={"Ref": "B"}), B={**thing("B"), "DependsOn": "C"}, C=thing("C")))
    box.delete()
    assert "".join(each.event["LogicalResourceId"] for each in box.custom.exchanges) == "CBAABC"
