"""Measures in simulated time, and counts. They do not depend on the machine."""

import random
from contextlib import contextmanager
from statistics import mean

from benchmarks import Measure, baselines
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.services.eks import Cluster
from support.account import Account
from support.templates import job, update

SEED = 2026
SAMPLES = 100
PROVIDERS = (baselines.ours, baselines.stock_crhelper, baselines.fixed_poll)


@contextmanager
def _sandbox(provider, seconds):
    """With one group, whose every update takes `seconds`."""
    with Sandbox() as box:
        box.eks.clusters["prod"] = Cluster("1.33")
        box.eks.create_nodegroup({**baselines.NAMES, "version": "1.32"})
        box.eks.roll_seconds = box.eks.config_seconds = lambda *_: seconds
        provider(box)
        yield box


def _added_wait(provider, seconds, properties):
    """From the request to the answer, less the time that EKS took."""
    with _sandbox(provider, seconds) as box:
        assert (box.deploy(update(**properties)).status, len(box.eks.updates)) == ("CREATE_COMPLETE", 1)
        (exchange,) = box.custom.exchanges
        return exchange.answers[0][0] - exchange.sent - seconds


def _mean_waits(shortest, longest, **properties):
    draw = random.Random(SEED)
    durations = [draw.uniform(shortest, longest) for _ in range(SAMPLES)]
    return mean(durations), *(
        mean(_added_wait(provider, each, properties) for each in durations) for provider in PROVIDERS
    )


def waits():
    duration, ours, stock, fixed = _mean_waits(20 * 60, 40 * 60, Version="1.33")
    yield Measure(
        "Wait added to a roll of 20 to 40 min",
        f"{ours:.1f} s ({ours / duration:.2%})",
        f"crhelper {stock:.1f} s; 5 s poll {fixed:.1f} s",
        "at most 0.5%, and a tenth of crhelper's",
        ours / duration <= 0.005 and ours <= stock / 10,
    )
    _, ours, stock, fixed = _mean_waits(2, 20, Labels={"a": "b"})
    yield Measure(
        "Wait added to a config change of 2 to 20 s",
        f"{ours:.1f} s",
        f"crhelper {stock:.1f} s; 5 s poll {fixed:.1f} s",
        "under 2 s, and below the 5 s poll's",
        ours < min(2, fixed),
    )


def _invocations_for_instant_work(provider):
    with _sandbox(provider, 0) as box:
        box.deploy(update(Labels={"a": "b"}))
        return box.functions.invocations


def _most_calls_in_a_poll(provider):
    with _sandbox(provider, 600) as box:
        seen, handler = [], box.functions.handler

        def counting(event, context):
            first, has_started = len(box.network.calls), bool(box.eks.rolls)
            result = handler(event, context)
            if has_started and box.clock.now() < box.eks.rolls[0].ends:
                seen.append(len(box.network.calls) - first)
            return result

        box.functions.handler = counting
        box.deploy(update(Version="1.33"))
        return max(seen)


def counts():
    with Account() as aws:
        aws.add_group(None)
        for number in (1, 2):
            aws.ok(update(2, Version="1.32", Triggers=number))
            aws.ok(job(f"v{number}"), "jobs")
        each, waiters = aws.functions.invocations / len(aws.custom.exchanges), len(aws.step_functions.executions)
    stock, fixed = map(_invocations_for_instant_work, PROVIDERS[1:])
    yield Measure(
        "Invocations for a no-op, an idle link or a new revision",
        f"{each:g}, {waiters} waiters",
        f"crhelper {stock}; 5 s poll {fixed}",
        "1, no waiter",
        (each, waiters) == (1, 0),
    )
    ours, stock, fixed = map(_most_calls_in_a_poll, PROVIDERS)
    yield Measure(
        "AWS calls in a poll of a running step",
        str(ours),
        f"crhelper {stock}; 5 s poll {fixed}",
        "at most 3",
        ours <= 3,
    )


def _history(aws, count):
    """As if the stack had deployed `count` revisions before its current one."""
    aws.ok(job("first"))
    first = aws.batch.find("report:1")
    marked = ownership.read(ownership.Revision(first.arn, first.name, 1, first.tags))
    released = ownership.State(ownership.Standing.RELEASED, marked.state.retention, int(aws.clock.now()))
    for number in range(2, count + 2):
        origin = ownership.Origin(marked.origin.owner, f"input{number}", "-", str(number), number, f"n{number}")
        aws.register_by_hand(tags={**origin.tag(), **released.tag()})
    aws.ok(job("current"))


def long_histories():
    calls = {}
    for count in (0, 1000, 10_000):
        with Account() as aws:
            _history(aws, count)
            before = len(aws.network.calls)
            aws.ok(job("next"))
            calls[count] = len(aws.network.calls) - before
    growth = max((calls[count] - calls[0]) / count * 100 for count in (1000, 10_000))
    with Account() as aws:
        _history(aws, 10_000)
        aws.throttle("batch", per_second=5)
        began, invocations = aws.clock.now(), aws.functions.invocations
        status = aws.deploy(job("next", Retention={"KeepLast": 1})).status
        is_pruned = (status, len(aws.active()), aws.failures()) == ("UPDATE_COMPLETE", 1, [])
        pruning = f"{(aws.clock.now() - began) / 60:.0f} min, {aws.functions.invocations - invocations} invocations"
    yield Measure(
        "Calls of a deploy after 1,000 and 10,000 revisions",
        f"{calls[1000]} and {calls[10_000]}: {growth:.1f} per 100",
        f"{calls[0]} with none",
        "at most 4 more per 100",
        growth <= 4,
    )
    yield Measure(
        "Pruning 10,000 at 5 Batch calls a second",
        pruning if is_pruned else "unfinished",
        f"{10_000 / 5 / 60:.0f} min at that rate",
        "finishes",
        is_pruned,
    )
