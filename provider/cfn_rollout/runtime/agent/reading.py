"""Answers the questions that only read. Each goes through the cluster's pods once, and keeps no page of them."""

import time
from dataclasses import replace

from cfn_rollout.runtime.agent import budgets, names
from cfn_rollout.runtime.agent.kubernetes import Kubernetes
from cfn_rollout.runtime.agent.objects import GROUP_LABEL, HOST_LABEL
from cfn_rollout.runtime.agent.questions import CheckHealth, CheckRights, Findings, Health, MissingRights, Survey
from cfn_rollout.runtime.agent.workloads import Workloads

# They travel in each poll of the waiter.
_MOST_WORKLOADS = 2000
# They travel in the gate's tag.
_MOST_UNREADY = 16
_MOST_EXAMPLES = 5


def check_rights(cluster: Kubernetes, _: CheckRights) -> MissingRights:
    return MissingRights(tuple(f"{right[0]} {right[2]}" for right in names.RIGHTS if not cluster.may(*right)))


def survey(cluster: Kubernetes, question: Survey) -> Findings:
    group_of = {node.name: group for group in {question.group, *question.drained} for node in cluster.nodes(group)}
    all_budgets, workloads = budgets.Budgets(cluster.budgets()), Workloads(group_of, time.time())
    drained = set(question.drained)
    drained_nodes = {node for node, group in group_of.items() if group in drained}
    emptied_nodes = group_of.keys() if question.is_rolled else drained_nodes
    blockers = []
    # By kind, one pod of each workload.
    found: dict[str, dict[str, str]] = {"pinned": {}, "tolerating": {}, "spread": {}}
    for pod in cluster.pods():
        workloads.add(pod)
        if pod.node not in emptied_nodes or pod.stays_on_its_node or pod.is_terminating:
            continue
        blockers.append(all_budgets.blocker(pod))
        if pod.node in drained_nodes:
            is_pinned = pod.selects_only(GROUP_LABEL, drained) or pod.selects_only(HOST_LABEL, drained_nodes)
            holds = is_pinned, pod.tolerates_our_taint, pod.spreads_over_tainted_hosts
            for pods in (each for each, applies in zip(found.values(), holds, strict=True) if applies):
                pods.setdefault(pod.workload or str(pod), str(pod))
    ready = list(workloads.ready_on_group().items())
    pinned, tolerating, spread = (tuple(each.values())[:_MOST_EXAMPLES] for each in found.values())
    return Findings(
        budgets.examples(blockers),
        dict(ready[:_MOST_WORKLOADS]),
        len(ready[_MOST_WORKLOADS:]),
        tuple(workloads.unready()[:_MOST_UNREADY]),
        pinned,
        tolerating,
        spread,
    )


def check_health(cluster: Kubernetes, question: CheckHealth) -> Health:
    nodes = cluster.nodes(question.group)
    cordoned = {each.name for each in nodes if each.is_cordoned}
    all_budgets = budgets.Budgets(cluster.budgets() if cordoned else ())
    workloads, blockers = Workloads({each.name for each in nodes}, time.time()), []
    for pod in cluster.pods():
        workloads.add(pod)
        if pod.node in cordoned and not pod.stays_on_its_node:
            blockers.append(all_budgets.blocker(pod))
    return replace(workloads.health(question.ready, question.excused), blockers=budgets.examples(blockers))
