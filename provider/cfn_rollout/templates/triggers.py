"""A first link's Triggers as a template writes them: a guard's snapshot under Before, the user's own under Value."""

from collections.abc import Iterator
from typing import Any

from cfn_rollout.runtime.intrinsics import function, plain_map, targets
from cfn_rollout.runtime.resource_types import NODEGROUP_GUARD
from cfn_rollout.templates.model import Model, Resource


def guards_in(model: Model, value: object) -> list[Resource]:
    """The guards whose Snapshot a value holds."""
    named = [model.resources.get(name) for name, attribute in sorted(targets(value)) if attribute == "Snapshot"]
    return [each for each in named if each and each.type == NODEGROUP_GUARD]


def last_guards(model: Model, link: Resource) -> list[Resource]:
    """The guards whose Snapshot the handler would find in the link's Triggers. Fn::If can make that several."""
    return [guard for each in _branches(link.get("Triggers")) for guard in guards_in(model, _before(each))]


def own(model: Model, link: Resource) -> Any:
    """The user's own triggers."""
    return _without_snapshot(model, link.get("Triggers"))


def _without_snapshot(model: Model, given: Any) -> Any:
    match function(given):
        case "Fn::If", [condition, *branches]:
            return {"Fn::If": [condition, *(_without_snapshot(model, each) for each in branches)]}
    return given.get("Value") if guards_in(model, _before(given)) else given


def _before(value: object) -> object:
    given = plain_map(value)
    return given.get("Before") if given.keys() <= {"Before", "Value"} else None


def _branches(value: object) -> Iterator[object]:
    match function(value):
        case "Fn::If", [_, when_true, when_false]:
            yield from _branches(when_true)
            yield from _branches(when_false)
        case _:
            yield value
