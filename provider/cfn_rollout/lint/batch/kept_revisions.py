"""Checks that a deploy leaves in place what the revision that it replaces needs in order to run."""

import re
from collections.abc import Iterator
from typing import Any

from cfn_rollout.lint.batch import arns, migration
from cfn_rollout.lint.batch.arns import LOG_GROUP, REPOSITORY, SECRET, SECRET_SUFFIX, ArnRenderer
from cfn_rollout.lint.batch.job_definitions import keeps_earlier_revisions, members, values_of
from cfn_rollout.lint.batch.policies import POLICY_TYPES, Grant, Holder, Policies
from cfn_rollout.lint.batch.submitters import ARN_START, SUBMIT, any_revision
from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, targets, walk
from cfn_rollout.runtime.resource_types import (
    JOB_DEFINITION,
    JOB_DEFINITION_REVISION,
    PARAMETER,
    ROLE,
)
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Resource

_SECRET_KEYS = ("ValueFrom", "CredentialsParameter")
# The keys of a definition that name something it needs: what to call that, and its possible types.
_NEEDS = {
    "JobRoleArn": ("job role", (ROLE,)),
    "ExecutionRoleArn": ("execution role", (ROLE,)),
    "TaskRoleArn": ("task role", (ROLE,)),
    **dict.fromkeys(_SECRET_KEYS, ("secret", (SECRET, PARAMETER))),
    "awslogs-group": ("log group", (LOG_GROUP,)),
    "Image": ("image's repository", (REPOSITORY,)),
}
# How such a value holds the resource's name.
_FORMS = {
    ROLE: "arn:.*:role/(.*/)?{}",
    SECRET: f"arn:.*:secret:{{}}({SECRET_SUFFIX})?(:.*)?",
    PARAMETER: "(arn:.*:parameter)?/*{}",
    LOG_GROUP: "/*{}",
    REPOSITORY: r"[^/]*\.dkr\.ecr\.[^/]*/{}([:@].*)?",
}
# Unlike a removal policy on a role, it covers the role's DefaultPolicy too.
RETAIN_IN_CDK = "`RemovalPolicies.of(construct).retain()`"
# Beside the name.
_CREATE_ONLY = {ROLE: ("Path",), REPOSITORY: ("EncryptionConfiguration",)}
_READS = ("secretsmanager:GetSecretValue", "ssm:GetParameters")


@rule("W9133", "A kept revision keeps what it needs")
def lost_needs(deploy: Difference) -> Iterator[Finding]:
    jobs = [
        (old, new)
        for old, new in [*deploy.kept(JOB_DEFINITION_REVISION), *migration.successions(deploy)]
        # Retention never retires a native revision.
        if keeps_earlier_revisions(new) or old.type != new.type
    ]
    if not jobs:
        return
    before, after = Policies(deploy.before), Policies(deploy.after)
    losses = {
        each.id: loss
        for each in deploy.before.of_type(*_FORMS)
        if (loss := _loss(deploy, each, before.renderer, after.renderer) or _lost_policies(deploy, each))
    }
    for old, new in jobs:
        for key, value in values_of(old.properties, *_NEEDS) if losses else ():
            what, types = _NEEDS[key]
            if key == "awslogs-group" and _makes_log_group(old):
                continue
            for needed in _named_by(before.renderer, value, types):
                if needed.id in losses:
                    verb, fix = losses[needed.id]
                    message = (
                        f"This deploy {verb} {needed.id}, the {what} of the deployed revision of {old.id}. "
                        f"That revision is kept, but its jobs would fail. {fix}"
                    )
                    yield ("Resources", needed.id if needed.id in deploy.after.resources else new.id), message
        yield from _lost_secret_grants(deploy, before, after, old, new, set(losses))
        yield from _lost_submit_grants(deploy, before, after, old, new)


def _makes_log_group(job: Resource) -> bool:
    return any(literal(value) != "false" for _, value in values_of(job.properties, "awslogs-create-group"))


