"""Checks of the time that a deploy's rollback has."""

from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups.guards import guards_of
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.chain import guards, timing
from cfn_rollout.runtime.chain.members import timeout_in
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout.runtime.transform import needs
from cfn_rollout.templates import native_group
from cfn_rollout.templates.model import Finding


@rule("W9164", "A rollback has the guards for its roll")
def changed_guards(deploy: Difference) -> Iterator[Finding]:
    reader = needs.Reader(deploy.after.template, None)
    for old, new in deploy.kept(NODEGROUP_UPDATE):
        if not deploy.changed(old, new) & {*native_group.ROLLING, "Triggers"}:
            continue
        before, after = guards_of(deploy.before, old), guards_of(deploy.after, new)
        group = deploy.after.group_of(new)
        needed = reader.needs(new.properties, group.properties if group else None)
        roll = estimates.roll_seconds(needed.batches)
        shared = timing.working_seconds(timeout_in(before[name].properties) for name in before.keys() & after.keys())
        if len(before) != len(after) and shared < roll:
            message = guards.too_few_shared(len(before), len(after), shared, needed.nodes, roll)
            yield ("Resources", new.id), message
