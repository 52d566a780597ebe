"""Which grants can share a managed policy, and which policy each goes into. Pure."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.intrinsics import NO_VALUE
from cfn_rollout_cdk._iam.limits import MANAGED_LIMIT, size

Node = TypeVar("Node", bound=Hashable)

# IAM refuses a policy without statements, which false conditions could leave. The role has this right anyway.
_NEVER_EMPTY = {"Effect": "Allow", "Action": ["cloudformation:DescribeStacks"], "Resource": {"Ref": "AWS::StackId"}}


@dataclass(frozen=True, eq=False)
class Grant:
    """A resolved statement on one resource."""

    statement: permissions.Statement
    #: The template's condition under which it is needed.
    condition: str | None = None

    @property
    def kind(self) -> str:
        """Grants of one kind can be one statement."""
        return json.dumps([{**self.statement, "Resource": None}, self.condition])

    @property
    def key(self) -> str:
        return json.dumps([self.statement, self.condition])


def split(statements: Iterable[permissions.Statement], condition: str | None = None) -> list[Grant]:
    return [
        Grant({**statement, "Resource": resource}, condition)
        for statement in statements
        for resource in (statement["Resource"] if isinstance(statement["Resource"], list) else [statement["Resource"]])
    ]


def merge(grants: Iterable[Grant]) -> list[Any]:
    """As few statements as allow exactly the same."""
    kinds: dict[str, dict[str, Grant]] = defaultdict(dict)
    for grant in grants:
        kinds[grant.kind][grant.key] = grant
    statements: list[Any] = []
    for first, *rest in (each.values() for each in kinds.values()):
        resources = [each.statement["Resource"] for each in (first, *rest)]
        statement = {**first.statement, "Resource": resources if rest else resources[0]}
        statements.append({"Fn::If": [first.condition, statement, NO_VALUE]} if first.condition else statement)
    return [*statements, _NEVER_EMPTY] if all("Fn::If" in each for each in statements) else statements


def waves(
    names: dict[Grant, set[Node]], users: dict[Grant, set[Node]], from_: Callable[[set[Node]], set[Node]]
) -> list[list[Grant]]:
    """A policy waits for all that it names, and its users wait for it.

    So a grant joins the first wave in which nothing that it names still waits for a grant. One that never can is
    left out.
    """
    found, left = [], list(names)
    while left:
        waiting = from_({user for grant in left for user in users[grant]})
        wave = [grant for grant in left if waiting.isdisjoint(names[grant])]
        if not wave:
            break
        found.append(wave)
        left = [grant for grant in left if not waiting.isdisjoint(names[grant])]
    return found


def pack(wave: Sequence[Grant], longest: Callable[[Any], Any]) -> list[tuple[int, list[Grant]]]:
    """The managed policies that a wave fills, each with its size."""
    kinds: dict[str, dict[str, list[Grant]]] = defaultdict(lambda: defaultdict(list))
    for grant in wave:
        kinds[grant.kind][grant.key].append(grant)
    empty = size(permissions.document([longest(_NEVER_EMPTY)] if any(each.condition for each in wave) else []))
    policies: list[tuple[int, list[Grant]]] = [(empty, [])]
    for kind in kinds.values():
        is_open = False
        for same in kind.values():
            statement = longest(same[0].statement)
            # With a comma, and for a new statement the brackets of its list.
            alone, added = size(statement) + 3, size(statement["Resource"]) + 1
            used, grants = policies[-1]
            if used + (added if is_open else alone) > MANAGED_LIMIT:
                policies.append((empty + alone, list(same)))
            else:
                policies[-1] = (used + (added if is_open else alone), grants + same)
            is_open = True
    return [(used, grants) for used, grants in policies if grants and used <= MANAGED_LIMIT]