def _named_by(renderer: ArnRenderer, value: Any, types: tuple[str, ...]) -> Iterator[Resource]:
    texts = [text for text, _ in renderer.texts(value)]
    for resource in renderer.model.of_type(*types):
        name = renderer.name(resource).lstrip("/")
        if any(name in text and re.fullmatch(_FORMS[resource.type].format(re.escape(name)), text) for text in texts):
            yield resource


def _loss(deploy: Difference, old: Resource, before: ArnRenderer, after: ArnRenderer) -> tuple[str, str] | None:
    """What the deploy does to a resource that it deletes, and how to avoid that."""
    new = deploy.after.resources.get(old.id)
    if new is None:
        # One that takes its name makes the deploy fail, which has a rule of its own.
        if _is_retained(old) or any(after.name(each) == before.name(old) for each in deploy.after.of_type(old.type)):
            return None
        policies = "".join(f" and {name}" for name in _removed_policies(deploy, old))
        fix = advise(deploy.after, f"DeletionPolicy: Retain on it{policies}", RETAIN_IN_CDK)
        return "removes", f"Keep it until the revision is retired, or first deploy {fix}."
    if new.type != old.type or new.body.get("UpdateReplacePolicy", "Delete") != "Delete":
        return None
    changed = deploy.changed(old, new) & {arns.name_property(old), *_CREATE_ONLY.get(old.type, ())}
    if all(each.get("Path") in (None, "/") for each in (old, new)):
        changed.discard("Path")
    if not changed:
        return None
    fix = advise(deploy.after, "set UpdateReplacePolicy: Retain on it", f"add {RETAIN_IN_CDK}")
    return "replaces", f"Leave {' and '.join(sorted(changed))} as deployed, or {fix}."


def _lost_policies(deploy: Difference, old: Resource) -> tuple[str, str] | None:
    """A role that leaves the stack and is retained keeps only the policies that are retained too."""
    names = ", ".join(_removed_policies(deploy, old)) if old.id not in deploy.after.resources else ""
    fix = advise(deploy.after, f"DeletionPolicy: Retain on {names} too", RETAIN_IN_CDK)
    return (f"removes {names} from", f"First deploy {fix}.") if names else None


def _removed_policies(deploy: Difference, role: Resource) -> list[str]:
    removed = (each for kind in POLICY_TYPES for each in deploy.removed(kind) if not _is_retained(each))
    return [each.id for each in removed if role.id in dict(targets([each.get("Roles"), each.get("RoleName")]))]


def _is_retained(resource: Resource) -> bool:
    return bool(resource.body.get("DeletionPolicy", "Delete") != "Delete")


def _lost_secret_grants(
    deploy: Difference, before: Policies, after: Policies, old: Resource, new: Resource, lost: set[str]
) -> Iterator[Finding]:
    for role, secret in _secrets(old):
        named = [*_named_by(before.renderer, secret, (SECRET, PARAMETER)), *_named_by(before.renderer, role, (ROLE,))]
        if lost & {each.id for each in named} or _has_resource_policy(deploy, role):
            continue
        for role_arn, _ in before.renderer.texts(role):
            holder = "Role", role_arn.rpartition("/")[2]
            if after.unread.get(holder, set()) - before.unread.get(holder, set()):
                continue
            for text, _ in before.renderer.texts(secret):
                actions, forms = reading(text)
                had, has = before.allowing(holder, *actions), _left(deploy, before, after, holder, actions)
                known = {grant.pattern for grant in had}
                gave = next((grant for grant in had if any(map(grant.covers, forms))), None)
                if gave and not any(
                    grant.covers(arn) or (grant.pattern not in known and grant.may_cover(arn))
                    for grant in has
                    for arn in forms
                ):
                    used = sorted(name for name, _ in targets(secret) if not name.startswith("AWS::"))
                    label = literal(secret) or ", ".join(used) or text.rpartition(":secret:")[2].partition(":")[0]
                    label = "one of its secrets" if arns.is_open(label) else label
                    message = (
                        f"This deploy takes {next(filter(gave.allows, actions))} on {label} from the execution role "
                        f"of the deployed revision of {old.id}. That revision is kept, but its jobs could not start. "
                        f"Keep the grant in {gave.path[1]} until the revision is retired."
                    )
                    yield ("Resources", gave.path[1] if gave.path[1] in deploy.after.resources else new.id), message


