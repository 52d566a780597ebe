"""Carries out a way back for a request that has nothing else to do: a guard's in a rollback, or a link's Delete."""

import time
from collections.abc import Callable, Sequence

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.aws.services import Services
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.replacement import planning, way_back
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup
from cfn_rollout.runtime.nodegroup.replacement.state import Replacement
from cfn_rollout.runtime.nodegroup.update import executor
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.resource import Context, Proceed, Wait


def plan(
    services: Services, context: Context, target: GroupName, list_tasks: Callable[[FindGroup], Sequence[Replacement]]
) -> Progress | None:
    """What the provider may not read, it has not drained."""
    progress = Progress(target, context.deadline.began)
    try:
        tasks = list_tasks(Lookups(services, context, progress).other_group)
    except ClientError as error:
        if not aws.is_denied(error):
            raise
        return None
    return planning.with_tasks(progress, tasks) if tasks else None


def advance(services: Services, context: Context, progress: Progress) -> Proceed[Progress] | Wait[Progress] | None:
    """None when it is over, or when the time is up and the next request may as well go on."""
    if progress.is_finished or (time.time() >= context.deadline.work and way_back.may_stop(progress)):
        if progress.warnings:
            log(
                "Gave back",
                resource=context.event.logical_id,
                stack=context.event.stack_id,
                warnings=progress.warnings_text,
            )
        return None
    return executor.advance(context, Lookups(services, context, progress), progress, way_back.next_action)
