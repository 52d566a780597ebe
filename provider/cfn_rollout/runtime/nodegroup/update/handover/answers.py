"""A link's answer, when it has finished or its time is up. Each must fit into CloudFormation's limit."""

from collections.abc import Iterator
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES
from cfn_rollout.runtime.nodegroup.update.actions import Fail, Finish
from cfn_rollout.runtime.nodegroup.update.handover.continuation import LARGEST, Continuation
from cfn_rollout.runtime.nodegroup.update.pods import messages as pod_messages
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.rollback import messages as rollback_messages
from cfn_rollout.runtime.nodegroup.update.rollback import setbacks
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.answer import clip
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed

# What a Continuation gains after the request is planned: its steps, the running update, its tries and a short warning.
_ROOM_TO_GROW = 520
# And with WatchPods, if no workload is handed on.
_ROOM_FOR_PODS = 280
# More never fit.
_MOST_WORKLOADS = 300
_OUT_OF_TIME = (
    "Time ran out. {where} EKS cannot cancel an update, so one that is running goes on. To allow more time, add links "
    "(OnDeadline: CONTINUE here, then a resource with Continues), or raise Hours in the transform, or timeout in CDK. "
    "A higher UpdateConfig.MaxUnavailable makes rolls shorter."
)


def finished(context: Context, progress: Progress) -> Done:
    count = len(progress.roll.done)
    summary = f"{count} step{'s' * (count > 1)} done, none left" if count else "nothing to do"
    return _answer(context, progress.with_roll(done=()), f"{progress.group}: {summary}.")


def out_of_time(progress: Progress, spent: float, *, is_rollback: bool, hands_over: bool) -> Finish | Fail:
    if is_rollback:
        return setbacks.out_of_time(progress, _where(progress, spent))
    return Finish(progress) if hands_over else Fail(_OUT_OF_TIME.format(where=_where(progress, spent)))


def unfinished(context: Context, progress: Progress, spent: float) -> Done:
    where, is_rollback = _where(progress, spent), context.stack.operation().is_rollback
    # True of this link's answer alone, so it is not handed on.
    warning = f"{rollback_messages.NOT_AWAITED} {progress.summary}" if is_rollback else None
    for trimmed in _from_whole_to_trimmed(progress):
        done = _answer(context, trimmed, where if is_rollback else f"{where} The next link takes over.", warning)
        if len(done.attributes["Continuation"]) <= LARGEST:
            return done
    if is_rollback:
        return finished(context, progress.warn(warning).finished())
    cause = "The group stayed busy for this link's whole time, and the labels and taints are too many to hand on."
    raise Failed(f"{cause} Nothing was changed. Deploy again when the group is idle. {where}")


def require_room_for_alarms(context: Context, progress: Progress) -> None:
    bare = progress.with_goal(config=DesiredConfig())
    room = _ROOM_TO_GROW + _ROOM_FOR_PODS * progress.goal.watches_pods
    if len(_answer(context, bare, "").attributes["Continuation"]) + room > LARGEST:
        message = "these names are too long to hand along the chain. Put them under a composite alarm, and name that."
        raise Invalid([Problem(("Alarms",), message)])


def how_to_retry(allowed: float) -> str:
    """A new try cannot rerun the links before the one that failed."""
    return (
        f"With rollback disabled, a plain retry starts at this link, and has its {in_words(allowed)} and the time of "
        "those after it. To get all of Hours, change Triggers too."
    )


def _where(progress: Progress, spent: float) -> str:
    return f"{progress.summary} {in_words(spent)} spent."


def _from_whole_to_trimmed(whole: Progress) -> list[Progress]:
    """First to go are watched workloads. Then the running config, which a new try cannot send again, and warnings."""
    *larger, progress = _with_ever_fewer_workloads(whole)
    sections = progress.roll.running.sections if progress.roll.running else ()
    smaller = progress.with_goal(config=progress.goal.config.without(sections))
    cut = [tuple(clip(each, length) for each in progress.warnings[:count]) for count, length in ((4, 100), (1, 80))]
    return [*larger, progress, smaller, *(replace(smaller, warnings=warnings) for warnings in cut)]


def _with_ever_fewer_workloads(progress: Progress) -> Iterator[Progress]:
    yield progress
    ready = list(progress.pods.ready.items()) if progress.pods else []
    kept = len(ready)
    while progress.pods and kept:
        kept = min(kept * 9 // 10, _MOST_WORKLOADS)
        warnings = (pod_messages.too_many_workloads(len(ready) - kept), *progress.warnings)
        yield replace(progress, pods=replace(progress.pods, ready=dict(ready[:kept])), warnings=warnings)


def _answer(context: Context, progress: Progress, note: str, own_warning: str | None = None) -> Done:
    continuation = Continuation(context.stack.operation(), context.event.key[:8], progress)
    encoded, declared = continuation.encode(), progress.handover.declared
    if declared and len(encoded) > LARGEST:
        # With so many labels and taints, later deploys compare only the versions.
        trimmed = progress.with_handover(declared=replace(declared, config=DesiredConfig()))
        encoded = replace(continuation, progress=trimmed).encode()
    warnings = progress.warn(own_warning).warnings_text
    attributes = {
        **dict.fromkeys(LIVE_ATTRIBUTES, ""),
        **progress.attributes,
        "Continuation": encoded,
        "Warnings": warnings,
    }
    return Done(progress.group.physical_id, attributes, f"{note} {warnings}".strip())
