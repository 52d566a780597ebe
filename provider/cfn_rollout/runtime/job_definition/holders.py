"""What holds a revision: how a text names one, and which revisions must therefore stay. Pure."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from cfn_rollout.runtime.job_definition.ownership import Revision

# How long Step Functions may take to list an execution.
LISTING_LAG = 300

_WORD = re.compile(r"([\w-]+)(?=(?::([0-9]{1,10})(?!\w|\.[0-9]))?)", re.ASCII)
# JSON within JSON doubles the backslashes.
_ESCAPE = re.compile(r"\\+(?:u([0-9A-Fa-f]{4})|[bfnrt])")


@dataclass(frozen=True)
class Holds:
    """What a search has found."""

    # The job definitions that it looks for.
    names: tuple[str, ...]
    began: float
    # The ARNs of the holders, by name:revision.
    by_revision: dict[str, list[str]] = field(default_factory=dict)
    # The job definitions that a state machine names, with whatever revision.
    in_state_machines: tuple[str, ...] = ()
    # Why the search did not get to its end.
    failure: str = ""

    def of(self, revision: Revision) -> list[str]:
        return self.by_revision.get(f"{revision.name}:{revision.number}", [])

    def may_be_unlisted(self, revision: Revision, released_at: float | None) -> bool:
        """Whether an execution on it could be too new to show."""
        return revision.name in self.in_state_machines and (released_at or 0) > self.began - LISTING_LAG

    def spares(self, revision: Revision, released_at: float | None) -> bool:
        is_unknown = bool(self.failure) or revision.name not in self.names
        return is_unknown or bool(self.of(revision)) or self.may_be_unlisted(revision, released_at)

    def without(self, holders: Collection[str]) -> "Holds":
        kept = {key: [each for each in arns if each not in holders] for key, arns in self.by_revision.items()}
        return replace(self, by_revision=kept)

    def brief(self) -> "Holds":
        """One holder is reason enough, and thousands would not fit into the waiter's payload."""
        return replace(self, by_revision={key: arns[:1] for key, arns in self.by_revision.items()})


def mentions(text: str, names: Collection[str]) -> set[str]:
    """Each of `names` that stands in the text as a whole word, and each name:revision. An ARN ends in one of those."""
    if not any(name in text for name in names) and "\\u" not in text:
        return set()
    unescaped = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    found = [(name, number) for each in {text, unescaped} for name, number in _WORD.findall(each) if name in names]
    return {name for name, _ in found} | {f"{name}:{int(number)}" for name, number in found if number}


def in_words(holders: Iterable[str], most: int = 3) -> str:
    """ARNs without their account and region."""
    short = [each.split(":", 5)[-1] for each in holders]
    return ", ".join(short[:most]) + (f" and {len(short) - most} more" if len(short) > most else "")
