"""Custom::NodegroupUpdate: has a request opened and its work carried out, and words the answer."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from cfn_rollout.runtime.nodegroup.alarms import CloudWatch
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, GroupName
from cfn_rollout.runtime.nodegroup.launch_templates import LaunchTemplates
from cfn_rollout.runtime.nodegroup.nodes import AutoScaling
from cfn_rollout.runtime.nodegroup.releases import PublicParameters
from cfn_rollout.runtime.nodegroup.update import (
    actions,
    decide,
    executor,
    gate,
    messages,
    opening,
    preflight,
    properties,
)
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups, Services
from cfn_rollout.runtime.nodegroup.update.progress import LARGEST_CONTINUATION, Continuation, Progress
from cfn_rollout.runtime.nodegroup.update.properties import Link, Properties
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Wait
from cfn_rollout.runtime.resource_types import NODEGROUP

ATTRIBUTES = (*LIVE_ATTRIBUTES, "Continuation", "Warnings")

# What a Continuation gains after the request is opened: its steps, the running update, its tries and a short warning.
_ROOM_TO_GROW = 520

Outcome = Done | Proceed[Progress] | Wait[Progress]


class NodegroupUpdate:
    state_type = Progress
    needs_lock = True

    def __init__(self, services: Services) -> None:
        self._services = services

    def parse(self, raw: Mapping[str, object]) -> Properties | Link:
        parsed = properties.parse(raw)
        if isinstance(parsed, Link):
            chains = Continuation.decode(parsed.continues).progress.group
            if parsed.names_another_group(chains):
                message = (
                    f"is of {chains}, but this link names another group. Leave the names out, or start a new chain."
                )
                raise Invalid([Problem(("Continues",), message)])
        return parsed

    def identify(self, raw: Mapping[str, object]) -> str | None:
        handed = Continuation.given_to(raw)
        name = handed.progress.group if handed else properties.group_in(raw)
        return name.physical_id if name else None

    def delete(self, deletion: Context, state: Progress | None) -> Outcome:
        if state:
            lookups = Lookups(self._services, deletion, state)
            return Done() if state.is_finished else executor.advance(self._services.eks, deletion, lookups, state)
        deleted, event, began = _draining_link(deletion), deletion.event, deletion.deadline.began
        if deleted is None or (phase := deletion.stack.confirm().phase) == Phase.DELETION:
            return Done()
        # In cleanup, this link goes for good only if a deploy has taken it out again after a failure.
        restored_id = deletion.stack.deployed_id(event.logical_id)
        if phase == Phase.FORWARD and restored_id is not None:
            return Done()
        lookups = Lookups(self._services, deletion, Progress(deleted.group, began))
        progress = opening.deletion(deleted, restored_id, began, _deploys(deletion, deleted.group), lookups)
        return Proceed(progress) if progress else Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        name = GroupName.from_reference(context.event.physical_id)
        if name is None:
            return Done(attributes={**dict.fromkeys(ATTRIBUTES, ""), "Warnings": warning[:500]}, note=warning)
        live = self._services.eks.group(name)
        progress = Progress(name, context.deadline.began, live=live.attributes if live else {})
        return _finished(context, progress.warn(warning).finished())

    def is_watching(self, context: Context, state: Progress | None) -> bool:
        # Until a link has read anything, the previous link's word stands.
        handed = None if state else Continuation.given_to(context.event.properties)
        progress = handed.progress if handed else state
        return progress is not None and bool(progress.running or progress.resumes_at)

    def reconcile(self, request: Request[Properties | Link], state: Progress | None) -> Outcome:
        if state is None:
            given = request.properties
            return self._take_over(request, given) if isinstance(given, Link) else self._open(request, given)
        if state.is_finished:
            return _finished(request, state)
        with _saying_how_to_retry(request):
            return executor.advance(self._services.eks, request, self._lookups(request, state), state)

    def expire(self, request: Request[Properties | Link], state: Progress | None) -> Done | None:
        if state is None:
            return None
        if state.is_finished:
            return _finished(request, state)
        spent, is_rollback = (
            min(time.time(), request.deadline.work) - state.began,
            request.stack.operation().is_rollback,
        )
        action = decide.out_of_time(state, spent, is_rollback=is_rollback, hands_over=request.properties.hands_over)
        if isinstance(action, actions.Fail):
            with _saying_how_to_retry(request):
                raise Failed(action.reason)
        where = f"{state.summary} {in_words(spent)} spent."
        # True of this link's answer alone, so it is not handed on.
        warning = f"{messages.NOT_AWAITED} {state.summary}" if is_rollback else None
        for progress in action.progress.ever_smaller():
            done = _answer(request, progress, where if is_rollback else f"{where} The next link takes over.", warning)
            if len(done.attributes["Continuation"]) <= LARGEST_CONTINUATION:
                return done
        if is_rollback:
            return _finished(request, action.progress.warn(warning).finished())
        cause = "The group stayed busy for this link's whole time, and the labels and taints are too many to hand on."
        raise Failed(f"{cause} Nothing was changed. Deploy again when the group is idle. {where}")

    def _open(self, request: Request[Properties | Link], given: Properties) -> Outcome:
        deploys, began, previous = _deploys(request, given.group), request.deadline.began, request.previous
        lookups = self._lookups(request, Progress(given.group, began))
        live = lookups.group()
        if live is None or live.is_gone:
            return Proceed(Progress(given.group, began))
        link = opening.FirstLink(
            given, previous if isinstance(previous, Properties) else None, began, live, deploys, lookups
        )
        try:
            progress = opening.rollback(link) if deploys.operation.is_rollback else opening.deploy(link)
        except Invalid as refusal:
            return refuse_or_wait(refusal.problems, request)
        if given.hands_over and progress.goal.alarms and not progress.goal.keeps_nodes:
            _require_room_for_alarms(request, progress)
        return executor.advance(self._services.eks, request, lookups.for_work(progress), progress)

    def _take_over(self, request: Request[Properties | Link], link: Link) -> Outcome:
        handed, began = Continuation.decode(link.continues), request.deadline.began
        deploys, own = _deploys(request, handed.progress.group), GroupName.from_reference(request.event.physical_id)
        if (
            own
            and own != handed.progress.group
            and handed.operation.id != deploys.operation.id
            and self._is_gone(handed)
        ):
            # After a replacement is rolled back, GetAtt may go on giving the Continuation of the group that went.
            handed = opening.without_attributes(handed, own)
        lookups = self._lookups(request, handed.progress)
        return Proceed(opening.later_link(handed, request.event.action, began, deploys, lookups))

    def _is_gone(self, handed: Continuation) -> bool:
        return self._services.eks.group(handed.progress.group) is None

    def _lookups(self, request: Request[Properties | Link], progress: Progress) -> Lookups:
        return Lookups(self._services, request, progress, hands_over=request.properties.hands_over)


def refuse_or_wait(problems: Sequence[Problem], context: Context) -> Wait[Any]:
    """Raises Invalid, unless EC2 may just not show a version yet that this very deploy made."""
    began = context.deadline.began
    is_early = time.time() < min(began + gate.VISIBILITY, context.deadline.work)
    if is_early and any(isinstance(problem, preflight.MissingVersion) for problem in problems):
        return Wait(None, "EC2 does not show the launch template version.", began)
    raise Invalid(problems)


def _draining_link(deletion: Context) -> Properties | None:
    """Properties that cannot be read have drained nothing, and must not block a Delete."""
    with suppress(Invalid):
        parsed = properties.parse(deletion.event.properties)
        return parsed if isinstance(parsed, Properties) and parsed.settings.drains else None
    return None


def _deploys(context: Context, group: GroupName) -> Deploys:
    operation = context.stack.confirm()
    return Deploys(context.stack.events(), operation, context.event.logical_id, group)


@contextmanager
def _saying_how_to_retry(request: Request[Properties | Link]) -> Iterator[None]:
    """A new try cannot rerun the links before this one."""
    try:
        yield
    except Failed as failure:
        if not isinstance(request.properties, Link) or request.stack.operation().is_rollback:
            raise
        raise Failed(f"{failure} {messages.plain_retry(request.deadline.work - request.deadline.began)}") from failure


def _require_room_for_alarms(context: Context, progress: Progress) -> None:
    bare = replace(progress, goal=replace(progress.goal, config=DesiredConfig()))
    if len(_answer(context, bare, "").attributes["Continuation"]) + _ROOM_TO_GROW > LARGEST_CONTINUATION:
        message = "these names are too long to hand along the chain. Put them under a composite alarm, and name that."
        raise Invalid([Problem(("Alarms",), message)])


def _finished(context: Context, progress: Progress) -> Done:
    count = len(progress.done)
    summary = f"{count} step{'s' * (count > 1)} done, none left" if count else "nothing to do"
    return _answer(context, replace(progress, done=()), f"{progress.group}: {summary}.")


def _answer(context: Context, progress: Progress, note: str, own_warning: str | None = None) -> Done:
    continuation = Continuation(context.stack.operation(), context.event.key[:8], progress)
    if progress.asked and len(continuation.encode()) > LARGEST_CONTINUATION:
        # With so many labels and taints, later deploys compare only the versions.
        asked = replace(progress.asked, config=DesiredConfig())
        continuation = replace(continuation, progress=replace(progress, asked=asked))
    warnings = progress.warn(own_warning).warnings_text
    attributes = {
        **dict.fromkeys(LIVE_ATTRIBUTES, ""),
        **progress.attributes,
        "Continuation": continuation.encode(),
        "Warnings": warnings,
    }
    return Done(progress.group.physical_id, attributes, f"{note} {warnings}".strip())


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupUpdate(Services.connect()),
    parse=properties.parse,
    shape=properties.shape,
    attributes=ATTRIBUTES,
    operations={
        "autoscaling": AutoScaling.OPERATIONS,
        "cloudwatch": CloudWatch.OPERATIONS,
        "ec2": LaunchTemplates.OPERATIONS,
        "eks": (*Eks.READS, *Eks.WRITES),
        "ssm": PublicParameters.OPERATIONS,
    },
    native_type=NODEGROUP,
)
