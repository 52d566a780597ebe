"""Reads all that can hold a revision. It goes in rounds that stay within the services' rate limits, and can be stored
between them. Nothing that it reads is kept, but for the names of revisions and the ARNs of their holders.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from botocore import xform_name
from botocore.exceptions import BotoCoreError, ClientError, EndpointConnectionError, ProxyConnectionError
from botocore.parsers import ResponseParserError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition.holders import Holds, mentions
from cfn_rollout.runtime.protocol import waiter

OPERATIONS = {
    "events": ("ListEventBuses", "ListRules", "ListTargetsByRule"),
    "eventbridgev2": ("ListSubscribers", "DescribeSubscriber"),
    "pipes": ("ListPipes", "DescribePipe"),
    "scheduler": ("ListSchedules", "GetSchedule"),
    "stepfunctions": (
        "ListStateMachines",
        "DescribeStateMachine",
        "ListStateMachineVersions",
        "ListExecutions",
        "DescribeExecution",
        "DescribeStateMachineForExecution",
    ),
    "batch": ("DescribeJobQueues", "ListJobs", "DescribeJobs"),
}
# Some regions have Batch without these.
NOT_EVERYWHERE = ("eventbridgev2", "pipes")
_SERVICE_OF = {operation: service for service, operations in OPERATIONS.items() for operation in operations}
# The smallest burst that any of these calls is allowed.
CALLS_PER_ROUND = 100
# The default quotas, in calls a second. No other is below the usual one.
_RATES = {"ListStateMachineVersions": 1, "DescribeStateMachineForExecution": 1, "ListExecutions": 2}
_USUAL_RATE = 10
_PAUSE_AFTER_ERROR = 15
_PAGE = 100
# In the order of a job's life, so that none slips between two listings. A retry makes it RUNNABLE again.
_UNFINISHED = ("SUBMITTED", "PENDING", "RUNNABLE", "STARTING", "RUNNING", "RUNNABLE")
# For a few seconds after a state machine's update, executions may start with the earlier definition.
_UPDATE_LAG = 10
_GONE = {"NotFoundException", "ResourceNotFoundException", "StateMachineDoesNotExist", "ExecutionDoesNotExist"}
# The last is what botocore makes of a reply that should be CBOR and is not, such as a proxy's or an emulator's.
_ERRORS = (ClientError, BotoCoreError, ResponseParserError)

Reply = Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    operation: str
    params: dict[str, Any] = field(default_factory=dict)
    # The holder that the reply is about, where the reply does not say.
    holder: str = ""


# What starts work comes before what it starts, so that work which moves on meanwhile is met later.
FIRST_CALLS = (
    Call("ListEventBuses"),
    Call("ListSubscribers"),
    Call("ListPipes"),
    Call("ListSchedules"),
    Call("ListStateMachines", {"maxResults": _PAGE}),
    Call("DescribeJobQueues"),
)


@dataclass(frozen=True)
class Definition:
    """What a state machine's definition mentions, for the executions that started in this span or on this version."""

    version: str
    since: float
    until: float
    mentions: tuple[str, ...]


@dataclass(frozen=True)
class Search:
    holds: Holds
    pending: tuple[Call, ...] = FIRST_CALLS
    # Of the state machine that is being read.
    definitions: tuple[Definition, ...] = ()
    # Seconds to wait before the next round.
    pause: int = 0


def first_denial(client: Callable[[str], Any]) -> ClientError | None:
    """Asks each service once. Any other error says nothing of the rights."""
    for call in FIRST_CALLS:
        try:
            getattr(client(_SERVICE_OF[call.operation]), xform_name(call.operation))(**call.params)
        except _ERRORS as error:
            if isinstance(error, ClientError) and aws.is_denied(error):
                return error
    return None


