"""What `plan` says of a chain's time."""

import pytest

from cfn_rollout.runtime.nodegroup import estimates
from support.capacity import group, scale
from support.planning import planned


def nodes(version, **settings):
    template = group(sizes=(1, 3, {"Ref": "Most"}), settings=settings, Version=version)
    return template | {"Parameters": {"Most": {"Type": "Number", "Default": 5}}}


@pytest.mark.parametrize(("live", "is_warned"), [(3, False), (30, True)])
def test_a_roll_that_outlasts_the_guards_that_both_templates_share(aws, live, is_warned):
    aws.eks.roll_seconds = estimates.roll_seconds
    aws.ok(nodes("1.32", Hours=2), parameters={"Most": "40"})
    scale(aws, live)
    plan = planned(aws, nodes("1.33"))
    found = plan["nodegroups"]["prod/web"]
    assert (found["links"], found["guards"], found["links_suffice"]) == (12, 12, True)
    assert any("from 2 to 12 guards" in each for each in found["warnings"]) == is_warned
