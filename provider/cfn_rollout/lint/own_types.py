"""Checks of our resource types. Properties go through the handler's own parsers, so the two cannot disagree."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.batch.job_definitions import secure_references
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import parameters, shapes
from cfn_rollout.runtime.handler import RESOURCES, descriptor, misspelt_type
from cfn_rollout.runtime.intrinsics import references
from cfn_rollout.runtime.problems import Invalid, did_you_mean
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Model


@rule("E9101", "Properties of cfn-rollout's types")
def properties(model: Model) -> Iterator[Finding]:
    for resource in model.resources.values():
        if meant := misspelt_type(resource.type):
            yield ("Resources", resource.id, "Type"), f"The provider has no type {resource.type}. Did you mean {meant}?"
        if resource.type not in RESOURCES:
            continue
        given = _as_sent(resource.body.get("Properties") or {})
        if not isinstance(given, dict):
            continue
        if "ServiceToken" not in given:
            yield resource.at(), "ServiceToken: required. Add ServiceToken: !ImportValue cfn-rollout-ServiceToken."
        # Their values have checks of their own. For the parser it counts only that they are there.
        given |= {key: "given" for key in given if key.lower() in ("continues", "reseton") and given[key]}
        try:
            descriptor(resource.type).parse(given)
        except Invalid as refusal:
            yield from ((resource.at(*problem.path), str(problem)) for problem in refusal.problems)
    # The parser is not shown what holds a dynamic reference.
    yield from secure_references(model)


def _as_sent(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_sent(item) for item in value]
    if isinstance(value, Mapping) and not any(key == "Ref" or str(key).startswith("Fn::") for key in value):
        return {str(key): _as_sent(item) for key, item in value.items()}
    text = literal(value)
    return shapes.UNRESOLVED if text is None else text


@rule("E9102", "Attributes of cfn-rollout's types")
def attributes(model: Model) -> Iterator[Finding]:
    for path, name, attribute in references(model.template):
        kind = model.resources[name].type if name in model.resources else ""
        known = descriptor(kind).attributes if kind in RESOURCES else None
        if known and attribute and attribute not in known:
            hint = did_you_mean(attribute, known) or f" Use one of {', '.join(known)}."
            yield path, f"{name} has no attribute {attribute}.{hint}"


@rule("E9149", "A parameter's default is one value")
def defaults(model: Model) -> Iterator[Finding]:
    for name, declared in parameters.declared(model.template).items():
        if isinstance(declared.get("Default"), list | Mapping):
            yield ("Parameters", name, "Default"), f"The Default of {name} must be one value. For a list, write a,b,c."


@rule("E9103", "ServiceTimeout is at most 3600")
def timeouts(model: Model) -> Iterator[Finding]:
    for resource in model.resources.values():
        text = literal(resource.get("ServiceTimeout")) if resource.is_custom else None
        if text and not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= LONGEST_TIMEOUT):
            more = " For longer rolls, add links." if resource.type == NODEGROUP_UPDATE else ""
            yield resource.at("ServiceTimeout"), f"ServiceTimeout is {text}. Give 1 to {LONGEST_TIMEOUT} seconds.{more}"
