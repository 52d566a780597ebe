"""Which nested stacks can be planned, and with which parameters."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.live import stack as live_stack
from cfn_rollout.live.stack import LiveStack
from cfn_rollout.plan import unknowns
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import Plan
from cfn_rollout.runtime.intrinsics import function, plain_map, targets
from cfn_rollout.runtime.values import stringified, text
from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.templates import nested
from cfn_rollout.templates.masked import unmasked
from cfn_rollout.templates.nested import TemplateFile

# With one of these, the same template may deploy other values.
_MOVING = ("AWS::SSM::Parameter::Value", "{{resolve:", "Fn::Transform", "Fn::GetStackOutput", *nested.TYPES)


class NotPlannable(Exception):
    pass


@dataclass(frozen=True)
class Child:
    stack: LiveStack | None
    old_body: Mapping[str, Any]
    new_body: Mapping[str, Any]
    children: Mapping[str, TemplateFile] = field(default_factory=dict)
    is_on_disk: bool = True

    @property
    def follows_parameters(self) -> bool:
        """Whether its outputs stay if its parameters do."""
        written = json.dumps(self.new_body, default=str)
        return unmasked(self.old_body, self.new_body) == self.new_body and not any(word in written for word in _MOVING)


def find(read: Inputs, files: Mapping[str, TemplateFile]) -> dict[str, Child]:
    """Those whose template is on disk, or at the URL that it had."""
    client, found = read.account.client("cloudformation"), {}
    for name in names(read):
        declared, deployed = read.new.resources[name], read.deployed.resources.get(name)
        stack = live_stack.describe(client, deployed.physical_id) if deployed else None
        if deployed and not stack:
            continue
        old = live_stack.template(client, stack.id) if stack else {}
        url = read.resolved.get(name, {}).get("TemplateURL")
        if file := files.get(nested.location(declared) or ""):
            found[name] = Child(stack, old, file.template, file.children)
        elif deployed and "://" in str(url) and url == deployed.properties.get("TemplateURL"):
            found[name] = Child(stack, old, old, is_on_disk=False)
    return found


def names(read: Inputs) -> list[str]:
    return [name for name, declared in read.new.resources.items() if declared["Type"] in nested.TYPES]


def unseen(read: Inputs, name: str, cause: str) -> str:
    child = read.listed[name].physical_id if name in read.listed else "NAME"
    return f"The nested stack {name} is not looked into: {cause}. Run plan on its template, with --stack {child}."


def removed(read: Inputs) -> Iterator[str]:
    for name, resource in read.listed.items():
        if resource.type in nested.TYPES and name not in read.new.resources:
            yield f"The nested stack {name} is removed, and with it any group that it has."


def parameters(
    read: Inputs, child: Child, resource: Deployed, unknown: Mapping[str, str], updated: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The values to give the child, and why some are in doubt. Raises NotPlannable."""
    name = resource.logical_id
    declared, before = read.new.resources[name], read.deployed.resources.get(name)
    properties = plain_map(declared.get("Properties"))
    written, values = properties.get("Parameters"), plain_map(resource.properties.get("Parameters"))
    if function(written)[0]:
        raise NotPlannable("a function gives its Parameters")
    tags = unknowns.cause_in(name, properties.get("Tags"), unknown, updated)
    if cause := unknown.get(declared.get("Condition", "")) or tags:
        raise NotPlannable(cause)
    earlier = plain_map(before.properties.get("Parameters")) if before else {}
    own = plain_map(child.new_body.get("Parameters"))
    # Unlike a root stack, it keeps no value that it is not given.
    defaults = {key: plain_map(each).get("Default") for key, each in own.items() if key not in values}
    if missing := [key for key, default in defaults.items() if default is None]:
        raise NotPlannable(f"it is given no {missing[0]}")
    given = {key: text(default) for key, default in defaults.items() if key in earlier or "NoEcho" not in own[key]}
    doubted = {}
    for key, value in values.items():
        expression = plain_map(written).get(key)
        used = {each for each, _ in targets(expression)}
        if cause := unknowns.cause_in(name, expression, unknown, updated):
            doubted[key] = cause
        # What it refers to may be made up here, and then the deployed child has the real value.
        if (
            key in earlier
            and stringified(earlier[key]) == stringified(value)
            and (used or "NoEcho" in str(own.get(key)))
        ):
            continue
        if sources := sorted(used & read.new.resources.keys()):
            raise NotPlannable(f"its parameter {key} takes a new value from {sources[0]}")
        given[key] = text(value)
    return given, doubted


def merge(parent: Plan, name: str, child: Plan) -> None:
    parent.nodegroups |= child.nodegroups
    parent.control_planes |= child.control_planes
    parent.compute_environments |= {f"{name}/{key}": each for key, each in child.compute_environments.items()}
    parent.minutes += child.minutes
    for key, definition in child.job_definitions.items():
        definition.logical_id = f"{name}/{definition.logical_id}"
        parent.job_definitions[key if key not in parent.job_definitions else f"{name}/{key}"] = definition
    for own, inner in (
        (parent.failures, child.failures),
        (parent.unseen, child.unseen),
        (parent.warnings, child.warnings),
    ):
        own.extend(f"In {name}: {each}" for each in inner)
    parent.not_checked += [each for each in child.not_checked if each not in parent.not_checked]
    if child.failures:
        parent.status = "UPDATE_ROLLBACK_COMPLETE" if parent.exists else "ROLLBACK_COMPLETE"
