"""What CloudFormation says of the stacks that registered revisions. A revision's tags can be out of date."""

import functools
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.live import stack as live_stack
from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Owner
from cfn_rollout.runtime.resource_types import STACK

_GONE = "DELETE_COMPLETE"
# How long CloudFormation lists a deleted stack.
_LISTED_FOR = 90 * 86400


@dataclass(frozen=True)
class Registrant:
    """A stack that registered revisions. The default is a stack that is gone."""

    name: str = ""
    # The ARN that each resource holds, by the hash of its logical id.
    held: Mapping[str, str] = field(default_factory=dict)
    # Why it may yet take a revision back. Empty when it is at rest.
    unsettled: str = ""
    # Why it could not be read.
    not_checked: str = ""
    # When it let go of each revision that is still marked as held, where its events tell.
    left_at: Mapping[str, float] = field(default_factory=dict)
    # For the others: the time after which it has let go of nothing, if that is known.
    quiet_since: float | None = None
    # The other stack that has imported a revision, by ARN.
    imported_by: Mapping[str, str] = field(default_factory=dict)


def uuid_of(stack_id: str) -> str:
    return Owner.of(stack_id, "").stack


def held_in(stack_id: str, physical_ids: Mapping[str, str]) -> dict[str, str]:
    """As Registrant.held has them."""
    return {Owner.of(stack_id, name).resource: each for name, each in physical_ids.items() if ownership.from_arn(each)}


class Stacks:
    """Reads each stack once. Make it after reading the revisions, so that it is never the older of the two."""

    def __init__(self, cloudformation: Any) -> None:
        self._client = cloudformation
        self._registrants: dict[str, Registrant] = {}

    def family(self, name: str) -> dict[str, list[str]]:
        """By uuid, a stack and those nested in it, with the definitions that each holds. Empty if there is none."""
        stack = live_stack.describe(self._client, name)
        if stack is None or stack.status == _GONE:
            named = [each for each in self._summaries.values() if name in (each["StackName"], each["StackId"])]
            return {uuid: [] for each in named for uuid in self._with_descendants(each["StackId"])}
        resources = live_stack.resources(self._client, stack).values()
        revisions = (ownership.from_arn(each.physical_id) for each in resources)
        found = {uuid_of(stack.id): [revision.name for revision in revisions if revision]}
        for each in resources:
            if each.type == STACK:
                found |= self.family(each.physical_id)
        return found

    def registrant(self, uuid: str, revisions: Sequence[ManagedRevision], *, is_pruning: bool) -> Registrant:
        """`revisions` are that stack's. Imports cost a call each, so released ones are looked up only for a prune."""
        try:
            registrant = self._registrant(uuid)
            if registrant.unsettled or registrant.not_checked:
                return registrant
            loose = [each for each in revisions if each.arn not in registrant.held.values()]
            left_behind = [each.arn for each in loose if each.is_current]
            importers = {each.arn: self.stack_with(each.arn) for each in loose if each.is_current or is_pruning}
            registrant = replace(registrant, imported_by={arn: name for arn, name in importers.items() if name})
            if uuid not in self._summaries:
                # Its "importer" may be the stack itself, too new to be listed.
                return replace(registrant, quiet_since=None if registrant.imported_by else time.time() - _LISTED_FOR)
            return self._with_dates(registrant, uuid, left_behind) if left_behind else registrant
        except (ClientError, BotoCoreError) as error:
            self._registrants[uuid] = Registrant(not_checked=aws.describe_error(error))
            return self._registrants[uuid]

    @functools.cached_property
    def _summaries(self) -> dict[str, Mapping[str, Any]]:
        """By uuid. Deleted stacks stay in the list for 90 days."""
        pages = self._client.get_paginator("list_stacks").paginate()
        return {uuid_of(each["StackId"]): each for page in pages for each in page["StackSummaries"]}

    def _with_descendants(self, stack_id: str) -> Iterator[str]:
        yield uuid_of(stack_id)
        for each in self._summaries.values():
            if each.get("ParentId") == stack_id:
                yield from self._with_descendants(each["StackId"])

    def _registrant(self, uuid: str) -> Registrant:
        if uuid not in self._registrants:
            summary = self._summaries.get(uuid)
            self._registrants[uuid] = self._read(summary) if summary else Registrant()
        return self._registrants[uuid]

    def _read(self, summary: Mapping[str, Any]) -> Registrant:
        stack = live_stack.describe(self._client, summary["StackId"])
        if stack is None or stack.status == _GONE:
            return Registrant(summary["StackName"])
        resources = live_stack.resources(self._client, stack) if stack.is_deployed else {}
        held = held_in(stack.id, {name: each.physical_id for name, each in resources.items()})
        # A deploy may have begun meanwhile. And a nested stack that looks done still rolls back with its root.
        later = [live_stack.describe(self._client, each) for each in (stack.id, summary.get("RootId")) if each]
        busy = (f"{s.name} is {s.status}" for s in (stack, *later) if s and not s.status.endswith("_COMPLETE"))
        return Registrant(stack.name, held, next(busy, ""))

    def stack_with(self, arn: str) -> str:
        """The name of a stack whose resource has this revision, or may get it back."""
        try:
            resources = self._client.describe_stack_resources(PhysicalResourceId=arn)["StackResources"]
        except ClientError as error:
            if aws.error_code(error) == "ValidationError" and "does not exist" in str(error):
                return ""
            raise
        # The reply is cut at 100 resources, so it tells only which stack to read.
        for uuid in {uuid_of(each["StackId"]) for each in resources}:
            other, is_too_new_to_be_listed = self._registrant(uuid), uuid not in self._summaries
            if is_too_new_to_be_listed or other.unsettled or other.not_checked or arn in other.held.values():
                return str(resources[0]["StackName"])
        return ""

    def _with_dates(self, registrant: Registrant, uuid: str, arns: Collection[str]) -> Registrant:
        """Batch keeps no dates. Without a skipped or failed Delete, the stack's last event is the safe guess."""
        stack = live_stack.describe(self._client, self._summaries[uuid]["StackId"])
        found: dict[str, float | None] = {}
        latest = 0.0
        for event in live_stack.events(self._client, stack) if stack else ():
            at, arn = event["Timestamp"].timestamp(), event.get("PhysicalResourceId", "")
            latest = max(latest, at)
            if arn in arns:
                found.setdefault(arn, at if event["ResourceStatus"].startswith("DELETE") else None)
            if len(found) == len(arns):
                break
        return replace(registrant, left_at={arn: at for arn, at in found.items() if at}, quiet_since=latest or None)
