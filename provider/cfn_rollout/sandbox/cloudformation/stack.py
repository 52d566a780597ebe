"""A stack's state, and the one interface of native and custom resource types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from cfn_rollout.runtime.resource_types import STACK
from cfn_rollout.sandbox.clock import Process
from cfn_rollout.templates.nested import TemplateFile


@dataclass(frozen=True)
class Deployed:
    logical_id: str
    type: str
    properties: Mapping[str, Any]
    # The stack's tags, for a type that takes them.
    tags: Mapping[str, str] = field(default_factory=dict)
    physical_id: str = ""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    deletion_policy: str = "Delete"
    replace_policy: str = "Delete"
    # All that it depends on, directly or not.
    after: frozenset[str] = frozenset()
    # A nested stack's template, if it is on disk.
    child: TemplateFile | None = None


@dataclass(frozen=True)
class StackEvent:
    at: float
    logical_id: str
    type: str
    status: str
    reason: str = ""
    physical_id: str = ""
    # The Reason of a SUCCESS answer, which AWS shows to nobody.
    note: str = ""
    # Those that the operation is heading for.
    properties: Mapping[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class StackState:
    """What DescribeStacks shows from one change of status to the next."""

    since: float
    status: str
    updated: float | None
    deleted: float | None
    tags: Mapping[str, str]
    disable_rollback: bool


@dataclass
class Stack:
    id: str
    name: str
    created: float
    status: str = "CREATE_IN_PROGRESS"
    updated: float | None = None
    deleted: float | None = None
    root_id: str | None = None
    parent_id: str | None = None
    # The logical ids that lead from the root to a nested stack.
    path: tuple[str, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    # As GetTemplate and DescribeStacks show them.
    templates: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    parameters: list[dict[str, str]] = field(default_factory=list)
    resources: dict[str, Deployed] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    exports: dict[str, Any] = field(default_factory=dict)
    # The names that any of its templates has meant to export, failed deploys included.
    declared_exports: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    events: list[StackEvent] = field(default_factory=list)
    disable_rollback: bool = False
    is_express: bool = False
    history: list[StackState] = field(default_factory=list)
    # That of each logical id's latest event.
    resource_statuses: dict[str, str] = field(default_factory=dict)
    # Those that an update has dropped, until its cleanup has deleted them.
    removed: dict[str, Deployed] = field(default_factory=dict)

    def state(self, since: float) -> StackState:
        return StackState(since, self.status, self.updated, self.deleted, dict(self.tags), self.disable_rollback)

    def enter(self, at: float, status: str, reason: str = "") -> None:
        self.status = status
        self.history.append(self.state(at))
        self.events.append(StackEvent(at, self.name, STACK, status, reason, self.id))

    def record(self, event: StackEvent) -> None:
        self.events.append(event)
        if event.status in ("DELETE_COMPLETE", "DELETE_SKIPPED", "DELETE_FAILED"):
            self.removed.pop(event.logical_id, None)
        current = self.resources.get(event.logical_id)
        # The cleanup of what a resource replaced is not that resource's status.
        if not (current and event.status.startswith("DELETE") and event.physical_id != current.physical_id):
            self.resource_statuses[event.logical_id] = event.status


@dataclass(frozen=True)
class Result:
    physical_id: str
    attributes: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    # False where a new id needs no Delete of the old one.
    new_id_replaces: bool = True


class ResourceFailed(Exception):
    def __init__(self, reason: str, physical_id: str | None = None, *, changed_nothing: bool = False) -> None:
        super().__init__(reason)
        self.physical_id = physical_id
        # Refused out of hand, so that there is nothing to roll back.
        self.changed_nothing = changed_nothing


class ResourceType(Protocol):
    """Each operation is a simpy process, and raises ResourceFailed or ServiceError."""

    is_custom: bool
    takes_stack_tags: bool

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        """Whether the change is known beforehand to need a new resource."""

    def create(self, stack: Stack, new: Deployed) -> Process[Result]: ...

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]: ...

    def delete(self, stack: Stack, old: Deployed) -> Process[None]: ...
