"""What is sure to differ between two versions of a template. What depends on a parameter's value is not."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cfn_rollout.runtime.handler import NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import function, plain_map, reference, targets
from cfn_rollout.templates import triggers
from cfn_rollout.templates.expressions import literal, sketch
from cfn_rollout.templates.model import LAUNCH_TEMPLATE, Model, Resource


class Difference:
    def __init__(self, before: Model, after: Model, physical_ids: Mapping[str, str] | None = None) -> None:
        self.before, self.after = before, after
        # Of deployed resources, as far as they are known.
        self.physical_ids = physical_ids or {}
        # Empty at first, since finding them calls `differs`, which reads this.
        self._new_versions: set[tuple[str, str]] = set()
        self._new_versions = {
            (new.id, "LatestVersionNumber")
            for old, new in self.kept(LAUNCH_TEMPLATE)
            if self.changed(old, new) & {"LaunchTemplateData", "VersionDescription"}
        }

    def kept(self, *types: str) -> Iterator[tuple[Resource, Resource]]:
        """Resources that both versions have, of the same type; without `types`, all of them."""
        for new in self.after.resources.values():
            old = self.before.resources.get(new.id)
            if old and old.type == new.type and (not types or new.type in types):
                yield old, new

    def added(self) -> list[Resource]:
        return [each for each in self.after.resources.values() if each.id not in self.before.resources]

    def removed(self, of_type: str) -> list[Resource]:
        return [each for each in self.before.of_type(of_type) if each.id not in self.after.resources]

    def changed(self, old: Resource, new: Resource) -> set[str]:
        if any(function(each.body.get("Properties"))[0] for each in (old, new)):
            return set()
        return {
            name
            for name in {*old.properties, *new.properties}
            if self.differs(_compared(self.before, old, str(name)), _compared(self.after, new, str(name)))
        }

    def may_be_replaced(self, old: Resource, new: Resource, create_only: Collection[str]) -> bool:
        pairs = [(old.get(name), new.get(name)) for name in create_only]
        return any(not same(*pair) or self.differs(*pair) for pair in pairs)

    def differs(self, old: Any, new: Any) -> bool:
        old, new = _looked_up(old, self.before), _looked_up(new, self.after)
        (old_name, old_argument), (new_name, new_argument) = function(old), function(new)
        if "Fn::If" in (old_name, new_name) or ("Ref", "AWS::NoValue") in (function(old), function(new)):
            return False
        if old is None or new is None:
            return (new if old is None else old) not in (None, {}, [])
        if old_name == new_name and old_name in ("Fn::Base64", "Fn::ImportValue"):
            return self.differs(old_argument, new_argument)
        if old_name or new_name:
            return self._expression_differs(old, new)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            return any(self.differs(old.get(key), new.get(key)) for key in {*old, *new})
        if isinstance(old, list) and isinstance(new, list):
            if len(old) == len(new):
                return any(map(self.differs, old, new))
            return all(function(item)[0] != "Fn::If" for item in (*old, *new))
        return str(old) != str(new) and sketch(old) != sketch(new)

    def _expression_differs(self, old: Any, new: Any) -> bool:
        if targets(old) != targets(new):
            made_now = self.after.resources.get(reference(new)[0] or "")
            return bool(made_now and made_now.id not in self.before.resources and not made_now.is_custom)
        is_text = all(function(each)[0] in ("Fn::Sub", "Fn::Join", None) for each in (old, new))
        known = bool(targets(new)) or None not in (literal(old), literal(new))
        return bool(targets(new) & self._new_versions) or (is_text and known and sketch(old) != sketch(new))


def same(one: Any, other: Any) -> bool:
    """Written alike, and so the same for the same parameters."""
    if reference(one)[0]:
        return reference(one) == reference(other)
    return bool(one == other or (literal(one) is not None and literal(one) == literal(other)))


def _compared(model: Model, resource: Resource, name: str) -> Any:
    """A guard's snapshot in a link's Triggers starts nothing, so it is no change."""
    is_triggers = resource.type == NODEGROUP_UPDATE and name.lower() == "triggers"
    return triggers.own(model, resource) if is_triggers else resource.get(name)


def _looked_up(value: Any, model: Model) -> Any:
    name, keys = function(value)
    if name != "Fn::FindInMap" or not isinstance(keys, list):
        return value
    found = model.template.get("Mappings")
    for key in keys:
        found = plain_map(found).get(literal(key) or "")
    return value if found is None else found
