"""Random histories that found a fault, shrunk. The operator holds each step to the guarantees."""

import pytest

from support.nodegroup_model.operator import Operator
from support.nodegroup_model.spec import Spec, Trouble


def test_a_link_added_after_a_roll_by_hand_says_what_the_group_lacks(aws):
    operator = Operator(aws, web=Spec(links=2))
    operator.deploy()
    operator.roll_by_hand("web", key="hotfix")
    operator.label_by_hand("web", tier="red")
    operator.edit("web", links=3)
    operator.deploy()
    warnings = aws.attributes("webRoll3")["Warnings"]
    assert "lacks the change of Labels.tier; the roll to launch template version 1" in warnings
    assert operator.live("web")["key"] == "hotfix"


@pytest.mark.parametrize("readings", [{"rollback_resolves_anew": False}])
def test_links_that_catch_up_with_a_rollback_say_what_the_group_lacks(aws):
    operator = Operator(aws, web=Spec(links=2))
    operator.deploy()
    operator.roll_by_hand("web", key="hotfix")
    operator.edit("web", key="hotfix")
    operator.deploy(Trouble(fail_at_end=True))
    operator.deploy()
    assert "lacks the roll to launch template version 1" in aws.attributes("webRoll2")["Warnings"]
    assert operator.live("web")["key"] == "hotfix"