def _secrets(job: Resource) -> Iterator[tuple[Any, Any]]:
    """Each secret, with the execution role that fetches it."""
    for _, node in walk(job.properties):
        if (role := members(node).get("executionrolearn")) is not None:
            yield from ((role, secret) for _, secret in values_of(node, *_SECRET_KEYS))


def reading(value_from: str) -> tuple[tuple[str, ...], list[str]]:
    """The actions that may fetch a secret, and the ARNs that they may be checked against."""
    if ":secretsmanager:" in value_from:
        # A JSON key, stage and version may follow the ARN, and its suffix may be left out.
        arn = ":".join(value_from.split(":")[:7])
        return _READS[:1], [arn, arn + SECRET_SUFFIX]
    if value_from.startswith("arn:"):
        return _READS[1:], [value_from]
    by_name = f"arn::ssm:::parameter/{value_from.lstrip('/')}"
    return (_READS, [by_name, value_from.partition(":")[0]]) if arns.is_open(value_from) else (_READS[1:], [by_name])


def _left(
    deploy: Difference, before: Policies, after: Policies, holder: Holder, actions: tuple[str, ...]
) -> list[Grant]:
    """The grants after the deploy, with those of resources that leave the stack but are retained."""

    def is_left_behind(logical_id: str) -> bool:
        old = deploy.before.resources[logical_id]
        if logical_id not in deploy.after.resources:
            return _is_retained(old)
        return old.type == ROLE and holder not in after.declared

    retained = [grant for grant in before.allowing(holder, *actions) if is_left_behind(str(grant.path[1]))]
    return [*after.allowing(holder, *actions), *retained]


def _has_resource_policy(deploy: Difference, role: Any) -> bool:
    """A secret's own policy can let the role in as well."""
    names = {name for name, _ in targets(role) if name in deploy.after.resources}
    return any(names & each.names_used for each in deploy.after.of_type("AWS::SecretsManager::ResourcePolicy"))


def _lost_submit_grants(
    deploy: Difference, before: Policies, after: Policies, old: Resource, new: Resource
) -> Iterator[Finding]:
    """A grant that is built from the definition's name follows a new name."""
    name = literal(old.get("JobDefinitionName"))
    if name is None or literal(new.get("JobDefinitionName")) in (None, name):
        return
    earlier, later = any_revision(before.renderer, old), any_revision(after.renderer, new)
    for holder in after.grants:
        grants = after.allowing(holder, SUBMIT)
        moved = next((grant for grant in grants if grant.covers(later)), None)
        had = any(grant.covers(earlier) for grant in before.allowing(holder, SUBMIT))
        if moved and had and not any(grant.pattern.endswith("*") and grant.may_cover(earlier) for grant in grants):
            message = (
                f"{new.id} gets a new name, and this grant follows it. The revisions of {name} are kept, but could "
                f'not be submitted. Also grant {SUBMIT} on !Sub "{ARN_START}job-definition/{name}:*".'
            )
            yield moved.path, message


@rule("E9113", "A native job definition keeps its revision")
def lost_revisions(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(JOB_DEFINITION):
        changed = sorted(deploy.changed(old, new) - {"Tags", "ResourceRetentionPolicy"})
        policy = new.get("ResourceRetentionPolicy") or {}
        skips = plain_map(policy).get("SkipDeregisterOnUpdate", False) if plain_map(policy) == policy else None
        if "JobDefinitionName" in changed:
            is_lost, fix = new.body.get("UpdateReplacePolicy", "Delete") == "Delete", "UpdateReplacePolicy: Retain"
        else:
            is_lost, fix = (
                (literal(skips) or "").lower() == "false",
                "ResourceRetentionPolicy.SkipDeregisterOnUpdate: true",
            )
        if changed and is_lost:
            message = (
                "This change deregisters the deployed revision, and a workflow that holds it can no longer submit its "
            ) + advise(
                deploy.after,
                f"job. Set {fix}, or first move to {JOB_DEFINITION_REVISION}.",
                "job. Add `new JobDefinitionRevision(this, 'Revisions', { jobDefinition: job, retainNative: true })`.",
            )
            yield new.at(changed[0]), message
