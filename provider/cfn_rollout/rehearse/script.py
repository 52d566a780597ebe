"""What to rehearse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.rehearse.pods import Listing
from cfn_rollout.rehearse.sources import Source


@dataclass(frozen=True)
class Deploy:
    source: Source
    parameters: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    is_made_to_fail: bool = False
    disables_rollback: bool = False
    cancel_after: float | None = None
    # SSM parameters that get these values just before it.
    ssm: Mapping[str, str] = field(default_factory=dict)
    # Sizes that an autoscaler has set before it: by cluster/name, by the bare name, or for all under the empty one.
    scaled: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Script:
    deploys: Sequence[Deploy]
    existing: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    node_count: int | None = None
    # The nth roll, and how many seconds in it fails. None leaves that to the sandbox.
    failing_rolls: Mapping[int, float | None] = field(default_factory=dict)
    deletes_at_end: bool = False
    # By cluster/name, or by the bare name.
    node_counts: Mapping[str, int] = field(default_factory=dict)
    continues_rollback: bool = False
    alarm_after_roll: int | None = None
    pods: Listing | None = None
