"""A fault at every AWS call of each main story. Each must end as the clean run does.

Without --long, each kind of read gets one fault and each kind of write gets all, at calls drawn from a seed.
"""

import functools
import itertools
import random

import pytest
from botocore.exceptions import ReadTimeoutError

from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.cloudwatch import Alarm
from cfn_rollout.sandbox.services.eks_nodes import NodeSeconds
from cfn_rollout.sandbox.services.functions import Crash
from support import pods
from support.account import THROTTLE, Account
from support.capacity import group, in_service, scale
from support.templates import RECOMMENDED, job, own_group, update

FAULTS = ("throttle", "500", "lost reply", "crash", "duplicate")
# More than the SDK's own retries, so that ours are needed.
BURST = 6
# Without its waiter a request can only fail, cleanly. tests/protocol covers that.
BURSTS = {"StartExecution": 2}


def job_story(aws):
    def revisions():
        return [
            (
                each.image,
                ownership.read(ownership.Revision(each.arn, each.name, each.number, each.tags)).state.standing,
                aws.user_tags(each.arn),
            )
            for each in aws.batch.active("report")
        ]

    two = {"KeepLast": 2}
    for image, tags, fails in (
        ("a", {"old": "1"}, False),
        ("a", {"new": "1"}, False),
        ("bad", None, True),
        ("b", None, False),
        ("c", None, False),
    ):
        yield aws.deploy(job(image, Tags=tags, Retention=two), fail_at_end=fails).status, revisions()
    yield aws.delete().status, revisions()


def nodegroup_story(aws):
    aws.eks.roll_seconds, aws.eks.config_seconds = (lambda _: 2), (lambda: 1)
    for key, version, fails in (("a", "1.32", False), ("b", "1.33", False), ("c", "1.33", True)):
        template = own_group(key, count=2, version=version)
        template["Resources"]["Roll"]["Properties"]["Labels"] = {"key": key}
        status = aws.deploy(template, fail_at_end=fails).status
        yield (
            status,
            aws.rolls,
            len(aws.eks.updates),
            aws.node_data()["KeyName"],
            aws.live["version"],
            aws.live["labels"],
        )


def fleet_story(aws):
    """A patch that needs its one retry and is baked, and then one that the alarm stops."""
    aws.add_group(None)
    aws.cloudwatch.alarms["errors"] = Alarm()
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda _: 2), {1: "PodEvictionFailure"}
    aws.cloudwatch.all_fire = lambda: aws.rolls > 2
    checks = {"Alarms": ["errors"], "BakeMinutes": 1, "DrainRetries": 1, "OnRollback": "KEEP"}
    for release in ("1.32.9-20300101", "1.32.9-20300202"):
        aws.parameters.values[RECOMMENDED.format("1.32")] = release
        status = aws.deploy(update(ReleaseVersion="LATEST", Triggers=release, **checks)).status
        is_baked = aws.clock.now() >= aws.eks.rolls[1].ends + 60
        yield (
            status,
            [roll.params["ReleaseVersion"] for roll in aws.eks.rolls],
            is_baked,
            aws.attributes("Roll")["ReleaseVersion"],
        )


def drain_story(aws):
    """A replacement with no settings: its drain, and the way back."""
    aws.eks.config_seconds, aws.eks.node_seconds = (lambda: 1), NodeSeconds(2, 2)
    for name, fails in (("web", False), ("web-2", True)):
        since = aws.clock.now()
        status = aws.deploy(group(name, sizes=(1, 1, 8), at_once=2, settings={"Hours": 1}), fail_at_end=fails).status
        if name == "web":
            scale(aws, 3)
        (left,) = (aws.eks.group(each).values for each in aws.eks.group_names)
        counts = in_service(aws, since)
        yield status, left["nodegroupName"], left["scalingConfig"], left.get("taints", []), min(counts), max(counts)


