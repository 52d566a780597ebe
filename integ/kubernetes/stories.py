"""Watched rolls and evicting drains. Each is judged by a watch on the server."""

import json
from concurrent.futures import ThreadPoolExecutor

import boto3

from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL, RELEASE_LABEL
from integ.kubernetes.client import wait_until
from integ.kubernetes.world import NEW_RELEASE, OLD_RELEASE, Scene, command
from integ.stories import same
from support import pods
from support.pods import budget, deployment

CLUSTER = "prod"
DONE, UNDONE = "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"


def has(text, *parts):
    for part in parts:
        assert part in text, f"{part!r} is not in: {text}"


def connecting(world):
    """`--check` names each missing step. The other stories use this agent."""

    def check():
        return command("connect", CLUSTER, "--check").stdout

    world.add_cluster(CLUSTER)
    has(check(), "has no agent")
    entry = world.connect(CLUSTER)
    world.map_role("another", entry)
    has(check(), "is not known to Kubernetes")
    world.map_role(CLUSTER, entry)
    has(check(), "has no role in Kubernetes that allows list nodes")
    world.apply_rbac(CLUSTER)
    wait_until(lambda: "works" in check(), "the role to apply")


def rolls_of(scene):
    return [each.params["ReleaseVersion"] for each in scene.world.services.eks.rolls if each.group.endswith(scene.old)]


def refused_roll(world):
    scene = Scene(world, "refused", CLUSTER)
    scene.apply(deployment("ledger", 1), budget("ledger", minAvailable=1))
    scene.await_pods(scene.old, ledger=1)
    scene.start_watching()
    (blocker,) = scene.plan(Release=NEW_RELEASE)["nodegroups"][f"{CLUSTER}/{scene.old}"]["blockers"]
    reason = scene.deploy(UNDONE, Release=NEW_RELEASE)
    has(reason, f"The disruption budget refused/ledger never lets the pod {blocker['pod']} go")
    same((rolls_of(scene), scene.sightings), ([], []))


def crashing_release(world):
    """A second group is promoted to what the first has passed."""
    scene = Scene(world, "canary", CLUSTER, HasFollower="yes")
    crashing = deployment("api", 2, crash_on=f"{RELEASE_LABEL}={NEW_RELEASE}", nodeSelector={GROUP_LABEL: scene.old})
    scene.apply(crashing)
    scene.await_pods(scene.old, api=2)
    has(scene.deploy(UNDONE, Release=NEW_RELEASE), "The pod canary/api-", "(CrashLoopBackOff) has not been Ready")
    same(rolls_of(scene), [NEW_RELEASE, OLD_RELEASE])
    same([each for each in world.services.eks.rolls if each.group.endswith("canary-follower")], [])
    scene.await_pods(scene.old, api=2)


def ordinary_cluster(world):
    scene = Scene(world, "ordinary", CLUSTER, Nodes="3", AtOnce="1")
    scene.apply(*pods.ordinary_cluster(), deployment("broken", state="crash"))
    counts = {"shop": 4, "database": 3, "coredns": 2, "ebs_csi_controller": 2, "cluster_autoscaler": 1, "aws_node": 3}
    scene.await_pods(scene.old, **counts, tigera_operator=1)
    scene.start_watching()
    scene.deploy(DONE, Release=NEW_RELEASE)
    same((rolls_of(scene), scene.stack.outputs["Warnings"]), ([NEW_RELEASE], "."))
    same([len(scene.placed(app)) for app in ("shop", "database", "coredns")], [4, 3, 2])


def _shop(scene, replicas=8, unavailable=2, **pod):
    scene.apply(
        deployment(
            "shop",
            replicas,
            topologySpreadConstraints=pods.spread("shop", "kubernetes.io/hostname", "ScheduleAnyway"),
            **pod,
        )
    )
    scene.apply(budget("shop", maxUnavailable=unavailable))
    scene.await_pods(scene.old, shop=replicas)
    scene.start_watching()


def replacement(world):
    scene = Scene(world, "moved", CLUSTER, Nodes="4")
    with world.services.lock:
        zone = world.services.eks.zones_of(f"{CLUSTER}/{scene.old}")[-1]
    scene.apply(
        pods.stateful_set("database", zones=[zone]), budget("database", minAvailable=2), pods.daemon_set("logs")
    )
    scene.apply(deployment("anywhere", 1, tolerations=pods.EVERY_TAINT))
    scene.await_pods(scene.old, database=3, logs=4, anywhere=1)
    _shop(scene)
    scene.apply(pods.job("import", run=25))
    scene.await_pods(scene.old, **{"import": 1})
    scene.deploy(DONE, Group=scene.new)
    scene.await_pods(scene.new, shop=8, database=3, logs=4, anywhere=1)
    assert scene.fewest("shop") >= 6
    same(scene.fewest("database"), 2)
    first_end = min(scene.ended_nodes(scene.old))
    for app, count in (("shop", 8), ("database", 3), ("import", 0), ("logs", 0)):
        same(len([each for each in scene.endings(app, scene.old) if each.at < first_end]), count)
    has(scene.stack.outputs["Warnings"], "The pod moved/anywhere-", "can stay on a tainted node")


