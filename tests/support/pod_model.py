"""The replacement histories with pods: judged also by the budgets, and by each workload's Ready pods."""

from dataclasses import replace

from support import pods
from support.replacement_model import NO_TROUBLE, Operator

# Of each workload: its pods, and how many of them its budget needs.
WORKLOADS = {"shop": (8, 6), "database": (3, 2)}


class PodOperator(Operator):
    def __init__(self, aws):
        super().__init__(aws)
        self._cluster = pods.connect(aws)

    def start_pods(self):
        """They keep away from the groups that no stack has, which would leave a drain nothing to do."""
        for name in ("legacy", "spare"):
            self._cluster.model.last_resorts.update(pods.nodes_of(self._cluster, name))
        self._cluster.apply(
            pods.deployment("shop", WORKLOADS["shop"][0]),
            pods.stateful_set("database", WORKLOADS["database"][0]),
            pods.daemon_set("logs"),
            *(pods.budget(name, minAvailable=needed) for name, (_, needed) in WORKLOADS.items()),
        )
        self.aws.wait(60)

    def scale(self, name, size):
        """As an autoscaler would, it evicts the pods of the nodes that it takes."""
        if not self.is_tainted(name):
            self.aws.eks.autoscale(f"prod/{name}", size)
            self._rest()

    def deploy(self, specs, trouble=NO_TROUBLE, stack="app", *, retry=None, **options):
        since, old = self.aws.clock.now(), self.good[stack]
        were_whole = all(len(pods.placed(self._cluster, name)) == count for name, (count, _) in WORKLOADS.items())
        status = super().deploy(_watching(specs), trouble, stack, retry=retry and _watching(retry), **options)
        if were_whole and self._keeps_pods(old, [specs, retry or specs], trouble, options.get("then")):
            broken = [each for each in self._cluster.model.endings if each.breaks_budget and each.at >= since]
            assert broken == [], "guarantee 14"
            fewest = pods.fewest_ready(self._cluster, since)
            for name, (count, needed) in WORKLOADS.items():
                assert fewest[name] >= needed, f"guarantee 14: {name} had {fewest[name]} Ready pods"
                assert len(pods.placed(self._cluster, name)) == count, f"guarantee 14: {name} is not back"
        return status

    def _keeps_pods(self, old, tried, trouble, then):
        """Otherwise the template or the autoscaler takes nodes, or the old ones could not return."""
        one_each = dict.fromkeys((spec.name for spec in old.values()), 1)
        gives_up = any(self._given_up(old, _watching(each), one_each) for each in tried)
        deletes = any(spec.on_replacement == "DELETE" for each in tried for spec in each.values())
        return not (gives_up or deletes or then == "delete" or self._autoscaler.removed or trouble.shortage == "old")


def _watching(specs):
    return {name: replace(spec, watches_pods=True) for name, spec in specs.items()}
