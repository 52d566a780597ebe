"""What a stack operation does to single resources: create, update, replace, revert and delete."""

from dataclasses import replace
from typing import Any

import simpy

from cfn_rollout.runtime.values import TemplateError, stringified
from cfn_rollout.sandbox.clock import Process
from cfn_rollout.sandbox.cloudformation.journal import Garbage, Journal, Touch
from cfn_rollout.sandbox.cloudformation.ordering import in_order
from cfn_rollout.sandbox.cloudformation.request import DeployRequest, Region
from cfn_rollout.sandbox.cloudformation.scope import StackScope
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack, StackEvent
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.templates import nested

_FAILURES = (ResourceFailed, ServiceError, TemplateError)


class Resources:
    def __init__(self, region: Region, stack: Stack, scope: StackScope) -> None:
        self._region, self._clock, self.stack, self._scope = region, region.clock, stack, scope
        # What the deploy under way has done. It goes into the journal when that deploy ends.
        self.attempt: dict[str, Touch] = {}
        self.journal = Journal()
        self.journal.failed = {name for name, status in stack.resource_statuses.items() if status == "UPDATE_FAILED"}
        # To be deleted in the next cleanup.
        self.garbage: list[Garbage] = []

    def apply(self, request: DeployRequest, name: str) -> Process[bool]:
        before = self.stack.resources.get(name)
        verb = "UPDATE" if before else "CREATE"
        wanted = Deployed(name, request.template.resources[name]["Type"], {})
        wanted = replace(wanted, physical_id=before.physical_id) if before else wanted
        try:
            wanted = self._wanted(request, name)
            # CloudFormation enters every nested stack, since its template may have changed.
            if before and _same(before, wanted) and name not in self.journal.failed and not wanted.child:
                self.stack.resources[name] = replace(wanted, attributes=before.attributes)
                self.attempt[name] = Touch(before, self.stack.resources[name])
                return True
            yield self._clock.sleep(1)
            yield from self._create_or_update(request, before, wanted)
        except simpy.Interrupt:
            if name in self.attempt:
                self._event(wanted, f"{verb}_FAILED", f"Resource {'update' if before else 'creation'} cancelled")
            return False
        except _FAILURES as error:
            self._note_failure(name, error)
            if before is None and isinstance(error, ResourceFailed) and error.physical_id:
                wanted = replace(wanted, physical_id=error.physical_id)
            self._event(wanted, f"{verb}_FAILED", str(error))
        else:
            return True
        if request.disable_rollback and self._region.behaviour.failed_resource_rolls_back:
            yield from self._revert_alone(name)
        return False

    def revert(self, good: DeployRequest, name: str) -> Process[bool]:
        behaviour, resources, touch = self._region.behaviour, self.stack.resources, self.journal.touches.get(name)
        restored = resources[name] = touch.before if touch and touch.before else resources[name]
        kind = self._region.type_of(self.stack, restored)
        current = touch.after if touch else restored
        if touch and touch.is_replacement and not (kind.is_custom and behaviour.reverse_update_after_new_id):
            self.garbage.append(self._undone(self.journal.touches.pop(name).after))
            if kind.is_custom and current.attributes and not behaviour.attributes_go_back:
                resources[name] = replace(restored, attributes=current.attributes)
            return True
        was_reached = not _same(current, restored) or bool(touch and (name in self.journal.failed or current.child))
        if not (was_reached or (behaviour.rollback_calls_unreached and kind.is_custom)):
            return True
        wanted = restored
        try:
            wanted = self._wanted(good, name) if behaviour.rollback_resolves_anew or not was_reached else restored
            if not was_reached and _same(wanted, current):
                return True
            yield self._clock.sleep(1)
            self._event(wanted, "UPDATE_IN_PROGRESS")
            result = yield from kind.update(self.stack, current, wanted)
        except _FAILURES as error:
            self.journal.touches.setdefault(name, Touch(restored, current))
            self._event(wanted, "UPDATE_FAILED", str(error))
            return False
        self.journal.touches.pop(name, None)
        resources[name] = _with(wanted, result)
        left_behind = {each.physical_id: each for each in (restored, current) if each.physical_id != result.physical_id}
        self.garbage += [self._undone(each) for each in left_behind.values() if result.new_id_replaces]
        self._event(resources[name], "UPDATE_COMPLETE", note=result.note)
        return True

    def collect(self, tries: int) -> Process[bool]:
        garbage, self.garbage = self.garbage, []
        dependants = {
            index: [
                other
                for other, (user, _) in enumerate(garbage)
                if old.logical_id in user.after and user.logical_id not in old.after
            ]
            for index, (old, _) in enumerate(garbage)
        }
        unreached = dict(enumerate(garbage))
        is_done = yield from in_order(self._clock.env, dependants, lambda at: self._delete(*unreached.pop(at), tries))
        # What a failed Delete held up is still the stack's.
        self.garbage += unreached.values()
        return is_done

    def _revert_alone(self, name: str) -> Process[None]:
        """Takes a failed Update back, though the stack does not roll back."""
        touch = self.attempt.get(name)
        if touch is None or touch.before is None or touch.is_replacement or touch.after.child:
            return
        before, kind = touch.before, self._region.type_of(self.stack, touch.before)
        try:
            yield self._clock.sleep(1)
            self._event(before, "UPDATE_ROLLBACK_IN_PROGRESS")
            result = yield from kind.update(self.stack, touch.after, before)
        except (simpy.Interrupt, *_FAILURES) as error:
            reason = "Resource update cancelled" if isinstance(error, simpy.Interrupt) else str(error)
            self._event(before, "UPDATE_ROLLBACK_FAILED", reason)
            return
        restored = self.stack.resources[name] = _with(before, result)
        self.attempt[name] = Touch(before, restored, _is_replaced(before, result))
        self._event(restored, "UPDATE_ROLLBACK_COMPLETE", note=result.note)

    def _create_or_update(self, request: DeployRequest, before: Deployed | None, wanted: Deployed) -> Process[None]:
        stack, kind = self.stack, self._region.type_of(self.stack, wanted)
        refusal = ResourceFailed(
            "Replacement type updates not supported on stack with disable-rollback.", changed_nothing=True
        )
        replacing = before is not None and kind.replaces(before, wanted)
        if replacing and request.disable_rollback:
            raise refusal
        is_new = before is None or replacing
        # A custom resource whose Create is cut short gets a Delete with an id that CloudFormation makes up.
        invented = f"{stack.name}-{wanted.logical_id[:60]}-{len(stack.events)}" if kind.is_custom else ""
        after = replace(wanted, physical_id=invented) if is_new else wanted
        touch = self.attempt[wanted.logical_id] = Touch(before, after, replacing, is_unfinished=True)
        self._event(wanted, f"{'UPDATE' if before else 'CREATE'}_IN_PROGRESS")
        result = yield from (
            kind.update(stack, before, wanted) if before and not replacing else kind.create(stack, wanted)
        )
        touch.after, touch.is_replacement = _with(wanted, result), bool(before and _is_replaced(before, result))
        if touch.is_replacement and request.disable_rollback and self._region.behaviour.new_id_counts_as_replacement:
            raise refusal
        stack.resources[wanted.logical_id], touch.is_unfinished = touch.after, False
        self._event(touch.after, f"{'UPDATE' if before else 'CREATE'}_COMPLETE", note=result.note)

    def _note_failure(self, name: str, error: Exception) -> None:
        touch = self.attempt.get(name)
        if touch is None or not isinstance(error, ResourceFailed):
            return
        if error.changed_nothing and not touch.is_replacement:
            del self.attempt[name]
        elif error.physical_id and error.physical_id != touch.after.physical_id:
            touch.after, touch.is_replacement = (
                replace(touch.after, physical_id=error.physical_id),
                touch.before is not None,
            )

    def _wanted(self, request: DeployRequest, name: str) -> Deployed:
        template, declared = request.template, request.template.resources[name]
        before = self.stack.resources.get(name)
        wanted = Deployed(
            logical_id=name,
            type=str(declared["Type"]),
            properties=template.resolve(declared.get("Properties") or {}, self._scope),
            physical_id=before.physical_id if before else "",
            deletion_policy=template.resolve(declared.get("DeletionPolicy", "Delete")),
            replace_policy=template.resolve(declared.get("UpdateReplacePolicy", "Delete")),
            after=template.after[name],
            child=request.children.get(nested.location(declared) or ""),
        )
        if wanted.type in nested.TYPES and not wanted.child:
            self._region.assume(f"The nested stack {name} is not rehearsed: its template is not on disk.")
        if not isinstance(wanted.properties, dict):
            raise TemplateError("Properties is not a map.")
        return (
            replace(wanted, tags=request.tags) if self._region.type_of(self.stack, wanted).takes_stack_tags else wanted
        )

    def _delete(self, old: Deployed, policy: str, tries: int) -> Process[bool]:
        if policy in ("Retain", "RetainExceptOnCreate"):
            self._event(old, "DELETE_SKIPPED")
            return True
        for _ in range(tries if old.physical_id else 0):
            yield self._clock.sleep(1)
            self._event(old, "DELETE_IN_PROGRESS")
            try:
                yield from self._region.type_of(self.stack, old).delete(self.stack, old)
            except _FAILURES as error:
                self._event(old, "DELETE_FAILED", str(error))
                continue
            self._event(old, "DELETE_COMPLETE")
            return True
        if old.physical_id and tries == 1:
            self.garbage.append((old, policy))
            return False
        # Cleanup abandons what it cannot delete, and goes on.
        return True

    def _event(self, resource: Deployed, status: str, reason: str = "", note: str = "") -> None:
        about = (resource.logical_id, resource.type, status, reason, resource.physical_id)
        self.stack.record(StackEvent(self._clock.now(), *about, note, resource.properties))

    def close_journal(self, *, succeeded: bool = False) -> None:
        accounted_for = [*self.stack.resources.values(), *(old for old, _ in self.garbage)]
        self.garbage += self.journal.leftovers(accounted_for, succeeded=succeeded)
        self.journal = Journal()

    def discard_created(self) -> None:
        for name in [name for name, touch in self.journal.touches.items() if touch.before is None]:
            made = self.journal.touches.pop(name).after
            self.stack.resources.pop(name, None)
            self.garbage.append((made, _policy_on_create(made)))

    def _undone(self, replacement: Deployed) -> Garbage:
        obeys = self._region.behaviour.rollback_obeys_deletion_policy
        return replacement, _policy_on_create(replacement) if obeys else "Delete"


def _policy_on_create(made: Deployed) -> str:
    return "Delete" if made.deletion_policy == "RetainExceptOnCreate" else made.deletion_policy


def _is_replaced(before: Deployed, result: Result) -> bool:
    return result.new_id_replaces and result.physical_id != before.physical_id


def _same(one: Deployed, other: Deployed) -> bool:
    return bool(_comparable(one) == _comparable(other))


def _comparable(resource: Deployed) -> Any:
    return stringified(resource.properties), resource.tags


def _with(resource: Deployed, result: Result) -> Deployed:
    return replace(resource, physical_id=result.physical_id, attributes=result.attributes)
