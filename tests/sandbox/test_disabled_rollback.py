"""Deploys that fail with rollback disabled, and what the next deploy or `rollback-stack` makes of them."""

import pytest

from cfn_rollout.runtime.values import TemplateError
from support.scripted import CLEANUP, ROLLBACK, ROLLBACK_CLEANUP, sent, thing
from support.templates import resource, stack

FORWARD = "UPDATE_IN_PROGRESS"


@pytest.fixture
def behaviour():
    """Most of this is easier to see without the failed resource's own reverse Update."""
    return {"failed_resource_rolls_back": False}


def fail(box, **resources):
    assert box.deploy(stack(**resources), disable_rollback=True).status == "UPDATE_FAILED"


def test_siblings_go_on_and_dependants_do_not_start(box):
    def template(number, **more):
        return {
            "A": thing("A", N=number, **more),
            "AfterA": {**thing("AfterA", N=number), "DependsOn": "A"},
            "B": thing("B", N=number),
            "AfterB": {**thing("AfterB", N=number), "DependsOn": "B"},
        }

    box.deploy(stack(**template(1)))
    fail(box, **template(2, Fail="Update"))
    assert sorted(physical_id for _, physical_id, *_ in sent(box, 4)) == ["A", "AfterB", "B"]


@pytest.mark.parametrize("number", [1, 2], ids=["as it was", "as it should be"])
def test_the_next_deploy_calls_the_failed_resource_alone(box, number):
    box.deploy(stack(A=thing("A", N=1), B=thing("B", N=1)))
    fail(box, A=thing("A", N=2, Fail="Update"), B=thing("B", N=2))
    assert box.deploy(stack(A=thing("A", N=number), B=thing("B", N=2))).status == "UPDATE_COMPLETE"
    assert sent(box, 4) == [("Update", "A", str(number), FORWARD)]


def test_a_rollback_undoes_every_attempt(box):
    box.deploy(stack(A=thing("A", N=1), B=thing("B", N=1)))
    fail(box, A=thing("A", N=2), B=thing("B", N=2, Fail="Update"), C=thing("C"))
    fail(box, A=thing("A", N=2), B=thing("B", N=3, Fail="Update"), C=thing("C"))
    first = len(box.custom.exchanges)
    assert box.roll_back().status == "UPDATE_ROLLBACK_COMPLETE"
    assert sorted(sent(box, first)) == [
        ("Delete", "C", None, ROLLBACK_CLEANUP),
        ("Update", "A", "1", ROLLBACK),
        ("Update", "B", "1", ROLLBACK),
    ]


def test_a_later_deploy_with_rollback_on_undoes_the_earlier_attempt_too(box):
    box.deploy(stack(A=thing("A", N=1), B=thing("B", N=1)))
    broken = {"A": thing("A", N=2), "B": thing("B", N=2, Fail="Update")}
    fail(box, **broken)
    assert box.deploy(stack(**broken)).status == "UPDATE_ROLLBACK_COMPLETE"
    assert sorted(sent(box, 5)) == [("Update", "A", "1", ROLLBACK), ("Update", "B", "1", ROLLBACK)]


def test_ids_that_failed_attempts_replaced_are_deleted_once_a_deploy_works(box):
    box.deploy(stack(A=thing("P1"), B=thing("B")))
    fail(box, A=thing("P2"), B=thing("B", Fail="Update"))
    assert box.deploy(stack(A=thing("P3"), B=thing("B"))).status == "UPDATE_COMPLETE"
    deleted = sorted(each for each in sent(box) if each[0] == "Delete")
    assert deleted == [("Delete", "P1", None, CLEANUP), ("Delete", "P2", None, CLEANUP)]


def test_a_failed_create_rolls_back_to_nothing(box):
    template = stack(A=thing("A", Fail="Create"), B=thing("B"))
    assert box.deploy(template, disable_rollback=True).status == "CREATE_FAILED"
    assert box.roll_back().status == "ROLLBACK_COMPLETE"
    assert sorted(each[:2] for each in sent(box, 2)) == [("Delete", "A"), ("Delete", "B")]


def test_only_a_failed_stack_can_be_rolled_back(box):
    box.deploy(stack(A=thing()))
    with pytest.raises(TemplateError, match="CREATE_COMPLETE state"):
        box.roll_back()


@pytest.mark.parametrize(
    ("behaviour", "reverse"),
    [({"failed_resource_rolls_back": False}, []), ({}, [("Update", "P1", "1", FORWARD)])],
    ids=["left as it failed", "rolled back alone"],
)
def test_the_lone_reverse_update(box, reverse):
    box.deploy(stack(A=thing(N=1)))
    fail(box, A=thing(N=2, Fail="Update"))
    assert sent(box, 2) == reverse


def test_replacement_is_refused(box):
    box.deploy(stack(P=resource("AWS::SSM::Parameter", Type="String", Name="a", Value="1")))
    fail(box, P=resource("AWS::SSM::Parameter", Type="String", Name="b", Value="1"))
    assert box.parameters.get("b") is None
