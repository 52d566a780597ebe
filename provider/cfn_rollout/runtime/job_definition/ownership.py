"""The three tags that say whose a revision is and where it stands. They are our only store."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.tags import FORMAT, read_fields

TAG_PREFIX = "cfn-rollout:"
ORIGIN_TAG = TAG_PREFIX + "origin"
STATE_TAG = TAG_PREFIX + "state"
# Fingerprints of the tag keys that we set, so that a later deploy removes those and leaves other people's.
KEYS_TAG = TAG_PREFIX + "keys"
MOST_USER_TAGS = 47

_ARN = re.compile(r"arn:[^:]+:batch:[^:]*:[^:]*:job-definition/([A-Za-z0-9_-]+):([0-9]+)")
_NONE = "-"
_FINGERPRINT = 5


class Standing(StrEnum):
    CURRENT = "held"
    RELEASED = "released"
    ROLLED_BACK = "rolled-back"
    # A copy of the restored revision, on top of a rolled-back one, for callers by name.
    STAND_IN = "stand-in"


@dataclass(frozen=True)
class Retention:
    keep_last: int | None = None
    keep_for_days: int | None = None
    keep_on_rollback: bool = True
    keep_while_in_use: bool = False
    # SkipDeregisterOnUpdate, in place of a Retention. The native type then leaves earlier revisions when it is deleted.
    outlives_stack: bool = False


@dataclass(frozen=True)
class Owner:
    stack: str
    resource: str

    @classmethod
    def of(cls, stack_id: str, logical_id: str) -> "Owner":
        return cls(stack_id.rpartition("/")[2], digest(logical_id, 12))


@dataclass(frozen=True)
class Origin:
    owner: Owner
    # A hash of what was registered. Describe's reply is no use for comparing: Batch reorders and fills it.
    input: str
    # A hash of the physical id that the request came with: what this revision was to replace.
    base: str
    operation: str
    # Tools that clone a revision copy its tags too, but not its number.
    number: int
    # Tells a clone from a duplicate of ours that got another number than we expected.
    nonce: str
    # An earlier deploy registered it, and may have handed it out.
    is_reused: bool = False

    def is_duplicate_of(self, other: "Origin") -> bool:
        same = (self.owner, self.input, self.base, self.operation)
        return same == (other.owner, other.input, other.base, other.operation)

    def tag(self) -> dict[str, str]:
        return {
            ORIGIN_TAG: f"v={FORMAT} stack={self.owner.stack} resource={self.owner.resource} input={self.input} "
            f"base={self.base} op={self.operation} rev={self.number} nonce={self.nonce}"
            + (" reused=yes" if self.is_reused else "")
        }


@dataclass(frozen=True)
class State:
    standing: Standing
    retention: Retention
    released_at: int | None = None
    # The resource that took the name over. It governs this revision, and the same resource's earlier ones.
    successor: str | None = None

    def tag(self) -> dict[str, str]:
        policy = self.retention
        since, last, days = (
            _NONE if n is None else n for n in (self.released_at, policy.keep_last, policy.keep_for_days)
        )
        rollback = "keep" if policy.keep_on_rollback else "deregister"
        words = f"v={FORMAT} is={self.standing} since={since} last={last} days={days} rollback={rollback}"
        words += " in-use=keep" if policy.keep_while_in_use else ""
        words += " deleted=keep" if policy.outlives_stack else ""
        return {STATE_TAG: words + (f" heir={self.successor}" if self.successor else "")}


@dataclass(frozen=True)
class Revision:
    arn: str
    name: str
    number: int
    tags: Mapping[str, str] = field(default_factory=dict)
    active: bool = True


@dataclass(frozen=True)
class ManagedRevision(Revision):
    """A revision that bears tags in a format that this release can read."""

    origin: Origin = field(kw_only=True)
    state: State = field(kw_only=True)

    @property
    def is_confirmed(self) -> bool:
        return self.origin.number == self.number

    def confirming_tag(self) -> dict[str, str]:
        return replace(self.origin, number=self.number).tag()

    @property
    def is_current(self) -> bool:
        return self.state.standing is Standing.CURRENT

    @property
    def was_deployed(self) -> bool:
        return self.state.standing in (Standing.CURRENT, Standing.RELEASED)


def from_arn(arn: str | None) -> Revision | None:
    match = _ARN.fullmatch(arn or "")
    return Revision(match[0], match[1], int(match[2])) if match else None


def base_of(physical_id: str | None) -> str:
    return digest(physical_id, 12) if from_arn(physical_id) else _NONE


def read(revision: Revision) -> ManagedRevision | None:
    """None for anyone else's revision, and for tags that were damaged or written by a newer format."""
    try:
        origin, state = read_fields(revision.tags[ORIGIN_TAG]), read_fields(revision.tags[STATE_TAG])
        since, last, days = (None if state[key] == _NONE else int(state[key]) for key in ("since", "last", "days"))
        owner = Owner(origin["stack"], origin["resource"])
        made = origin["input"], origin["base"], origin["op"], int(origin["rev"]), origin["nonce"]
        policy = Retention(last, days, state["rollback"] == "keep", "in-use" in state, "deleted" in state)
        return ManagedRevision(
            *(revision.arn, revision.name, revision.number, revision.tags, revision.active),
            origin=Origin(owner, *made, is_reused="reused" in origin),
            state=State(Standing(state["is"]), policy, since, state.get("heir")),
        )
    except (KeyError, ValueError):
        return None


def owned_by(stack: str, revisions: Iterable[Revision], operation: str | None = None) -> list[ManagedRevision]:
    """The stack's ACTIVE revisions, oldest first. All that we change or deregister has passed this filter.

    A revision whose tag names another number is a clone, unless `operation` registered it and has yet to confirm it.
    """
    ours: list[ManagedRevision] = []
    nonces: set[str] = set()
    for revision in sorted(revisions, key=lambda revision: revision.number):
        managed = read(revision)
        if managed is None or managed.origin.owner.stack != stack:
            continue
        pending = managed.origin.operation == operation and managed.origin.nonce not in nonces
        nonces.add(managed.origin.nonce)
        if managed.active and (managed.is_confirmed or pending):
            ours.append(managed)
    return ours


def of_any_stack(revisions: Sequence[Revision], operation: str | None = None) -> list[ManagedRevision]:
    """Oldest first."""
    stacks = {managed.origin.owner.stack for managed in map(read, revisions) if managed}
    return sorted((r for stack in stacks for r in owned_by(stack, revisions, operation)), key=lambda r: r.number)


def user_tags(revision: Revision) -> dict[str, str]:
    return {key: value for key, value in revision.tags.items() if not key.startswith(("aws:", TAG_PREFIX))}


def keys_tag(tags: Iterable[str]) -> dict[str, str]:
    return {KEYS_TAG: f"v={FORMAT} set={''.join(sorted(digest(key, _FINGERPRINT) for key in tags))}"}


def keys_we_set(revision: Revision) -> list[str]:
    try:
        joined = read_fields(revision.tags[KEYS_TAG])["set"]
    except (KeyError, ValueError):
        return []
    prints = {joined[start : start + _FINGERPRINT] for start in range(0, len(joined), _FINGERPRINT)}
    return [key for key in user_tags(revision) if digest(key, _FINGERPRINT) in prints]