def evicting_story(aws):
    """A replacement that evicts pods, and its way back. Only MaxUnavailable limits how many nodes go at once."""
    aws.eks.config_seconds, aws.eks.node_seconds = (lambda: 1), NodeSeconds(2, 2, 2)
    settings = {"Hours": 1, "WatchPods": True}
    yield (aws.deploy(group(sizes=(1, 4, 8), at_once=2, settings=settings)).status,)
    cluster = pods.connect(aws, [pods.deployment("shop", 8, start=4, stop=1), pods.budget("shop", maxUnavailable=6)])
    since = aws.clock.now()
    status = aws.deploy(group("web-2", sizes=(1, 4, 8), at_once=2, settings=settings), fail_at_end=True).status
    fewest, endings = pods.fewest_ready(cluster, since)["shop"], cluster.model.endings
    at_once = max(len({other.node for other in endings if 0 <= other.at - each.at < 4}) for each in endings)
    assert (status, fewest, len(endings), at_once) == ("UPDATE_ROLLBACK_COMPLETE", 4, 16, 2)
    yield status, aws.eks.group_names, pods.placed(cluster, "shop"), pods.broken_budgets(cluster)


def as_delivered(aws, payload):
    """CloudFormation's own event, with the URL that a poll lacks."""
    request_id = payload.get("Request", payload)["RequestId"]
    return next(each.event for each in aws.custom.exchanges if each.event["RequestId"] == request_id)


class Injector:
    def __init__(self, aws, index, fault):
        self._aws, self._index, self._fault = aws, index, fault
        self.operations, self._burst = [], 0

    def __call__(self, call, proceed):
        if len(self._aws.functions.running) != 1:
            return proceed()
        self.operations.append(call.operation)
        is_target = len(self.operations) - 1 == self._index
        if self._fault in ("throttle", "500"):
            if is_target:
                self._burst = BURSTS.get(call.operation, BURST)
            if self._burst and call.operation == self.operations[self._index]:
                self._burst -= 1
                raise THROTTLE if self._fault == "throttle" else ServiceError("InternalFailure", "Internal error", 500)
        elif is_target and self._fault == "duplicate":
            function, payload = self._aws.functions.running[0]
            self._aws.functions.invoke_now(function, as_delivered(self._aws, payload))
        elif is_target:
            proceed()
            raise Crash if self._fault == "crash" else ReadTimeoutError(endpoint_url="sandbox")
        return proceed()


def run(story, index=None, fault=None, **behaviour):
    with Account(every_poll=True, **behaviour) as aws:
        injector = Injector(aws, index, fault)
        aws.network.interceptors.append(injector)
        states = []
        for state in story(aws):
            aws.settle()
            states.append(state)
        return states, injector.operations


clean = functools.cache(run)


def sample(operations):
    """Pairs of a call's index and a fault."""
    draw, pairs, for_reads = random.Random(1), set(), itertools.cycle(FAULTS)
    for operation in dict.fromkeys(operations):
        calls = [index for index, each in enumerate(operations) if each == operation]
        draw.shuffle(calls)
        faults = [next(for_reads)] if operation.startswith(("Describe", "List", "Get")) else FAULTS
        pairs.update(zip(itertools.cycle(calls), faults))
    return pairs


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("story", [job_story, nodegroup_story, fleet_story, drain_story, evicting_story])
@pytest.mark.sampled
@pytest.mark.slow
def test_a_fault_at_any_call_changes_no_end_state(story, fault, request):
    expected, operations = clean(story)
    is_long, sampled = request.config.getoption("long"), sample(operations)
    assert [state[0] for state in expected].count("UPDATE_ROLLBACK_COMPLETE") == 1
    for index, operation in enumerate(operations):
        if is_long or (index, fault) in sampled:
            # Without replayed tokens, only our own care keeps a roll from being made twice.
            states, seen = run(story, index, fault, tokens_replay=False)
            assert states == expected, f"{fault} at call {index}, {operation}"
            assert len(seen) > index, f"{fault} at call {index}, {operation}"
