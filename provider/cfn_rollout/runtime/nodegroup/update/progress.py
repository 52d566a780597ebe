"""Where the work stands, between polls and between the links of a chain."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from cfn_rollout.runtime import records, shapes
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, GroupName
from cfn_rollout.runtime.nodegroup.progress_line import ProgressLine
from cfn_rollout.runtime.nodegroup.record import Record
from cfn_rollout.runtime.nodegroup.scan import Scan, Scanning
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.answer import clip
from cfn_rollout.runtime.protocol.phase import Operation

_FORMAT = "v1."
# With these two at their largest, an answer still fits into 4096 bytes beside the longest ids.
LARGEST_CONTINUATION = 2200
_LARGEST_WARNINGS = 700
_LARGEST_UNPACKED = 1_000_000


class Unsaved(StrEnum):
    # The request asks for versions, and has changed nothing yet.
    OPENING = "opening"
    RESULT = "result"


@dataclass(frozen=True)
class Running:
    update_id: str
    since: float
    # None for an update that we only wait out, whatever its outcome.
    kind: str | None = None
    title: str = ""
    # Of a config change that we started: the sections that need nothing more once it succeeds.
    sections: tuple[str, ...] = ()
    # Of a roll whose nodes can be counted: how many are left and were there, and when the last was seen gone.
    old_nodes: int | None = None
    total_nodes: int = 0
    drained_at: float = 0
    # Of a takeover's update, which may be the other group's.
    group: GroupName | None = None

    @property
    def replaced(self) -> str:
        if self.old_nodes is None or not self.total_nodes:
            return ""
        return f" {self.total_nodes - self.old_nodes} of {self.total_nodes} nodes are replaced."


@dataclass(frozen=True)
class Moved:
    old_group: str
    count: int
    total: int


@dataclass(frozen=True)
class Progress(Scanning):
    group: GroupName
    began: float
    goal: Goal = field(default_factory=Goal)
    running: Running | None = None
    # The kinds of the steps that succeeded. A roll is never made twice, whatever the group shows.
    done: tuple[str, ...] = ()
    # The steps that have not started, in words.
    ahead: tuple[str, ...] = ()
    # What is being waited for, in words, and since when.
    waiting_for: str = ""
    waiting_since: float | None = None
    is_finished: bool = False
    warnings: tuple[str, ...] = ()
    # The attributes as last read from the group.
    live: dict[str, str] = field(default_factory=dict)
    # Start nothing, and warn of what the group lacks.
    only_reports: bool = False
    # The attributes to give in place of the live ones: a snapshot's, or those that a finished link gave.
    reported: dict[str, str] = field(default_factory=dict)
    # False once the nodes could not be counted. That is not tried again in the same request.
    can_count_nodes: bool = True
    # What the first link's properties ask. A later deploy may call only other links, which compare the group with it.
    asked: Goal | None = None
    # Kept, so that counting nodes takes one call.
    scaling_groups: tuple[str, ...] = ()
    # Whether the gate is in force: the alarms are watched, and a bake is to come.
    is_gated: bool = False
    # Of a gated chain: what has passed, and why the group's tag has yet to be written, if it has.
    record: Record | None = None
    unsaved_record: str = ""
    # The version fields that have passed once `resumes_at` is reached.
    baked: dict[str, str] | None = None
    # Of a takeover: how far the drain is, and how many updates there have been.
    moved: Moved | None = None
    resizes: int = 0
    # When a bake, or the pause before a retry, ends.
    resumes_at: float = 0
    # Fingerprints of the present roll's tries that ended in a blocked drain.
    blocked_tries: tuple[str, ...] = ()

    def warn(self, *warnings: str | None) -> "Progress":
        merged = dict.fromkeys(
            clip(warning, _LARGEST_WARNINGS // 2) for warning in (*self.warnings, *warnings) if warning
        )
        return replace(self, warnings=tuple(merged))

    def for_new_try(self, began: float) -> "Progress":
        """The same goal, to be planned anew from the live group."""
        kept = Progress(self.group, began, self.goal, warnings=self.warnings, asked=self.asked, record=self.record)
        return replace(kept, only_reports=self.only_reports, reported=self.reported, ahead=self.ahead)

    def finished(self) -> "Progress":
        """Only what the answer needs, and what later links pass on."""
        kept = Progress(self.group, self.began, is_finished=True, warnings=self.warnings, asked=self.asked)
        return replace(kept, reported=self.attributes, record=self.record, done=self.done)

    @property
    def attributes(self) -> dict[str, str]:
        return {**self.live, **self.reported, **(self.record.passed if self.record else {})}

    @property
    def promised(self) -> dict[str, str]:
        """What a gated chain hands on if it succeeds from here. A field that is left to EKS is absent."""
        if self.record is None or self.is_finished or self.goal.keeps_nodes:
            return self.record.passed if self.record else {}
        goal, passed = self.goal, self.record.passed
        release = goal.release or (passed["ReleaseVersion"] if goal.minor in (None, passed["Version"]) else None)
        values = goal.minor or passed["Version"], release, goal.template_version or passed["LaunchTemplateVersion"]
        return {name: value for name, value in zip(LIVE_ATTRIBUTES, values, strict=True) if value}

    @property
    def watches_alarms(self) -> bool:
        return self.is_gated and bool(self.goal.alarms)

    def ever_smaller(self) -> "list[Progress]":
        """For a Continuation. First to go is the running config, which a new try then cannot send again."""
        sections = self.running.sections if self.running else ()
        smaller = replace(self, goal=replace(self.goal, config=self.goal.config.without(sections)))
        cut = [tuple(clip(each, length) for each in self.warnings[:count]) for count, length in ((4, 100), (1, 80))]
        return [self, smaller, *(replace(smaller, warnings=warnings) for warnings in cut)]

    @property
    def updates_since(self) -> float:
        """From when on the group's updates matter: a rollback and a new try look back to the start of the deploy."""
        failed = self.goal.undone or self.goal.retried
        return min(self.began, (failed and failed.began) or self.began)

    @property
    def summary(self) -> str:
        """Where the work stands, in words."""
        running = self.running
        if running is None or running.kind is None:
            now = f"Waiting for {self._awaited}."
        else:
            number = len(self.done) + 1
            total = number + len(self.ahead)
            now = f"Step {number} of {total}, {running.title}, is running as update {running.update_id}."
        ahead = f" Still to start: {'; '.join(self.ahead)}." if self.ahead else ""
        moved = (
            f" {self.moved.count} of the {self.moved.total} nodes of {self.moved.old_group} have moved."
            if self.moved
            else ""
        )
        return f"{self.group}: {now}{running.replaced if running else ''}{moved}{ahead}"

    @property
    def line(self) -> ProgressLine:
        running, group = self.running, str(self.group)
        if moved := self.moved:
            return ProgressLine(group, self.waiting_for, moved.total, moved.old_group, moved.count)
        if running and running.kind:
            return ProgressLine(group, total_nodes=None if running.old_nodes is None else running.total_nodes)
        line = ProgressLine(group, self._awaited)
        is_baking = self.resumes_at and not (running or self.blocked_tries)
        return (
            replace(line, bake_began=self.resumes_at - self.goal.bake_seconds, bake_ends=self.resumes_at)
            if is_baking
            else line
        )

    @property
    def _awaited(self) -> str:
        if self.running:
            return f"update {self.running.update_id}, which was running already"
        return self.waiting_for or "the next step to start"

    @property
    def warnings_text(self) -> str:
        return clip(" ".join(self.warnings), _LARGEST_WARNINGS)


