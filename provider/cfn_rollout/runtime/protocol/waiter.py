"""The waiter's payload, and how an execution starts. `deploy.waiter` has the state machine that carries it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws, codec
from cfn_rollout.runtime.protocol.answer import Verdict
from cfn_rollout.runtime.protocol.phase import Operation

if TYPE_CHECKING:
    from types_boto3_stepfunctions import SFNClient

FORMAT = 1
ARN_VARIABLE = "WAITER_ARN"
# In the definition of every release's waiter.
COMMENT = "Polls one cfn-rollout request until it is answered."
# Marks a payload that carries a stack's search for holders, and no request.
SEARCH_KEY = "HoldersOfStack"


@dataclass(frozen=True)
class Memory:
    """All that one poll leaves for the next."""

    began: float
    operation: Operation | None = None
    state: dict[str, Any] | None = None
    failing_since: float | None = None
    # Decided, but not yet delivered. It is never decided anew.
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Payload:
    request: Mapping[str, Any] = field(repr=False)
    memory: Memory
    # Set when the waiter has given up on polling.
    breakdown: str | None = None

    @classmethod
    def read(cls, raw: Mapping[str, Any], now: float) -> "Payload":
        if raw.get("Format") != FORMAT:
            problem = f"its payload has format {raw.get('Format')}, from a newer provider than this one"
            return cls(raw["Request"], Memory(now), problem)
        error = raw.get("Error")
        breakdown = f"the provider function kept failing ({error.get('Error')})" if error else None
        return cls(raw["Request"], codec.load(Memory, raw["Memory"]), breakdown)

    def write(self, function_arn: str, pause: int) -> dict[str, Any]:
        return {
            "Format": FORMAT,
            "Function": function_arn,
            "Request": self.request,
            "Memory": codec.dump(self.memory),
            "Done": False,
            "WaitSeconds": pause,
        }


FINISHED = {"Format": FORMAT, "Done": True}


def is_payload(raw: Mapping[str, Any]) -> bool:
    return "Format" in raw and "Request" in raw


def start(client: "SFNClient", name: str, payload: Mapping[str, Any]) -> bool:
    """The name is the lock: a second delivery finds it taken, gets False, and leaves work and answer to the first."""
    try:
        client.start_execution(stateMachineArn=os.environ[ARN_VARIABLE], name=name, input=json.dumps(payload))
    except ClientError as error:
        if aws.error_code(error) != "ExecutionAlreadyExists":
            raise
        return False
    return True
