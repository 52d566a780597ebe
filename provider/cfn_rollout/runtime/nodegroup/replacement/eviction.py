"""Empties the source by evicting its pods, a batch of nodes at a time. It ends no node. Pure."""

from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.runtime.agent.questions import CheckHealth, Evict, Evictions, NotReadyToEvict, Survey
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.replacement import messages, steps
from cfn_rollout.runtime.nodegroup.replacement.state import Batch, Eviction, Moved, Task
from cfn_rollout.runtime.nodegroup.update.actions import Action, Change, Decision, Fail, Moment, Proceed, Wait, Writer
from cfn_rollout.runtime.nodegroup.update.pods import messages as pod_messages
from cfn_rollout.runtime.nodegroup.update.pods import watching
from cfn_rollout.runtime.nodegroup.update.pods.state import PodState
from cfn_rollout.runtime.nodegroup.update.progress import Progress

# Alarms are read between two calls.
_LONGEST_CALL = 20


@dataclass(frozen=True)
class AskToEvict(Change):
    at: Moment
    question: Evict
    source: Group
    target: Group

    def perform(self, writer: Writer, now: float) -> Decision:
        answer = writer.ask(self.question)
        at = replace(self.at, now=now)
        if isinstance(answer, Unavailable):
            return _without_agent(at, answer)
        if answer.not_ready:
            return _await_room(at, answer.not_ready, self.question, self.source, self.target)
        return _go_on(
            replace(at, progress=_noted(self.progress, answer, self.question, self.source)), answer, self.question
        )


def empty_batch(at: Moment, source: Group, target: Group, batch: Batch, at_once: int) -> Action | None:
    """None once all nodes are empty."""
    progress = at.progress
    state = progress.replacement.eviction
    if state is None:
        return Proceed(progress.with_replacement(eviction=Eviction(at.now, at.now, at.now)))
    if state.is_done:
        return None
    if progress.pods is None:
        findings = at.seen.ask(Survey(target.name.name, is_rolled=False, drained=(source.name.name,)))
        if isinstance(findings, Unavailable):
            return _without_agent(at, findings)
        return Proceed(replace(progress, pods=PodState(findings.ready, looked_at=at.now)))
    if at.wait_for_waiter():
        return Wait(progress)
    question = Evict(
        source.name.name,
        CheckHealth(target.name.name, progress.pods.ready, progress.pods.excused),
        seconds=min(_LONGEST_CALL, at.seen.time_limit - at.now),
        at_once=at_once,
        after_node=state.after_node,
        last_node=state.last_node,
        made_before=state.made_before,
        includes_tolerating=state.is_last_pass,
        spares_protected=at.now < state.began + estimates.EVICTION_LIMIT,
        evicted_at=state.evicted_at,
    )
    if not _is_way_back(progress):
        # The group that a rollback goes back to may have been unhealthy all along.
        zones = at.seen.capacity(target).zones
        spans_all = target.sizes["maxSize"] >= len(zones)
        question = replace(question, target_nodes=batch.in_service, zones=zones, spans_all_zones=spans_all)
    return AskToEvict(progress, at, question, source, target)


def _noted(progress: Progress, answer: Evictions, question: Evict, source: Group) -> Progress:
    assert progress.pods is not None
    moved = Moved(str(source.name), answer.empty_nodes, answer.nodes, are_empty=True)
    progress = replace(progress, pods=replace(progress.pods, blockers=answer.remaining.blockers))
    progress = _with_state(progress, evicted_at=answer.evicted_at).with_replacement(moved=moved)
    is_overruled = answer.protected and not question.spares_protected
    return progress.warn(messages.evicted_protected(answer.protected) if is_overruled else None)


def _go_on(at: Moment, answer: Evictions, question: Evict) -> Decision:
    """Each wait is as short as can be, since the agent does the waiting."""
    progress, remaining, health = at.progress, answer.remaining, answer.health
    if health.stuck and not _is_way_back(progress):
        return Fail(f"{pod_messages.stuck(health.stuck)} {_stopped(progress)}")
    if remaining.pods and answer.protected and question.spares_protected:
        return _ask_again(progress, f"the pod {answer.protected[0]} to finish")
    if remaining.pods:
        return _while_held(at, answer)
    if remaining.terminating:
        return _ask_again(_with_state(progress, evicted_at=at.now), f"the pod {remaining.terminating[0]} to stop")
    if health.starting and at.now < answer.evicted_at + watching.LONGEST_WAIT_FOR_PODS:
        return _ask_again(progress, f"the pod {health.starting[0].pod} to be Ready")
    return _next_batch(progress, answer, question, at.now)


