"""Measures in simulated time, and counts. They do not depend on the machine."""

import random
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import mean

from benchmarks import Measure, baselines
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.services.eks_state import Cluster
from support.account import Account
from support.capacity import group
from support.templates import job, update

SEED = 2026
SAMPLES = 100
PROVIDERS = (baselines.ours, baselines.stock_crhelper, baselines.fixed_poll)


@dataclass(frozen=True)
class Cost:
    # From the first request to the last answer, less the time that EKS took.
    wait: float
    invocations: float


@contextmanager
def _sandbox(provider, seconds, wind_down=60):
    """With one group, whose every update takes `seconds`. A roll's last old node goes `wind_down` before its end."""
    with Sandbox() as box:
        box.eks.clusters["prod"] = Cluster("1.33")
        box.eks.create_nodegroup({**baselines.NAMES, "version": "1.32"})
        box.eks.roll_seconds = box.eks.config_seconds = lambda *_: seconds
        box.eks.wind_down_seconds = lambda _: wind_down
        # At 5 minutes a node.
        box.eks.node_count = max(round((seconds - wind_down) / 300), 1)
        provider(box)
        yield box


def _cost(provider, template, seconds, wind_down):
    with _sandbox(provider, seconds, wind_down) as box:
        assert box.deploy(template).status == "CREATE_COMPLETE"
        assert len(box.eks.updates) == 1
        first, last = box.custom.exchanges[0], box.custom.exchanges[-1]
        return Cost(last.answers[0][0] - first.sent - seconds, box.functions.invocations)


def _draws(shortest, longest, count=SAMPLES):
    """Durations, each with a wind-down: how long EKS takes after the last old node is not known."""
    draw = random.Random(SEED)
    return [(draw.uniform(shortest, longest), draw.uniform(60, 600)) for _ in range(count)]


def _mean_cost(provider, template, draws):
    costs = [_cost(provider, template, *each) for each in draws]
    return Cost(mean(each.wait for each in costs), mean(each.invocations for each in costs))


def waits():
    draws = _draws(20 * 60, 40 * 60)
    ours, stock, fixed = (_mean_cost(provider, update(Version="1.33"), draws) for provider in PROVIDERS)
    share = ours.wait / mean(seconds for seconds, _ in draws)
    yield Measure(
        "Wait added to a roll of 20 to 40 min",
        f"{ours.wait:.1f} s ({share:.2%})",
        f"crhelper {stock.wait:.1f} s; 5 s poll {fixed.wait:.1f} s",
        "below the 5 s poll's; at most 0.5%, and a tenth of crhelper's",
        ours.wait < fixed.wait and share <= 0.005 and ours.wait <= stock.wait / 10,
    )
    yield Measure(
        "Invocations for such a roll",
        f"{ours.invocations:.0f} ({ours.invocations / fixed.invocations:.2f} times)",
        f"crhelper {stock.invocations:.0f}; 5 s poll {fixed.invocations:.0f}",
        "at most half the 5 s poll's",
        ours.invocations <= fixed.invocations / 2,
    )
    draws = _draws(2, 20)
    ours, stock, fixed = (_mean_cost(provider, update(Labels={"a": "b"}), draws) for provider in PROVIDERS)
    yield Measure(
        "Wait added to a config change of 2 to 20 s",
        f"{ours.wait:.1f} s",
        f"crhelper {stock.wait:.1f} s; 5 s poll {fixed.wait:.1f} s",
        "under 2 s, and below the 5 s poll's",
        ours.wait < min(2, fixed.wait),
    )


def long_roll():
    draws = _draws(8 * 3600, 8 * 3600, count=10)
    ours = _mean_cost(baselines.ours, update(9, Version="1.33"), draws).invocations
    with _sandbox(baselines.fixed_poll, *draws[0]) as box:
        # It has no links, so CloudFormation gives up after an hour. Its poller is left to see the roll out.
        box.deploy(update(Version="1.33"), disable_rollback=True)
        box.settle()
        assert len(box.eks.rolls) == 1
        fixed = box.functions.invocations
    yield Measure(
        "Invocations for an 8-hour roll",
        f"{ours:.0f} ({ours / fixed:.3f} times)",
        f"5 s poll {fixed}",
        "at most an eighth",
        ours <= fixed / 8,
    )


def _label_edit(most, settings):
    """Its `wait` is the whole deploy's time."""
    with Account(every_poll=True) as aws:
        aws.ok(group(sizes=(1, 3, most), settings=settings))
        began, invocations = aws.clock.now(), aws.functions.invocations
        aws.ok(group(sizes=(1, 3, most), settings=settings, Labels={"tier": "green"}))
        return Cost(aws.last_events()[-1].at - began, aws.functions.invocations - invocations)


def longest_chain():
    native, shortest, longest = _label_edit(400, None), _label_edit(10, {}), _label_edit(400, {})
    added = 2 * (timing.DEFAULT_HOURS[-1] - timing.DEFAULT_HOURS[0])
    yield Measure(
        "What the longest default chain adds to a label edit",
        f"{longest.wait - native.wait:.0f} s, {longest.invocations} invocations",
        f"the shortest adds {shortest.wait - native.wait:.0f} s, {shortest.invocations} invocations; "
        f"natively the edit takes {native.wait:.0f} s",
        "at most one more invocation for each further link and guard",
        longest.invocations - shortest.invocations <= added,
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
    with Account(every_poll=True) as aws:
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
        with Account(every_poll=True) as aws:
            _history(aws, count)
            before = len(aws.network.calls)
            aws.ok(job("next"))
            calls[count] = len(aws.network.calls) - before
    growth = max((calls[count] - calls[0]) / count * 100 for count in (1000, 10_000))
    with Account(every_poll=True) as aws:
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
