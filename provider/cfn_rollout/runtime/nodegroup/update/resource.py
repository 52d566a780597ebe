"""Custom::NodegroupUpdate: opens the work or takes it over from the previous link, and words the answer."""

from collections.abc import Mapping
from dataclasses import replace

from cfn_rollout.runtime import aws, shapes
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, GroupName
from cfn_rollout.runtime.nodegroup.launch_templates import LaunchTemplates
from cfn_rollout.runtime.nodegroup.update import executor as roller
from cfn_rollout.runtime.nodegroup.update import goal, opening, properties
from cfn_rollout.runtime.nodegroup.update.executor import Executor
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.progress import LARGEST_CONTINUATION, Continuation, Progress
from cfn_rollout.runtime.nodegroup.update.properties import Link, Properties
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Wait

ATTRIBUTES = (*LIVE_ATTRIBUTES, "Continuation", "Warnings")

Outcome = Done | Proceed[Progress] | Wait[Progress]


class NodegroupUpdate:
    state_type = Progress
    needs_lock = True

    def __init__(self, eks: Eks, templates: LaunchTemplates) -> None:
        self._eks, self._observer = eks, Lookups(eks, templates)

    def parse(self, raw: Mapping[str, object]) -> Properties | Link:
        parsed = properties.parse(raw)
        if isinstance(parsed, Link):
            Continuation.decode(parsed.continues)
        return parsed

    def identify(self, raw: Mapping[str, object]) -> str | None:
        try:
            name: GroupName | None = Continuation.decode(str(shapes.lookup(raw, "Continues"))).progress.group
        except Invalid:
            name = properties.group_in(raw)
        return name.physical_id if name else None

    def delete(self, deletion: Context, state: Progress | None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        name = GroupName.from_reference(context.event.physical_id)
        if name is None:
            return Done(attributes={**dict.fromkeys(ATTRIBUTES, ""), "Warnings": warning[:500]}, note=warning)
        return _finished(context, self._with_live(Progress(name, context.deadline.began).warn(warning)))

    def reconcile(self, request: Request[Properties | Link], state: Progress | None) -> Outcome:
        if state is None:
            given = request.properties
            return self._take_over(request, given) if isinstance(given, Link) else self._open(request, given)
        if state.is_finished:
            return _finished(request, state)
        return Executor(self._eks, self._observer, request).advance(state)

    def expire(self, request: Request[Properties | Link], state: Progress) -> Done:
        where = f"{roller.standing(state)} {in_words(request.deadline.work - state.began)} spent."
        if request.stack.operation().is_rollback:
            # Links that the failed deploy never reached are not called, so nobody can be counted on to go on.
            if state.ahead:
                advice = "Wait until the group is idle, then run continue-update-rollback."
                raise Failed(f"The rollback ran out of time before its last step could start. {where} {advice}")
            return _answer(
                request, state.warn(f"The rollback did not wait for the end. {roller.standing(state)}"), where
            )
        if not request.properties.hands_over:
            advice = (
                "EKS cannot cancel an update, so one that is running goes on. To allow more time, add links "
                "(OnDeadline: CONTINUE here, then a resource with Continues), or raise timeout in CDK. "
                "A higher UpdateConfig.MaxUnavailable makes rolls shorter."
            )
            raise Failed(f"Time ran out. {where} {advice}")
        done = _answer(request, state, f"{where} The next link takes over.")
        if len(done.attributes["Continuation"]) > LARGEST_CONTINUATION:
            cause = (
                "The group stayed busy for this link's whole time, and the labels and taints are too many to hand on."
            )
            raise Failed(f"{cause} Nothing was changed. Deploy again when the group is idle. {where}")
        return done

    def _open(self, request: Request[Properties | Link], given: Properties) -> Outcome:
        is_rollback = request.stack.confirm().is_rollback
        previous = request.previous
        before = previous if isinstance(previous, Properties) and previous.group == given.group else None
        progress = Progress(given.group, request.deadline.began)
        live = self._eks.group(given.group)
        if live is None or live.is_gone:
            if not is_rollback:
                raise Failed(f"NodegroupName: {roller.missing(given.group, live)}")
            return _finished(request, progress.warn(roller.missing(given.group, live)))
        if is_rollback:
            # Properties that were refused, or were about another group, have changed nothing here.
            wanted = goal.backward(given, before, live) if before else Goal()
        else:
            try:
                wanted = opening.forward_goal(self._observer, given, before, live, request.deadline)
            except opening.NotVisibleYet:
                return Wait(None, "EC2 does not show the launch template version.", request.deadline.began)
        return Executor(self._eks, self._observer, request).advance(replace(progress, goal=wanted), live)

    def _take_over(self, request: Request[Properties | Link], link: Link) -> Outcome:
        handed = Continuation.decode(link.continues)
        if handed.operation != request.stack.confirm():
            # Another deploy's plan must not be carried on. All that is left to do is to wait for an idle group.
            return Proceed(Progress(handed.progress.group, request.deadline.began))
        return Proceed(self._with_live(handed.progress))

    def _with_live(self, progress: Progress) -> Progress:
        live = self._eks.group(progress.group)
        return replace(progress, live=live.attributes if live else {})


def _finished(context: Context, progress: Progress) -> Done:
    count = len(progress.done)
    summary = f"{count} step{'s' * (count > 1)} done, none left" if count else "nothing to do"
    rest = Progress(progress.group, progress.began, is_finished=True, warnings=progress.warnings, live=progress.live)
    return _answer(context, rest, f"{progress.group}: {summary}.")


def _answer(context: Context, progress: Progress, note: str) -> Done:
    continuation = Continuation(context.stack.operation(), context.event.key[:8], progress)
    attributes = {
        **dict.fromkeys(LIVE_ATTRIBUTES, ""),
        **progress.live,
        "Continuation": continuation.encode(),
        "Warnings": progress.warnings_text,
    }
    return Done(progress.group.physical_id, attributes, f"{note} {progress.warnings_text}".strip())


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupUpdate(Eks(aws.client("eks")), LaunchTemplates(aws.client("ec2"))),
    parse=properties.parse,
    shape=properties.shape,
    attributes=ATTRIBUTES,
    operations={"eks": (*Eks.READS, *Eks.WRITES), "ec2": ("DescribeLaunchTemplateVersions",)},
    native_type="AWS::EKS::Nodegroup",
)