def _check_nothing_is_lost(scene, replicas=8, fewest=6):
    scene.await_pods(scene.old, shop=replicas)
    same(scene.ended_nodes(scene.old), [])
    assert scene.fewest("shop") >= fewest
    with scene.world.services.lock:
        old = scene.world.services.eks.group(f"{scene.cluster}/{scene.old}").values
    same((old.get("taints", []), old["scalingConfig"]), ([], {"minSize": 1, "desiredSize": 4, "maxSize": 40}))


def crashing_pods(world):
    scene = Scene(world, "crashing", CLUSTER, Nodes="4", AtOnce="1")
    _shop(scene, unavailable=4, crash_on=f"{GROUP_LABEL}={scene.new}")
    has(scene.deploy(UNDONE, Group=scene.new), "(CrashLoopBackOff) has not been Ready", "no node was ended")
    same(len({each.node for each in scene.endings("shop", scene.old)}), 1)
    _check_nothing_is_lost(scene, fewest=4)


def blocked_in_the_middle(world):
    scene = Scene(world, "blocked", CLUSTER, Nodes="4", AtOnce="1")
    _shop(scene)
    late = budget("shop", maxUnavailable=0)

    def block(call):
        """From the second batch on. In place of a wait, the provider is told that the pod has been held for long."""
        status, headers, content = call()
        answer = json.loads(content)["Answer"]
        if any(each["is_permanent"] for each in answer["remaining"]["blockers"]):
            answer["evicted_at"] -= estimates.EVICTION_LIMIT
            scene.apply(budget("shop", maxUnavailable=2))
            world.relay.around_evictions.pop(scene.old, None)
        elif answer["empty_nodes"] and not answer["health"]["starting"]:
            scene.apply(late)
        return status, headers, json.dumps({"Answer": answer}).encode()

    world.relay.around_evictions[scene.old] = block
    has(scene.deploy(UNDONE, Group=scene.new), "The disruption budget blocked/shop never lets", "no node was ended")
    assert 0 < len(scene.endings("shop", scene.old)) < 8
    _check_nothing_is_lost(scene)


def agent_goes_away(world):
    world.add_cluster("lonely")
    world.map_role("lonely", world.connect("lonely"))
    scene, functions = Scene(world, "lonely", "lonely", Nodes="4", AtOnce="1"), boto3.client("lambda")
    _shop(scene)

    def delete_agent(call):
        reply = call()
        if scene.endings("shop", scene.old):
            world.relay.around_evictions.pop(scene.old, None)
            functions.delete_function(FunctionName=names.function_name("lonely"))
        return reply

    world.relay.around_evictions[scene.old] = delete_agent
    has(scene.deploy(UNDONE, Group=scene.new), "The cluster lonely has no agent", "no node was ended")
    _check_nothing_is_lost(scene)


def crashes_and_duplicates(world):
    """No budget limits this drain. Each call runs twice at once, and every other reply is lost, in both directions."""
    scene, calls = Scene(world, "doubled", CLUSTER, Nodes="4", AtOnce="1"), []
    _shop(scene, unavailable=8, start=1.5)

    def disturb(call):
        with ThreadPoolExecutor() as pool:
            replies = [each.result() for each in (pool.submit(call), pool.submit(call))]
        calls.append(replies)
        return (200, {"X-Amz-Function-Error": "Unhandled"}, b'{"errorType": "Crash"}') if len(calls) % 2 else replies[0]

    world.relay.around_evictions |= dict.fromkeys((scene.old, scene.new), disturb)
    has(scene.deploy(UNDONE, Group=scene.new, Fails="yes"), "FailsOnPurpose")
    emptying, most = set(), 0
    for each in scene.sightings:
        emptying = emptying | {each.node} if each.is_ending else set() if each.healthy == 8 else emptying
        most = max(most, len(emptying))
    same((most, len(scene.endings("shop", scene.old)), len(scene.endings("shop", scene.new))), (1, 8, 8))
    _check_nothing_is_lost(scene, fewest=4)


STORIES = {
    "a budget that never lets go": refused_roll,
    "a release whose pods crash": crashing_release,
    "an ordinary cluster": ordinary_cluster,
    "an evicting replacement": replacement,
    "pods that crash on the new nodes": crashing_pods,
    "a budget that blocks in the middle": blocked_in_the_middle,
    "an agent that goes away": agent_goes_away,
    "crashes and duplicates": crashes_and_duplicates,
}
