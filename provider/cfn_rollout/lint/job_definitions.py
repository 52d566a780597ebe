"""Checks of a job definition's own properties, and what they say to the other checks."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.runtime.handler import JOB_DEFINITION_REVISION
from cfn_rollout.runtime.intrinsics import function, plain_map, walk
from cfn_rollout.runtime.job_definition.properties import SECURE_REFERENCE, UNRESOLVED_SECRET
from cfn_rollout.runtime.problems import Path, Problem
from cfn_rollout.templates.arns import Speller
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


def secure_references(model: Model) -> Iterator[Finding]:
    speller = Speller(model)
    for job in model.of_type(JOB_DEFINITION_REVISION):
        for path, value in _texts_in(job.body.get("Properties")):
            # A reference may lie whole in one part, or come together from several.
            texts = [part for _, part in walk(value) if isinstance(part, str)]
            if any(map(SECURE_REFERENCE.search, [*texts, *(text for text, _ in speller.texts(value))])):
                yield job.at(*path), str(Problem(path, UNRESOLVED_SECRET))


def _texts_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, str) or function(value)[0] in ("Fn::Sub", "Fn::Join"):
        yield path, value
    elif isinstance(value, Mapping | list):
        for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _texts_in(child, (*path, key))


def unused_retention(model: Model) -> Iterator[Finding]:
    for job in model.of_type(JOB_DEFINITION_REVISION):
        if job.body.get("UpdateReplacePolicy") == "Retain" and _bounds(job) != (None, None):
            message = (
                f"With UpdateReplacePolicy: Retain, CloudFormation never tells {job.id} that a revision was replaced, "
                "so its Retention retires nothing. Remove UpdateReplacePolicy: earlier revisions stay without it. "
                "In CDK, a removal policy of RETAIN sets it too."
            )
            yield ("Resources", job.id, "UpdateReplacePolicy"), message


def keeps_earlier_revisions(job: Resource) -> bool:
    """False only where the template shows that a revision goes with the deploy that replaces it."""
    last, days = _bounds(job)
    if (last, days) == (None, None) or job.body.get("UpdateReplacePolicy") == "Retain":
        return True
    return (last is not None and whole_number(last) != 1) or (days is not None and whole_number(days) != 0)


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
    return {str(key).lower(): each for key, each in given if each not in (None, "", {"Ref": "AWS::NoValue"})}


def values_of(value: object, *keys: str) -> Iterator[tuple[str, Any]]:
    """What these keys hold at any depth, so in every kind of definition, but not in the user's own maps."""
    for path, node in walk(value):
        if not path or str(path[0]).lower() not in ("tags", "parameters"):
            found = members(node)
            yield from ((key, found[key.lower()]) for key in keys if key.lower() in found)
