"""Whether the API server would evict a pod, told from listed objects, since even a dry run needs the right to. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cfn_rollout.runtime.agent.objects import Budget, Json, Pod
from cfn_rollout.runtime.agent.questions import Blocker

_MOST_BLOCKERS = 20


class Budgets:
    def __init__(self, budgets: Sequence[Budget]) -> None:
        """Each is filed under the rarest label that it requires, so that a pod is compared with only a few."""
        uses = Counter(pair for each in budgets for pair in _required_labels(each))
        self._filed: dict[tuple[str, ...], list[Budget]] = defaultdict(list)
        for each in budgets:
            self._filed[min(_required_labels(each), key=uses.__getitem__, default=(each.namespace,))].append(each)

    def blocker(self, pod: Pod) -> Blocker | None:
        if pod.phase in ("Pending", "Succeeded", "Failed") or pod.is_terminating:
            return None
        keys = [(pod.namespace,), *((pod.namespace, *pair) for pair in pod.labels.items())]
        found = [each for key in keys for each in self._filed.get(key, ()) if _selects(each.selector, pod.labels)]
        if not found:
            return None
        budget, budget_names = found[0], tuple(sorted(map(str, found)))
        # A pod that ends by itself holds nothing up for good.
        will_stay = not pod.runs_to_completion
        if len(found) > 1:
            return Blocker(str(pod), budget_names, will_stay)
        if not pod.is_ready and (budget.always_allows_unhealthy or budget.healthy >= budget.needed > 0):
            return None
        if budget.allowed > 0 and not budget.is_unknown:
            return None
        is_permanent = will_stay and not budget.is_unknown and budget.needed >= budget.expected
        return Blocker(str(pod), budget_names, is_permanent, budget.needed, budget.healthy, budget.expected)


def examples(blockers: Iterable[Blocker | None]) -> tuple[Blocker, ...]:
    """One pod for each budget, and the permanent ones first."""
    by_budgets: dict[tuple[str, ...], Blocker] = {}
    for each in sorted(filter(None, blockers), key=lambda each: (not each.is_permanent, each.pod)):
        by_budgets.setdefault(each.budgets, each)
    return tuple(by_budgets.values())[:_MOST_BLOCKERS]


def _required_labels(budget: Budget) -> list[tuple[str, ...]]:
    return [(budget.namespace, *pair) for pair in (budget.selector or {}).get("matchLabels", {}).items()]


def _selects(selector: Json | None, labels: Mapping[str, str]) -> bool:
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(_holds(each, labels) for each in selector.get("matchExpressions", ()))
    )


def _holds(expression: Json, labels: Mapping[str, str]) -> bool:
    key, operator = expression["key"], expression["operator"]
    is_met = labels.get(key) in expression["values"] if operator in ("In", "NotIn") else key in labels
    return is_met == (operator in ("In", "Exists"))