def next_round(
    search: Search, client: Callable[[str], Any], *, only_if_last: bool = False, waits_out_errors: bool = True
) -> Search:
    """The search has ended when nothing is pending. With `only_if_last`, it stops once it is sure to need another."""
    reader = _Reader(search, client)
    pending, pause = list(search.pending), 0
    while pending and reader.calls.total() + (_least_calls(pending) if only_if_last else 0) < CALLS_PER_ROUND:
        try:
            pending[:1] = reader.read(pending[0])
        except _ERRORS as error:
            if aws.error_code(error) in _GONE or _is_not_offered(pending[0], error, client):
                del pending[0]
            elif aws.is_throttled(error) or (waits_out_errors and aws.is_transient(error)):
                pause = _PAUSE_AFTER_ERROR
                break
            else:
                return Search(replace(reader.holds(), failure=aws.describe_error(error)), ())
    refills = (math.ceil(count / _RATES.get(operation, _USUAL_RATE)) for operation, count in reader.calls.items())
    return Search(reader.holds(), tuple(pending), tuple(reader.definitions), max(pause, *refills, 0))


def _is_not_offered(call: Call, error: Exception, client: Callable[[str], Any]) -> bool:
    """A region without the service has no such host. One that is known to have it is having an outage.

    A timeout is no such sign: that is how a VPC without the service's endpoint fails.
    """
    service = _SERVICE_OF[call.operation]
    return (
        service in NOT_EVERYWHERE
        and call in FIRST_CALLS
        and isinstance(error, EndpointConnectionError | ProxyConnectionError)
        and client(service).meta.region_name not in aws.known_regions(service)
    )


def _least_calls(pending: Iterable[Call]) -> int:
    """A state machine has its versions and executions listed too."""
    return sum(3 if call.operation == "DescribeStateMachine" else 1 for call in pending)


