"""Pods and budgets, with the answer to an eviction. The sandbox's model and a real API server both get them."""

import random
from dataclasses import dataclass

from cfn_rollout.runtime.agent import budgets, objects
from cfn_rollout.sandbox.kubernetes.manifests import apply
from cfn_rollout.sandbox.kubernetes.model import Model
from cfn_rollout.sandbox.kubernetes.objects import Node
from support.pods import bare_pod, budget, daemon_set, deployment, job, stateful_set

ALLOWED, REFUSED, AMBIGUOUS = 201, 429, 500


@dataclass(frozen=True)
class Case:
    """All pods with the label app=a get the same answer."""

    manifests: list
    answer: int
    is_permanent: bool = False


def _with(*manifests, **spec):
    return [*manifests, budget("a", **spec)]


_ALWAYS = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
_SIBLING = deployment("b", 2, labels={"team": "x"})
_TEAM = {"selector": {"matchLabels": {"team": "x"}}}
CASES = {
    "no budget": Case([deployment("a", 1)], ALLOWED),
    "one may go": Case(_with(deployment("a", 3), maxUnavailable=1), ALLOWED),
    "none may go": Case(_with(deployment("a", 3), maxUnavailable=0), REFUSED, True),
    "the only replica": Case(_with(deployment("a", 1), minAvailable=1), REFUSED, True),
    "80% of 3": Case(_with(deployment("a", 3), minAvailable="80%"), REFUSED, True),
    "1% of 3": Case(_with(stateful_set("a", 3), maxUnavailable="1%"), ALLOWED),
    "neither field": Case(_with(deployment("a", 2)), REFUSED, True),
    "two budgets": Case(
        _with(deployment("a", 3), budget("a", name="b", minAvailable=1), minAvailable=1), AMBIGUOUS, True
    ),
    "crashing": Case(_with(deployment("a", 1, state="crash"), maxUnavailable=1), REFUSED),
    "crashing, always allowed": Case(_with(deployment("a", 1, state="crash"), maxUnavailable=1, **_ALWAYS), ALLOWED),
    "crashing, beside enough": Case(
        _with(deployment("a", 1, state="crash", labels={"team": "x"}), _SIBLING, minAvailable=2, **_TEAM), ALLOWED
    ),
    "used up by another": Case(
        _with(
            deployment("a", 2, labels={"team": "x"}),
            deployment("b", 1, state="unready", labels={"team": "x"}),
            maxUnavailable=1,
            **_TEAM,
        ),
        REFUSED,
    ),
    "pending": Case(_with(deployment("a", 1, state="pending"), maxUnavailable=0), ALLOWED),
    "a bare pod": Case(_with(bare_pod("a"), maxUnavailable=1), REFUSED, True),
    "a job": Case(_with(job("a"), maxUnavailable=1), REFUSED),
    "only clients protect these": Case([daemon_set("a", annotations={"karpenter.sh/do-not-disrupt": "true"})], ALLOWED),
    "an empty selector": Case(_with(deployment("a", 1), minAvailable=1, selector={}), REFUSED, True),
    "no selector": Case(_with(deployment("a", 1), minAvailable=1, selector=None), ALLOWED),
}


def random_manifests(seed):
    draw, manifests = random.Random(seed), []
    for app in "abc"[: draw.randint(1, 3)]:
        labels = {key: draw.choice("xy") for key in ("team", "tier") if draw.random() < 0.7}
        state = draw.choice(["ready"] * 4 + ["crash", "unready", "pending"])
        kind = draw.choice([deployment] * 4 + [stateful_set, bare_pod, job])
        # A real StatefulSet makes no second pod until its first is Ready.
        most = 3 if kind is deployment or state == "ready" else 1
        count = [draw.randint(1, most)] if kind in (deployment, stateful_set) else []
        manifests.append(kind(app, *count, labels=labels, state=state))
    for number in range(draw.choice([1, 1, 2])):
        key, operator = draw.choice(["app", "team", "tier"]), draw.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = draw.sample("abc" if key == "app" else "xyz", draw.randint(1, 2))
        expression = {"key": key, "operator": operator, **({"values": values} if "In" in operator else {})}
        selectors = [{}, {"matchLabels": {key: values[0]}}, {"matchExpressions": [expression]}]
        selector = draw.choice([*selectors, {"matchLabels": {"team": "x"}, **selectors[-1]}])
        limit = {draw.choice(["minAvailable", "maxUnavailable"]): draw.choice([0, 1, 1, 2, "34%", "50%", "100%"])}
        policy = _ALWAYS if draw.random() < 0.25 else {}
        manifests.append(budget("a", name=f"budget-{number}", selector=selector, **limit, **policy))
    return manifests


def verdicts(listed_pods, listed_budgets):
    """The agent's, by pod. None means that it can be evicted."""
    known = budgets.Budgets([objects.Budget.read(each) for each in listed_budgets])
    return {each["metadata"]["name"]: known.blocker(objects.Pod(each)) for each in listed_pods}


def in_model(manifests):
    """Each pod as the model lists it, with the answer to its dry-run eviction. And the budgets."""
    model = Model(0)
    model.put_node(Node("node", {}))
    for each in manifests:
        apply(model, each)
    model.run_until(100)
    answered = [(each.described(), model.evict(each, is_dry_run=True)) for each in model.pods.values()]
    return answered, [each.described() for each in model.budgets.values()]


def check(answered, listed_budgets, case=None):
    """The agent agrees with each answer, and both with the case. Returns the answers by app."""
    found, by_app = verdicts([pod for pod, _ in answered], listed_budgets), {}
    for pod, answer in answered:
        name, app = pod["metadata"]["name"], pod["metadata"]["labels"]["app"]
        assert (found[name] is None) == (answer == ALLOWED), (
            f"{name}: the server says {answer}, the agent {found[name]}"
        )
        if case and app == "a":
            assert (answer, bool(found[name] and found[name].is_permanent)) == (case.answer, case.is_permanent), name
        by_app.setdefault(app, set()).add(int(answer))
    assert "a" in by_app
    return by_app
