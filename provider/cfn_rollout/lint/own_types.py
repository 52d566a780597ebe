"""Checks of our resource types. Properties go through the handler's own parsers, so the two cannot disagree."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.job_definitions import secure_references
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.handler import NODEGROUP_BASELINE, NODEGROUP_UPDATE, RESOURCES, descriptor, misspelt_type
from cfn_rollout.runtime.intrinsics import function, plain_map, reference, references, targets
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.update import config
from cfn_rollout.runtime.problems import Invalid, Problems, did_you_mean
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Model, Resource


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


def attributes(model: Model) -> Iterator[Finding]:
    for path, name, attribute in references(model.template):
        kind = model.resources[name].type if name in model.resources else ""
        known = descriptor(kind).attributes if kind in RESOURCES else None
        if known and attribute and attribute not in known:
            hint = did_you_mean(attribute, known) or f" Use one of {', '.join(known)}."
            yield path, f"{name} has no attribute {attribute}.{hint}"


def timeouts(model: Model) -> Iterator[Finding]:
    for resource in model.resources.values():
        text = literal(resource.get("ServiceTimeout")) if resource.is_custom else None
        if text and not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= LONGEST_TIMEOUT):
            more = " For longer rolls, add links." if resource.type == NODEGROUP_UPDATE else ""
            yield resource.at("ServiceTimeout"), f"ServiceTimeout is {text}. Give 1 to {LONGEST_TIMEOUT} seconds.{more}"


def chains(model: Model) -> Iterator[Finding]:
    links = list(model.of_type(NODEGROUP_UPDATE))
    used = targets(model.template) if links else set()
    for link in links:
        hands_over = (literal(link.get("OnDeadline")) or "").strip().upper() == "CONTINUE"
        if hands_over and (link.id, "Continuation") not in used:
            message = (
                "The chain ends in CONTINUE, so the deploy would succeed in mid-roll. "
                f"Remove OnDeadline, or add a link with Continues: !GetAtt {link.id}.Continuation."
            )
            yield link.at("OnDeadline"), message
        before, attribute = reference(link.get("Continues"))
        if literal(link.get("Continues")) or (
            model.target(link.get("Continues"), NODEGROUP_UPDATE) and attribute != "Continuation"
        ):
            yield (
                link.at("Continues"),
                f"Continues is no Continuation. Write !GetAtt {before or 'PreviousLink'}.Continuation.",
            )


def shared_fields(model: Model) -> Iterator[Finding]:
    for update in model.of_type(NODEGROUP_UPDATE):
        group = group_of(model, update)
        if group is None:
            continue
        for name in map(shapes.template_name, config.SECTIONS):
            if is_set(update.get(name)) and is_set(group.get(name)):
                yield (
                    update.at(name),
                    f"{name} is set here and on {group.id}, and each would undo the other. Keep it on {group.id}.",
                )
        fields = list(native_group.version_fields(group.properties))
        has_baseline = any(model.target(value, NODEGROUP_BASELINE) for *_, value in fields)
        for name, place, value in fields:
            is_pinned = any(each.type == NODEGROUP_BASELINE for each in _resources_in(model, value))
            if is_set(value) and not is_pinned and (has_baseline or is_set(update.get(place[0]))):
                message = (
                    f"{group.id} and {update.id} both roll this group, and a change here would resend stale values. "
                    f"Read it from a {NODEGROUP_BASELINE}: !GetAtt Baseline.{name}."
                )
                yield group.at(*place), message
        for name in native_group.ROLLING:
            if any(each.type == NODEGROUP_BASELINE for each in _resources_in(model, update.get(name))):
                yield update.at(name), f"{name} comes from the baseline, which never changes. Give the real value here."


def wrong_logical_ids(model: Model, resource_type: str) -> Iterator[Finding]:
    groups = list(model.of_type(native_group.TYPE))
    for each in model.of_type(resource_type):
        named = literal(each.get("NodegroupLogicalId"))
        is_ref = model.target(each.get("NodegroupLogicalId"), native_group.TYPE)
        if is_ref or (named and all(group.id != named for group in groups) and "Transform" not in model.template):
            hint = did_you_mean(named or "", [group.id for group in groups])
            yield (
                each.at("NodegroupLogicalId"),
                f"Give the logical id of an {native_group.TYPE}, as a plain string.{hint}",
            )


def resets(model: Model) -> Iterator[Finding]:
    yield from wrong_logical_ids(model, NODEGROUP_BASELINE)
    for group in model.of_type(native_group.TYPE):
        for each in (used for used in _resources_in(model, group.properties) if used.type == NODEGROUP_BASELINE):
            if missing := native_group.missing_from_reset(group.properties, each.get("ResetOn")):
                message = (
                    f"ResetOn misses {', '.join(missing)} of {group.id}, so a replacement group could be born "
                    "on stale values. Copy each into ResetOn."
                )
                yield each.at("ResetOn"), message


def unquoted_versions(model: Model) -> Iterator[Finding]:
    """The parsers see to a number on our own types. This is for native types, and for parameters' defaults."""
    parameters = plain_map(model.template.get("Parameters"))
    for resource in model.of_type(native_group.TYPE, "AWS::EKS::Cluster", NODEGROUP_UPDATE, NODEGROUP_BASELINE):
        path, value = resource.at("Version"), resource.get("Version")
        if (name := reference(value)[0] or "") in parameters:
            path, value = ("Parameters", name, "Default"), plain_map(parameters[name]).get("Default")
        elif resource.is_custom:
            continue
        problems = Problems()
        versions.read_minor(str(value) if isinstance(value, float) else None, path, problems)
        yield from ((path, problem.message) for problem in problems)


def group_of(model: Model, update: Resource) -> Resource | None:
    """The native group that an update is about, if this template declares it."""
    name = update.get("NodegroupName")
    if found := model.target(name, native_group.TYPE):
        return found
    cluster, _, bare = (literal(name) or "").rpartition("/")
    wanted = (cluster or update.get("ClusterName"), bare or name)
    groups = model.of_type(native_group.TYPE)
    return next(
        (each for each in groups if name and (each.get("ClusterName"), each.get("NodegroupName")) == wanted), None
    )


def is_set(value: object) -> bool:
    return value is not None and function(value)[0] != "Fn::If" and function(value) != ("Ref", "AWS::NoValue")


def _resources_in(model: Model, value: object) -> list[Resource]:
    return [model.resources[name] for name, _ in targets(value) if name in model.resources]
