"""One stack's life: create, update, replace, clean up, roll back, cancel and delete."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import simpy

from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.journal import Garbage, Journal, Touch
from cfn_rollout.sandbox.cloudformation.ordering import in_order
from cfn_rollout.sandbox.cloudformation.scope import StackScope
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, ResourceType, Result, Stack, StackEvent
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.cloudformation.values import TemplateError, stringified
from cfn_rollout.sandbox.readings import Readings
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.templates import nested

_CLEANUP_TRIES = 3
_READY = ("CREATE_COMPLETE", "CREATE_FAILED", "UPDATE_COMPLETE", "UPDATE_FAILED", "UPDATE_ROLLBACK_COMPLETE")
_FAILURES = (ResourceFailed, ServiceError, TemplateError)


@dataclass(frozen=True)
class DeployRequest:
    template: Template
    tags: Mapping[str, str] = field(default_factory=dict)
    # As if one more resource, which depends on all others, failed.
    fail_at_end: bool = False
    cancel_after: float | None = None
    disable_rollback: bool = False
    # The template before any transform.
    submitted: Mapping[str, Any] = field(default_factory=dict)
    # The templates of its nested stacks, by location.
    children: Mapping[str, nested.TemplateFile] = field(default_factory=dict)


@dataclass(frozen=True)
class Region:
    """What stacks share."""

    clock: Clock
    readings: Readings
    stacks: list[Stack]
    type_of: Callable[[Stack, Deployed], ResourceType]
    assume: Callable[[str], None]
    clean_up_children: Callable[[Stack], Process[None]]


class Lifecycle:
    def __init__(self, region: Region, stack: Stack, last_deploy: DeployRequest | None = None) -> None:
        self._region, self._clock, self.stack = region, region.clock, stack
        self._scope = StackScope(stack, region.stacks, region.assume)
        self._good = last_deploy
        # An update that has succeeded, and stands once its cleanup begins.
        self._pending: DeployRequest | None = None
        # What the deploy under way has done. It goes into the journal when that deploy ends.
        self._attempt: dict[str, Touch] = {}
        self._journal = Journal()
        self._journal.failed = {name for name, status in stack.resource_statuses.items() if status == "UPDATE_FAILED"}
        # To be deleted in the next cleanup.
        self._garbage: list[Garbage] = []

    def check(self, request: DeployRequest) -> None:
        """What CloudFormation refuses before it starts."""
        if self.stack.events and self.stack.status not in _READY:
            raise TemplateError(f"Stack {self.stack.name} is in {self.stack.status} state and can not be updated.")
        self.check_types(request.template)

    def check_types(self, template: Template) -> None:
        for name, declared in template.resources.items():
            if name in self.stack.resources and self.stack.resources[name].type != declared["Type"]:
                raise TemplateError(
                    f"Resources.{name}: Update of resource type is not permitted. Use a new logical id."
                )

    def deploy(self, request: DeployRequest) -> Process[None]:
        verb = "UPDATE" if self.stack.events else "CREATE"
        problem = yield from self._go_forward(request, verb)
        if problem is None:
            yield from self._succeed(request, verb)
            if verb == "UPDATE":
                yield from self.clean_up()
        elif request.disable_rollback:
            yield from self._enter(f"{verb}_FAILED", problem)
        else:
            yield self._clock.sleep(1)
            yield from self._roll_back(problem)

    def advance(self, request: DeployRequest, cancel: simpy.Event) -> Process[bool]:
        """A nested stack's deploy, as far as it goes without its parent. Whether it succeeded."""
        verb = "UPDATE" if self.stack.events else "CREATE"
        problem = yield from self._go_forward(request, verb, cancel)
        if problem is None:
            yield from self._succeed(request, verb)
            return True
        failed = [name for name, status in self.stack.resource_statuses.items() if status.endswith("_FAILED")]
        reason = problem or f"The following resource(s) failed to {verb.lower()}: [{', '.join(failed)}]."
        if verb == "CREATE" or request.disable_rollback or self._good is None:
            yield from self._enter(f"{verb}_FAILED", reason)
        else:
            yield from self._begin_rollback(self._good, "Initiated by parent stack" if cancel.triggered else reason)
        return False

    def undo(self, reason: str) -> Process[bool]:
        """Rolls an update back, up to its cleanup. Whether that worked."""
        good, self._pending = self._good, None
        if good is None or self.stack.status.endswith(("_COMPLETE", "ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")):
            # A nested stack that the update never got to change, or that is back already.
            return True
        self._discard_created()
        if self.stack.status != "UPDATE_ROLLBACK_IN_PROGRESS":
            yield from self._begin_rollback(good, reason)
        if not (yield from in_order(self._clock.env, good.template.needs, lambda name: self._revert(good, name))):
            yield from self._enter("UPDATE_ROLLBACK_FAILED")
            return False
        self._close_journal()
        if self.stack.parent_id:
            # The parent's rollback goes on with these outputs.
            self._publish(good.template)
        yield from self._enter("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        return True

    def clean_up(self) -> Process[None]:
        """Ends an update or its rollback."""
        if self._pending:
            self._commit(self._pending)
        yield from self._region.clean_up_children(self.stack)
        yield from self._collect(_CLEANUP_TRIES)
        if self._good and "ROLLBACK" in self.stack.status:
            self._publish(self._good.template)
        yield from self._enter(self.stack.status.removesuffix("_CLEANUP_IN_PROGRESS"))

    def _go_forward(self, request: DeployRequest, verb: str, cancel: simpy.Event | None = None) -> Process[str | None]:
        """None if all went well. Otherwise the cause, which is empty where a resource's event gives it."""
        stack, env = self.stack, self._clock.env
        stack.updated = self._clock.now() if stack.events else None
        stack.tags, stack.disable_rollback = request.tags, request.disable_rollback
        self._show(request)
        self._attempt, self._scope.imports = {}, set()
        yield from self._enter(f"{verb}_IN_PROGRESS")
        cancel = cancel or (env.event() if request.cancel_after is None else env.timeout(request.cancel_after))
        deployed = yield from in_order(
            env,
            request.template.needs,
            lambda name: self._apply(request, name),
            cancel,
            failure_cancels=not request.disable_rollback,
        )
        self._journal.add(self._attempt)
        if not deployed:
            return "The deploy was cancelled." if cancel.processed else ""
        return "The deploy was made to fail." if request.fail_at_end else self._publish(request.template) or None

    def roll_back(self) -> Process[None]:
        if self.stack.status not in ("CREATE_FAILED", "UPDATE_FAILED"):
            raise TemplateError(f"Stack {self.stack.name} is in {self.stack.status} state and can not be rolled back.")
        return self._roll_back("User Initiated")

    def skip(self, name: str) -> None:
        """Takes a resource whose rollback failed for rolled back."""
        self.stack.resources[name] = self._journal.touches.pop(name).before or self.stack.resources[name]

    def continue_rollback(self) -> Process[None]:
        return self._roll_back("")

    def delete(self) -> Process[None]:
        self.stack.deleted = self._clock.now()
        yield from self._enter("DELETE_IN_PROGRESS")
        self._garbage += [(resource, resource.deletion_policy) for resource in self.stack.resources.values()]
        self._close_journal()
        self.stack.resources, self.stack.exports, self.stack.imports = {}, {}, set()
        yield from self._enter("DELETE_COMPLETE" if (yield from self._collect(tries=1)) else "DELETE_FAILED")

    def _apply(self, request: DeployRequest, name: str) -> Process[bool]:
        before = self.stack.resources.get(name)
        verb = "UPDATE" if before else "CREATE"
        wanted = Deployed(name, request.template.resources[name]["Type"], {})
        wanted = replace(wanted, physical_id=before.physical_id) if before else wanted
        try:
            wanted = self._wanted(request, name)
            # CloudFormation enters every nested stack, since its template may have changed.
            if before and _same(before, wanted) and name not in self._journal.failed and not wanted.child:
                self.stack.resources[name] = replace(wanted, attributes=before.attributes)
                self._attempt[name] = Touch(before, self.stack.resources[name])
                return True
            yield self._clock.sleep(1)
            yield from self._create_or_update(request, before, wanted)
        except simpy.Interrupt:
            if name in self._attempt:
                self._event(wanted, f"{verb}_FAILED", f"Resource {'update' if before else 'creation'} cancelled")
            return False
        except _FAILURES as error:
            self._note_failure(name, error)
            if before is None and isinstance(error, ResourceFailed) and error.physical_id:
                wanted = replace(wanted, physical_id=error.physical_id)
            self._event(wanted, f"{verb}_FAILED", str(error))
        else:
            return True
        if request.disable_rollback and self._region.readings.failed_resource_rolls_back:
            yield from self._revert_alone(name)
        return False

    def _revert_alone(self, name: str) -> Process[None]:
        """Takes a failed Update back, though the stack does not roll back."""
        touch = self._attempt.get(name)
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
        self._attempt[name] = Touch(before, restored, _is_replaced(before, result))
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
        touch = self._attempt[wanted.logical_id] = Touch(before, after, replacing, is_unfinished=True)
        self._event(wanted, f"{'UPDATE' if before else 'CREATE'}_IN_PROGRESS")
        result = yield from (
            kind.update(stack, before, wanted) if before and not replacing else kind.create(stack, wanted)
        )
        touch.after, touch.is_replacement = _with(wanted, result), bool(before and _is_replaced(before, result))
        if touch.is_replacement and request.disable_rollback and self._region.readings.new_id_counts_as_replacement:
            raise refusal
        stack.resources[wanted.logical_id], touch.is_unfinished = touch.after, False
        self._event(touch.after, f"{'UPDATE' if before else 'CREATE'}_COMPLETE", note=result.note)

    def _note_failure(self, name: str, error: Exception) -> None:
        touch = self._attempt.get(name)
        if touch is None or not isinstance(error, ResourceFailed):
            return
        if error.changed_nothing and not touch.is_replacement:
            del self._attempt[name]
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

    def _publish(self, template: Template) -> str:
        """Sets outputs and exports, or says why it cannot."""
        try:
            outputs = {
                name: template.resolve(output.get("Value"), self._scope) for name, output in template.outputs.items()
            }
            exports = {
                str(template.resolve(output["Export"], self._scope)["Name"]): outputs[name]
                for name, output in template.outputs.items()
                if "Export" in output
            }
        except (TemplateError, LookupError, TypeError) as error:
            return f"Outputs: {error}"
        for export, value in self.stack.exports.items():
            for user in self._region.stacks:
                if export in user.imports and exports.get(export) != value:
                    return f"Cannot update export {export} as it is in use by {user.name}."
        self.stack.outputs, self.stack.exports, self.stack.imports = outputs, exports, self._scope.imports
        return ""

    def _succeed(self, request: DeployRequest, verb: str) -> Process[None]:
        if verb == "UPDATE" and self.stack.parent_id:
            self._pending = request
        else:
            self._commit(request)
        yield from self._enter("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS" if verb == "UPDATE" else "CREATE_COMPLETE")

    def _commit(self, request: DeployRequest) -> None:
        self._good, self._pending = request, None
        self._close_journal(succeeded=True)
        removed = [
            self.stack.resources.pop(name)
            for name in list(self.stack.resources)
            if name not in request.template.resources
        ]
        self._garbage += [(old, old.deletion_policy) for old in removed]

    def _close_journal(self, *, succeeded: bool = False) -> None:
        accounted_for = [*self.stack.resources.values(), *(old for old, _ in self._garbage)]
        self._garbage += self._journal.leftovers(accounted_for, succeeded=succeeded)
        self._journal = Journal()

    def _roll_back(self, reason: str) -> Process[None]:
        if self._good:
            if (yield from self.undo(reason)):
                yield from self.clean_up()
            return
        self._note_rollback()
        self._discard_created()
        self._close_journal()
        yield from self._enter("ROLLBACK_IN_PROGRESS", reason)
        yield from self._enter("ROLLBACK_COMPLETE" if (yield from self._collect(tries=1)) else "ROLLBACK_FAILED")

    def _begin_rollback(self, good: DeployRequest, reason: str) -> Process[None]:
        self._note_rollback()
        self.stack.tags = good.tags
        self._show(good)
        yield from self._enter("UPDATE_ROLLBACK_IN_PROGRESS", reason)

    def _note_rollback(self) -> None:
        if self._region.readings.rollback_moves_last_updated:
            self.stack.updated = self._clock.now()

    def _discard_created(self) -> None:
        for name in [name for name, touch in self._journal.touches.items() if touch.before is None]:
            made = self._journal.touches.pop(name).after
            self.stack.resources.pop(name, None)
            self._garbage.append(
                (made, "Delete" if made.deletion_policy == "RetainExceptOnCreate" else made.deletion_policy)
            )

    def _revert(self, good: DeployRequest, name: str) -> Process[bool]:
        readings, resources, touch = self._region.readings, self.stack.resources, self._journal.touches.get(name)
        restored = resources[name] = touch.before if touch and touch.before else resources[name]
        kind = self._region.type_of(self.stack, restored)
        current = touch.after if touch else restored
        if touch and touch.is_replacement and not (kind.is_custom and readings.reverse_update_after_new_id):
            self._garbage.append((self._journal.touches.pop(name).after, "Delete"))
            return True
        was_reached = not _same(current, restored) or bool(touch and (name in self._journal.failed or current.child))
        if not (was_reached or (readings.rollback_calls_unreached and kind.is_custom)):
            return True
        wanted = restored
        try:
            wanted = self._wanted(good, name) if readings.rollback_resolves_anew or not was_reached else restored
            if not was_reached and _same(wanted, current):
                return True
            yield self._clock.sleep(1)
            self._event(wanted, "UPDATE_IN_PROGRESS")
            result = yield from kind.update(self.stack, current, wanted)
        except _FAILURES as error:
            self._journal.touches.setdefault(name, Touch(restored, current))
            self._event(wanted, "UPDATE_FAILED", str(error))
            return False
        self._journal.touches.pop(name, None)
        resources[name] = _with(wanted, result)
        left_behind = {each.physical_id: each for each in (restored, current) if each.physical_id != result.physical_id}
        self._garbage += [(each, "Delete") for each in left_behind.values() if result.new_id_replaces]
        self._event(resources[name], "UPDATE_COMPLETE", note=result.note)
        return True

    def _collect(self, tries: int) -> Process[bool]:
        garbage, self._garbage = self._garbage, []
        dependants = {
            index: [
                other
                for other, (user, _) in enumerate(garbage)
                if old.logical_id in user.after and user.logical_id not in old.after
            ]
            for index, (old, _) in enumerate(garbage)
        }
        return (yield from in_order(self._clock.env, dependants, lambda index: self._delete(*garbage[index], tries)))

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
            self._garbage.append((old, policy))
            return False
        # Cleanup abandons what it cannot delete, and goes on.
        return True

    def _show(self, request: DeployRequest) -> None:
        self.stack.templates = {"Original": request.submitted, "Processed": request.template.body}
        self.stack.parameters = request.template.described_parameters()

    def _enter(self, status: str, reason: str = "") -> Process[None]:
        self.stack.enter(self._clock.now(), status, reason)
        yield self._clock.sleep(2)

    def _event(self, resource: Deployed, status: str, reason: str = "", note: str = "") -> None:
        about = (resource.logical_id, resource.type, status, reason, resource.physical_id)
        self.stack.record(StackEvent(self._clock.now(), *about, note, resource.properties))


def _is_replaced(before: Deployed, result: Result) -> bool:
    return result.new_id_replaces and result.physical_id != before.physical_id


def _same(one: Deployed, other: Deployed) -> bool:
    return bool(_comparable(one) == _comparable(other))


def _comparable(resource: Deployed) -> Any:
    return stringified(resource.properties), resource.tags


def _with(resource: Deployed, result: Result) -> Deployed:
    return replace(resource, physical_id=result.physical_id, attributes=result.attributes)
