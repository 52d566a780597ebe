"""Reads all that a plan needs. This is the only step that reaches AWS, and it ends before the sandbox starts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from cfn_rollout.live import stack as live_stack
from cfn_rollout.live.account import LiveAccount
from cfn_rollout.live.stack import LiveStack, StackResource
from cfn_rollout.plan import parameters, recorded, rights, surroundings
from cfn_rollout.plan.deployed import DeployedStack
from cfn_rollout.runtime.handler import RESOURCES
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.parameters import is_from_ssm
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform.expand import DEFAULT_EXPORT, declared_names, is_declared
from cfn_rollout.runtime.values import text
from cfn_rollout.sandbox.cloudformation import macro
from cfn_rollout.sandbox.cloudformation.stack import Stack
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.services.base import arn
from cfn_rollout.templates import masked
from cfn_rollout.templates.model import Model

_MOST_EVENTS = 10_000


@dataclass
class Inputs:
    account: LiveAccount
    name: str
    stack_id: str
    # None for a first deploy, and then `old` is too.
    stack: LiveStack | None
    old: Template | None
    body: Mapping[str, Any]
    new: Template
    parameters: parameters.Parameters
    deployed: DeployedStack
    listed: Mapping[str, StackResource] = field(default_factory=dict)
    # Newest first.
    events: Sequence[Mapping[str, Any]] = ()
    # The new template's properties, as if no attribute changed.
    resolved: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    providers: Mapping[str, LiveStack] = field(default_factory=dict)
    # Parameters that name an SSM parameter which could not be read.
    unread_parameters: set[str] = field(default_factory=set)

    @cached_property
    def written(self) -> Model:
        return Model(self.body)


def read(
    account: LiveAccount,
    name: str,
    stack: LiveStack | None,
    old_body: Mapping[str, Any],
    new_body: Mapping[str, Any],
    given: Mapping[str, str],
) -> Inputs:
    """Raises TemplateError for a template that CloudFormation would refuse."""
    values = parameters.work_out(stack, old_body, new_body, given)
    stack_id = stack.id if stack else arn("cloudformation", f"stack/{name}/00000000-0000-0000-0000-000000000000")
    last_resolved = {stack.parameters[key]: value for key, value in stack.resolved.items()} if stack else {}
    # Between the macro and what `expand` wrote, the macro's token must be the real one.
    export = account.exports().get(DEFAULT_EXPORT) if stack and is_declared(old_body) != is_declared(new_body) else None
    provider = [Stack("", "", 0, "CREATE_COMPLETE", exports={DEFAULT_EXPORT: export.value})] if export else []

    def load(body: Mapping[str, Any], given: Mapping[str, str], ssm: Callable[[str], str | None]) -> Template:
        return Template(
            macro.run(body, provider, parameters=given, stack_name=name, ssm=ssm).template, given, name, ssm
        )

    def load_deployed(changed: Collection[str]) -> Template:
        body = masked.unmasked(old_body, new_body, changed)
        return load(body, values.before, lambda key: last_resolved.get(key) or account.parameter(key))

    new = load(new_body, values.after, lambda key: account.parameter(key) or last_resolved.get(key))
    body = new.body
    found = Inputs(account, name, stack_id, stack, None, body, new, values, DeployedStack(account, stack_id))
    if stack:
        _read_deployed(found, stack, load_deployed)
    found.resolved = surroundings.resolve_beforehand(new, found.deployed)
    surroundings.read(account, new, found.resolved, stack_id)
    ours = [each for key, each in found.resolved.items() if new.resources[key]["Type"] in RESOURCES]
    tokens = (str(each.get("ServiceToken")) for each in ours)
    found.providers = rights.providers(account, tokens, declared_names(new_body))
    found.unread_parameters = {
        key
        for key, declared in plain_map(body.get("Parameters")).items()
        if is_from_ssm(declared) and account.parameter(text(values.after.get(key, declared.get("Default")))) is None
    }
    return found


def _read_deployed(
    found: Inputs,
    stack: LiveStack,
    load: Callable[[Collection[str]], Template],
) -> None:
    account, client = found.account, found.account.client("cloudformation")
    found.listed = live_stack.resources(client, stack)
    found.events = (
        account.optional("cloudformation:DescribeStackEvents", lambda: _events(client, stack, found.listed)) or ()
    )
    last = recorded.last_properties(found.events, found.listed)

    def rebuild(changed: Collection[str]) -> None:
        found.old = load(changed)
        found.deployed.rebuild(stack, found.old, found.listed, last)

    rebuild(())
    if changed := found.deployed.with_other_characters():
        rebuild(changed)


def _events(client: Any, stack: LiveStack, listed: Mapping[str, StackResource]) -> list[Mapping[str, Any]]:
    """Back to the start of the deploy in which each link and each group last completed. The handler reads both."""
    unseen = {name for name, resource in listed.items() if resource.type in (NODEGROUP, NODEGROUP_UPDATE)}
    found = []
    for event in islice(live_stack.events(client, stack), _MOST_EVENTS):
        found.append(event)
        if recorded.is_last_completion(event, listed):
            unseen.discard(event["LogicalResourceId"])
        is_stacks = event.get("PhysicalResourceId") == stack.id
        if not unseen and is_stacks and event.get("ResourceStatus") in history.COMPLETED and len(found) > 1:
            break
    return found
