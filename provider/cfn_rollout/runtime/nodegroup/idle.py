"""A rollback's wait for the group to be idle: EKS refuses the native resource's own rollback while a roll runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.aws.update_scanner import Scanning, ScanUnfinished, UpdateScanner
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.progress_line import ProgressLine
from cfn_rollout.runtime.protocol.resource import Context, Done, Proceed, Wait


@dataclass(frozen=True)
class IdleWait(Scanning):
    group: GroupName | None = None
    update_id: str | None = None


Outcome = Done | Proceed[IdleWait] | Wait[IdleWait]


def await_idle(
    eks: Eks, context: Context, state: IdleWait | None, find_group: Callable[[], GroupName | None], answer: Done
) -> Outcome:
    """Gives `answer` once the group is idle. It never fails: what cannot be read is not waited for."""
    try:
        state = state or IdleWait(find_group())
        return _wait(eks, state, context.deadline.began) or answer
    except ClientError as error:
        if aws.is_transient(error):
            raise
        return replace(answer, note=f"Did not wait for the group: {aws.describe_error(error)}")


def is_in_rollback(context: Context) -> bool:
    """As far as is known without a call."""
    return context.stack.known is not None and context.stack.known.is_rollback


def _wait(eks: Eks, state: IdleWait, began: float) -> Proceed[IdleWait] | Wait[IdleWait] | None:
    name = state.group
    if name is None:
        return None
    if state.update_id and (update := eks.update(name, state.update_id)) and update.is_running:
        return _for(state, f"update {update.id}, before the group is reverted", began)
    live = eks.group(name)
    if live is None:
        return None
    scanner = UpdateScanner(eks, name, state)
    try:
        running = scanner.history(math.inf).running
    except ScanUnfinished:
        return Proceed(scanner.save(replace(state, update_id=None)))
    state = scanner.save(replace(state, update_id=running.id if running else None))
    if running:
        return Proceed(state)
    return _for(state, f"the group, which is {live.status}", began) if live.is_busy else None


def _for(state: IdleWait, subject: str, began: float) -> Wait[IdleWait]:
    facts = ProgressLine(str(state.group), subject).fields
    return Wait(state, f"{state.group}: Waiting for {subject}.", began, facts=facts)
