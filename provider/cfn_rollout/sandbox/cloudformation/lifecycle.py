"""One stack's life: create, update, clean up, roll back, cancel and delete."""

import simpy

from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.clock import Process
from cfn_rollout.sandbox.cloudformation.ordering import in_order
from cfn_rollout.sandbox.cloudformation.request import DeployRequest, Region
from cfn_rollout.sandbox.cloudformation.resources import Resources
from cfn_rollout.sandbox.cloudformation.scope import StackScope
from cfn_rollout.sandbox.cloudformation.stack import Stack
from cfn_rollout.sandbox.cloudformation.template import Template

MADE_TO_FAIL = "The deploy was made to fail."
_CLEANUP_TRIES = 3
_READY = ("CREATE_COMPLETE", "CREATE_FAILED", "UPDATE_COMPLETE", "UPDATE_FAILED", "UPDATE_ROLLBACK_COMPLETE")


class Lifecycle:
    def __init__(self, region: Region, stack: Stack, last_deploy: DeployRequest | None = None) -> None:
        self._region, self._clock, self.stack = region, region.clock, stack
        self._scope = StackScope(stack, region.stacks, region.assume)
        self._good = last_deploy
        # An update that has succeeded, and stands once its cleanup begins.
        self._pending: DeployRequest | None = None
        self._resources = Resources(region, stack, self._scope)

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
        self._resources.discard_created()
        if self.stack.status != "UPDATE_ROLLBACK_IN_PROGRESS":
            yield from self._begin_rollback(good, reason)
        if not (
            yield from in_order(self._clock.env, good.template.needs, lambda name: self._resources.revert(good, name))
        ):
            yield from self._enter("UPDATE_ROLLBACK_FAILED")
            return False
        self._resources.close_journal()
        if self.stack.parent_id:
            # The parent's rollback goes on with these outputs.
            self._scope.publish(good.template)
        yield from self._enter("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        return True

    def clean_up(self) -> Process[None]:
        """Ends an update or its rollback."""
        if self._pending:
            self._commit(self._pending)
        yield from self._region.clean_up_children(self.stack)
        yield from self._resources.collect(_CLEANUP_TRIES)
        if self._good and "ROLLBACK" in self.stack.status:
            self._scope.publish(self._good.template)
        yield from self._enter(self.stack.status.removesuffix("_CLEANUP_IN_PROGRESS"))

    def _go_forward(self, request: DeployRequest, verb: str, cancel: simpy.Event | None = None) -> Process[str | None]:
        """None if all went well. Otherwise the cause, which is empty where a resource's event gives it."""
        stack, env = self.stack, self._clock.env
        stack.updated = self._clock.now() if stack.events else None
        stack.tags, stack.disable_rollback, stack.is_express = (
            request.tags,
            request.disable_rollback,
            request.is_express,
        )
        self._show(request)
        self._resources.attempt, self._scope.imports = {}, set()
        yield from self._enter(f"{verb}_IN_PROGRESS")
        cancel = cancel or (env.event() if request.cancel_after is None else env.timeout(request.cancel_after))
        deployed = yield from in_order(
            env,
            request.template.needs,
            lambda name: self._resources.apply(request, name),
            cancel,
            failure_cancels=not request.disable_rollback,
        )
        self._resources.journal.add(self._resources.attempt)
        if not deployed:
            return "The deploy was cancelled." if cancel.processed else ""
        return MADE_TO_FAIL if request.fail_at_end else self._scope.publish(request.template) or None

    def roll_back(self) -> Process[None]:
        if self.stack.status not in ("CREATE_FAILED", "UPDATE_FAILED"):
            raise TemplateError(f"Stack {self.stack.name} is in {self.stack.status} state and can not be rolled back.")
        if self.stack.is_express:
            raise TemplateError(f"Stack {self.stack.name} was deployed in express mode and can not be rolled back.")
        return self._roll_back("User Initiated")

    def skip(self, name: str) -> None:
        """Takes a resource whose rollback failed for rolled back."""
        self.stack.resources[name] = self._resources.journal.touches.pop(name).before or self.stack.resources[name]

    def continue_rollback(self) -> Process[None]:
        return self._roll_back("")

    def delete(self) -> Process[None]:
        self.stack.deleted = self._clock.now()
        yield from self._enter("DELETE_IN_PROGRESS")
        self._resources.garbage += [(resource, resource.deletion_policy) for resource in self.stack.resources.values()]
        self._resources.close_journal()
        self.stack.resources, self.stack.exports, self.stack.imports = {}, {}, set()
        yield from self._enter("DELETE_COMPLETE" if (yield from self._resources.collect(tries=1)) else "DELETE_FAILED")

    def _succeed(self, request: DeployRequest, verb: str) -> Process[None]:
        if verb == "UPDATE" and self.stack.parent_id:
            self._pending = request
        else:
            self._commit(request)
        yield from self._enter("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS" if verb == "UPDATE" else "CREATE_COMPLETE")

    def _commit(self, request: DeployRequest) -> None:
        self._good, self._pending = request, None
        self._resources.close_journal(succeeded=True)
        removed = [
            self.stack.resources.pop(name)
            for name in list(self.stack.resources)
            if name not in request.template.resources
        ]
        self._resources.garbage += [(old, old.deletion_policy) for old in removed]
        self.stack.removed = {old.logical_id: old for old in removed}

    def _roll_back(self, reason: str) -> Process[None]:
        if self._good:
            if (yield from self.undo(reason)):
                yield from self.clean_up()
            return
        self._note_rollback()
        self._resources.discard_created()
        self._resources.close_journal()
        yield from self._enter("ROLLBACK_IN_PROGRESS", reason)
        yield from self._enter(
            "ROLLBACK_COMPLETE" if (yield from self._resources.collect(tries=1)) else "ROLLBACK_FAILED"
        )

    def _begin_rollback(self, good: DeployRequest, reason: str) -> Process[None]:
        self._note_rollback()
        self.stack.tags = good.tags
        self._show(good)
        yield from self._enter("UPDATE_ROLLBACK_IN_PROGRESS", reason)

    def _note_rollback(self) -> None:
        if self._region.behaviour.rollback_moves_last_updated:
            self.stack.updated = self._clock.now()

    def _show(self, request: DeployRequest) -> None:
        self.stack.templates = {"Original": request.submitted, "Processed": request.template.body}
        self.stack.parameters = request.template.described_parameters()

    def _enter(self, status: str, reason: str = "") -> Process[None]:
        self.stack.enter(self._clock.now(), status, reason)
        yield self._clock.sleep(2)
