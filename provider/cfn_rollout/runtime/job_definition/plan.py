"""The changes that one request makes in Batch. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Origin, Revision


@dataclass(frozen=True)
class Retag:
    arn: str
    put: Mapping[str, str]
    remove: Sequence[str] = ()


@dataclass(frozen=True)
class Registration:
    name: str
    # Its nonce is drawn when the call is made.
    origin: Origin
    tags: Mapping[str, str]
    # The revision to copy. Without one, the template's definition is registered.
    copy_of: str | None = None


@dataclass(frozen=True)
class Plan:
    """Applied in the order of these fields."""

    retags: Sequence[Retag] = ()
    register: Registration | None = None
    deregister: Sequence[ManagedRevision] = ()
    # The revision to answer with, unless it is the one being registered.
    answer: str | None = None
    # The name of something that is due, but must stay if it is held. Search, then decide again.
    search_for: str | None = None
    spared: Sequence[ManagedRevision] = ()
    warnings: tuple[str, ...] = ()

    def leaves(self, revisions: Iterable[Revision]) -> list[Revision]:
        """Those that stay ACTIVE, with the tags that they will have."""
        gone = {each.arn for each in self.deregister}
        left = {each.arn: each for each in revisions if each.arn not in gone}
        for change in (each for each in self.retags if each.arn in left):
            kept = {key: value for key, value in left[change.arn].tags.items() if key not in change.remove}
            left[change.arn] = replace(left[change.arn], tags={**kept, **change.put})
        return list(left.values())


def retag(revision: Revision, put: Mapping[str, str], remove: Sequence[str] = ()) -> list[Retag]:
    changed = {key: value for key, value in put.items() if revision.tags.get(key) != value}
    return [Retag(revision.arn, changed, remove)] if changed or remove else []
