"""Nested stacks. A child goes forward by itself, but rolls back and cleans up only when its parent does."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import simpy

from cfn_rollout.runtime.values import TemplateError, text
from cfn_rollout.sandbox.clock import Process
from cfn_rollout.sandbox.cloudformation.lifecycle import Lifecycle
from cfn_rollout.sandbox.cloudformation.made_up import MadeUpList
from cfn_rollout.sandbox.cloudformation.parameters import MissingParameters
from cfn_rollout.sandbox.cloudformation.request import DeployRequest, Region
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack, StackEvent
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.services.base import arn
from cfn_rollout.templates.nested import TemplateFile

_LONGEST_NAME = 128
_MOST_CREATED = 2500


@dataclass
class _Child:
    lifecycle: Lifecycle
    # The id of its parent, and its logical id there.
    place: tuple[str, str]
    running: simpy.Process | None = None
    cancel: simpy.Event | None = None


class NestedStacks:
    is_custom, takes_stack_tags = False, True

    def __init__(
        self,
        region: Region,
        new_id: Callable[[], str],
        load: Callable[[Mapping[str, Any], str, Mapping[str, str]], Template],
        adopt: Callable[[Stack], Lifecycle],
    ) -> None:
        self._region, self._new_id, self._load, self._adopt = region, new_id, load, adopt
        # By stack id.
        self._children: dict[str, _Child] = {}
        # By root and operation.
        self._created: Counter[tuple[str, int]] = Counter()

    def serves(self, resource: Deployed) -> bool:
        return resource.child is not None or resource.physical_id in self._children

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        return False

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        assert new.child
        place = (stack.id, new.logical_id)
        # With rollback disabled, the next deploy goes on with a child whose creation failed.
        for child in self._children.values():
            if child.place == place and child.lifecycle.stack.status in ("CREATE_FAILED", "UPDATE_FAILED"):
                return (yield from self._advance(child, _request(stack, new, self._template(child, new))))
        suffix = self._new_id().replace("-", "")[:12].upper()
        name = f"{f'{stack.name}-{new.logical_id}'[: _LONGEST_NAME - len(suffix) - 1]}-{suffix}"
        template = self._read(new.child, name, new)
        self._count(stack, template)
        made = Stack(arn("cloudformation", f"stack/{name}/{self._new_id()}"), name, self._region.clock.now())
        made.root_id, made.parent_id, made.path = stack.root_id or stack.id, stack.id, (*stack.path, new.logical_id)
        child = self._children[made.id] = _Child(self._adopt(made), place)
        about = (new.logical_id, new.type, "CREATE_IN_PROGRESS", "Resource creation Initiated", made.id)
        stack.record(StackEvent(made.created, *about, properties=new.properties))
        return (yield from self._advance(child, _request(stack, new, template)))

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        child = self._children.get(old.physical_id)
        if child is None:
            # Until now its template was not on disk.
            return (yield from self.create(stack, new))
        yield from self._halt(child)
        if stack.status == "UPDATE_ROLLBACK_IN_PROGRESS":
            if not (yield from child.lifecycle.undo("Initiated by parent stack")):
                raise _failure(child.lifecycle.stack, "updated")
        elif new.child:
            return (yield from self._advance(child, _request(stack, new, self._template(child, new))))
        return _result(child.lifecycle.stack)

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        if child := self._children.get(old.physical_id):
            yield from self._halt(child)
            yield from child.lifecycle.delete()
            if child.lifecycle.stack.status != "DELETE_COMPLETE":
                raise _failure(child.lifecycle.stack, "deleted")

    def clean_up(self, parent: Stack) -> Process[None]:
        """Lets the children that wait for their parent's cleanup do their own."""
        ids = (each.physical_id for each in parent.resources.values())
        children = [self._children[each].lifecycle for each in ids if each in self._children]
        env = self._region.clock.env
        if waiting := [env.process(each.clean_up()) for each in children if "CLEANUP" in each.stack.status]:
            yield env.all_of(waiting)

    def _template(self, child: _Child, new: Deployed) -> Template:
        assert new.child
        template = self._read(new.child, child.lifecycle.stack.name, new)
        try:
            child.lifecycle.check_types(template)
        except TemplateError as error:
            raise ResourceFailed(f"{new.child.path}: {error}", changed_nothing=True) from error
        return template

    def _read(self, file: TemplateFile, name: str, new: Deployed) -> Template:
        try:
            return self._load(file.template, name, _parameters(new))
        except MissingParameters as error:
            advice = MissingParameters(error.names, f"in the Parameters of {new.logical_id}")
            raise ResourceFailed(f"{file.path}: {advice}", changed_nothing=True) from error
        except TemplateError as error:
            raise ResourceFailed(f"{file.path}: {error}", changed_nothing=True) from error

    def _count(self, parent: Stack, template: Template) -> None:
        root = next(each for each in self._region.stacks if each.id == (parent.root_id or parent.id))
        operation = (root.id, sum(state.status == "UPDATE_IN_PROGRESS" for state in root.history))
        self._created[operation] += max(len(template.resources), 1)
        if self._created[operation] > _MOST_CREATED:
            reason = f"One operation creates at most {_MOST_CREATED} resources in nested stacks."
            raise ResourceFailed(reason, changed_nothing=True)

    def _advance(self, child: _Child, request: DeployRequest) -> Process[Result]:
        env, stack = self._region.clock.env, child.lifecycle.stack
        verb, done = ("update", "updated") if stack.events else ("creation", "created")
        child.cancel = env.event()
        child.running = env.process(child.lifecycle.advance(request, child.cancel))
        try:
            succeeded = yield child.running
        except simpy.Interrupt:
            # It goes on until its parent's rollback reaches it.
            raise ResourceFailed(f"Resource {verb} cancelled", stack.id) from None
        if not succeeded:
            raise _failure(stack, done)
        return _result(stack)

    def _halt(self, child: _Child) -> Process[None]:
        if child.running and child.cancel and child.running.is_alive:
            if not child.cancel.triggered:
                child.cancel.succeed()
            yield child.running


