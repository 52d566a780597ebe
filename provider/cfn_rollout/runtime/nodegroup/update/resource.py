"""Custom::NodegroupUpdate: opens the work or takes it over from the previous link, and words the answer."""

import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.alarms import CloudWatch
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, GroupName
from cfn_rollout.runtime.nodegroup.launch_templates import LaunchTemplates
from cfn_rollout.runtime.nodegroup.nodes import AutoScaling
from cfn_rollout.runtime.nodegroup.releases import PublicParameters
from cfn_rollout.runtime.nodegroup.update import actions, deploys, evidence, executor, goal, plan, preflight, properties
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups, Services
from cfn_rollout.runtime.nodegroup.update.progress import LARGEST_CONTINUATION, Continuation, Progress
from cfn_rollout.runtime.nodegroup.update.properties import Link, Properties
from cfn_rollout.runtime.nodegroup.update.steps import Step
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Wait
from cfn_rollout.runtime.resource_types import NODEGROUP

ATTRIBUTES = (*LIVE_ATTRIBUTES, "Continuation", "Warnings")

# What a Continuation gains after the request is opened: the running update, its tries and a short warning.
_ROOM_TO_GROW = 450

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
        handed = _handed_over(raw)
        name = handed.group if handed else properties.group_in(raw)
        return name.physical_id if name else None

    def delete(self, deletion: Context, state: Progress | None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        name = GroupName.from_reference(context.event.physical_id)
        if name is None:
            return Done(attributes={**dict.fromkeys(ATTRIBUTES, ""), "Warnings": warning[:500]}, note=warning)
        return _finished(context, self._with_live(Progress(name, context.deadline.began).warn(warning)))

    def is_watching(self, context: Context, state: Progress | None) -> bool:
        # Until a link has read anything, the previous link's word stands.
        progress = state or _handed_over(context.event.properties)
        return progress is not None and bool(progress.running or progress.resumes_at)

    def reconcile(self, request: Request[Properties | Link], state: Progress | None) -> Outcome:
        if state is None:
            given = request.properties
            return self._take_over(request, given) if isinstance(given, Link) else self._open(request, given)
        if state.is_finished:
            return _finished(request, state)
        return executor.advance(self._services.eks, request, Lookups(self._services, request, state), state)

    def expire(self, request: Request[Properties | Link], state: Progress | None) -> Done | None:
        if state is None:
            return None
        spent, is_rollback = (
            min(time.time(), request.deadline.work) - state.began,
            request.stack.operation().is_rollback,
        )
        action = plan.out_of_time(state, spent, is_rollback=is_rollback, hands_over=request.properties.hands_over)
        if isinstance(action, actions.Fail):
            raise Failed(action.reason)
        where = f"{state.summary} {in_words(spent)} spent."
        for progress in action.progress.ever_smaller():
            done = _answer(request, progress, where if is_rollback else f"{where} The next link takes over.")
            if len(done.attributes["Continuation"]) <= LARGEST_CONTINUATION:
                return done
        if is_rollback:
            return _finished(request, action.progress)
        cause = "The group stayed busy for this link's whole time, and the labels and taints are too many to hand on."
        raise Failed(f"{cause} Nothing was changed. Deploy again when the group is idle. {where}")

    def _open(self, request: Request[Properties | Link], given: Properties) -> Outcome:
        is_rollback = request.stack.confirm().is_rollback
        previous = request.previous
        before = previous if isinstance(previous, Properties) and previous.group == given.group else None
        progress = Progress(given.group, request.deadline.began)
        lookups = Lookups(self._services, request, progress)
        live = lookups.group()
        if live is None or live.is_gone:
            return executor.advance(self._services.eks, request, lookups, progress)
        if is_rollback:
            progress = replace(progress, asked=goal.lasting(given, live))
            return Proceed(_rollback(request, progress, given, before, live))
        is_snapshot_alone = given == before and given.snapshot != before.snapshot
        has_checks = given.has_checks
        # The stack's events are read only where they decide something.
        is_new_try = (is_snapshot_alone or given.wants_latest or has_checks) and _is_new_try(request, given.group)
        wanted, problems = preflight.examine(given, before, live, lookups, is_new_try=is_new_try)
        is_early = time.time() < min(request.deadline.began + plan.VISIBILITY, request.deadline.work)
        if is_early and any(isinstance(problem, preflight.MissingVersion) for problem in problems):
            return Wait(None, "EC2 does not show the launch template version.", request.deadline.began)
        progress = replace(
            progress,
            goal=wanted,
            asked=goal.lasting(given, live, wanted.template_version),
            only_reports=is_snapshot_alone and not is_new_try,
            owes_bake=has_checks and _failing_since(request, given.group) is not None,
            live=live.attributes,
        )
        if has_checks and not progress.only_reports:
            problems += _checks_that_cannot_fit(request, progress, plan.steps_left(progress, wanted, live, lookups))
        if problems and not progress.only_reports:
            raise Invalid(problems)
        return executor.advance(self._services.eks, request, lookups, progress.warn(*map(str, problems)))

    def _take_over(self, request: Request[Properties | Link], link: Link) -> Outcome:
        handed, operation = Continuation.decode(link.continues), request.stack.confirm()
        theirs, event = handed.progress, request.event
        fresh = Progress(theirs.group, request.deadline.began, asked=theirs.asked)
        is_current = handed.operation == operation
        if theirs.is_finished or (is_current and not operation.is_rollback):
            is_new_try = False
        elif operation.is_rollback:
            is_new_try = deploys.is_continued_rollback(handed, history.current_deploy(request.stack.events()))
        else:
            deploy = history.current_deploy(request.stack.events())
            is_new_try = deploys.is_new_try(handed, deploy, event.logical_id, event.action)
        if is_new_try:
            return Proceed(self._new_try(request, theirs))
        if is_current:
            return Proceed(self._with_live(theirs))
        # Another deploy's plan must not be carried on. All that is left to do is to wait for an idle group.
        if operation.is_rollback:
            return Proceed(fresh)
        if not handed.operation.is_rollback:
            fresh = replace(fresh, goal=theirs.goal, warnings=theirs.warnings)
        # This link's attributes may promote what a failed deploy left on the nodes, and the first may not be called.
        asked = theirs.asked or fresh.goal
        owes_bake = asked.has_checks and _failing_since(request, theirs.group) is not None
        return Proceed(replace(fresh, goal=asked, only_reports=True, owes_bake=owes_bake))

    def _new_try(self, context: Context, theirs: Progress) -> Progress:
        progress = theirs.for_new_try(context.deadline.began)
        lookups = Lookups(self._services, context, progress)
        if (live := lookups.group()) is None:
            return progress
        wanted, problems = preflight.with_recommended_release(progress.goal, live, lookups)
        if problems:
            raise Invalid(problems)
        return replace(progress, goal=wanted, live=live.attributes)

    def _with_live(self, progress: Progress) -> Progress:
        live = self._services.eks.group(progress.group)
        return replace(progress, live=live.attributes if live else {})


def _handed_over(raw: Mapping[str, object]) -> Progress | None:
    handed = Continuation.given_to(raw)
    return handed.progress if handed else None


def _is_new_try(context: Context, group: GroupName) -> bool:
    deploy = history.current_deploy(context.stack.events())
    return deploys.chain_failed(deploy[1:], group, context.event.logical_id)


def _failing_since(context: Context, group: GroupName) -> float | None:
    earlier = islice(history.attempts(context.stack.events()), 1, None)
    return deploys.failing_since(earlier, group, context.event.logical_id)


def _checks_that_cannot_fit(request: Request[Properties | Link], progress: Progress, left: list[Step]) -> list[Problem]:
    wanted = progress.goal
    if request.properties.hands_over:
        bare = replace(progress, goal=replace(wanted, config=DesiredConfig()), ahead=tuple(map(str, left)))
        size = len(_answer(request, bare, "").attributes["Continuation"]) + _ROOM_TO_GROW
        message = "these names are too long to hand along the chain. Put them under a composite alarm, and name that."
        return [Problem(("Alarms",), message)] if size > LARGEST_CONTINUATION else []
    bakes = max(sum(step.is_roll for step in left), progress.owes_bake)
    baking, allowed = wanted.bake_seconds * bakes, request.deadline.work - progress.began
    message = f"baking takes {in_words(baking)}, and this single link has {in_words(allowed)} in all. Add links."
    return [Problem(("BakeMinutes",), message)] if baking and baking >= allowed else []


def _rollback(
    context: Context, progress: Progress, restored: Properties, last: Properties | None, live: Group
) -> Progress:
    logical_id, deploy = context.event.logical_id, history.current_deploy(context.stack.events())
    if context.stack.operation().is_of_one_resource:
        deploy = deploy[:1]
    # Properties that were refused, or were about another group, have changed nothing here.
    failed = [*([last] if last else []), *deploys.requests_of(deploy[1:], logical_id, live.name)]
    progress = replace(progress, live=live.attributes)
    if not failed:
        return progress
    snapshot = deploys.snapshot_values(failed, deploy, logical_id)
    wanted = goal.backward(restored, failed, live, deploy[-1].began if deploy else None, snapshot)
    if wanted.undone and any(each.has_checks for each in failed):
        may_patch = not snapshot and any(goal.may_change_release(each, restored) for each in failed)
        since = _failing_since(context, live.name) or (wanted.undone.began if may_patch else None)
        wanted = replace(wanted, undone=replace(wanted.undone, unproven_since=since))
    return replace(progress, goal=wanted, reported=snapshot).warn(None if deploy else evidence.UNREADABLE)


def _finished(context: Context, progress: Progress) -> Done:
    count = len(progress.done)
    summary = f"{count} step{'s' * (count > 1)} done, none left" if count else "nothing to do"
    rest = Progress(progress.group, progress.began, is_finished=True, warnings=progress.warnings, asked=progress.asked)
    return _answer(
        context, replace(rest, live=progress.live, reported=progress.reported), f"{progress.group}: {summary}."
    )


def _answer(context: Context, progress: Progress, note: str) -> Done:
    continuation = Continuation(context.stack.operation(), context.event.key[:8], progress)
    if progress.asked and len(continuation.encode()) > LARGEST_CONTINUATION:
        # With so many labels and taints, later deploys compare only the versions.
        asked = replace(progress.asked, config=DesiredConfig())
        continuation = replace(continuation, progress=replace(progress, asked=asked))
    attributes = {
        **dict.fromkeys(LIVE_ATTRIBUTES, ""),
        **progress.live,
        **progress.reported,
        "Continuation": continuation.encode(),
        "Warnings": progress.warnings_text,
    }
    return Done(progress.group.physical_id, attributes, f"{note} {progress.warnings_text}".strip())


def _make() -> NodegroupUpdate:
    # Counting nodes is optional, so an endpoint that cannot be reached is not tried five times.
    auto_scaling = AutoScaling(aws.client("autoscaling", retries=False))
    others = auto_scaling, CloudWatch(aws.client("cloudwatch")), PublicParameters(aws.client("ssm"))
    return NodegroupUpdate(Services(Eks(aws.client("eks")), LaunchTemplates(aws.client("ec2")), *others))


DESCRIPTOR = Descriptor(
    make=_make,
    parse=properties.parse,
    shape=properties.shape,
    attributes=ATTRIBUTES,
    operations={
        "autoscaling": AutoScaling.OPERATIONS,
        "cloudwatch": CloudWatch.OPERATIONS,
        "ec2": ("DescribeLaunchTemplateVersions",),
        "eks": (*Eks.READS, *Eks.WRITES),
        "ssm": PublicParameters.OPERATIONS,
    },
    native_type=NODEGROUP,
)
