"""A plan's first line, which names all that the deploy disturbs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cfn_rollout.plan.result import Plan, Verdict
from cfn_rollout.runtime.problems import counted


def verdict(plan: Plan, findings: Sequence[Mapping[str, Any]]) -> str:
    errors = sum(finding["level"] == "error" for finding in findings)
    failure = (
        ["The deploy would fail."] if plan.failures else [f"check finds {counted(errors, 'error')}."] * bool(errors)
    )
    of_nodes = [
        *_control_planes(plan),
        *_groups(plan),
        *["Nodes may roll in what was not looked into."] * bool(plan.unseen),
    ]
    calm = ["No nodes will roll."] if plan.nodegroups and not of_nodes else []
    return " ".join([*failure, *of_nodes, *calm, *_batch(plan)]) or "Nothing that runs is disturbed."


def _control_planes(plan: Plan) -> Iterator[str]:
    for name, each in plan.control_planes.items():
        upgrade = f"goes from {each.version} to {each.upgraded_to}" if each.upgraded_to else "may be upgraded"
        yield f"The cluster {name} will be deleted." if each.is_deleted else f"The control plane of {name} {upgrade}."


def _groups(plan: Plan) -> Iterator[str]:
    groups = plan.nodegroups.values()
    for kind in (Verdict.ROLLS, Verdict.REPLACED, Verdict.DELETED, Verdict.MAY_ROLL):
        if chosen := [group for group in groups if group.verdict is kind]:
            nodes = sum(group.nodes or 0 for group in chosen)
            yield f"{counted(len(chosen), 'node group')} {kind} ({counted(nodes, 'node')})."
    if chosen := [group for group in groups if group.shrinks and group.verdict is not Verdict.DELETED]:
        before, after = sum(each.nodes or 0 for each in chosen), sum(each.nodes_after or 0 for each in chosen)
        yield f"{counted(len(chosen), 'node group')} will shrink, from {before} to {counted(after, 'node')}."
    if smaller := sum(bool(group.smaller_instances) for group in groups):
        yield f"{counted(smaller, 'node group')} will get smaller instances."
    if forced := sum(group.is_forced for group in groups):
        yield f"Disruption budgets will be ignored on {counted(forced, 'node group')}."
    if evicting := sum(bool(group.evicting_taints) for group in groups):
        yield f"A NO_EXECUTE taint will evict pods from {counted(evicting, 'node group')}."


def _batch(plan: Plan) -> Iterator[str]:
    for is_replaced, outcome in ((True, "will be replaced or deleted"), (False, "will get new instances")):
        if count := sum(each.is_replaced is is_replaced for each in plan.compute_environments.values()):
            yield f"{counted(count, 'compute environment')} {outcome}."
    if jobs := plan.job_definitions.values():
        new, retired = sum(bool(job.new_revision) for job in jobs), sum(len(job.retires) for job in jobs)
        more_new = ", and maybe more" if any(job.new_revision is None for job in jobs) else ""
        more_retired = ", and maybe more" if any(job.may_retire for job in jobs) else ""
        yield f"{counted(new, 'new revision')}{more_new}, {retired} retired{more_retired}."
