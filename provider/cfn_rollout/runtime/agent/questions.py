"""What the agent can be asked, and all that ever leaves it: names, counts and reasons, but no pod's spec.

A workload is one revision of a controller's pods, such as a ReplicaSet. It travels as a short hash.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Generic, TypeVar

from cfn_rollout.runtime import codec
from cfn_rollout.runtime.agent import names

FORMAT = 1
FORMAT_KEY = "CfnRolloutAgent"
# A pod that has not been Ready for this many seconds is stuck, and no longer just starting.
STUCK_AFTER = 600

A = TypeVar("A")


class Question(Generic[A]):
    answer_type: ClassVar[type[Any]]
    alias: ClassVar[str] = names.READ

    def request(self, certificate_authority: str) -> dict[str, Any]:
        """The CA is as DescribeCluster gives it. It comes with each request, since EKS rotates it."""
        question = {"Question": type(self).__name__, "Arguments": codec.dump(self)}
        return {FORMAT_KEY: FORMAT, "CertificateAuthority": certificate_authority, **question}


class Fault(StrEnum):
    """Why the agent has no answer."""

    MISSING = "missing"
    OTHER_FORMAT = "other format"
    WRONG_ALIAS = "wrong alias"
    UNREACHABLE = "unreachable"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    OVERLOADED = "overloaded"


@dataclass(frozen=True)
class Blocker:
    """A pod that cannot be evicted. It stands for all that the same budgets hold."""

    # Each is namespace/name.
    pod: str
    budgets: tuple[str, ...]
    # Waiting will not help.
    is_permanent: bool = False
    # Of the budget's pods: how many must stay healthy, how many are, and how many there should be.
    needed: int = 0
    healthy: int = 0
    expected: int = 0


@dataclass(frozen=True)
class UnreadyPod:
    pod: str
    reason: str


@dataclass(frozen=True)
class MissingRights:
    # Each is a verb and a resource.
    rights: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckRights(Question[MissingRights]):
    answer_type = MissingRights


@dataclass(frozen=True)
class Findings:
    # Permanent ones first.
    blockers: tuple[Blocker, ...] = ()
    # Of each workload with a pod on the groups, how many pods are Ready. There were `left_out` more.
    ready: dict[str, int] = field(default_factory=dict)
    left_out: int = 0
    # The workloads that have a pod which is not Ready, those that matter most first.
    unready: tuple[str, ...] = ()
    # Examples of the pods on a group that is to be drained. They select it or their node by name,
    pinned: tuple[str, ...] = ()
    # or they tolerate our taint,
    tolerating: tuple[str, ...] = ()
    # or they must be spread over all hosts, the tainted ones too.
    spread: tuple[str, ...] = ()


@dataclass(frozen=True)
class Survey(Question[Findings]):
    """What runs on a node group and on those that are to be drained, and what would keep it from moving?"""

    answer_type = Findings
    group: str
    is_rolled: bool = True
    drained: tuple[str, ...] = ()


@dataclass(frozen=True)
class Health:
    # An example from each workload that lacks Ready pods: for good, or so far.
    stuck: tuple[UnreadyPod, ...] = ()
    starting: tuple[UnreadyPod, ...] = ()
    # On the group's cordoned nodes, which a roll has yet to replace.
    blockers: tuple[Blocker, ...] = ()


@dataclass(frozen=True)
class CheckHealth(Question[Health]):
    """Do the workloads have as many Ready pods as before?"""

    answer_type = Health
    group: str
    ready: dict[str, int] = field(default_factory=dict)
    # If given, every other workload counts too, by its pods on the group and those without a node.
    excused: tuple[str, ...] | None = None


@dataclass(frozen=True)
class NotReadyToEvict:
    """Evicted pods would have nowhere to go, or could come straight back."""

    untainted_nodes: int = 0
    # Of the target: how many Ready nodes it lacks, and the zones in which it has none.
    missing_nodes: int = 0
    missing_zones: tuple[str, ...] = ()


@dataclass(frozen=True)
class Remaining:
    """What is still on a batch's nodes."""

    # Examples of the pods that were not evicted, and of those that are shutting down.
    pods: tuple[str, ...] = ()
    terminating: tuple[str, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    # Whether each of the former is held for good or is broken anyway, and whether each tolerates our taint.
    are_hopeless: bool = False
    all_tolerate: bool = False


@dataclass(frozen=True)
class Evictions:
    # If this is set, nothing was done.
    not_ready: NotReadyToEvict | None = None
    remaining: Remaining = Remaining()
    # Examples of the bare, Job and do-not-disrupt pods that were spared, or else evicted.
    protected: tuple[str, ...] = ()
    evicted_at: float = 0
    health: Health = Health()
    nodes: int = 0
    empty_nodes: int = 0
    # The next batch's last node, if there is one, and how many nodes with pods come after that.
    next_last_node: str = ""
    later_nodes: int = 0


@dataclass(frozen=True)
class Evict(Question[Evictions]):
    """Empty a batch of the source's nodes, wait until the pods run again, and name the next batch."""

    answer_type = Evictions
    alias = names.EVICT
    source: str
    # Of the target.
    health: CheckHealth
    # How long to go on. What is left then is for the next call.
    seconds: float
    at_once: int
    # Nodes go in the order of their names. The batch is those after the one, up to the other.
    after_node: str
    last_node: str
    # A pod that was made later has come in spite of the taint, and would only do so again.
    made_before: float
    includes_tolerating: bool
    spares_protected: bool
    # When a pod was last evicted. The longer ago, the longer the pauses.
    evicted_at: float
    # How many Ready nodes the target needs, and the zones of its subnets.
    target_nodes: int = 0
    zones: tuple[str, ...] = ()
    # If it is too small to be in each, only a pod that is tied to its zone needs a node there.
    spans_all_zones: bool = True
