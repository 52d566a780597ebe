"""Where the work stands, between polls and between the links of a chain."""

import base64
import json
import zlib
from dataclasses import dataclass, field, replace

from cfn_rollout.runtime import records
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.answer import clip
from cfn_rollout.runtime.protocol.phase import Operation

_FORMAT = "v1."
# With these two at their largest, an answer still fits into 4096 bytes beside the longest ids.
LARGEST_CONTINUATION = 2200
_LARGEST_WARNINGS = 700
_LARGEST_UNPACKED = 1_000_000


@dataclass(frozen=True)
class Running:
    update_id: str
    since: float
    # None for an update that we only wait out, whatever its outcome.
    kind: str | None = None
    title: str = ""


@dataclass(frozen=True)
class Progress:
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
    past_updates: tuple[str, ...] = ()

    def warn(self, *warnings: str | None) -> "Progress":
        merged = dict.fromkeys(
            clip(warning, _LARGEST_WARNINGS // 2) for warning in (*self.warnings, *warnings) if warning
        )
        return replace(self, warnings=tuple(merged))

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
        progress = replace(self.progress, past_updates=(), live={}, warnings=tuple(self.progress.warnings[:4]))
        packed = zlib.compress(records.compact(records.dump(replace(self, progress=progress))).encode(), 9)
        return _FORMAT + base64.urlsafe_b64encode(packed).decode()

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
