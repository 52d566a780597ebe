"""What a request is to do about groups that take each other's place, and how far that is."""

from dataclasses import dataclass, field
from enum import StrEnum

from cfn_rollout.runtime.codec import stored_as
from cfn_rollout.runtime.nodegroup.group import GroupName


class Task(StrEnum):
    # Forward: bring the target to the source's size, and leave the source to CloudFormation.
    CARRY = "carry"
    # Forward: move the source's nodes to the target.
    DRAIN = "drain"
    # Give the source its bounds back, without our taint, and with the nodes that it gave up.
    RESTORE = "restore"
    # The same without those nodes, for a group that is to be a target itself.
    UNTAINT = "untaint"
    # Restore the source, and wait for its nodes.
    GIVE_BACK = "give back"
    # Empty the target, which is about to be deleted.
    EMPTY_TARGET = "empty target"


FORWARD_TASKS = (Task.CARRY, Task.DRAIN)


@dataclass(frozen=True)
class Replacement:
    source: GroupName = field(metadata=stored_as("old"))
    task: str
    deploy: int
    # The source's size when the request arrived, for when it is gone.
    size: int = 0
    # The nodes that the target has for other work.
    others: int = 0
    # False if the deploy lowers DesiredSize.
    may_grow: bool = True
    # If EKS refuses, a drain gives way to DELETE and a restore is left undone.
    is_optional: bool = False
    # The nodes that the target was born with, which have no work yet.
    spare: int = 0
    # The rollback of this deploy deletes the target.
    is_target_temporary: bool = False
    # Wait for nodes until the time is up, since a failure would stop nothing.
    waits_on: bool = False
    # Pods are evicted through the agent, where otherwise nodes are ended.
    evicts: bool = False
    # CloudFormation deletes the source when the deploy has succeeded.
    is_source_deleted: bool = False


@dataclass(frozen=True)
class Batch:
    """Whole sizes, which are saved before either is sent. So a crash or a retry takes no batch twice."""

    count: int
    # The size that the source goes down to, once the target has its own size and so many nodes in service.
    source_size: int
    target_size: int
    in_service: int


@dataclass(frozen=True)
class Moved:
    old_group: str
    count: int
    total: int
    are_empty: bool = False

    def __str__(self) -> str:
        verb = "are empty" if self.are_empty else "have moved"
        return f"{self.count} of the {self.total} nodes of {self.old_group} {verb}"


@dataclass(frozen=True)
class Eviction:
    """How far evicting has come. `Evict` explains the fields that it shares."""

    began: float
    made_before: float
    evicted_at: float
    after_node: str = ""
    last_node: str = ""
    # It takes the pods that tolerate our taint, and any that came late.
    is_last_pass: bool = False
    is_done: bool = False
    # How many of the target's new nodes only later batches need.
    idle_nodes: int = 0


@dataclass(frozen=True)
class ReplacementState:
    moved: Moved | None = None
    # How many updates there have been, so that each gets a token of its own.
    resizes: int = 0
    batch: Batch | None = None
    eviction: Eviction | None = None
    # Those of the target's nodes that count toward the next batches, and its size when that was so.
    spare: int | None = None
    target_size: int = 0
    # There are new nodes, which get time to join once they are all in service. That time then ends at `joined_at`.
    has_new_nodes: bool = False
    joined_at: float = 0
    # The size has been carried over once. It is looked at again until the chain ends.
    is_carried: bool = False
