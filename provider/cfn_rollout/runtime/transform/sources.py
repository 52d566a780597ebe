"""Which group a Replaces names, and that no two name the same. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain.members import Members
from cfn_rollout.runtime.evaluator import Evaluator
from cfn_rollout.runtime.intrinsics import NO_VALUE, function, walk
from cfn_rollout.runtime.nodegroup.group import split_reference


@dataclass(frozen=True)
class Claim:
    owner: str
    # Equal for two claims of one group.
    source: object
    condition: object


def named_by(link: Mapping[str, Any], members: Members) -> object:
    """A logical id, or the cluster and the name of a group from elsewhere. None if a condition decides, or for none."""
    given, own = shapes.lookup(link, "Replaces"), shapes.lookup(link, "NodegroupName")
    if given in (None, "", NO_VALUE) or any(function(node)[0] == "Fn::If" for _, node in walk(given)):
        return None
    within, name = split_reference(given) if isinstance(given, str) else (None, given)
    # A source is in its target's cluster, however each spells that.
    cluster = shapes.lookup(link, "ClusterName") or (split_reference(own)[0] if isinstance(own, str) else within)
    return (members.group_named(cluster, name) or (cluster, name)) if name else None


def rivals(claims: Sequence[Claim], evaluator: Evaluator) -> Iterator[tuple[str, str]]:
    """The owners that name one source and are deployed together. What only the deploy can tell, a guard refuses."""

    def holds(claim: Claim) -> object:
        return claim.condition is None or evaluator.value({"Fn::If": [claim.condition, True, False]})

    live = [each for each in claims if each.source and holds(each) is not False]
    for one, other in combinations(live, 2):
        is_together = one.condition == other.condition or holds(one) is True or holds(other) is True
        if one.source == other.source and is_together:
            yield one.owner, other.owner
