"""What `plan` finds. These fields are the keys of its JSON."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from cfn_rollout.live.releases import Releases

if TYPE_CHECKING:
    # --help imports this module, and must not load botocore.
    from cfn_rollout.live.drains import Because
    from cfn_rollout.live.wrong_revision import WrongRevision
    from cfn_rollout.runtime.agent.questions import Blocker


class Verdict(StrEnum):
    ROLLS = "will roll"
    REPLACED = "will be replaced"
    DELETED = "will be deleted"
    MAY_ROLL = "may roll"
    CREATED = "will be created"
    STAYS = "will not roll"


class Disturbance(StrEnum):
    """What --gate chooses from."""

    ROLL = "roll"
    REPLACE = "replace"
    SHRINK = "shrink"
    UPGRADE = "upgrade"
    RETIRE = "retire"
    FORCE = "force"


@dataclass
class GroupPlan(Releases):
    verdict: Verdict
    # Those of a rollback count too.
    rolls: int = 0
    nodes: int | None = None
    # Of its rolls and bakes together, estimated.
    minutes: int = 0
    reasons: list[str] = field(default_factory=list)
    links: int = 0
    guards: int = 0
    # None where nothing of ours rolls the group.
    links_suffice: bool | None = None
    guards_suffice: bool | None = None
    warnings: list[str] = field(default_factory=list)
    # The size that it ends with, or that the group in its place does.
    nodes_after: int | None = None
    replaced_by: str | None = None
    # Of a replaced group: whether its nodes move a batch at a time, and why or why not.
    drains: bool | None = None
    because: "Because | None" = None
    # After the deploy.
    is_drained: bool = False
    drained_into: str | None = None
    # It is drained now, and the deploy ends that.
    is_restored: bool = False
    # Minutes into the deploy, of its first roll or its replacement.
    starts_after: int | None = None
    # The Hours that its rolls and bakes need.
    hours_needed: int | None = None
    # New NO_EXECUTE taints.
    evicting_taints: list[str] = field(default_factory=list)
    # Where it will not be as its template says.
    differences: list[str] = field(default_factory=list)
    # With WatchPods: the pods and budgets that would hold up its roll or its drain.
    blockers: "list[Blocker]" = field(default_factory=list)
    # None if the group goes.
    release_after: str | None = None
    # It is rolled or drained with ForceUpdateEnabled.
    is_forced: bool = False
    # Its instance types before and after, if those after give its nodes fewer vCPUs or less memory in all.
    smaller_instances: list[str] = field(default_factory=list)

    @property
    def shrinks(self) -> bool:
        return self.nodes is not None and self.nodes_after is not None and self.nodes_after < self.nodes

    @property
    def disturbs(self) -> set[Disturbance]:
        found = {
            Verdict.ROLLS: {Disturbance.ROLL},
            Verdict.REPLACED: {Disturbance.REPLACE},
            Verdict.DELETED: {Disturbance.REPLACE, Disturbance.SHRINK},
            Verdict.MAY_ROLL: {Disturbance.ROLL, Disturbance.REPLACE, Disturbance.SHRINK},
        }.get(self.verdict, set())
        more = {
            Disturbance.SHRINK: self.shrinks or self.smaller_instances,
            Disturbance.ROLL: self.evicting_taints,
            Disturbance.FORCE: self.is_forced,
        }
        return found | {kind for kind, holds in more.items() if holds}


@dataclass
class ControlPlanePlan:
    version: str
    # None where only the deploy can tell.
    upgraded_to: str | None
    # The minor of each group of the stack that stays behind.
    left_behind: dict[str, str] = field(default_factory=dict)
    # It is deleted, or replaced by another.
    is_deleted: bool = False
    reasons: list[str] = field(default_factory=list)


@dataclass
class EnvironmentPlan:
    # Otherwise only its instances are.
    is_replaced: bool
    reasons: list[str] = field(default_factory=list)


@dataclass
class JobDefinitionPlan:
    logical_id: str
    # None where only the deploy can tell.
    new_revision: bool | None
    retires: list[int] = field(default_factory=list)
    # With a new revision that only the deploy can tell.
    may_retire: bool = False
    # Due, but KeepWhileInUse spares them.
    kept_in_use: list[int] = field(default_factory=list)
    # Of both kinds, the ARNs of the holders, by revision.
    held_by: dict[str, list[str]] = field(default_factory=dict)
    # What the name runs before the deploy, if that is not the stack's revision.
    wrong_revision: "WrongRevision | None" = None
    reasons: list[str] = field(default_factory=list)


@dataclass
class Plan:
    stack: str
    exists: bool
    # The status that the rehearsal ended in. None if there was too little to rehearse with.
    status: str | None = None
    failures: list[str] = field(default_factory=list)
    nodegroups: dict[str, GroupPlan] = field(default_factory=dict)
    job_definitions: dict[str, JobDefinitionPlan] = field(default_factory=dict)
    # Only those that the deploy disturbs.
    control_planes: dict[str, ControlPlanePlan] = field(default_factory=dict)
    compute_environments: dict[str, EnvironmentPlan] = field(default_factory=dict)
    # Of the whole deploy, estimated.
    minutes: int = 0
    # Parts of the deploy that may roll groups which are not listed.
    unseen: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    @property
    def disturbs(self) -> list[Disturbance]:
        """What it does, or may do."""
        found = {each for group in self.nodegroups.values() for each in group.disturbs}
        found |= {
            Disturbance.REPLACE if each.is_deleted else Disturbance.UPGRADE for each in self.control_planes.values()
        }
        found |= {
            Disturbance.REPLACE if each.is_replaced else Disturbance.ROLL for each in self.compute_environments.values()
        }
        found |= {Disturbance.RETIRE for each in self.job_definitions.values() if each.retires or each.may_retire}
        return [each for each in Disturbance if each in found or self.unseen]

    @property
    def order(self) -> list[str]:
        """The groups that roll or are replaced, the first first."""
        starts = {name: group.starts_after for name, group in self.nodegroups.items() if group.starts_after is not None}
        return sorted(starts, key=starts.__getitem__)
