"""The agent's verdicts and the sandbox's model, held to the real server's dry-run evictions."""

import time

from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL, Node
from integ.kubernetes.client import wait_until
from integ.kubernetes.world import STORY_LABEL, confined
from integ.stories import same
from support import eviction_cases

SEEDS = range(100)
_BUDGET = "PodDisruptionBudget"


def story(world):
    world.kubelets.put_node(Node("verdicts", {GROUP_LABEL: "verdicts", STORY_LABEL: "verdicts"}))
    cases = {f"case-{number}": (each.manifests, each) for number, each in enumerate(eviction_cases.CASES.values())}
    cases |= {f"seed-{seed}": (eviction_cases.random_manifests(seed), None) for seed in SEEDS}
    for namespace, (manifests, _) in cases.items():
        world.admin.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        _apply(world.admin, namespace, [each for each in manifests if each["kind"] != _BUDGET])
    # Budgets come last: of two that select one pod, the controller follows that pod's changes in only one.
    for namespace, (manifests, _) in cases.items():
        _await_pods(world.admin, namespace, len(eviction_cases.in_model(manifests)[0]))
        _apply(world.admin, namespace, [each for each in manifests if each["kind"] == _BUDGET])
    for namespace, (manifests, case) in cases.items():
        _compare(world.admin, namespace, manifests, case)


def _apply(admin, namespace, manifests):
    for each in (confined(each, "verdicts") for each in manifests):
        admin.apply({**each, "metadata": {**each["metadata"], "namespace": namespace}})


def _await_pods(admin, namespace, count):
    wait_until(lambda: sum("containerStatuses" in each["status"] for each in admin.pods(namespace)) == count, namespace)


def _compare(admin, namespace, manifests, case):
    """The controllers may lag, so a difference counts only if it lasts."""
    in_model, model_budgets = eviction_cases.in_model(manifests)
    expected, ends = eviction_cases.check(in_model, model_budgets, case), time.monotonic() + 30
    wait_until(lambda: all(each["status"].get("conditions") for each in admin.budgets(namespace)), namespace)
    while True:
        budgets = admin.budgets(namespace)
        answered = [(pod, admin.evict(pod, is_dry_run=True)) for pod in admin.pods(namespace)]
        try:
            same(_counts(budgets), _counts(model_budgets))
            return same(eviction_cases.check(answered, budgets, case), expected)
        except AssertionError as error:
            if time.monotonic() > ends:
                raise AssertionError(f"{namespace}: {manifests}") from error
            time.sleep(0.5)


def _counts(budgets):
    """Of a budget that the controller cannot work out, the server keeps whatever it had before."""
    keys = ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")
    return {
        each["metadata"]["name"]: each["status"]["conditions"][0]["reason"] == "SyncFailed"
        or [each["status"][key] for key in keys]
        for each in budgets
    }
