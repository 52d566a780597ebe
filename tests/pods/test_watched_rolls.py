"""WatchPods before, during and after a roll."""

import json

import pytest

from cfn_rollout.sandbox.kubernetes.objects import RELEASE_LABEL
from support import canary, pods
from support.capacity import as_app, group
from support.pods import budget, deployment

OLD, NEW, NEWER = "1.33.9-20261201", "1.33.9-20300101", "1.33.9-20300202"
LEDGER = [deployment("ledger", 1), budget("ledger", minAvailable=1)]
FRAGILE = deployment("api", 3, crash_on=f"{RELEASE_LABEL}={NEW}")


def web(release=OLD, labels=None, force=None, **settings):
    settings = {"Hours": 2, "WatchPods": True, "ReleaseVersion": release, **settings}
    return group(settings=settings, Labels=labels, ForceUpdateEnabled=force)


@pytest.fixture(autouse=True)
def deployed(aws):
    aws.eks.wind_down_seconds = lambda _: 0
    aws.eks.wind_down_after_drain = 15
    aws.ok(web())


def warnings(aws):
    return aws.attributes("NodesRollout")["Warnings"]


def test_the_creation_of_a_group_needs_no_agent(aws):
    assert aws.calls("Invoke") == []


def test_a_budget_that_never_lets_go_is_refused_at_once_and_by_name(aws):
    pods.connect(aws, LEDGER)
    began, updates = aws.clock.now(), len(aws.eks.updates)
    reason = aws.rolled_back(web(NEW, {"tier": "green"}))
    assert "The disruption budget default/ledger never lets the pod default/ledger-" in reason
    assert "it needs 1 of 1 healthy. Add a replica, or set maxUnavailable: 1." in reason
    assert len(aws.eks.updates) == updates
    assert aws.clock.now() - began < 60


def test_the_same_budget_blocks_a_roll_that_nobody_watches(aws):
    pods.connect(aws, LEDGER)
    assert "PodEvictionFailure" in aws.rolled_back(web(NEW, WatchPods=False, OnRollback="KEEP"))
    assert aws.calls("Invoke") == []


def test_a_forced_roll_is_warned_of_it(aws):
    cluster = pods.connect(aws, LEDGER)
    aws.ok(web(NEW, force=True))
    assert "never lets the pod default/ledger-" in warnings(aws)
    assert len(pods.broken_budgets(cluster)) == 1


def test_two_budgets_on_one_pod_are_both_named(aws):
    pods.connect(aws, [deployment("api"), budget("api", maxUnavailable=1), budget("api", name="b", minAvailable=1)])
    assert "the disruption budgets default/api and default/b all select it" in aws.rolled_back(web(NEW))


def test_a_budget_on_another_group_refuses_nothing(aws):
    aws.add_group(None, nodegroupName="other", labels={"for": "ledger"})
    pods.connect(aws, [deployment("ledger", 1, nodeSelector={"for": "ledger"}), LEDGER[1]])
    aws.ok(web(NEW))


def test_a_pod_that_is_blocked_for_now_is_warned_of(aws):
    cluster = pods.connect(aws, [deployment("api", 2, start=200), budget("api", maxUnavailable=1)])
    aws.wait(200)
    cluster.model.evict(cluster.model.pods[min(cluster.model.pods)])
    aws.ok(web(NEW))
    assert "holds the pod default/api-" in warnings(aws)


@pytest.mark.parametrize("broken", [[], [deployment("old", state="crash"), deployment("lost", zones=["nowhere"])]])
def test_an_ordinary_cluster_passes(aws, broken):
    cluster = pods.connect(aws, [*pods.ordinary_cluster(), *broken])
    aws.wait(3600)
    aws.ok(web(NEW, BakeMinutes=12))
    assert (warnings(aws), aws.rolls, pods.broken_budgets(cluster)) == ("", 1, [])
    assert pods.placed(cluster, "shop") == ["web"] * 4


def test_pods_that_crash_on_the_new_release_fail_the_deploy_and_come_back(aws):
    cluster = pods.connect(aws, [FRAGILE])
    reason = aws.rolled_back(web(NEW))
    assert "(CrashLoopBackOff) has not been Ready for 10 min" in reason
    assert "The pod default/api-" in reason
    aws.settle()
    assert (aws.live["releaseVersion"], pods.placed(cluster, "api")) == (OLD, ["web"] * 3)


@pytest.mark.parametrize("on_rollback", ["KEEP", "KEEP_IF_HEALTHY"])
def test_a_second_try_does_not_take_the_first_ones_damage_for_granted(aws, on_rollback):
    cluster = pods.connect(aws, [FRAGILE])
    aws.rolled_back(web(NEW, OnRollback=on_rollback))
    assert aws.live["releaseVersion"] == (NEW if on_rollback == "KEEP" else OLD)
    assert "has not been Ready" in aws.rolled_back(web(NEW, OnRollback=on_rollback))
    aws.ok(web(NEWER, OnRollback=on_rollback))
    assert pods.placed(cluster, "api") == ["web"] * 3


