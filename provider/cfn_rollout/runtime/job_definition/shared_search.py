"""A search for holders that is too long for one request. It runs in a waiter of its own, once for a whole stack.

Each definition's Delete would otherwise read every execution again, and together they would pass the rate limits.
"""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws, codec
from cfn_rollout.runtime.job_definition import holder_search, ownership
from cfn_rollout.runtime.job_definition.batch import Batch, as_revision
from cfn_rollout.runtime.job_definition.holder_search import Search
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.ownership import Owner
from cfn_rollout.runtime.protocol import waiter
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.protocol.resource import Context

LONGEST_PAUSE = 30
# Requests that begin within one such span share a running search, so none acts on one that is much older than itself.
_SPAN = 600


@dataclass(frozen=True)
class Wanted:
    """One request's part in a search."""

    name: str
    is_shared: bool = False
    execution_arn: str = ""
    # The last search that was found to have ended before the request came.
    too_old: str = ""


def advance(context: Context, wanted: Wanted) -> Holds | Wanted:
    """What holds the definition's revisions, or where to go on from."""
    nothing = Holds((wanted.name,), time.time())
    if time.time() >= context.deadline.work - LONGEST_PAUSE and wanted.is_shared:
        return replace(nothing, failure=f"Time ran out (ServiceTimeout is {context.event.timeout} s).")
    if not wanted.is_shared:
        alone = holder_search.next_round(Search(nothing), aws.client, only_if_last=True)
        return replace(wanted, is_shared=True) if alone.pending else alone.holds.brief()
    try:
        if not wanted.execution_arn:
            return replace(wanted, execution_arn=_start(context, wanted.too_old))
        execution = aws.client("stepfunctions").describe_execution(executionArn=wanted.execution_arn)
    except (ClientError, BotoCoreError) as error:
        is_passing = aws.is_transient(error) or aws.error_code(error) == "ExecutionDoesNotExist"
        return wanted if is_passing else replace(nothing, failure=aws.describe_error(error))
    if execution["status"] == "RUNNING":
        return wanted
    # It cannot have seen what the deploy made since. All who come too late for it agree on the next one's name.
    if execution["stopDate"].timestamp() < context.deadline.began:
        return replace(wanted, execution_arn="", too_old=wanted.execution_arn)
    found = json.loads(execution.get("output", "{}")).get("Holds")
    return codec.load(Holds, found) if found else replace(nothing, failure=f"The search is {execution['status']}.")


def _start(context: Context, after: str) -> str:
    event, operation = context.event, context.stack.operation()
    stack = Owner.of(event.stack_id, event.logical_id).stack
    name = "holders-" + codec.digest(after or [stack, operation.id, operation.phase, context.deadline.began // _SPAN])
    payload = {"Format": waiter.FORMAT, "Function": context.function_arn, waiter.SEARCH_KEY: stack}
    waiter.start(aws.client("stepfunctions"), name, payload)
    return f"{os.environ[waiter.ARN_VARIABLE].replace(':stateMachine:', ':execution:')}:{name}"


def serve(payload: Mapping[str, Any]) -> Mapping[str, Any]:
    """One round. The waiter tries again after an error, and fails the execution if that lasts."""
    if "Error" in payload or payload["Format"] != waiter.FORMAT:
        return waiter.FINISHED
    search = codec.load(Search, payload.get("Search")) or Search(_nothing_yet(payload[waiter.SEARCH_KEY]))
    search = holder_search.next_round(search, aws.client)
    search = replace(search, holds=search.holds.brief())
    if not search.pending:
        return {**waiter.FINISHED, "Holds": codec.dump(search.holds)}
    if time.time() > search.holds.began + LONGEST_TIMEOUT:
        return waiter.FINISHED
    return {**payload, "Search": codec.dump(search), "Done": False, "WaitSeconds": search.pause}


def _nothing_yet(stack: str) -> Holds:
    began, client = time.time(), aws.client("batch")
    managed = filter(None, (ownership.read(as_revision(each)) for each in Batch(client, client).describe_active()))
    return Holds(tuple(sorted({each.name for each in managed if each.origin.owner.stack == stack})), began)
