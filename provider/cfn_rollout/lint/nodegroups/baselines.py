"""Checks of baselines: in one template, and in a deploy."""

from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups import gates
from cfn_rollout.lint.nodegroups.changes import changes_launch_template
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup.baseline import sizes
from cfn_rollout.runtime.problems import Path, did_you_mean
from cfn_rollout.runtime.resource_types import (
    NODEGROUP,
    NODEGROUP_BASELINE,
    NODEGROUP_GUARD,
    NODEGROUP_UPDATE,
)
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import is_set, literal
from cfn_rollout.templates.model import Finding, Model, Resource


def wrong_logical_ids(model: Model, resource_type: str) -> Iterator[Finding]:
    groups = list(model.of_type(NODEGROUP))
    for each in model.of_type(resource_type):
        named = literal(each.get("NodegroupLogicalId"))
        is_ref = model.target(each.get("NodegroupLogicalId"), NODEGROUP)
        if is_ref or (named and all(group.id != named for group in groups) and "Transform" not in model.template):
            hint = did_you_mean(named or "", [group.id for group in groups])
            yield (
                each.at("NodegroupLogicalId"),
                f"Give the logical id of an {NODEGROUP}, as a plain string.{hint}",
            )


@rule("E9106", "A baseline knows when its group is replaced")
def resets(model: Model) -> Iterator[Finding]:
    yield from wrong_logical_ids(model, NODEGROUP_BASELINE)
    for group in model.of_type(NODEGROUP):
        for each in model.used_in(group.properties, NODEGROUP_BASELINE):
            if missing := native_group.missing_from_reset(group.properties, each.get("ResetOn")):
                message = (
                    f"ResetOn misses {', '.join(missing)} of {group.id}, so a replacement group could be born "
                    "on stale values. Copy each into ResetOn."
                )
                yield each.at("ResetOn"), message


@rule("W9118", "A baseline is reset only with its group")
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


@rule("W9117", "A baseline is removed on its own")
def removed_baselines(deploy: Difference) -> Iterator[Finding]:
    gone = {each.id for each in deploy.removed(NODEGROUP_BASELINE)}
    for old, new in deploy.kept(NODEGROUP) if gone else ():
        if not gone & {name for name, _ in targets(old.properties)}:
            continue
        others = [each.id for each in deploy.added() if each.type != NODEGROUP_GUARD]
        others += [
            after.id
            for before, after in deploy.kept()
            if after.type not in ("AWS::CDK::Metadata", NODEGROUP_GUARD)
            and deploy.changed(before, after)
            - ({*native_group.ROLLING, *sizes.SECTIONS} if after.type == new.type else set())
        ]
        if others and not any(
            deploy.after.used_in(value, NODEGROUP_BASELINE) for *_, value in native_group.version_fields(new.properties)
        ):
            message = (
                f"The baseline of {new.id} goes while {', '.join(others[:5])} changes too. A rollback would take the "
                "nodes to the baseline's stale values. Remove it in a deploy of its own."
            )
            yield ("Resources", new.id), message


@rule("E9146", "A gated group keeps its version fields")
def changed_fields_behind_gate(deploy: Difference) -> Iterator[Finding]:
    for group, place, change, fix in _changed_fields(deploy):
        if _is_gated(deploy, group):
            yield place, f"{change}, which is refused: the native roll would pass its gate by. {fix}"


@rule("W9146", "A group that has rolled keeps its version fields")
def changed_held_fields(deploy: Difference) -> Iterator[Finding]:
    for group, place, change, fix in _changed_fields(deploy):
        old = deploy.before.resources[group.id]
        is_rolled_by_link = any(
            link.get("LaunchTemplate") and link.nested("LaunchTemplate/Version") for link in deploy.before.links_of(old)
        )
        if not _is_gated(deploy, group) and (is_rolled_by_link or any(native_group.version_fields(old.properties))):
            yield place, f"{change}, which is refused if the group has rolled since it was adopted or replaced. {fix}"


def _changed_fields(deploy: Difference) -> Iterator[tuple[Resource, Path, str, str]]:
    for old, new in deploy.staying_groups():
        before, after = deploy.before.baseline_of(old), deploy.after.baseline_of(new)
        if not (before and after and before.id == after.id) or "ResetOn" in deploy.changed(before, after):
            continue
        for name, place in native_group.VERSION_FIELDS.items():
            if before.get(name) is None and is_set(after.get(name)):
                verb, fix = "gains", "Leave it out"
            elif after.get(name) is None and is_set(before.get(name)):
                verb, fix = "loses", "Keep it as it is deployed"
            else:
                continue
            at = new.at(*place) if after.id in deploy.after.origins else after.at(name)
            yield new, at, f"{new.id} {verb} {'.'.join(place)}", f"{fix} {_where_to_set(deploy.after, after, place)}."


def _is_gated(deploy: Difference, group: Resource) -> bool:
    return any(gates.is_gated(link) for model in (deploy.before, deploy.after) for link in model.links_of(group))


@rule("W9156", "A new baseline holds only fields that the group has")
def fields_gained_with_baseline(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.staying_groups():
        baseline = deploy.after.baseline_of(new)
        if baseline is None or deploy.before.baseline_of(old):
            continue
        had = {name for name, _, value in native_group.version_fields(old.properties) if value is not None}
        for name, place, value in native_group.version_fields(new.properties):
            # A launch template that is new, or that only a deploy can tell, is another matter.
            is_known = len(place) == 1 or plain_map(old.get("LaunchTemplate"))
            if name not in had and is_known and deploy.after.used_in(value, NODEGROUP_BASELINE):
                message = (
                    f"{new.id} is deployed without {'.'.join(place)}. Adding it makes the native resource send a "
                    "version update of its own, which can roll the nodes and is refused beside any other change. "
                    f"Leave it out {_where_to_set(deploy.after, baseline, place)}."
                )
                yield new.at(*place), message


def _where_to_set(model: Model, baseline: Resource, place: tuple[str, ...]) -> str:
    whole = "the whole LaunchTemplate" if len(place) > 1 else "the value that you want"
    if model.is_from_cdk and len(place) == 1:
        return f"on the group, and give {whole} to its NodegroupUpdate"
    if baseline.id in model.origins:
        return f"under Properties, and give {whole} under Metadata.{KEY}"
    return f"on the group and on {baseline.id}, and give {whole} on the {NODEGROUP_UPDATE} alone"
