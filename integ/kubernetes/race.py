"""Our drain beside `kubectl drain`: the same pods on the same server, and the same number of nodes at once."""

import subprocess
import time

from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL, HOST_LABEL, Node
from integ.kubernetes import control_plane, stories
from integ.kubernetes.client import wait_until
from integ.kubernetes.world import STORY_LABEL, Scene
from support import pods

NODES, AT_ONCE, DEPLOYMENTS, REPLICAS = 30, 5, 30, 10


def race(world):
    """The seconds of each, from its first eviction until the last pod is Ready again."""
    stories.connecting(world)
    ours = _scene(world, "ours")
    ours.deploy(stories.DONE, Group=ours.new)
    theirs = _scene(world, "theirs")
    _drain_with_kubectl(theirs)
    return {"ours": _seconds(ours), "kubectl": _seconds(theirs)}


def _scene(world, name):
    scene = Scene(world, name, stories.CLUSTER, Nodes=str(NODES), AtOnce=str(AT_ONCE))
    wait_until(lambda: len(_nodes(scene)) == NODES, "the nodes")
    for number in range(DEPLOYMENTS):
        # Start times differ, so that none happens to suit the five seconds between kubectl's tries.
        app, spread = f"app-{number}", pods.spread(f"app-{number}", HOST_LABEL, "ScheduleAnyway")
        deployment = pods.deployment(app, REPLICAS, start=1 + number % 8, stop=1, topologySpreadConstraints=spread)
        scene.apply(deployment, pods.budget(app, maxUnavailable=1))
    scene.await_pods(scene.old, **{f"app-{number}": REPLICAS for number in range(DEPLOYMENTS)})
    scene.start_watching()
    return scene


def _nodes(scene):
    listed = scene.world.admin.call("GET", f"/api/v1/nodes?labelSelector={GROUP_LABEL}={scene.old}")["items"]
    return [each["metadata"]["name"] for each in listed]


def _drain_with_kubectl(scene):
    world, old = scene.world, _nodes(scene)
    for name in (f"{scene.new}-{number}" for number in range(NODES)):
        world.kubelets.put_node(Node(name, {GROUP_LABEL: scene.new, STORY_LABEL: scene.name, HOST_LABEL: name}))
    config = world.plane.kubeconfig
    kubectl = [control_plane.PROGRAMS / "kubectl", f"--kubeconfig={config}", f"--cache-dir={config.parent}"]
    subprocess.run([*kubectl, "cordon", *old], check=True, capture_output=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for start in range(0, NODES, AT_ONCE):
        drains = [subprocess.Popen([*kubectl, "drain", name], **quiet) for name in old[start : start + AT_ONCE]]
        assert [each.wait() for each in drains] == [0] * AT_ONCE
        wait_until(lambda: _are_all_ready(scene), "the moved pods")
    time.sleep(1)


def _are_all_ready(scene):
    return sum({each.app: each.healthy for each in scene.sightings}.values()) == REPLICAS * len(
        {each.app for each in scene.sightings}
    )


def _seconds(scene):
    scene.await_pods(scene.new, **{f"app-{number}": REPLICAS for number in range(DEPLOYMENTS)})
    assert min(each.healthy for each in scene.sightings) == REPLICAS - 1
    return scene.sightings[-1].at - scene.sightings[0].at
