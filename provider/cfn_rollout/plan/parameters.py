"""The parameters of the deployed template and of the new one. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.live.stack import LiveStack
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.parameters import is_no_echo
from cfn_rollout.runtime.values import text

_STAND_IN = "no-echo"


@dataclass(frozen=True)
class Parameters:
    before: Mapping[str, str]
    after: Mapping[str, str]
    # NoEcho parameters that are given now. CloudFormation does not show whether that changes them.
    maybe_changed: frozenset[str]
    # The values that no output may hold.
    secrets: frozenset[str]


def work_out(
    stack: LiveStack | None, old: Mapping[str, Any], new: Mapping[str, Any], given: Mapping[str, str]
) -> Parameters:
    """One that is not given keeps its value, as with `aws cloudformation deploy` and `cdk deploy`."""
    was, declared = plain_map(old.get("Parameters")), plain_map(new.get("Parameters"))
    before = {name: value for name, value in (stack.parameters if stack else {}).items() if name in was}
    hidden = {name for name in before if is_no_echo(was[name])}
    before |= {name: _stand_in(was[name], given.get(name)) for name in hidden}
    after = {**{name: value for name, value in before.items() if name in declared}, **given}
    secrets = {
        text(value)
        for section in (was, declared)
        for name, each in section.items()
        if is_no_echo(each)
        for value in (given.get(name), each.get("Default"))
        if isinstance(value, str | int) and value != ""
    }
    return Parameters(before, after, frozenset(hidden & given.keys()), frozenset(secrets))


def _stand_in(declared: Mapping[str, Any], given: str | None) -> str:
    allowed = [text(each) for each in declared.get("AllowedValues") or []]
    if given is not None and (not allowed or given in allowed):
        return given
    return text(declared.get("Default", next(iter(allowed), _STAND_IN)))