def _request(parent: Stack, new: Deployed, template: Template) -> DeployRequest:
    assert new.child
    request = DeployRequest(template, {**new.tags, **own_tags(new)}, disable_rollback=parent.disable_rollback)
    return replace(request, submitted=new.child.template, children=new.child.children)


def _parameters(new: Deployed) -> dict[str, str]:
    given = new.properties.get("Parameters", {})
    if not isinstance(given, dict):
        raise TemplateError(f"the Parameters of {new.logical_id} are not a map.")
    values = {name: each[0] if isinstance(each, MadeUpList) else each for name, each in given.items()}
    if lists := [name for name, each in values.items() if isinstance(each, dict | list)]:
        raise TemplateError(f"the parameter {lists[0]} must be given as a string. Use Fn::Join for a list.")
    # A made-up value keeps its class.
    return {name: each if isinstance(each, str) else text(each) for name, each in values.items()}


def own_tags(new: Deployed) -> dict[str, str]:
    """A list, or for SAM a map."""
    tags = new.properties.get("Tags", {})
    try:
        pairs = tags.items() if isinstance(tags, dict) else [(each["Key"], each["Value"]) for each in tags]
        return {text(key): text(value) for key, value in pairs}
    except (TypeError, LookupError, TemplateError) as error:
        raise ResourceFailed("Tags: expected a list of Key and Value.", changed_nothing=True) from error


def _result(child: Stack) -> Result:
    outputs = {f"Outputs.{name}": value for name, value in child.outputs.items()}
    return Result(child.id, outputs)


def _failure(child: Stack, done: str) -> ResourceFailed:
    reason = next(event.reason for event in reversed(child.events) if event.physical_id == child.id)
    words = f"Embedded stack {child.id} was not successfully {done}. Currently in {child.status}"
    return ResourceFailed(f"{words} with reason: {reason}" if reason else f"{words}.", child.id)