class _Reader:
    def __init__(self, search: Search, client: Callable[[str], Any]) -> None:
        self._earlier, self._client = search.holds, client
        self._held = {key: dict.fromkeys(arns) for key, arns in search.holds.by_revision.items()}
        self._named = set(search.holds.in_state_machines)
        self.definitions = list(search.definitions)
        self.calls = Counter[str]()

    def holds(self) -> Holds:
        held = {key: list(arns) for key, arns in self._held.items()}
        return replace(self._earlier, by_revision=held, in_state_machines=tuple(sorted(self._named)))

    def read(self, call: Call) -> list[Call]:
        """The calls that take its place."""
        reply = self._ask(call.operation, call.params)
        following: Iterable[Call] | None = getattr(self, f"_{xform_name(call.operation)}")(reply, call)
        token = {key: reply[key] for key in ("nextToken", "NextToken") if reply.get(key)}
        return [*(following or ()), *([replace(call, params={**call.params, **token})] if token else [])]

    def _ask(self, operation: str, params: Mapping[str, Any]) -> Reply:
        self.calls[operation] += 1
        reply: Reply = getattr(self._client(_SERVICE_OF[operation]), xform_name(operation))(**params)
        return reply

    def _mentions(self, value: object) -> set[str]:
        return mentions(value if isinstance(value, str) else json.dumps(value, default=str), self._earlier.names)

    def _hold(self, holder: str, mentioned: Iterable[str]) -> None:
        for key in sorted(each for each in mentioned if ":" in each):
            self._held.setdefault(key, {})[holder] = None

    def _list_event_buses(self, reply: Reply, _: Call) -> Iterable[Call]:
        return (Call("ListRules", {"EventBusName": each["Name"]}) for each in reply["EventBuses"])

    def _list_rules(self, reply: Reply, call: Call) -> Iterable[Call]:
        bus = {"EventBusName": call.params["EventBusName"]}
        return (Call("ListTargetsByRule", {**bus, "Rule": each["Name"]}, each["Arn"]) for each in reply["Rules"])

    def _list_targets_by_rule(self, reply: Reply, call: Call) -> None:
        self._hold(call.holder, self._mentions(reply["Targets"]))

    def _list_subscribers(self, reply: Reply, _: Call) -> Iterable[Call]:
        # A revoked one never delivers again. A stopped one may.
        arns = (each["SubscriberArn"] for each in reply.get("Subscribers", ()) if not each.get("Revoked"))
        return (Call("DescribeSubscriber", {"SubscriberArn": arn}, arn) for arn in arns)

    def _describe_subscriber(self, reply: Reply, call: Call) -> None:
        self._hold(call.holder, self._mentions([reply.get("InvokeConfiguration"), reply.get("Transformer")]))

    def _list_pipes(self, reply: Reply, _: Call) -> Iterable[Call]:
        return (Call("DescribePipe", {"Name": each["Name"]}, each["Arn"]) for each in reply.get("Pipes", ()))

    def _describe_pipe(self, reply: Reply, call: Call) -> None:
        self._hold(call.holder, self._mentions([reply.get("TargetParameters"), reply.get("EnrichmentParameters")]))

    def _list_schedules(self, reply: Reply, _: Call) -> Iterable[Call]:
        return (
            Call("GetSchedule", {"Name": each["Name"], "GroupName": each["GroupName"]}, each["Arn"])
            for each in reply["Schedules"]
        )

    def _get_schedule(self, reply: Reply, call: Call) -> None:
        self._hold(call.holder, self._mentions(reply["Target"]))

    def _list_state_machines(self, reply: Reply, _: Call) -> Iterable[Call]:
        arns = (each["stateMachineArn"] for each in reply["stateMachines"])
        return (Call("DescribeStateMachine", {"stateMachineArn": arn}) for arn in arns)

    def _describe_state_machine(self, reply: Reply, call: Call) -> Iterable[Call]:
        # A waiter's executions carry requests, whose physical ids hold nothing.
        if waiter.COMMENT in reply["definition"]:
            return []
        mentioned, is_leaving = self._mentions(reply["definition"]), reply.get("status") == "DELETING"
        self._named |= mentioned.intersection(self._earlier.names)
        self._hold(call.holder or call.params["stateMachineArn"], () if is_leaving else mentioned)
        if call.holder:
            return []
        self.definitions, page = [], {**call.params, "maxResults": _PAGE}
        return [
            *([] if is_leaving else [Call("ListStateMachineVersions", page)]),
            *([] if reply["type"] == "EXPRESS" else [Call("ListExecutions", {**page, "statusFilter": "RUNNING"})]),
        ]

    def _list_state_machine_versions(self, reply: Reply, _: Call) -> Iterable[Call]:
        arns = (each["stateMachineVersionArn"] for each in reply["stateMachineVersions"])
        return (Call("DescribeStateMachine", {"stateMachineArn": arn}, arn) for arn in arns)

    def _list_executions(self, reply: Reply, _: Call) -> Iterable[Call]:
        return (Call("DescribeExecution", {"executionArn": each["executionArn"]}) for each in reply["executions"])

    def _describe_execution(self, reply: Reply, call: Call) -> None:
        """Its definition is the slowest thing to ask for, so executions that share one share the answer."""
        version, started = reply.get("stateMachineVersionArn", ""), reply["startDate"].timestamp()
        fitting = (d for d in self.definitions if d.version == version and (version or d.since <= started <= d.until))
        if (definition := next(fitting, None)) is None:
            given = self._ask("DescribeStateMachineForExecution", call.params)
            since = given["updateDate"].timestamp() + _UPDATE_LAG if "updateDate" in given else started
            definition = Definition(version, since, started, tuple(self._mentions(given["definition"])))
            self.definitions = [definition, *self.definitions[:_PAGE]]
        self._hold(call.params["executionArn"], {*definition.mentions, *self._mentions(reply.get("input", ""))})

    def _describe_job_queues(self, reply: Reply, _: Call) -> Iterable[Call]:
        queues = (each["jobQueueName"] for each in reply["jobQueues"] if each.get("status") != "DELETED")
        return (
            Call("ListJobs", {"jobQueue": queue, "jobStatus": status, "maxResults": _PAGE})
            for queue in queues
            for status in _UNFINISHED
        )

    def _list_jobs(self, reply: Reply, _: Call) -> Iterable[Call]:
        ids = [each["jobId"] for each in reply["jobSummaryList"]]
        return [Call("DescribeJobs", {"jobs": ids})] if ids else []

    def _describe_jobs(self, reply: Reply, _: Call) -> None:
        for job in reply["jobs"]:
            self._hold(job.get("jobArn") or job["jobId"], self._mentions(job["jobDefinition"]))