def test_a_roll_ends_when_its_pods_are_back(aws):
    cluster = pods.connect(aws, [deployment("slow", 3, start=400)])
    aws.wait(400)
    aws.ok(web(NEW))
    assert pods.placed(cluster, "slow") == ["web"] * 3
    assert aws.clock.now() > aws.eks.rolls[0].ends + 200


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [
        ([deployment("api")], deployment("api", state="crash")),
        ([deployment("api")], deployment("new", state="crash")),
        ([deployment("api", 4)], deployment("api", 1)),
        ([deployment("spare", priority=-1, crash_on=f"{RELEASE_LABEL}={NEW}")], None),
        ([pods.job("report", crash_on=f"{RELEASE_LABEL}={NEW}")], None),
    ],
    ids=["a new revision", "a new workload", "scaled in", "negative priority", "a job"],
)
def test_what_the_roll_did_not_break_does_not_count(aws, before, meanwhile):
    cluster = pods.connect(aws, before)
    aws.later(40, lambda: meanwhile and cluster.apply(meanwhile))
    aws.ok(web(NEW, BakeMinutes=15))


@pytest.mark.slow
def test_a_budget_that_comes_in_the_middle_is_named_in_status_and_in_the_failure(aws, run):
    aws.eks.roll_seconds = lambda _: 600
    cluster = pods.connect(aws, [deployment("ledger", 3)])
    aws.later(60, lambda: cluster.apply(budget("ledger", maxUnavailable=0)))
    deploy = aws.start(web(NEW, OnRollback="KEEP"))
    aws.wait(700)
    (blocker,) = json.loads(run("status", "app", "--json").stdout)["nodegroups"]["prod/web"]["blockers"]
    assert (blocker["budgets"], blocker["is_permanent"]) == (["default/ledger"], True)
    assert "The disruption budget default/ledger never lets" in run("status", "app").output
    aws.clock.env.run(deploy)
    reason = " ".join(aws.failures())
    assert "PodEvictionFailure" in reason
    assert "The disruption budget default/ledger never lets" in reason


def test_a_deploy_without_a_roll_does_not_call_the_agent(aws):
    aws.ok(web(labels={"tier": "green"}))
    assert aws.calls("Invoke") == []


def test_without_an_agent_a_roll_fails_before_any_change(aws):
    updates = len(aws.eks.updates)
    assert "has no agent, which WatchPods needs. Run: cfn-rollout connect prod" in aws.rolled_back(web(NEW, {"a": "b"}))
    assert len(aws.eks.updates) == updates


def test_a_rollback_goes_on_without_the_agent(aws):
    pods.connect(aws, [deployment("api")])
    aws.later(40, aws.agents.connected.clear)
    assert "has no agent" in aws.rolled_back(web(NEW))
    assert aws.live["releaseVersion"] == OLD


@pytest.mark.slow
def test_a_deploy_that_outlasts_its_first_link_still_knows_what_was_ready(aws):
    aws.eks.roll_seconds = lambda _: 9000
    pods.connect(aws, [FRAGILE, *(deployment(f"app-{number}", 1) for number in range(100))])
    began = aws.clock.now()
    assert "default/api-" in aws.rolled_back(web(NEW, Hours=4, OnRollback="KEEP"))
    assert aws.stack().events[-1].at > began + 3600


@pytest.mark.long
def test_more_workloads_than_a_link_can_hand_on_only_warn(aws):
    aws.eks.roll_seconds = lambda _: 4000
    pods.connect(aws, [deployment(f"app-{number}", 1) for number in range(400)])
    aws.ok(web(NEW))
    assert "too many workloads to watch them all" in warnings(aws)


def test_a_canary_whose_pods_crash_promotes_nothing_with_no_alarm_written(aws):
    def fleet(patch):
        return canary.fleet(patch, Alarms=None, WatchPods=True, canary={"Labels": {"canary": "yes"}})

    aws.delete()
    groups = canary.Fleet(aws, fleet("December"))
    pods.connect(aws, [deployment("api", nodeSelector={"canary": "yes"}, crash_on=f"{RELEASE_LABEL}={canary.B}")])
    assert "CrashLoopBackOff" in aws.rolled_back(fleet("January"))
    assert {name for name, _ in groups.rolls} == {"canary"}


@pytest.mark.slow
def test_a_python_app_is_refused_alike_and_its_provider_may_ask(aws):
    def app(release):
        return as_app(group(settings={"Hours": 1}), watch_pods=True, release_version=release)

    aws.delete()
    aws.ok(app(OLD))
    cluster = pods.connect(aws, LEDGER)
    assert "default/ledger never lets" in aws.rolled_back(app(NEW))
    cluster.apply(deployment("ledger", 2))
    aws.wait(30)
    aws.ok(app(NEW))
    assert aws.rolls == 1
