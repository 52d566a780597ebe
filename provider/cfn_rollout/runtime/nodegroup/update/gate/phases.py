"""The phases of a gated chain: the alarms, the bake, and the record of what has passed. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update.actions import (
    Action,
    Change,
    Fail,
    Observation,
    Proceed,
    Situation,
    Writer,
)
from cfn_rollout.runtime.nodegroup.update.gate import messages, watching
from cfn_rollout.runtime.nodegroup.update.gate.record import NO_GATE, GateRecord
from cfn_rollout.runtime.nodegroup.update.gate.state import Unsaved
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import polling, steps


@dataclass(frozen=True)
class WriteRecord(Change):
    group: Group
    is_create: bool

    def perform(self, writer: Writer, now: float) -> Proceed:
        state = self.progress.gate
        assert state.record is not None
        refusal, progress = writer.tag(self.group, state.record.tag()), self.progress.with_gate(unsaved_record="")
        if refusal and state.unsaved_record == Unsaved.BEFORE_CHANGES and not self.is_create:
            # An earlier deploy could not write either, so what it left on the nodes is not known to have passed.
            progress = progress.with_gate(record=replace(state.record, gate=NO_GATE))
        return Proceed(progress.warn(messages.not_recorded(refusal.cause) if refusal else None))


def write_record(at: Situation) -> Action | None:
    """Before the first roll too, so that a crash or a new stack cannot take what the roll left for a pass."""
    if not at.progress.gate.unsaved_record:
        return None
    return at.wait_for_waiter() or WriteRecord(at.progress, at.live, at.seen.is_create)


def watch_alarms(at: Situation) -> Action | None:
    """From before the first change to the end of the last bake, no alarm may fire."""
    progress, seen = at.progress, at.seen
    if progress.gate.is_in_force:
        if progress.gate.watched_at == at.now:
            return None
        watched = watching.look(progress, seen, at.now)
        return None if watched is progress else Proceed(watched) if isinstance(watched, Progress) else watched
    if not is_needed(at):
        return None
    if progress.goal.is_read and not progress.goal.replacement and _size_when_done(at) == 0:
        return Fail(messages.empty(at.live, is_read=True))
    baking, allowed = progress.goal.bake_seconds * max(len(at.rolls), 1), seen.time_limit - at.now
    if baking and baking >= allowed and not seen.hands_over:
        return Fail(messages.bake_cannot_fit(baking, allowed))
    return Proceed(progress.with_gate(is_in_force=True))


def record_pass(at: Situation) -> Action | None:
    progress, record = at.progress, at.progress.gate.record
    if progress.gate.baked is None:
        return None
    over = progress.with_gate(baked=None, is_in_force=False)
    if not _agree(progress.gate.baked, at.live.attributes, at):
        return Proceed(over.with_gate(was_empty=False).warn(messages.moved_on(at.live)))
    if record is None or (progress.goal.replacement and not progress.replacement.is_carried):
        # It has yet to carry the old group's work, and is baked once it does.
        return Proceed(over.with_gate(was_empty=False))
    if progress.gate.is_in_force and (progress.gate.was_empty or not at.seen.capacity(at.live).in_service):
        return _after_empty_bake(at, over)
    passed = replace(record, gate=progress.goal.gate, passed=_result(at.goal, at.live, record, at.seen))
    passed = passed if at.rolls else replace(passed, unready=None)
    return Proceed(over.with_gate(record=passed, unsaved_record=Unsaved.RESULT))


def bake_without_roll(at: Situation) -> Action | None:
    """The group may run what was asked for and yet not have passed: after a failure, a crash or a roll by hand."""
    progress, record = at.progress, at.progress.gate.record
    if at.ahead or record is None or progress.gate.was_empty or not _asks_for_versions(progress):
        return None
    if record.gate == progress.goal.gate and _agree(_result(at.goal, at.live, record, at.seen), record.passed, at):
        return None
    return Proceed(start_bake(progress, at.live.attributes, at.seen, at.now))


def start_bake(progress: Progress, values: Mapping[str, str], seen: Observation, now: float) -> Progress:
    """A return to versions that have passed needs no bake. A payload of 0.2.0 has no record, so it gets one."""
    state = progress.gate
    seconds = progress.goal.bake_seconds if state.is_in_force or state.record is None else 0
    if not (seconds or (state.record and _asks_for_versions(progress))):
        return progress
    live = seen.group() if state.is_in_force and state.record else None
    is_empty = live is not None and not seen.capacity(live).in_service
    seconds = 0 if is_empty else seconds
    paused = replace(progress, resumes_at=now + seconds if seconds else 0, waiting_for=messages.bake(seconds))
    return paused.with_gate(baked=dict(values), was_empty=is_empty)


def _after_empty_bake(at: Situation, over: Progress) -> Action:
    """Without a node, quiet alarms say nothing of the versions. If nodes are on their way, it is baked again."""
    if at.seen.capacity(at.live).in_service:
        return Proceed(over.with_gate(was_empty=False))
    if _size_when_done(at):
        return polling.wait_for(at.progress.with_gate(was_empty=True), "a node to bake", at.now)
    if at.progress.goal.is_read:
        return Fail(messages.empty(at.live, is_read=True))
    return Proceed(over.with_gate(was_empty=True).warn(messages.empty(at.live, is_read=False)))


def _size_when_done(at: Situation) -> int | None:
    return config.size_after(at.goal.config, config.flatten(at.seen.with_live_size(at.live).described))


def _asks_for_versions(progress: Progress) -> bool:
    return bool(progress.goal.gate) and (
        progress.goal.drains or not (progress.goal.keeps_nodes or progress.handover.only_reports)
    )


def is_needed(at: Situation) -> bool:
    """Whether the request leads to versions that have not passed this gate."""
    progress, record = at.progress, at.progress.gate.record
    if record is None:
        return bool(at.rolls) and progress.goal.has_checks
    if (
        not _asks_for_versions(progress)
        or progress.gate.baked is not None
        or (progress.gate.was_empty and not at.rolls)
    ):
        return False
    moves = {name: value for roll in at.rolls for name, value in roll.moves.items()}
    # EKS picks the release of a new minor.
    then = at.live.running({"ReleaseVersion": "", **moves} if "Version" in moves else moves)
    result = _result(at.goal, then, record, at.seen)
    # The record was opened by this deploy, so `before` is the way back from all of it.
    passes = (record.passed, record.before) if record.gate == progress.goal.gate else ()
    return not any(_agree(result, values, at) and _agree(moves, values, at) for values in passes)


def _result(goal: Goal, live: Group, record: GateRecord, seen: Observation) -> dict[str, str]:
    """The record, if the group passes as it is. Only what was asked for moves, and never above the template's minor."""
    is_first = not any(record.passed.values())
    has_template = bool(
        goal.template_version and seen.launch_same_nodes(goal.template_version, live.template_version or "")
    )
    has_latest = bool(goal.recommended_for) and steps.version_target(goal, live) is None
    has_new_minor = goal.minor not in (None, record.passed["Version"])
    if live.has_custom_ami:
        has_release = is_first or has_template
    else:
        is_asked = has_latest or has_new_minor or goal.release == live.release or not record.passed["Version"]
        has_release = is_asked and goal.minor in (None, live.minor)
    moves = {"Version": has_release, "ReleaseVersion": has_release, "LaunchTemplateVersion": is_first or has_template}
    return {name: live.attributes[name] if moves[name] else value for name, value in record.passed.items()}


def _agree(some: Mapping[str, str], whole: Mapping[str, str], at: Situation) -> bool:
    """For a custom AMI only the launch template counts, and versions of it that launch the same nodes are equal."""
    return all(
        at.seen.launch_same_nodes(value, whole[name])
        if name == "LaunchTemplateVersion"
        else at.live.has_custom_ami or value == whole[name]
        for name, value in some.items()
    )