def _while_held(at: Moment, answer: Evictions) -> Decision:
    progress, remaining, retries = at.progress, answer.remaining, at.progress.goal.drain_retries
    patience = estimates.EVICTION_LIMIT + (estimates.RETRY_PAUSE + estimates.EVICTION_LIMIT) * retries
    # In a rollback, the nodes are about to be deleted anyway.
    may_leave = progress.goal.force or remaining.all_tolerate or _is_way_back(progress)
    if at.now < answer.evicted_at + patience and not (may_leave and remaining.are_hopeless):
        return _ask_again(progress, f"the pod {remaining.pods[0]} to be evicted")
    cause = messages.held(remaining)
    if not may_leave:
        return Fail(f"{cause} {messages.blocked_for(patience)} {_stopped(progress)}")
    skipped = _with_state(progress, after_node=_state(progress).last_node, evicted_at=at.now)
    return _ask_again(skipped.warn(messages.left_behind(remaining.pods)), "the moved pods to be Ready")


def _next_batch(progress: Progress, answer: Evictions, question: Evict, now: float) -> Decision:
    """Only a wait saves the batch for good, so no crash can begin a second one beside it."""
    state = _state(progress)
    if answer.next_last_node:
        # Pods that tolerate the taint are evicted only once.
        made_before = state.made_before if state.is_last_pass else now
        # An autoscaler may remove the target's idle nodes, until a batch needs them.
        idle = answer.later_nodes if question.last_node and not state.is_last_pass else 0
        batch = {"after_node": state.last_node, "last_node": answer.next_last_node, "idle_nodes": idle}
        return _ask_again(
            _with_state(progress, **batch, made_before=made_before, evicted_at=now), "the next batch to start"
        )
    if state.is_last_pass:
        return Proceed(_with_state(replace(progress, waiting_for=""), is_done=True))
    last_pass = Eviction(state.began, now, now, is_last_pass=True)
    return _ask_again(progress.with_replacement(eviction=last_pass), "the last pods to be evicted")


def _await_room(at: Moment, found: NotReadyToEvict, question: Evict, source: Group, target: Group) -> Decision:
    progress, batch, size = at.progress, at.progress.replacement.batch, target.sizes["desiredSize"]
    assert batch is not None
    if found.missing_zones and not found.missing_nodes and size < min(len(question.zones), target.sizes["maxSize"]):
        # Auto Scaling puts a new node into the zone that has the fewest.
        more = size + 1 + _state(progress).idle_nodes
        larger = replace(batch, target_size=more, in_service=more)
        return Wait(progress.with_replacement(batch=larger, target_size=more))
    subject = messages.room_awaited(found, source.name, target.name)
    waiting = steps.wait(replace(at, progress=_with_state(progress, evicted_at=at.now)), subject)
    if not steps.has_waited_in_vain(at, waiting):
        return waiting
    cause = messages.no_room(subject, steps.PATIENCE_WITH_NODES, target)
    return _ending_nodes(progress, cause) if _is_way_back(progress) else Fail(f"{cause} {_stopped(progress)}")


def _without_agent(at: Moment, unavailable: Unavailable) -> Decision:
    action = watching.await_agent(_with_state(at.progress, evicted_at=at.now), unavailable, at.seen, at.now)
    if not isinstance(action, Fail):
        return action
    if _is_way_back(at.progress):
        return _ending_nodes(at.progress, action.reason)
    return Fail(f"{action.reason.rstrip('.')}. {_stopped(at.progress)}")


def _ending_nodes(progress: Progress, cause: str) -> Proceed:
    """The rollback goes on as it would without WatchPods, which is gentler than deleting the group whole."""
    task = progress.goal.replacement
    assert task is not None
    progress = replace(progress, pods=None).with_replacement(batch=None, eviction=None)
    return Proceed(progress.with_goal(replacement=replace(task, evicts=False)).warn(cause))


def _ask_again(progress: Progress, subject: str) -> Wait:
    return Wait(replace(progress, waiting_for=subject))


def _stopped(progress: Progress) -> str:
    return f"{progress.replacement.moved or 'No pod was evicted'}, and no node was ended."


def _is_way_back(progress: Progress) -> bool:
    return progress.goal.replacement is not None and progress.goal.replacement.task == Task.EMPTY_TARGET


def _state(progress: Progress) -> Eviction:
    assert progress.replacement.eviction is not None
    return progress.replacement.eviction


def _with_state(progress: Progress, **changes: Any) -> Progress:
    return progress.with_replacement(eviction=replace(_state(progress), **changes))
