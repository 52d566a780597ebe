"""Asks for the next action, and carries it out. It decides nothing."""

import time
from collections.abc import Callable, Mapping, Sequence

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.agent.questions import A, Question
from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.aws.update_scanner import ScanUnfinished
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import actions, reconcile
from cfn_rollout.runtime.nodegroup.update.actions import Refusal
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll.steps import Step
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.protocol.resource import Context, Failed, Proceed, Wait

_BUSY = "ResourceInUseException"
_REFUSALS = ("InvalidParameterException", "InvalidRequestException", _BUSY)


def advance(
    context: Context,
    lookups: Lookups,
    progress: Progress,
    next_action: Callable[[Progress, Lookups, float], actions.Action] = reconcile.next_action,
) -> Proceed[Progress] | Wait[Progress]:
    """Up to the next change or wait, after which the progress is saved."""
    now = time.time()
    try:
        while isinstance(action := next_action(progress, lookups, now), actions.Proceed):
            progress = action.progress
        if isinstance(action, actions.Change):
            context.stack.confirm(afresh=True)
            action = action.perform(_Writer(context, lookups), time.time())
    except ScanUnfinished:
        return Proceed(lookups.save(progress))
    if isinstance(action, actions.Fail):
        # A failed request has no attributes, and what was doubted may well be the cause.
        raise Failed(f"{action.reason} {lookups.save(progress).warnings_text}".strip())
    progress = lookups.save(action.progress)
    if isinstance(action, actions.Wait):
        return Wait(progress, progress.summary, action.since, action.longest_pause, progress.line.fields)
    return Proceed(progress)


class _Writer:
    def __init__(self, context: Context, lookups: Lookups) -> None:
        self._request_key, self._lookups, self._eks = context.event.key, lookups, lookups.services.eks

    def start(self, step: Step, attempt: Sequence[object]) -> Update | Refusal:
        token = digest([self._request_key, step.request, *attempt], 64)
        try:
            return self._eks.start(step.group or self._lookups.name, step.request, token, is_config=not step.is_roll)
        except ClientError as error:
            if aws.is_denied_launch(error) and (group := self._lookups.group()):
                # EKS names neither the action nor the role.
                role = group.described.get("nodeRole")
                advice = f"The provider's PassRoleArns must cover the node role {role}; it also needs ec2:RunInstances"
                error.response["Error"]["Message"] = f"{error.response['Error']['Message'].rstrip('. ')}. {advice}"
            if not (step.group if aws.is_denied(error) else aws.error_code(error) in _REFUSALS):
                raise
            self._lookups.forget_history()
            return _refusal(error)

    def tag(self, group: Group, tags: Mapping[str, str]) -> Refusal | None:
        try:
            self._eks.tag(group, tags)
        except ClientError as error:
            if aws.is_transient(error):
                raise
            return _refusal(error)
        return None

    def ask(self, question: Question[A]) -> A | Unavailable:
        return self._lookups.services.agent.ask(self._lookups.name.cluster, question)


def _refusal(error: ClientError) -> Refusal:
    return Refusal(aws.describe_error(error), aws.error_code(error) == _BUSY, aws.is_denied(error))
