"""Checks of a job definition's own properties, and what they say to the other checks."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.batch import arns
from cfn_rollout.lint.batch.arns import ArnRenderer
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import NO_VALUE, function, plain_map, walk
from cfn_rollout.runtime.job_definition import constraints
from cfn_rollout.runtime.job_definition.properties import SECURE_REFERENCE, UNRESOLVED_SECRET
from cfn_rollout.runtime.problems import Path, Problem
from cfn_rollout.runtime.resource_types import JOB_DEFINITION_REVISION, JOB_DEFINITIONS
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import as_given, literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


def secure_references(model: Model) -> Iterator[Finding]:
    renderer = ArnRenderer(model)
    for job in model.of_type(JOB_DEFINITION_REVISION):
        for path, value in _texts_in(job.body.get("Properties")):
            # A reference may lie whole in one part, or come together from several.
            texts = [part for _, part in walk(value) if isinstance(part, str)]
            texts += _mapped(model, value)
            if any(map(SECURE_REFERENCE.search, [*texts, *(text for text, _ in renderer.texts(value))])):
                yield job.at(*path), str(Problem(path, UNRESOLVED_SECRET))


def _mapped(model: Model, value: Any) -> Iterator[str]:
    """Each text that an Fn::FindInMap in the value can give."""
    for _, node in walk(value):
        match function(node):
            case "Fn::FindInMap", list(keys):
                wanted = [literal(key) for key in keys[:3]]
                for path, found in walk(model.template.get("Mappings")):
                    if isinstance(found, str) and all(
                        key in (None, str(at)) for key, at in zip(wanted, path, strict=False)
                    ):
                        yield found


@rule("E9136", "Batch takes the job definition")
def refused_definitions(model: Model) -> Iterator[Finding]:
    return _violations(model, certain=True)


@rule("W9136", "The job definition is beyond doubt")
def doubtful_definitions(model: Model) -> Iterator[Finding]:
    return _violations(model, certain=False)


def _violations(model: Model, *, certain: bool) -> Iterator[Finding]:
    for job in model.of_type(*JOB_DEFINITIONS):
        found = constraints.of_definition(as_given(job.properties))
        yield from ((job.at(*each.path), str(each)) for each in found if each.certain is certain)


def _texts_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, str) or function(value)[0] in ("Fn::Sub", "Fn::Join", "Fn::FindInMap"):
        yield path, value
    elif isinstance(value, Mapping | list):
        for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _texts_in(child, (*path, key))


@rule("W9132", "Retention can take effect")
def unused_retention(model: Model) -> Iterator[Finding]:
    for job in model.of_type(JOB_DEFINITION_REVISION):
        if job.body.get("UpdateReplacePolicy") == "Retain" and _bounds(job) != (None, None):
            message = (
                f"With UpdateReplacePolicy: Retain, CloudFormation never tells {job.id} that a revision was replaced, "
                "so its Retention retires nothing. "
            ) + advise(
                model,
                "Remove UpdateReplacePolicy: earlier revisions stay without it.",
                "Remove RemovalPolicy.RETAIN, and set only `cfnOptions.deletionPolicy`.",
            )
            yield ("Resources", job.id, "UpdateReplacePolicy"), message


def keeps_earlier_revisions(job: Resource) -> bool:
    """False only where the template shows that a revision goes with the deploy that replaces it."""
    last, days = _bounds(job)
    in_use = (literal(value) or "true" for _, value in values_of(job.get("Retention"), "KeepWhileInUse"))
    if any(each.lower() != "false" for each in in_use):
        return True
    if (last, days) == (None, None) or job.body.get("UpdateReplacePolicy") == "Retain":
        return True
    return (last is not None and whole_number(last) != 1) or (days is not None and whole_number(days) != 0)


def retires_revisions(job: Resource) -> bool:
    """Whether a new revision may cost an earlier one."""
    if job.type == JOB_DEFINITION_REVISION:
        return _bounds(job) != (None, None)
    return (literal(members(job.get("ResourceRetentionPolicy")).get("skipderegisteronupdate")) or "").lower() != "true"


def _bounds(job: Resource) -> tuple[Any, Any]:
    """KeepLast and KeepForDays, as written."""
    retention = job.get("Retention")
    if retention is None:
        skips = members(job.get("ResourceRetentionPolicy")).get("skipderegisteronupdate")
        return 1 if (literal(skips) or "").lower() == "false" else None, None
    if function(retention)[0]:
        is_bounded = any(values_of(retention, "KeepLast", "KeepForDays"))
        return retention if is_bounded else None, None
    return members(retention).get("keeplast"), members(retention).get("keepfordays")


def members(value: object) -> dict[str, Any]:
    """By their names in lower case, since the handler reads any case. What counts as left out is."""
    given = plain_map(value).items()
    return {str(key).lower(): each for key, each in given if each not in (None, "", NO_VALUE)}


def values_of(value: object, *keys: str) -> Iterator[tuple[str, Any]]:
    """What these keys hold at any depth, so in every kind of definition, but not in the user's own maps."""
    for path, node in walk(value):
        if not path or str(path[0]).lower() not in ("tags", "parameters"):
            found = members(node)
            yield from ((key, found[key.lower()]) for key in keys if key.lower() in found)


@rule("W9153", "No export holds a revision")
def exported_revisions(model: Model) -> Iterator[Finding]:
    renderer = arns.ArnRenderer(model)
    # Where CDK also publishes a value, the app's stacks read that, and the export only outlasts their last deploy.
    outputs = plain_map(model.template.get("Outputs")).items()
    published = [plain_map(each).get("Value") for name, each in outputs if str(name).startswith("PublishOutput")]
    for output, _, value in (each for each in exports(model) if each[2] not in published):
        for name in sorted({name for text, _ in renderer.texts(value) for name in arns.revisions_in(text)}):
            is_ours = model.resources[name].type == JOB_DEFINITION_REVISION
            # A retained native one is about to move, and the rules for that deploy see to its export.
            if not is_ours and model.resources[name].body.get("DeletionPolicy") == "Retain":
                continue
            unversioned = advise(model, f"!GetAtt {name}.UnversionedArn", "`revisions.unversionedArn`")
            stable = unversioned if is_ours else "the definition's name"
            message = (
                f"{output} exports the revision of {name}. While another stack imports it, every deploy that makes a "
                f"new revision fails. Export {stable}; if this one is imported already, under a new export name."
            )
            yield ("Outputs", output, "Value"), message


def exports(model: Model) -> Iterator[tuple[str, Any, Any]]:
    """Each output that is exported, with the export's name and value."""
    for name, output in plain_map(model.template.get("Outputs")).items():
        if isinstance(export := plain_map(output).get("Export"), Mapping):
            yield name, export.get("Name"), output.get("Value")
