"""What holds pods up, and which have not come back. Pure."""

from collections.abc import Iterator, Sequence

from cfn_rollout.runtime.agent.questions import STUCK_AFTER, Blocker, Findings, UnreadyPod
from cfn_rollout.runtime.protocol.deadline import in_words

_MOST_NAMED = 3


def blocker(found: Blocker) -> str:
    if len(found.budgets) > 1:
        budgets = " and ".join(found.budgets[:_MOST_NAMED])
        return f"The pod {found.pod} cannot be evicted, since the disruption budgets {budgets} all select it. Keep one."
    budget = f"The disruption budget {found.budgets[0]}"
    if not found.is_permanent:
        counts = f": it needs {found.needed} healthy, and has {found.healthy}" if found.expected else ""
        return f"{budget} holds the pod {found.pod} for now{counts}."
    if not found.expected:
        return f"{budget} never lets the pod {found.pod} go. Give the budget a minAvailable below its number of pods."
    counts = f"it needs {found.needed} of {found.expected} healthy"
    return f"{budget} never lets the pod {found.pod} go: {counts}. Add a replica, or set maxUnavailable: 1."


def blockers(found: Sequence[Blocker]) -> str:
    return " ".join([*map(blocker, found[:_MOST_NAMED]), *_others(len(found), "budgets block")])


def refusal(findings: Findings, *, is_forced: bool) -> str:
    """Why the pods could not all move. Empty if they can."""
    permanent = [] if is_forced else [each for each in findings.blockers if each.is_permanent]
    pinned = (
        f"{listed(findings.pinned)} can run only on the old group, by its name or a node's. "
        "Select a label that both groups have."
    )
    return " ".join(filter(None, [blockers(permanent), pinned if findings.pinned else ""]))


def warnings(findings: Findings) -> Iterator[str]:
    """Of findings that were not refused."""
    for each in findings.blockers[:2]:
        yield blocker(each) + (" ForceUpdateEnabled ends it anyway." if each.is_permanent else "")
    if findings.tolerating:
        yield f"{listed(findings.tolerating)} can stay on a tainted node, and so may end with the old group."
    if findings.spread:
        yield (
            f"{listed(findings.spread)} must be spread by hostname, where empty nodes still count, and so may find "
            "no node. Set nodeTaintsPolicy: Honor."
        )


def too_many_workloads(left_out: int) -> str:
    return f"The group runs too many workloads to watch them all, so {left_out} were not watched throughout."


def stuck(pods: Sequence[UnreadyPod]) -> str:
    named = [f"The pod {_with_reason(each)} has not been Ready for {in_words(STUCK_AFTER)}." for each in pods]
    others = _others(len(pods), "workloads lack pods")
    return " ".join(
        [*named[:_MOST_NAMED], *others, "So fewer pods are Ready than before, and this stopped the deploy."]
    )


def _with_reason(pod: UnreadyPod) -> str:
    return f"{pod.pod} ({pod.reason})" if pod.reason else pod.pod


def listed(pods: Sequence[str]) -> str:
    return f"The pod{'s' * (len(pods) > 1)} {', '.join(pods)}"


def _others(count: int, what: str) -> list[str]:
    return [f"More {what} too."] if count > _MOST_NAMED else []
