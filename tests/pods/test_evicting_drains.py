"""Guarantee 14: with WatchPods a replacement evicts pods, within their budgets."""

import json

import pytest

from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL, HOST_LABEL
from support import pods
from support.capacity import group, in_service, scale, sizes_of, together
from support.pods import budget, deployment

SHOP = [deployment("shop", 6), budget("shop", maxUnavailable=1)]
ON_GREEN = f"{GROUP_LABEL}=green"


def web(name="blue", at_once=2, subnets=("a", "b"), force=None, logical_id="Nodes", **settings):
    settings = {"Hours": 3, "WatchPods": True, **settings}
    template = group(name, sizes=(1, 1, 20), at_once=at_once, logical_id=logical_id, settings=settings)
    own = {"Subnets": [f"subnet-0{each * 7}" for each in subnets], **({"ForceUpdateEnabled": True} if force else {})}
    template["Resources"][logical_id]["Properties"] |= own
    return template


@pytest.fixture(autouse=True)
def blue(aws):
    aws.ok(web())
    scale(aws, 6, "blue")


def warnings(aws):
    return aws.attributes("NodesRollout")["Warnings"]


def evictions(cluster, app):
    return [each for each in cluster.model.endings if each.is_eviction and each.pod.startswith(f"default/{app}")]


def ended_with_node(cluster):
    return [each.pod for each in cluster.model.endings if not each.is_eviction]


def assert_all_is_back(aws, cluster, nodes):
    assert aws.eks.group_names == ["prod/blue"]
    assert (aws.eks.nodes("prod/blue"), sizes_of(aws, "blue")) == (nodes, (1, 6, 20))
    assert not aws.eks.group("prod/blue").values.get("taints")
    assert (pods.placed(cluster, "shop"), pods.broken_budgets(cluster)) == (["blue"] * 6, [])


def test_an_ordinary_cluster_moves_within_its_budgets(aws):
    zonal = [pods.stateful_set("queue", 2, zones=["us-east-1b"]), budget("queue", minAvailable=1)]
    cluster = pods.connect(aws, [*pods.ordinary_cluster(), *zonal, pods.job("import", run=700)])
    since = aws.clock.now()
    aws.ok(web("green"))
    fewest = pods.fewest_ready(cluster, since)
    assert [fewest[each] for each in ("shop", "database", "queue", "coredns")] == [3, 2, 1, 1]
    assert (pods.placed(cluster, "shop"), pods.broken_budgets(cluster)) == (["green"] * 4, [])
    assert (min(in_service(aws, since)), sizes_of(aws, "green")) == (6, (1, 6, 20))
    assert evictions(cluster, "import") == []
    assert warnings(aws).startswith("The pod kube-system/tigera-operator-")
    assert "can stay on a tainted node" in warnings(aws)


def test_no_old_node_ends_before_the_bake_is_over(aws):
    cluster = pods.connect(aws, SHOP)
    aws.ok(web("green", BakeMinutes=20))
    (fleet,) = aws.eks.fleets["prod/blue"]
    assert fleet.in_service()[-1][0] >= evictions(cluster, "shop")[-1].at + 1200
    assert [count for _, count in fleet.in_service()] == [1, 6, 0]


def test_the_source_of_replaces_is_taken_to_zero_at_the_end(aws):
    cluster = pods.connect(aws, SHOP)
    aws.ok(together(web(), web("green", logical_id="Green", Replaces="blue")))
    aws.settle()
    assert (sizes_of(aws, "blue")[1], pods.placed(cluster, "shop")) == (0, ["green"] * 6)
    assert ended_with_node(cluster) == []


@pytest.mark.parametrize("by_replaces", [False, True])
def test_pods_that_crash_on_the_new_nodes_stop_it_after_the_first_batch(aws, by_replaces):
    cluster = pods.connect(aws, [deployment("shop", 6, crash_on=ON_GREEN), budget("shop", maxUnavailable=2)])
    nodes = aws.eks.nodes("prod/blue")
    template = together(web(), web("green", logical_id="Green", Replaces="blue")) if by_replaces else web("green")
    reason = aws.rolled_back(template)
    assert "(CrashLoopBackOff) has not been Ready" in reason
    assert "2 of the 6 nodes of prod/blue are empty, and no node was ended" in reason
    assert_all_is_back(aws, cluster, nodes)


def test_the_way_back_evicts_too(aws):
    cluster = pods.connect(aws, SHOP)
    since, nodes = aws.clock.now(), aws.eks.nodes("prod/blue")
    aws.rolled_back(web("green"), fail_at_end=True)
    assert_all_is_back(aws, cluster, nodes)
    assert (len(evictions(cluster, "shop")), pods.fewest_ready(cluster, since)) == (12, {"shop": 5})


def test_a_budget_that_never_lets_go_is_refused_before_the_source_is_touched(aws):
    pods.connect(aws, [deployment("ledger", 1), budget("ledger", minAvailable=1)])
    assert "default/ledger never lets" in aws.rolled_back(web("green"))
    assert aws.eks.updates == []


def test_pods_that_select_the_source_by_name_are_refused(aws):
    pods.connect(aws, [deployment("api", nodeSelector={GROUP_LABEL: "blue"})])
    assert "can run only on the old group" in aws.rolled_back(web("green"))
    assert aws.eks.updates == []


def block_in_the_middle(aws, cluster):
    def block(_):
        if len(evictions(cluster, "shop")) == 3 and "default/late" not in cluster.model.budgets:
            cluster.apply(budget("ledger", name="late", maxUnavailable=0))

    cluster.api.intercept = block


