"""What is sure to differ between two versions of a template. What depends on a parameter's value is not."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from cfn_rollout.lint import names
from cfn_rollout.runtime.intrinsics import NO_VALUE, function, reference, targets
from cfn_rollout.runtime.resource_types import LAUNCH_TEMPLATE, NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.templates import native_group, resource_schemas, triggers
from cfn_rollout.templates.expressions import cannot_match, is_same_text, literal, partial_text
from cfn_rollout.templates.model import Model, Resource


class Difference:
    def __init__(self, before: Model, after: Model, physical_ids: Mapping[str, str] | None = None) -> None:
        self.before, self.after = before, after
        # Of deployed resources, as far as they are known.
        self.physical_ids = physical_ids or {}
        # Empty at first, since finding them calls `differs`, which reads this.
        self._new_values: set[tuple[str, str]] = set()
        self._new_values = {
            (new.id, "LatestVersionNumber")
            for old, new in self.kept(LAUNCH_TEMPLATE)
            if self.changed(old, new) & {"LaunchTemplateData", "VersionDescription"}
        }
        self._new_values |= {
            (new.id, attribute) for old, new in self.kept() if self.is_renamed(old, new) for attribute in ("", "Arn")
        }

    def is_renamed(self, old: Resource, new: Resource) -> bool:
        if new.is_custom or old.properties == new.properties:
            return False
        pairs = ((old.nested(part), new.nested(part)) for part in names.naming(new.type)[0])
        return any(None not in pair and self.differs(*pair) for pair in pairs)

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

    def staying_groups(self) -> list[tuple[Resource, Resource]]:
        """The native groups that are sure not to be replaced."""
        return [
            (old, new)
            for old, new in self.kept(NODEGROUP)
            if not self.may_be_replaced(old, new, native_group.CREATE_ONLY) and not self._moves(new.get("ClusterName"))
        ]

    def causes_of_replacement(self, old: Resource, new: Resource) -> list[str]:
        """The create-only properties that are sure to change. A list in another order may count as the same."""
        changed = self.changed(old, new)
        pointers = (
            [each for each in resource_schemas.create_only(new.type) if each.partition("/")[0] in changed]
            if changed
            else []
        )
        return [each for each in pointers if self.member_differs(old, new, each)]

    def member_differs(self, old: Resource, new: Resource, pointer: str) -> bool:
        if any(function(each.get(pointer.partition("/")[0]))[0] for each in (old, new)) and "/" in pointer:
            return False
        values = [each.nested(pointer) for each in (old, new)]
        return self.differs(*(sorted(each, key=str) if isinstance(each, list) else each for each in values))

    def has_same_name(self, old: Resource, new: Resource, scope: Sequence[str] | None = None) -> bool:
        """Whether both have the same physical name, within the same `scope`: by default, what the schema suggests."""
        name, suggested = names.naming(new.type)
        scope = suggested if scope is None else scope
        if not name or old.body.get("Condition") != new.body.get("Condition"):
            return False
        values = [new.nested(part) for part in (*name, *scope)]
        if None in values[: len(name)] or not all(map(same, values, map(old.nested, (*name, *scope)))):
            return False
        is_known = "Fn::If" not in str(values) and not any(self.differs(each, each) for each in values)
        return is_known and not self._moves(values)

    def _moves(self, value: Any) -> bool:
        """Whether it is built from a resource that is replaced."""
        pairs = ((self.before.resources.get(name), self.after.resources.get(name)) for name, _ in targets(value))
        return any(old and new and self.causes_of_replacement(old, new) for old, new in pairs)

    def differs(self, old: Any, new: Any) -> bool:
        old, new = self.before.looked_up(old), self.after.looked_up(new)
        (old_name, old_argument), (new_name, new_argument) = function(old), function(new)
        if "Fn::If" in (old_name, new_name) or NO_VALUE in (old, new):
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
        return str(old) != str(new) and partial_text(old) != partial_text(new)

    def _expression_differs(self, old: Any, new: Any) -> bool:
        if cannot_match(old, new) or self._names_another_resource(old, new):
            return True
        if targets(old) != targets(new):
            made_now = self.after.resources.get(reference(new)[0] or "")
            return bool(made_now and made_now.id not in self.before.resources and not made_now.is_custom)
        is_text = all(function(each)[0] in ("Fn::Sub", "Fn::Join", None) for each in (old, new))
        known = bool(targets(new)) or None not in (literal(old), literal(new))
        return bool(targets(new) & self._new_values) or (is_text and known and partial_text(old) != partial_text(new))

    def _names_another_resource(self, old: Any, new: Any) -> bool:
        """What this stack makes is neither another of its resources nor something that it imports."""
        was, now = _identified(self.before, old), _identified(self.after, new)
        if was and now:
            return was.id != now.id and was.type == now.type and {was.id, now.id} <= self.after.resources.keys()
        if was and function(new)[0] == "Fn::ImportValue":
            # A resource that was retained may have moved to the exporting stack.
            return was.id in self.after.resources or was.body.get("DeletionPolicy", "Delete") == "Delete"
        return False


def _identified(model: Model, value: Any) -> Resource | None:
    name, attribute = reference(value)
    found = model.resources.get(name or "")
    return found if found and not found.is_custom and attribute in ("", "Arn") else None


def same(one: Any, other: Any) -> bool:
    """Written alike, and so the same for the same parameters."""
    if reference(one)[0]:
        return reference(one) == reference(other)
    return bool(one == other or (literal(one) is not None and literal(one) == literal(other))) or is_same_text(
        one, other
    )


def _compared(model: Model, resource: Resource, name: str) -> Any:
    """A guard's snapshot in a link's Triggers starts nothing, so it is no change."""
    is_triggers = resource.type == NODEGROUP_UPDATE and name.lower() == "triggers"
    return triggers.own(model, resource) if is_triggers else resource.get(name)
