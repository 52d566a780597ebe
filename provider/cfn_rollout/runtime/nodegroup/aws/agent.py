"""Asks a cluster's agent. If there is no answer, it says why, and what to do."""

import json
from dataclasses import dataclass
from typing import Any, cast

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws, codec
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.agent.questions import A, Fault, Question

# An agent that has gone Inactive takes some minutes to wake.
_PATIENCE_WITH_OUTAGES = 600
# A policy or an access entry that the same deploy made takes a while to apply.
_PATIENCE_WITH_NEW_RIGHTS = 120

# Each one's cause and next step, and for how many seconds it is worth asking again.
_FAULTS: dict[str, tuple[str, int]] = {
    Fault.OTHER_FORMAT: ("is from another release of cfn-rollout. Run: cfn-rollout connect {cluster}", 0),
    Fault.WRONG_ALIAS: ("must be called by its alias {detail}. Run: cfn-rollout connect {cluster}", 0),
    Fault.UNREACHABLE: (
        "cannot reach the Kubernetes API ({detail}). Run cfn-rollout connect {cluster} again, and let the cluster's "
        "security group reach itself on port 443.",
        _PATIENCE_WITH_OUTAGES,
    ),
    Fault.UNAUTHENTICATED: (
        "is not known to Kubernetes. Run cfn-rollout connect {cluster}, which makes its access entry or prints its "
        "entry for aws-auth.",
        _PATIENCE_WITH_NEW_RIGHTS,
    ),
    Fault.FORBIDDEN: (
        "has no role in Kubernetes that allows {detail}. Run: cfn-rollout connect {cluster} --print-rbac | kubectl "
        "apply -f -",
        0,
    ),
    Fault.OVERLOADED: ("gets no answer from the Kubernetes API ({detail}). Try again later.", _PATIENCE_WITH_OUTAGES),
}


@dataclass(frozen=True)
class Unavailable:
    message: str
    # For how many seconds it is worth asking again.
    patience: int = 0
    # Empty if Lambda refused the call, or the agent crashed.
    fault: str = ""
    detail: str = ""


class Agent:
    OPERATIONS = ("Invoke",)

    def __init__(self, functions: Any, eks: Any) -> None:
        self._functions, self._eks = functions, eks

    def ask(self, cluster: str, question: Question[A]) -> A | Unavailable:
        function = f"{names.function_name(cluster)}:{question.alias}"
        try:
            authority = self._eks.describe_cluster(name=cluster)["cluster"]["certificateAuthority"]["data"]
            invoked = self._functions.invoke(FunctionName=function, Payload=json.dumps(question.request(authority)))
            reply = json.load(invoked["Payload"])
        except (ClientError, BotoCoreError) as error:
            return _not_called(cluster, function, error)
        if "Answer" in reply:
            return cast(A, codec.load(question.answer_type, reply["Answer"]))
        if "FunctionError" in invoked:
            cause = f"failed ({reply.get('errorType', 'no reply')}). See the log of its function {function}."
            return Unavailable(f"The agent of {cluster} {cause}", _PATIENCE_WITH_OUTAGES)
        return of_fault(cluster, reply.get("Fault", ""), reply.get("Detail", ""))


def of_fault(cluster: str, fault: str, detail: str) -> Unavailable:
    if fault == Fault.MISSING:
        message = f"The cluster {cluster} has no agent, which WatchPods needs. Run: cfn-rollout connect {cluster}"
        return Unavailable(message, 0, fault)
    fault = fault if fault in _FAULTS else Fault.OTHER_FORMAT
    words, patience = _FAULTS[fault]
    return Unavailable(
        f"The agent of {cluster} {words.format(cluster=cluster, detail=detail)}", patience, fault, detail
    )


def _not_called(cluster: str, function: str, error: ClientError | BotoCoreError) -> Unavailable:
    is_invoke = isinstance(error, ClientError) and error.operation_name == "Invoke"
    if is_invoke and aws.error_code(error) == "ResourceNotFoundException":
        return of_fault(cluster, Fault.MISSING, "")
    cause = f"The agent of {cluster} could not be called: {aws.describe_error(error)}"
    if aws.is_denied(error):
        advice = f"Allow eks:DescribeCluster, and lambda:InvokeFunction on {function}."
        return Unavailable(f"{cause} {advice}", _PATIENCE_WITH_NEW_RIGHTS)
    if aws.is_transient(error):
        return Unavailable(f"{cause} It may be waking, so try again in a few minutes.", _PATIENCE_WITH_OUTAGES)
    return Unavailable(f"{cause} To find the cause, run: cfn-rollout connect {cluster} --check")
