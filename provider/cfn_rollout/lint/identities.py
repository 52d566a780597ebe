"""Checks of a deploy that concern any type: names, logical ids and service tokens."""

from collections.abc import Iterator

from cfn_rollout.lint import names
from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.resource_types import (
    JOB_DEFINITION,
    PARAMETER,
)
from cfn_rollout.templates.advice import advise, in_both_languages
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Resource


@rule("E9111", "A named resource keeps its logical id")
def taken_names(deploy: Difference) -> Iterator[Finding]:
    renamed = [new for old, new in deploy.kept() if deploy.is_renamed(old, new)]
    for new in (*deploy.added(), *renamed):
        for old in deploy.before.of_type(new.type) if not new.is_custom else ():
            if old.id != new.id and deploy.has_same_name(old, new):
                parts = names.naming(new.type)[0]
                name = " ".join(literal(new.nested(part)) or part for part in parts)
                is_move = old.id not in deploy.after.resources and new.id not in deploy.before.resources
                cause = f'{new.id} has the name of {old.id} ({name}), so this deploy fails with "already exists".'
                if is_move:
                    yield ("Resources", new.id), f"{cause} {_keep_logical_id(old)}"
                else:
                    yield new.at(*parts[0].split("/")), f"{cause} {_free_name(deploy, old, new)}"


def _keep_logical_id(old: Resource) -> str:
    pin = f"pinLogicalId(parameter, {{ deployedId: '{old.id}' }})"
    call = pin if old.type == PARAMETER else f"overrideLogicalId('{old.id}')"
    fix = in_both_languages(f"Keep the logical id {old.id}; in CDK, with `{call}`.")
    return f"{old.id} exists until the end of the deploy. {fix}"


def _free_name(deploy: Difference, old: Resource, new: Resource) -> str:
    holder = deploy.after.resources.get(old.id)
    if holder and deploy.has_same_name(old, holder):
        return f"Both are in the template. Give {new.id} another name, or remove it and edit {old.id}."
    return f"{old.id} holds it until the end of the deploy. Free the name first, and give it to {new.id} in the next."


@rule("E9114", "A logical id keeps its type and ServiceToken")
def changed_identities(deploy: Difference) -> Iterator[Finding]:
    for new in deploy.after.resources.values():
        old = deploy.before.resources.get(new.id)
        if old and old.type != new.type:
            retain = advise(deploy.after, "DeletionPolicy: Retain on the native one", "with `retainNative: true`")
            first = f" Deploy {retain} first." if old.type == JOB_DEFINITION else ""
            yield (
                ("Resources", new.id, "Type"),
                f"{new.id} is deployed as {old.type}, and a type cannot change. Use a new logical id.{first}",
            )
        elif old and new.is_custom and "ServiceToken" in deploy.changed(old, new):
            yield (
                new.at("ServiceToken"),
                "A ServiceToken cannot change. Keep the deployed one, or use a new logical id.",
            )
