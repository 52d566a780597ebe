"""The properties of Custom::JobDefinitionRevision."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.intrinsics import walk
from cfn_rollout.runtime.job_definition.ownership import MOST_USER_TAGS, TAG_PREFIX, Retention
from cfn_rollout.runtime.problems import Invalid, Problem, Problems, UnknownName

NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
SECURE_REFERENCE = re.compile(r"\{\{resolve:(secretsmanager|ssm-secure):")
UNRESOLVED_SECRET = (
    "holds a secure dynamic reference. CloudFormation does not resolve those for a custom resource, so jobs would get "
    "the reference's text. Pass the secret's ARN under Secrets instead."
)
_LARGEST_DEFINITION = 24 * 1024
_BODIES = {"container": ("containerProperties", "ecsProperties", "eksProperties"), "multinode": ("nodeProperties",)}


@dataclass(frozen=True)
class Properties:
    name: str | None
    # RegisterJobDefinition's input, without name and tags.
    definition: Mapping[str, Any] = field(repr=False)
    tags: Mapping[str, str]
    retention: Retention
    native_logical_id: str | None = None

    def input_hash(self, name: str) -> str:
        """Stored on the revision. If it changed for the same input, the next deploy would register a needless one."""
        return digest([name, self.definition])


@functools.cache
def shape() -> StructureShape:
    return shapes.extend(
        "batch",
        "RegisterJobDefinitionRequest",
        {"retention": "OurRetention", "resourceRetentionPolicy": "NativeRetention", "nativeLogicalId": "String"},
        {
            "OurRetention": shapes.structure(
                {"keepLast": "Count", "keepForDays": "Days", "onRollback": "OnRollback", "keepWhileInUse": "Boolean"}
            ),
            "NativeRetention": shapes.structure({"skipDeregisterOnUpdate": "Boolean"}),
            "Count": {"type": "integer", "min": 1},
            "Days": {"type": "integer", "min": 0},
            "OnRollback": {"type": "string", "enum": ["KEEP", "DEREGISTER"]},
        },
    )


def parse(raw: Mapping[str, object]) -> Properties:
    problems = Problems()
    converted = shapes.convert_properties(raw, shape(), problems)
    values = {key: value for key, value in converted.items() if value not in ({}, [])}
    name, tags = values.pop("jobDefinitionName", None), values.pop("tags", {})
    retention = _retention(values.pop("retention", None), values.pop("resourceRetentionPolicy", {}))
    native_logical_id = values.pop("nativeLogicalId", None)
    if name is not None and not NAME.fullmatch(name):
        problems.add(("JobDefinitionName",), "must be 1 to 128 letters, digits, hyphens and underscores.")
    _check_tags(tags, problems)
    _check_body(values, problems)
    _check_secrets(raw, problems)
    problems.raise_if_any()
    return Properties(name, values, tags, retention, native_logical_id)


def _retention(ours: Mapping[str, Any] | None, native: Mapping[str, bool]) -> Retention:
    if ours is None:
        skips = native.get("skipDeregisterOnUpdate")
        return Retention(keep_last=1) if skips is False else Retention(outlives_stack=bool(skips))
    keeps_failed, keeps_held = ours.get("onRollback") != "DEREGISTER", ours.get("keepWhileInUse", False)
    return Retention(ours.get("keepLast"), ours.get("keepForDays"), keeps_failed, keeps_held)


def retention_in(raw: Mapping[str, object]) -> Retention:
    """Of properties that may not be valid as a whole."""
    values = shapes.convert_properties(raw, shape(), Problems())
    return _retention(values.get("retention") or None, values.get("resourceRetentionPolicy", {}))


def _check_tags(tags: Mapping[str, str], problems: Problems) -> None:
    for key in tags:
        if key.startswith(TAG_PREFIX):
            problems.add(("Tags", key), f"the prefix {TAG_PREFIX} is taken by the provider. Rename the tag.")
    if len(tags) > MOST_USER_TAGS:
        problems.add(("Tags",), _too_many(len(tags)))


def _check_secrets(raw: Mapping[str, object], problems: Problems) -> None:
    for path, value in walk(raw):
        if isinstance(value, str) and SECURE_REFERENCE.search(value):
            problems.add(path, UNRESOLVED_SECRET)


def _too_many(count: int) -> str:
    return f"{count} tags, the stack's included, but only {MOST_USER_TAGS} fit beside the provider's three."


def _check_body(definition: Mapping[str, Any], problems: Problems) -> None:
    size = len(json.dumps(definition, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))
    if size > _LARGEST_DEFINITION:
        problems.add((), f"The definition takes {size} bytes, and Batch allows {_LARGEST_DEFINITION}. Shorten it.")
    if "type" not in definition:
        if not problems.within("Type"):
            problems.add(("Type",), "required: container or multinode.")
        return
    kind = definition["type"]
    allowed = _BODIES[kind]
    given = [body for body in allowed if body in definition]
    names = [shapes.template_name(body) for body in allowed]
    misspelt = any(isinstance(each, UnknownName) and len(each.path) == 1 and each.meant in names for each in problems)
    if len(given) > 1:
        problems.add((shapes.template_name(given[1]),), f"give only one of {', '.join(names)}.")
    elif not given and not misspelt and not any(problems.within(name) for name in names):
        problems.add(("Type",), f"{kind} needs {' or '.join(names)}.")


def merged_tags(stack_tags: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    tags = {**{key: value for key, value in stack_tags.items() if not key.startswith(("aws:", TAG_PREFIX))}, **own}
    if len(tags) > MOST_USER_TAGS:
        raise Invalid([Problem(("Tags",), _too_many(len(tags)))])
    return tags


def generated_name(stack_id: str, logical_id: str) -> str:
    """Starts with the stack's name, so that the provider's name scope can cover it. Must never change."""
    readable = re.sub(r"[^A-Za-z0-9_-]", "-", f"{stack_id.split('/')[1]}-{logical_id}")
    return f"{readable[:115]}-{digest([stack_id, logical_id], 12)}"


def name_in(raw: Mapping[str, object], stack_id: str, logical_id: str) -> str | None:
    """The name that properties would have been registered under, valid or not as a whole."""
    name = shapes.lookup(raw, "JobDefinitionName")
    if name in (None, ""):
        return generated_name(stack_id, logical_id)
    return name if isinstance(name, str) and NAME.fullmatch(name) else None
