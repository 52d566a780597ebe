"""The attribute Continuation, in which a link hands its progress to the next. Pure."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cfn_rollout.runtime import codec, shapes
from cfn_rollout.runtime.nodegroup.aws.update_scanner import Scan
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.phase import Operation

_FORMAT = "v1."
LARGEST = 2200
_LARGEST_UNPACKED = 1_000_000


@dataclass(frozen=True)
class Continuation:
    operation: Operation
    # Makes the value change with every Update, so that CloudFormation calls the next link.
    request: str
    progress: Progress

    @property
    def expected_attributes(self) -> dict[str, str]:
        """Those of a gated chain if it succeeds from here. A field that is left to EKS is absent."""
        goal, record = self.progress.goal, self.progress.gate.record
        if record is None or self.progress.is_finished or goal.keeps_nodes:
            return record.passed if record else {}
        passed = record.passed
        release = goal.release or (passed["ReleaseVersion"] if goal.minor in (None, passed["Version"]) else None)
        values = goal.minor or passed["Version"], release, goal.template_version or passed["LaunchTemplateVersion"]
        return {name: value for name, value in zip(LIVE_ATTRIBUTES, values, strict=True) if value}

    def encode(self) -> str:
        progress = replace(self.progress, past_updates=(), scan=Scan(), live={}, warnings=self.progress.warnings[:4])
        progress = replace(progress, pods=progress.pods and replace(progress.pods, holding=(), blockers=()))
        stored = codec.dump(replace(self, progress=progress.with_roll(scaling_groups=())), is_sparse=True)
        return _FORMAT + base64.urlsafe_b64encode(zlib.compress(codec.compact(stored).encode(), 9)).decode()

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
            return codec.load(cls, json.loads(zlib.decompressobj().decompress(packed, _LARGEST_UNPACKED)))
        except (ValueError, TypeError, zlib.error) as error:
            message = "not a Continuation that this provider can read. Write !GetAtt PreviousLink.Continuation."
            raise Invalid([Problem(("Continues",), message)]) from error
