"""A template as the checks see it. Whatever is malformed is left out: cfn-lint's own rules report that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain.members import Members
from cfn_rollout.runtime.evaluator import Evaluator
from cfn_rollout.runtime.intrinsics import NO_VALUE, function, plain_map, properties_of, reference, targets
from cfn_rollout.runtime.problems import Path
from cfn_rollout.runtime.resource_types import LAUNCH_TEMPLATE, NODEGROUP_BASELINE, NODEGROUP_UPDATE
from cfn_rollout.templates.expressions import literal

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

    @cached_property
    def properties(self) -> Mapping[str, Any]:
        return properties_of(self.body)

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
        value = shapes.lookup(self.properties, name)
        return None if value == "" or value == NO_VALUE else value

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
    def is_from_cdk(self) -> bool:
        return "BootstrapVersion" in plain_map(self.template.get("Parameters")) or any(
            each.type == "AWS::CDK::Metadata" or "aws:cdk:path" in plain_map(each.body.get("Metadata"))
            for each in self.resources.values()
        )

    @cached_property
    def _dependencies(self) -> dict[str, set[str]]:
        return {name: each.names_used & self.resources.keys() for name, each in self.resources.items()}

    def of_type(self, *types: str) -> Iterator[Resource]:
        return (resource for resource in self.resources.values() if resource.type in types)

    def used_in(self, value: object, of_type: str) -> list[Resource]:
        """The resources of a type that a value refers to."""
        found = (self.resources.get(name) for name in sorted({name for name, _ in targets(value)}))
        return [each for each in found if each and each.type == of_type]

    def target(self, value: object, of_type: str) -> Resource | None:
        """The resource that a value is a Ref or an attribute of."""
        found = self.resources.get(reference(value)[0] or "")
        return found if found and found.type == of_type else None

    def looked_up(self, value: Any) -> Any:
        """What an Fn::FindInMap gives, as far as the template alone tells. Any other value stays as it is."""
        return Evaluator(self.template, {}).value(value) if function(value)[0] == "Fn::FindInMap" else value

    @cached_property
    def members(self) -> Members:
        return Members({name: each.body for name, each in self.resources.items()})

    def group_of(self, resource: Resource) -> Resource | None:
        """The native group that a link, a guard or a baseline is about, if this template declares it."""
        return self.resources.get(self.members.group_of(resource.id) or "")

    def baseline_of(self, group: Resource) -> Resource | None:
        return next((self.resources[name] for name in self.members.baselines_of(group.id)), None)

    def holds_sizes(self, group: Resource) -> bool:
        return bool(self.used_in(group.get("ScalingConfig"), NODEGROUP_BASELINE))

    def first_link_of(self, group: Resource) -> Resource | None:
        return next((each for each in self.links_of(group) if self.members.is_first_link(each.id)), None)

    def links_of(self, group: Resource) -> list[Resource]:
        names = self.members.of_type(NODEGROUP_UPDATE)
        return [self.resources[name] for name in names if self.members.group_of(name) == group.id]

    def links_from(self, link: Resource) -> list[Resource]:
        return [self.resources[name] for name in self.members.links_from(link.id)]

    def launch_template_of(self, group: Resource) -> Resource | None:
        specification = plain_map(group.get("LaunchTemplate"))
        return self.launch_template(specification.get("Id"), specification.get("Name"))

    def launch_template(self, template_id: object, name: object) -> Resource | None:
        if template_id is not None or name is None:
            return self.target(template_id, LAUNCH_TEMPLATE)
        names = (name, literal(name) or name)
        return next((each for each in self.of_type(LAUNCH_TEMPLATE) if each.get("LaunchTemplateName") in names), None)


def is_floating(version: object, template: Resource | None) -> bool:
    """Whether a launch template's version is given so that it stays the same when the template is edited."""
    is_alias = (literal(version) or "").lower() in ("$latest", "$default")
    return version is None or is_alias or bool(template and reference(version) == (template.id, "DefaultVersionNumber"))
