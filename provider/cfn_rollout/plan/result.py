"""What `plan` finds. These fields are the keys of its JSON."""

from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    ROLLS = "will roll"
    REPLACED = "will be replaced"
    DELETED = "will be deleted"
    MAY_ROLL = "may roll"
    CREATED = "will be created"
    STAYS = "will not roll"


@dataclass
class GroupPlan:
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

    @property
    def drains_nodes(self) -> bool:
        return self.verdict not in (Verdict.CREATED, Verdict.STAYS)


@dataclass
class JobDefinitionPlan:
    logical_id: str
    # None where only the deploy can tell.
    new_revision: bool | None
    retires: list[int] = field(default_factory=list)
    # Due, but KeepWhileInUse spares them.
    kept_in_use: list[int] = field(default_factory=list)
    # Of both kinds, the ARNs of the holders, by revision.
    held_by: dict[str, list[str]] = field(default_factory=dict)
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
    # Parts of the deploy that may roll groups which are not listed.
    unseen: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    @property
    def is_disruptive(self) -> bool:
        drains = any(group.drains_nodes for group in self.nodegroups.values())
        return drains or bool(self.unseen) or any(each.retires for each in self.job_definitions.values())
