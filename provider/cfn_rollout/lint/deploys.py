"""Checks of a deploy: what goes wrong between the previous template and this one."""

from collections.abc import Iterator
from typing import Any

from cfn_rollout.lint import moves, names
from cfn_rollout.lint.difference import Difference, same
from cfn_rollout.lint.own_types import group_of
from cfn_rollout.runtime.handler import JOB_DEFINITION_REVISION, NODEGROUP_BASELINE, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.templates import native_group
from cfn_rollout.templates.arns import NATIVE_JOB
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Model, Resource

_CLUSTERS = ("AWS::EKS::Cluster", "Custom::AWSCDK-EKS-Cluster")
_ROLLING = set(native_group.ROLLING)


def renamed_logical_ids(deploy: Difference) -> Iterator[Finding]:
    for new in deploy.added():
        for old in deploy.before.of_type(new.type) if not new.is_custom else ():
            if _has_same_name(deploy, old, new):
                name = " ".join(literal(_value(new, part)) or part for part in names.naming(new.type)[0])
                in_cdk = (
                    f'pin_logical_id(parameter, deployed_id="{old.id}")'
                    if new.type == "AWS::SSM::Parameter"
                    else f'override_logical_id("{old.id}")'
                )
                message = (
                    f"{new.id} has the name of {old.id} ({name}), which exists until the end of the deploy, so this "
                    f'fails with "already exists". Keep the logical id {old.id}; in CDK, {in_cdk}.'
                )
                yield ("Resources", new.id), message


def _has_same_name(deploy: Difference, old: Resource, new: Resource) -> bool:
    name, scope = names.naming(new.type)
    if not name or old.body.get("Condition") != new.body.get("Condition"):
        return False
    values = [_value(new, part) for part in (*name, *scope)]
    if None in values[: len(name)] or not all(map(same, values, (_value(old, part) for part in (*name, *scope)))):
        return False
    # A name that is built from another resource changes if that one is replaced.
    used = {logical_id for logical_id, _ in targets(values)}
    changed = ((each, deploy.changed(before, each)) for before, each in deploy.kept() if each.id in used)
    return "Fn::If" not in str(values) and not any(
        differences & {*names.naming(each.type)[0]} for each, differences in changed
    )


def _value(resource: Resource, pointer: str) -> Any:
    first, *rest = pointer.split("/")
    value = resource.get(first)
    for part in rest:
        value = plain_map(value).get(part)
    return value


