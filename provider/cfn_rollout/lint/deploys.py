"""Checks of a deploy: what goes wrong between the previous template and this one."""

from collections.abc import Iterator

from cfn_rollout.lint import group_limits, launch_templates, moves, names
from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.group_changes import baseline_of, changes_launch_template
from cfn_rollout.runtime.handler import JOB_DEFINITION_REVISION, NODEGROUP_BASELINE, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.templates import native_group
from cfn_rollout.templates.arns import NATIVE_JOB
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Resource

_ROLLING = set(native_group.ROLLING)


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
    python, typescript = (
        (f'pin_logical_id(parameter, deployed_id="{old.id}")', f"pinLogicalId(parameter, {{ deployedId: '{old.id}' }})")
        if old.type == "AWS::SSM::Parameter"
        else (f'override_logical_id("{old.id}")', f"overrideLogicalId('{old.id}')")
    )
    return (
        f"{old.id} exists until the end of the deploy. Keep the logical id {old.id}; "
        f"in CDK, {python} in Python, or {typescript} in TypeScript."
    )


def _free_name(deploy: Difference, old: Resource, new: Resource) -> str:
    holder = deploy.after.resources.get(old.id)
    if holder and deploy.has_same_name(old, holder):
        return f"Both are in the template. Give {new.id} another name, or remove it and edit {old.id}."
    return f"{old.id} holds it until the end of the deploy. Free the name first, and give it to {new.id} in the next."


def combined_updates(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(native_group.TYPE):
        changed = deploy.changed(old, new) - {"ForceUpdateEnabled"}
        rolling, others = sorted(changed & _ROLLING), sorted(changed - _ROLLING)
        if rolling and others and not deploy.may_be_replaced(old, new, native_group.CREATE_ONLY):
            adopt = f", or add Transform: CfnRollout to the template, and Metadata: {{CfnRollout: {{}}}} to {new.id}"
            message = (
                f"{', '.join(rolling)} and {', '.join(others)} change together, which {native_group.TYPE} refuses "
                'with "cannot be combined with other updates". '
                f"Deploy them one at a time{'' if baseline_of(deploy.after, new) else adopt}."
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
                f"on {old.id} (in CDK, retain_native=True in Python, or retainNative: true in TypeScript), "
                "then this template."
            )
            yield ("Resources", heir.id), message


def upgrades_beside_rolls(deploy: Difference) -> Iterator[Finding]:
    upgraded = [
        new
        for old, new in deploy.kept(*group_limits.CLUSTERS)
        if deploy.differs(*(each.nested("/".join(group_limits.version_path(each))) for each in (old, new)))
    ]
    for old, new in deploy.kept(native_group.TYPE, NODEGROUP_UPDATE) if upgraded else ():
        changed = {str(name).lower() for name in deploy.changed(old, new)}
        rolling = [name for name in native_group.ROLLING if name.lower() in changed]
        cluster = group_limits.cluster_of(deploy.after, new) if rolling else None
        if cluster and cluster in upgraded:
            message = (
                f"The control plane is upgraded in the same deploy as the roll of {new.id}. If the roll fails, the "
                f"rollback can fail too, since it does not take a cluster back. Upgrade {cluster.id} in a deploy of "
                "its own."
            )
            yield new.at(rolling[0]), message


def refused_environment_edits(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(launch_templates.ENVIRONMENT):
        is_edited = deploy.differs(*(each.nested("ComputeResources/LaunchTemplate") for each in (old, new)))
        is_plain = all(plain_map(each.get("ComputeResources")) for each in (old, new))
        if is_edited and is_plain and not deploy.may_be_replaced(old, new, ["ComputeEnvironmentName"]):
            for place, text in launch_templates.obstacles_to_edits(new.properties):
                yield new.at(*place), f"This deploy edits the launch template of {new.id}, and will fail. {text}"


def resets_without_replacement(deploy: Difference) -> Iterator[Finding]:
    # A change to another launch template is an error of its own.
    staying = [new for old, new in deploy.staying_groups() if not changes_launch_template(deploy, old, new)]
    for old, new in deploy.kept(NODEGROUP_BASELINE):
        group = next((each for each in staying if any(name == new.id for name, _ in targets(each.properties))), None)
        if group is None or "ResetOn" not in deploy.changed(old, new):
            continue
        is_generated = new.id in deploy.after.origins
        if native_group.only_restates(group.properties, old.get("ResetOn"), new.get("ResetOn")):
            if new.get("NodegroupLogicalId") is not None:
                continue
            fix = f"Add NodegroupLogicalId: {group.id}, so that the baseline can see that the group stays."
        elif is_generated:
            fix = "Name the launch template as it is deployed, by Id or by Name, until a deploy replaces the group."
        else:
            fix = "Leave ResetOn as it is deployed, until a deploy replaces the group."
        message = (
            f"{'LaunchTemplate' if is_generated else 'ResetOn'} changes, but {group.id} is not replaced. The baseline "
            f"would reset, and a rollback would take the nodes to its stale first values. {fix}"
        )
        yield group.at("LaunchTemplate") if is_generated else new.at("ResetOn"), message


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
