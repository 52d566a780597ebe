"""Reads what the planner asks for, and does what it says. It decides nothing."""

import time

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.scan import ScanUnfinished
from cfn_rollout.runtime.nodegroup.update import actions, decide, gate
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.protocol.resource import Context, Failed, Proceed, Wait
from cfn_rollout.runtime.records import digest

_BUSY = "ResourceInUseException"
_REFUSALS = ("InvalidParameterException", "InvalidRequestException", _BUSY)


def advance(eks: Eks, context: Context, lookups: Lookups, progress: Progress) -> Proceed[Progress] | Wait[Progress]:
    action: actions.Action = actions.Proceed(progress)
    try:
        while isinstance(action, actions.Proceed):
            progress = action.progress
            action = decide.next_action(progress, lookups, time.time())
            if isinstance(action, actions.Start):
                action = _start(eks, context, lookups, action)
    except ScanUnfinished:
        return Proceed(lookups.save(progress))
    if isinstance(action, actions.Fail):
        # A failed request has no attributes, and what was doubted may well be the cause.
        raise Failed(f"{action.reason} {lookups.save(progress).warnings_text}".strip())
    progress = lookups.save(action.progress)
    if isinstance(action, actions.TagOldGroup):
        context.stack.confirm(afresh=True)
        eks.tag(action.group, action.had.tag())
    if isinstance(action, actions.Wait):
        return Wait(progress, progress.summary, action.since, action.longest_pause, progress.line.fields)
    return Proceed(
        _write_record(eks, context, lookups, progress) if isinstance(action, actions.WriteRecord) else progress
    )


def _start(eks: Eks, context: Context, lookups: Lookups, start: actions.Start) -> actions.Proceed | actions.Wait:
    progress, step = start.progress, start.step
    context.stack.confirm(afresh=True)
    # The same for a repeat of this call, and another for each retry of a roll and each step of a takeover.
    token = digest(
        [context.event.key, step.request, *progress.blocked_tries, *[progress.resizes] * bool(step.group)], 64
    )
    try:
        update = eks.start(step.group or progress.group, step.request, token, is_config=not step.is_roll)
    except ClientError as error:
        if aws.is_denied_launch(error) and (group := lookups.group()):
            # EKS names neither the action nor the role.
            role = group.described.get("nodeRole")
            advice = f"The provider's PassRoleArns must cover the node role {role}; it also needs ec2:RunInstances"
            error.response["Error"]["Message"] = f"{error.response['Error']['Message'].rstrip('. ')}. {advice}"
        code, is_denied = aws.error_code(error), aws.is_denied(error)
        if not (step.group if is_denied else code in _REFUSALS):
            raise
        lookups.note_refusal(actions.Refusal(step, aws.describe_error(error), code == _BUSY, is_denied))
        return actions.Proceed(progress)
    return actions.Wait(decide.started(progress, step, update, time.time()), time.time())


def _write_record(eks: Eks, context: Context, lookups: Lookups, progress: Progress) -> Progress:
    group = lookups.group()
    assert group is not None
    assert progress.record is not None
    context.stack.confirm(afresh=True)
    try:
        eks.tag(group, progress.record.tag())
    except ClientError as error:
        if aws.is_transient(error):
            raise
        return gate.after_writing(progress, lookups, aws.describe_error(error))
    return gate.after_writing(progress, lookups, None)
