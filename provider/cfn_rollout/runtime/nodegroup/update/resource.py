"""Custom::NodegroupUpdate: has a request planned and carried out, and answers it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from cfn_rollout.runtime.nodegroup.aws.services import OPERATIONS, Services
from cfn_rollout.runtime.nodegroup.checks.request import MissingVersion
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, GroupName
from cfn_rollout.runtime.nodegroup.replacement import deletion as restoring
from cfn_rollout.runtime.nodegroup.replacement import execution, tags
from cfn_rollout.runtime.nodegroup.replacement.messages import how_to_skip
from cfn_rollout.runtime.nodegroup.update import actions, deploy, executor, properties
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink
from cfn_rollout.runtime.nodegroup.update.gate.watching import VISIBILITY
from cfn_rollout.runtime.nodegroup.update.handover import answers, later_link
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.properties import Link, Properties
from cfn_rollout.runtime.nodegroup.update.rollback import planning as rollback
from cfn_rollout.runtime.problems import Invalid, Passing, Problem
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Wait
from cfn_rollout.runtime.resource_types import NODEGROUP

ATTRIBUTES = (*LIVE_ATTRIBUTES, "Continuation", "Warnings")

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

    def reconcile(self, request: Request[Properties | Link], state: Progress | None) -> Outcome:
        if state is None:
            given = request.properties
            return self._plan_later_link(request, given) if isinstance(given, Link) else self._plan(request, given)
        if state.is_finished:
            return answers.finished(request, state)
        with _saying_how_to_go_on(request, state):
            return executor.advance(request, self._lookups(request, state), state)

    def delete(self, deletion: Context, state: Progress | None) -> Outcome:
        if state is None:
            event = deletion.event
            target = GroupName.from_reference(event.physical_id) or GroupName.from_reference(
                self.identify(event.properties)
            )
            progress = target and execution.plan(
                self._services, deletion, target, lambda find: restoring.tasks(deletion, target, find)
            )
            return Proceed(progress) if progress else Done()
        # Later links are deleted first. They hold the cleanup for their time, and leave failing to the first.
        if time.time() >= deletion.deadline.work and restoring.first_link(deletion) is None:
            return Done()
        return execution.advance(self._services, deletion, state) or Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        name = GroupName.from_reference(context.event.physical_id)
        if name is None:
            return Done(attributes={**dict.fromkeys(ATTRIBUTES, ""), "Warnings": warning[:500]}, note=warning)
        live = self._services.eks.group(name)
        progress = Progress(name, context.deadline.began, live=live.attributes if live else {})
        return answers.finished(context, progress.warn(warning).finished())

    def is_watching(self, context: Context, state: Progress | None) -> bool:
        # Until a link has read anything, the previous link's word stands.
        handed = None if state else Continuation.given_to(context.event.properties)
        progress = handed.progress if handed else state
        return progress is not None and bool(progress.roll.running or progress.resumes_at)

    def expire(self, request: Request[Properties | Link], state: Progress | None) -> Done | None:
        if state is None:
            return None
        if state.is_finished:
            return answers.finished(request, state)
        spent, is_rollback = (
            min(time.time(), request.deadline.work) - state.began,
            request.stack.operation().is_rollback,
        )
        action = answers.out_of_time(state, spent, is_rollback=is_rollback, hands_over=request.properties.hands_over)
        if isinstance(action, actions.Fail):
            with _saying_how_to_go_on(request, state):
                raise Failed(action.reason)
        return answers.unfinished(request, action.progress, spent)

    def _plan(self, request: Request[Properties | Link], given: Properties) -> Outcome:
        deploys, began, previous = Deploys.of(request, given.group), request.deadline.began, request.previous
        lookups = self._lookups(request, Progress(given.group, began))
        live = lookups.group()
        if live is None or live.is_gone:
            return Proceed(Progress(given.group, began))
        live = lookups.with_live_size(live) if "scalingConfig" in given.config else live
        live = tags.with_own_bounds(live)
        link = FirstLink(given, previous if isinstance(previous, Properties) else None, began, live, deploys, lookups)
        try:
            progress = rollback.plan(link) if deploys.operation.is_rollback else deploy.plan(link)
        except Invalid as refusal:
            return refuse_or_wait(refusal.problems, request)
        if given.hands_over and progress.goal.alarms and not progress.goal.keeps_nodes:
            answers.require_room_for_alarms(request, progress)
        return executor.advance(request, lookups.for_work(progress), progress)

    def _plan_later_link(self, request: Request[Properties | Link], link: Link) -> Outcome:
        handed, own = Continuation.decode(link.continues), GroupName.from_reference(request.event.physical_id)
        theirs = handed.progress.group
        deploys = Deploys.of(request, theirs)
        is_old = handed.operation.id != deploys.operation.id
        if own and own != theirs and is_old and self._services.eks.group(theirs) is None:
            # After a replacement is rolled back, GetAtt may go on giving the Continuation of the group that went.
            handed = later_link.for_other_group(handed, own)
        lookups = self._lookups(request, handed.progress)
        is_stale_rollback = deploys.operation.is_rollback and handed.operation != deploys.operation
        resumed = rollback.resume(deploys, lookups) if is_stale_rollback else None
        return Proceed(
            resumed
            or later_link.plan(
                handed, request.event.action, request.deadline.began, deploys, lookups, is_last=not link.hands_over
            )
        )

    def _lookups(self, request: Request[Properties | Link], progress: Progress) -> Lookups:
        return Lookups(self._services, request, progress, hands_over=request.properties.hands_over)


def refuse_or_wait(problems: Sequence[Problem], context: Context) -> Wait[Any]:
    """Raises Invalid, unless the problems may pass, or EC2 may just not show a version yet that this deploy made."""
    began = context.deadline.began
    if all(isinstance(problem, Passing) for problem in problems):
        return Wait(None, str(problems[0]), began)
    is_early = time.time() < min(began + VISIBILITY, context.deadline.work)
    if is_early and any(isinstance(problem, MissingVersion) for problem in problems):
        return Wait(None, "EC2 does not show the launch template version.", began)
    raise Invalid(problems)


@contextmanager
def _saying_how_to_go_on(request: Request[Properties | Link], progress: Progress) -> Iterator[None]:
    try:
        yield
    except Failed as failure:
        if request.stack.operation().is_rollback and progress.goal.replacement:
            raise Failed(f"{failure} {how_to_skip(request.event.logical_id)}") from failure
        if not isinstance(request.properties, Link) or request.stack.operation().is_rollback:
            raise
        raise Failed(f"{failure} {answers.how_to_retry(request.deadline.work - request.deadline.began)}") from failure


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupUpdate(Services.connect()),
    parse=properties.parse,
    shape=properties.shape,
    attributes=ATTRIBUTES,
    operations=OPERATIONS,
    native_type=NODEGROUP,
)