@dataclass(frozen=True)
class Continuation:
    operation: Operation
    # Makes the value change with every Update, so that CloudFormation calls the next link.
    request: str
    progress: Progress

    def encode(self) -> str:
        progress = replace(self.progress, past_updates=(), scan=Scan(), live={}, can_count_nodes=True)
        progress = replace(progress, warnings=progress.warnings[:4], scaling_groups=())
        packed = zlib.compress(records.compact(records.dump(replace(self, progress=progress))).encode(), 9)
        return _FORMAT + base64.urlsafe_b64encode(packed).decode()

    @classmethod
    def given_to(cls, link: Mapping[str, object]) -> "Continuation | None":
        """From a link's resolved properties, valid or not."""
        try:
            return cls.decode(str(shapes.lookup(link, "Continues")))
        except Invalid:
            return None

    @classmethod
    def decode(cls, text: str) -> "Continuation":
        try:
            if not text.startswith(_FORMAT):
                raise ValueError(text)
            packed = base64.urlsafe_b64decode(text.removeprefix(_FORMAT))
            return records.load(cls, json.loads(zlib.decompressobj().decompress(packed, _LARGEST_UNPACKED)))
        except (ValueError, TypeError, zlib.error) as error:
            message = "not a Continuation that this provider can read. Write !GetAtt PreviousLink.Continuation."
            raise Invalid([Problem(("Continues",), message)]) from error
