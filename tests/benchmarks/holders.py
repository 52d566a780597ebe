"""What KeepWhileInUse costs in a busy account, in simulated time and under the default quotas."""

from benchmarks import Measure
from support.account import Account
from support.holders import HOLDERS, IN_USE, crowd, hold_to_quotas
from support.templates import job_resource, stack

DEFINITIONS, MACHINES, EXECUTIONS, QUEUES = 25, 200, 2000, 5


def _template(image, keep_last, timeout=None):
    given = {"Retention": {**IN_USE, "KeepLast": keep_last}, "ServiceTimeout": timeout}
    return stack(**{f"Job{n}": job_resource(image, JobDefinitionName=f"job-{n}", **given) for n in range(DEFINITIONS)})


def _deploy(share=1, keep_last=1, timeout=None):
    """The calls that look for holders, how many were throttled, the seconds, and the revisions retired."""
    with Account(every_poll=True) as aws:
        aws.install(FindRevisionsInUse="true")
        aws.ok(_template("a", keep_last, timeout))
        crowd(aws, MACHINES // share, EXECUTIONS // share, QUEUES)
        HOLDERS["input"](aws, "job-0:1")
        refused, first, began = hold_to_quotas(aws), len(aws.network.calls), aws.clock.now()
        aws.ok(_template("b", keep_last, timeout))
        calls = [call for call in aws.network.calls[first:] if call.service != "cloudformation"]
        searching = [call for call in calls if call.service != "batch" or "JobDefinition" not in call.operation]
        retired = sum(len(aws.active(f"job-{n}")) == 1 for n in range(DEFINITIONS))
        return (
            sum(call.operation != "TagResource" for call in searching),
            len(refused),
            aws.clock.now() - began,
            retired,
        )


def holders():
    account = f"{MACHINES} state machines, {EXECUTIONS:,} executions and {QUEUES} queues"
    calls, *_ = _deploy(keep_last=2)
    yield Measure(f"Nothing is due, among {account}", f"{calls} calls for holders", "none", "none", calls == 0)
    calls, refused, seconds, retired = _deploy()
    yield Measure(
        f"Revisions of {DEFINITIONS} definitions are due, and one is held",
        f"{retired} retired in {seconds / 60:.1f} min, with {calls:,} calls, {refused} throttled",
        f"a search for each definition would make over {DEFINITIONS * EXECUTIONS:,} calls",
        f"{DEFINITIONS - 1} retired within the hour",
        retired == DEFINITIONS - 1 and seconds < 3600,
    )
    fewer, *_ = _deploy(share=4)
    yield Measure(
        "The calls for four times the holders",
        f"{calls / fewer:.1f} times",
        f"{fewer:,} calls for a quarter of them",
        "at most 4 times",
        calls <= 4 * fewer,
    )
    *_, retired = _deploy(timeout=120)
    yield Measure("The same with a ServiceTimeout of 120 s", f"{retired} retired", "none", "none", retired == 0)