def combined_updates(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(native_group.TYPE):
        changed = deploy.changed(old, new) - {"ForceUpdateEnabled"}
        rolling, others = sorted(changed & _ROLLING), sorted(changed - _ROLLING)
        if rolling and others and not deploy.may_be_replaced(old, new, native_group.CREATE_ONLY):
            message = (
                f"{', '.join(rolling)} and {', '.join(others)} change together, which {native_group.TYPE} refuses "
                'with "cannot be combined with other updates". Deploy them one at a time, '
                f"or add Transform: CfnRollout to the template, and Metadata: {{CfnRollout: {{}}}} to {new.id}."
            )
            yield new.at(rolling[0]), message


def lost_revisions(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(NATIVE_JOB):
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
                f"job. Set {fix}, or first move to {JOB_DEFINITION_REVISION}."
            )
            yield new.at(changed[0]), message


def changed_identities(deploy: Difference) -> Iterator[Finding]:
    for new in deploy.after.resources.values():
        old = deploy.before.resources.get(new.id)
        if old and old.type != new.type:
            first = " Deploy DeletionPolicy: Retain on the native one first." if old.type == NATIVE_JOB else ""
            yield (
                ("Resources", new.id, "Type"),
                f"{new.id} is deployed as {old.type}, and a type cannot change. Use a new logical id.{first}",
            )
        elif old and new.is_custom and "ServiceToken" in deploy.changed(old, new):
            yield (
                new.at("ServiceToken"),
                "A ServiceToken cannot change. Keep the deployed one, or use a new logical id.",
            )


def moves_without_retain(deploy: Difference) -> Iterator[Finding]:
    for old, heir in moves.successions(deploy):
        if old.type == NATIVE_JOB and old.body.get("DeletionPolicy", "Delete") == "Delete":
            message = (
                f"Removing {old.id} deregisters the revision that workflows hold. First deploy DeletionPolicy: Retain "
                f"on {old.id} (in CDK, retain_native=True), then this template."
            )
            yield ("Resources", heir.id), message


def upgrades_beside_rolls(deploy: Difference) -> Iterator[Finding]:
    rolled = [
        new
        for old, new in deploy.kept(native_group.TYPE, NODEGROUP_UPDATE)
        if {name.lower() for name in map(str, deploy.changed(old, new))} & {name.lower() for name in _ROLLING}
    ]
    for old, new in deploy.kept(*_CLUSTERS):
        if deploy.differs(*(each.get("Version") or _value(each, "Config/version") for each in (old, new))):
            for roller in (each for each in rolled if _is_in_cluster(deploy.after, each, new)):
                message = (
                    f"The control plane is upgraded in the same deploy as the roll of {roller.id}. If the roll fails, "
                    "the rollback fails too, since a cluster cannot go back. Upgrade it in a deploy of its own."
                )
                yield new.at("Version"), message


def _is_in_cluster(model: Model, roller: Resource, cluster: Resource) -> bool:
    group = group_of(model, roller) or roller
    named = [group.get("ClusterName"), group.get("NodegroupName")]
    plain = {(literal(each) or "").partition("/")[0] for each in named} - {""}
    return any(name == cluster.id for name, _ in targets(named)) or literal(cluster.get("Name")) in plain


def resets_without_replacement(deploy: Difference) -> Iterator[Finding]:
    staying = [
        new
        for old, new in deploy.kept(native_group.TYPE)
        if not deploy.may_be_replaced(old, new, native_group.CREATE_ONLY)
    ]
    for old, new in deploy.kept(NODEGROUP_BASELINE):
        group = next((each for each in staying if any(name == new.id for name, _ in targets(each.properties))), None)
        if group is None or "ResetOn" not in deploy.changed(old, new):
            continue
        if not native_group.only_restates(group.properties, old.get("ResetOn"), new.get("ResetOn")):
            fix = "Leave ResetOn as it is deployed, until a deploy replaces the group."
        elif new.get("NodegroupLogicalId") is None:
            fix = f"Add NodegroupLogicalId: {group.id}, so that the baseline can see that the group stays."
        else:
            continue
        message = (
            f"ResetOn changes, but {group.id} is not replaced. The baseline would reset, and a rollback would take "
            f"the nodes to its stale first values. {fix}"
        )
        yield new.at("ResetOn"), message


def removed_baselines(deploy: Difference) -> Iterator[Finding]:
    gone = {each.id for each in deploy.removed(NODEGROUP_BASELINE)}
    for old, new in deploy.kept(native_group.TYPE) if gone else ():
        if not gone & {name for name, _ in targets(old.properties)}:
            continue
        others = [each.id for each in deploy.added() if each.type != NODEGROUP_GUARD]
        others += [
            after.id
            for before, after in deploy.kept()
            if after.type not in ("AWS::CDK::Metadata", NODEGROUP_GUARD)
            and deploy.changed(before, after) - (_ROLLING if after.type == new.type else set())
        ]
        if others and not any(
            deploy.after.target(value, NODEGROUP_BASELINE) for *_, value in native_group.version_fields(new.properties)
        ):
            message = (
                f"The baseline of {new.id} goes while {', '.join(others[:5])} changes too. A rollback would take the "
                "nodes to the baseline's stale values. Remove it in a deploy of its own, with rollback disabled."
            )
            yield ("Resources", new.id), message
