"""Checks of a move from AWS::Batch::JobDefinition to our type."""

from collections.abc import Iterator

from cfn_rollout.lint.batch import arns
from cfn_rollout.lint.batch.arns import ArnRenderer
from cfn_rollout.lint.batch.job_definitions import exports, members, values_of
from cfn_rollout.lint.difference import Difference, same
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.job_definition.moving_over import RETAINED_TAG
from cfn_rollout.runtime.resource_types import (
    JOB_DEFINITION,
    JOB_DEFINITION_REVISION,
)
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import literal, symbolic
from cfn_rollout.templates.model import Finding, Resource

_NAME = "JobDefinitionName"


def successions(deploy: Difference) -> list[tuple[Resource, Resource]]:
    """Each definition that leaves the template, with the one of our type that takes its place."""
    arrivals = [each for each in deploy.added() if each.type == JOB_DEFINITION_REVISION]
    pairs, unnamed = [], []
    for old in [*deploy.removed(JOB_DEFINITION), *deploy.removed(JOB_DEFINITION_REVISION)] if arrivals else ():
        name = old.get(_NAME) or _deployed_name(deploy, old)
        successor = next((each for each in arrivals if name and same(name, each.get(_NAME))), None)
        if successor:
            pairs.append((old, successor))
            arrivals.remove(successor)
        elif old.type == JOB_DEFINITION and old.get(_NAME) is None:
            unnamed.append(old)
    if len(unnamed) == len(arrivals) == 1:
        return [*pairs, (unnamed[0], arrivals[0])]
    candidates = [(_likeness(old, new), old, new) for old in unnamed for new in arrivals]
    for likeness, old, new in sorted(candidates, key=lambda each: each[0], reverse=True):
        if any(likeness) and old in unnamed and new in arrivals:
            pairs.append((old, new))
            unnamed.remove(old)
            arrivals.remove(new)
    return pairs


def _likeness(old: Resource, new: Resource) -> tuple[bool, ...]:
    def repositories(job: Resource) -> set[str]:
        return {symbolic(image).rsplit(":", 1)[0] for _, image in values_of(job.properties, "Image")}

    has_same_body = all(new.get(str(name)) == old.get(str(name)) for name in old.properties)
    return has_same_body, old.id in new.id, bool(repositories(old) & repositories(new))


def _deployed_name(deploy: Difference, job: Resource) -> str | None:
    return deploy.physical_ids.get(job.id, "").partition(":job-definition/")[2].partition(":")[0] or None


@rule("W9134", "A job definition keeps its name when it moves")
def changed_names(deploy: Difference) -> Iterator[Finding]:
    found = []
    for old, new in successions(deploy):
        deployed, given = _deployed_name(deploy, old), new.get(_NAME)
        if old.type != JOB_DEFINITION or old.get(_NAME) is not None:
            continue
        if given is None or (deployed and literal(given) not in (None, deployed)):
            unknown = "to the deployed name, which check --stack prints"
            fix = advise(
                deploy.after,
                f"{_NAME}: {deployed}" if deployed else f"{_NAME} {unknown}",
                f"`jobDefinitionName: '{deployed}'`" if deployed else f"`jobDefinitionName` {unknown}",
            )
            message = (
                f"{old.id} has a name that CloudFormation made up, and {new.id} gets another. Whoever submits by "
                f"the old name, or is granted it, stays on the old revisions. Set {fix}."
            )
            found.append((new, message))
    if found:
        (first, message), *others = found
        listed = ", ".join(new.id for new, _ in others)
        yield (
            first.at(_NAME),
            message + f" The same holds for {listed}. revisions --stack lists their names." * bool(others),
        )


@rule("W9135", "An exported revision outlasts a move")
def exported_revisions(deploy: Difference) -> Iterator[Finding]:
    successors = {old.id: new for old, new in successions(deploy) if old.type == JOB_DEFINITION}
    renderer = ArnRenderer(deploy.before)
    for output, export, value in exports(deploy.before) if successors else ():
        moved = [name for text, _ in renderer.texts(value) for name in arns.revisions_in(text) if name in successors]
        now = next((each for each in exports(deploy.after) if same(each[1], export)), None)
        if not moved or (now and not {name for name, _ in targets(now[2])} & deploy.after.resources.keys()):
            continue
        successor = successors[moved[0]]
        is_whole = deploy.before.target(value, JOB_DEFINITION) is not None
        deployed = deploy.physical_ids.get(moved[0]) if is_whole else None
        message = (
            f"{output} exports the revision of {moved[0]}. While another stack imports it, this deploy fails, since "
            f"it can neither change nor go. Keep that export, with {deployed or 'its deployed value'} as plain text, "
            f"and export {successor.id}.UnversionedArn under a new name. "
            "Move the importers to that, then drop the old one."
        )
        yield ("Outputs", now[0], "Value") if now else ("Resources", successor.id), message


@rule("E9115", "A job definition is retained before it moves")
def moves_without_retain(deploy: Difference) -> Iterator[Finding]:
    named = list(_named_natives(deploy))
    for old, successor in [*named, *(each for each in successions(deploy) if each not in named)]:
        if old.type == JOB_DEFINITION and old.body.get("DeletionPolicy", "Delete") == "Delete":
            fix = advise(
                deploy.after,
                f"DeletionPolicy: Retain and ResourceRetentionPolicy.SkipDeregisterOnUpdate: true on {old.id}",
                "its JobDefinitionRevision with `retainNative: true`",
            )
            message = f"Removing {old.id} deregisters the revision that workflows hold. First deploy {fix}, then this."
            yield ("Resources", successor.id), message
        elif (old, successor) in named and RETAINED_TAG not in plain_map(old.get("Tags")):
            fix = advise(deploy.after, f"that tag on {old.id}", "its JobDefinitionRevision with `retainNative: true`")
            message = (
                f"{old.id} is retained, but lacks the tag {RETAINED_TAG}, by which the provider knows that. "
                f"So this deploy is refused. First deploy {fix}, then this."
            )
            yield ("Resources", successor.id), message


def _named_natives(deploy: Difference) -> Iterator[tuple[Resource, Resource]]:
    """The moves that the provider checks."""
    for new in (each for each in deploy.added() if each.type == JOB_DEFINITION_REVISION):
        old = deploy.before.resources.get(literal(members(new.properties).get("nativelogicalid")) or "")
        if old and old.type == JOB_DEFINITION:
            yield old, new
