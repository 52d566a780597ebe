"""A template as the checks see it. Whatever is malformed is left out: cfn-lint's own rules report that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import function, plain_map, reference, targets
from cfn_rollout.runtime.problems import Path
from cfn_rollout.templates.expressions import literal

LAUNCH_TEMPLATE = "AWS::EC2::LaunchTemplate"

# Where, and the cause with its fix.
Finding = tuple[Path, str]


def follow(node: Any, path: Path) -> tuple[Path, Any]:
    """As much of the path as exists, in any letter case, and what is there."""
    found: list[str | int] = []
    for part in path:
        keys = node if isinstance(node, Mapping) else range(len(node)) if isinstance(node, list) else ()
        key = part if part in keys else next((key for key in keys if str(key).lower() == str(part).lower()), None)
        if key is None:
            break
        found.append(key)
        node = node[key]
    return tuple(found), node


@dataclass(frozen=True)
class Resource:
    id: str
    type: str
    body: Mapping[str, Any]

    @property
    def properties(self) -> Mapping[str, Any]:
        return plain_map(self.body.get("Properties"))

    @property
    def is_custom(self) -> bool:
        return self.type.startswith("Custom::") or self.type == "AWS::CloudFormation::CustomResource"

    @property
    def names_used(self) -> set[str]:
        """What it refers to, or lists in DependsOn."""
        listed = self.body.get("DependsOn")
        explicit = {each for each in (listed if isinstance(listed, list) else [listed]) if isinstance(each, str)}
        return explicit | {name for name, _ in targets(self.body)}

    def get(self, name: str) -> Any:
        """A property in any case, as the handler reads it. An empty string is left out."""
        value = shapes.lookup({str(key): each for key, each in self.properties.items()}, name)
        return None if value == "" or function(value) == ("Ref", "AWS::NoValue") else value

    def nested(self, pointer: str) -> Any:
        """A property's member, such as ScalingConfig/MinSize."""
        first, *rest = pointer.split("/")
        value = self.get(first)
        for part in rest:
            value = plain_map(value).get(part)
        return value

    def at(self, *inner: str | int) -> Path:
        """The path of a property, or of as much of it as the template has."""
        return ("Resources", self.id, *follow(self.body, ("Properties", *inner))[0])


class Model:
    def __init__(self, template: object, origins: Mapping[str, str] | None = None) -> None:
        self.template = plain_map(template)
        # For each resource that the transform made, the one whose metadata asked for it.
        self.origins = origins or {}
        self.resources = {
            name: Resource(name, body["Type"], body)
            for name, body in plain_map(self.template.get("Resources")).items()
            if isinstance(name, str) and isinstance(body, Mapping) and isinstance(body.get("Type"), str)
        }
        self._prerequisites: dict[str, frozenset[str]] = {}

    def prerequisites(self, logical_id: str) -> frozenset[str]:
        """The resources that CloudFormation deploys before this one, directly or through others."""
        if logical_id not in self._prerequisites:
            found: set[str] = set()
            waiting = [logical_id]
            while waiting:
                new = self._dependencies.get(waiting.pop(), set()) - found
                found |= new
                waiting += new
            self._prerequisites[logical_id] = frozenset(found)
        return self._prerequisites[logical_id]

    @cached_property
    def _dependencies(self) -> dict[str, set[str]]:
        return {name: each.names_used & self.resources.keys() for name, each in self.resources.items()}

    def of_type(self, *types: str) -> Iterator[Resource]:
        return (resource for resource in self.resources.values() if resource.type in types)

    def target(self, value: object, of_type: str) -> Resource | None:
        """The resource that a value is a Ref or an attribute of."""
        found = self.resources.get(reference(value)[0] or "")
        return found if found and found.type == of_type else None

    def looked_up(self, value: Any) -> Any:
        """What an Fn::FindInMap with literal keys gives. Any other value stays as it is."""
        name, keys = function(value)
        if name != "Fn::FindInMap" or not isinstance(keys, list):
            return value
        found = self.template.get("Mappings")
        for key in keys:
            found = plain_map(found).get(literal(key) or "")
        return value if found is None else found

    def launch_template_of(self, group: Resource) -> Resource | None:
        specification = plain_map(group.get("LaunchTemplate"))
        return self.launch_template(specification.get("Id"), specification.get("Name"))

    def launch_template(self, template_id: object, name: object) -> Resource | None:
        if template_id is not None or name is None:
            return self.target(template_id, LAUNCH_TEMPLATE)
        names = (name, literal(name) or name)
        return next((each for each in self.of_type(LAUNCH_TEMPLATE) if each.get("LaunchTemplateName") in names), None)