@pytest.mark.parametrize(("retries", "held"), [(0, "15 min"), (1, "33 min")])
@pytest.mark.slow
def test_a_budget_that_blocks_in_the_middle_fails_the_deploy_by_name(aws, run, retries, held):
    cluster = pods.connect(aws, [*SHOP, deployment("ledger", 6)])
    nodes = aws.eks.nodes("prod/blue")
    block_in_the_middle(aws, cluster)
    deploy = aws.start(web("green", DrainRetries=retries))
    aws.wait(1100)
    shown = json.loads(run("status", "app", "--json").stdout)["nodegroups"]["prod/green"]
    assert (shown["is_evicting"], [each["budgets"] for each in shown["blockers"]]) == (True, [["default/late"]])
    assert "are empty" in run("status", "app").output
    aws.clock.env.run(deploy)
    reason = " ".join(aws.failures())
    assert "The disruption budget default/late never lets the pod default/ledger-" in reason
    assert f"That held the drain up for {held}." in reason
    assert aws.stack().status == "UPDATE_ROLLBACK_COMPLETE"
    assert (aws.eks.nodes("prod/blue"), pods.placed(cluster, "shop")) == (nodes, ["blue"] * 6)


def test_a_forced_drain_leaves_a_blocked_pod_to_end_with_its_node(aws):
    cluster = pods.connect(aws, [*SHOP, deployment("ledger", 1), budget("ledger", minAvailable=1)])
    aws.ok(web("green", force=True))
    assert "could not be evicted, and will end with the old nodes" in warnings(aws)
    assert [each.rpartition("-")[0].rpartition("-")[0] for each in pods.broken_budgets(cluster)] == ["default/ledger"]


@pytest.mark.slow
def test_an_agent_that_goes_away_fails_the_deploy_and_loses_nothing(aws):
    cluster = pods.connect(aws, SHOP)
    nodes = aws.eks.nodes("prod/blue")
    cluster.api.intercept = lambda _: aws.agents.connected.clear() if len(evictions(cluster, "shop")) > 2 else None
    reason = aws.rolled_back(web("green"))
    assert "has no agent" in reason
    assert "no node was ended" in reason
    assert_all_is_back(aws, cluster, nodes)


@pytest.mark.slow
def test_pods_whose_work_would_be_lost_get_15_minutes(aws):
    careful = deployment("careful", 1, annotations={"karpenter.sh/do-not-disrupt": "true"})
    cluster = pods.connect(aws, [pods.bare_pod("bare"), pods.job("endless"), careful])
    began = aws.clock.now()
    aws.ok(web("green", at_once=6))
    for app in ("bare", "endless", "careful"):
        (eviction,) = evictions(cluster, app)
        assert began + 900 < eviction.at < began + 1500
    assert "had not finished after 15 min" in warnings(aws)


def test_a_pod_that_tolerates_every_taint_is_evicted_once_at_the_end(aws):
    cluster = pods.connect(aws, [deployment("anywhere", 2, tolerations=pods.EVERY_TAINT), *SHOP])
    aws.ok(web("green", BakeMinutes=1))
    (fleet,) = aws.eks.fleets["prod/blue"]
    ours = [each for each in evictions(cluster, "anywhere") if each.at < fleet.in_service()[-1][0]]
    assert len(ours) == 2
    assert ours[0].at > evictions(cluster, "shop")[-1].at


def test_a_hard_spread_by_hostname_is_warned_of(aws):
    pods.connect(aws, [deployment("api", topologySpreadConstraints=pods.spread("api", HOST_LABEL))])
    aws.ok(web("green"))
    assert "must be spread by hostname" in warnings(aws)


def test_a_zone_in_which_the_target_has_no_subnet_is_not_waited_for(aws):
    cluster = pods.connect(aws, SHOP)
    aws.ok(web("green", subnets=("a",)))
    assert pods.placed(cluster, "shop") == ["green"] * 6


@pytest.mark.slow
def test_a_pod_that_cannot_leave_its_zone_fails_the_drain_and_comes_back(aws):
    volume = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    cluster = pods.connect(aws, [pods.stateful_set("database", 6, volumes=volume), budget("database", minAvailable=5)])
    assert "(Unschedulable: " in aws.rolled_back(web("green", subnets=("a",)))
    assert pods.placed(cluster, "database") == ["blue"] * 6


def test_a_target_is_grown_until_it_has_a_node_in_the_zone(aws):
    scale(aws, 1, "blue")
    (node,) = aws.eks.nodes("prod/blue")
    assert node.zone == "us-east-1b"
    cluster = pods.connect(aws, [pods.stateful_set("database", 1, zones=[node.zone])])
    aws.ok(web("green"))
    assert (pods.placed(cluster, "database"), sizes_of(aws, "green")[1]) == (["green"], 2)


def test_a_default_drain_that_would_give_way_is_refused(aws):
    pods.connect(aws, SHOP)
    scale(aws, 8, "blue")
    reason = aws.rolled_back(web("green", at_once=1, Hours=1))
    assert "deleting it would ignore the disruption budgets. A drain would take about" in reason
    assert len(aws.eks.nodes("prod/blue")) == 8


@pytest.mark.slow
def test_the_pods_set_the_pace_and_not_the_polls(aws):
    cluster = pods.connect(aws, [deployment("shop", 30), budget("shop", maxUnavailable=1)])
    aws.ok(web("green"))
    first, *_, last = evictions(cluster, "shop")
    # Each pod takes 10 seconds to start.
    assert last.at - first.at < 29 * 10 * 1.15
