"""Any other type: it deploys at once, does nothing, and has every attribute."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.deploy import bundle
from cfn_rollout.runtime.resource_types import ROLE, STATE_MACHINE
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, MadeUpAttributes
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack
from cfn_rollout.sandbox.cloudformation.types import schema
from cfn_rollout.sandbox.cloudformation.types.base import Native
from cfn_rollout.sandbox.services.base import World, arn, place
from cfn_rollout.sandbox.services.functions import Function
from cfn_rollout.sandbox.services.stepfunctions import Machine
from cfn_rollout.templates import resource_schemas

# Where our permissions or users' references depend on the real form of the ARN.
_ARNS = {
    ROLE: ("iam", "role/{}"),
    "AWS::EventsV2::Subscriber": ("events", "subscriber/{}/" + "0" * 25),
    "AWS::Lambda::Function": ("lambda", "function:{}"),
    "AWS::Logs::LogGroup": ("logs", "log-group:{}:*"),
    "AWS::SecretsManager::Secret": ("secretsmanager", "secret:{}"),
    "AWS::SNS::Topic": ("sns", "{}"),
    "AWS::SQS::Queue": ("sqs", "{}"),
    STATE_MACHINE: ("states", "stateMachine:{}"),
}
_ID_IS_ARN = ("AWS::SecretsManager::Secret", "AWS::CertificateManager::Certificate")


def likely_arn(kind: str, name: str) -> str:
    _, service, noun, *_ = [*kind.split("::"), "", ""]
    hyphenated = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", noun).lower()
    service, form = _ARNS.get(kind, (service.lower(), hyphenated + "/{}"))
    return arn(service, form.format(name))


def _ref(kind: str, name: str, own_arn: str) -> str:
    """A Ref gives the type's primary identifier."""
    identifier = "".join(resource_schemas.listed(kind, "primaryIdentifier")[:1]).lower() if schema.of(kind) else ""
    if identifier.endswith("url"):
        return f"https://{own_arn.split(':')[2]}.{place().region}.amazonaws.com/{place().account}/{name}"
    return own_arn if identifier.endswith("arn") or kind in _ID_IS_ARN else name


class Placeholder(Native):
    takes_stack_tags = False

    def __init__(self, clock: Clock, world: World) -> None:
        super().__init__(clock, world)
        # By physical id, as each stands right now.
        self.existing: dict[str, Deployed] = {}
        self._updated: dict[str, float] = {}
        self.is_replaced: Callable[[Deployed, Deployed], bool] = lambda *_: False

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        return self.is_replaced(old, new)

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        name = f"{stack.name[:20]}-{self._name(stack, new, '')}"
        made = likely_arn(new.type, name)
        attributes = MadeUpAttributes(name, made)
        if new.type == STATE_MACHINE:
            attributes["Name"] = MadeUp(name)
        return self._store(new, Result(MadeUp(_ref(new.type, name, made)), attributes))

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        if new.type == "AWS::CloudFormation::WaitCondition":
            raise ResourceFailed(f"Update to resource type {new.type} is not supported.", changed_nothing=True)
        return self._store(new, Result(old.physical_id, self.existing[old.physical_id].attributes))

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(1)
        self.existing.pop(old.physical_id, None)

    def of_type(self, kind: str) -> list[Deployed]:
        return [each for each in self.existing.values() if each.type == kind]

    def declared(self, kind: str) -> list[tuple[str, Mapping[str, Any]]]:
        return [(each.physical_id, each.properties) for each in self.of_type(kind)]

    def updated_at(self, physical_id: str) -> float | None:
        """None for a resource that was copied from an account."""
        return self._updated.get(physical_id)

    def provider_function(self, function_arn: str) -> Function | None:
        """The sandbox runs no other code than the provider's."""
        name = function_arn.rpartition(":")[2]
        found, updated = self.existing.get(name), self.updated_at(name)
        if found and updated is not None and str(found.properties.get("Handler")).endswith(bundle.HANDLER):
            return Function(updated, is_in_vpc="VpcConfig" in found.properties)
        return None

    def state_machines(self, only: str | None) -> dict[str, Machine]:
        found = [self.existing.get(only)] if only else [*self.of_type(STATE_MACHINE)]
        return {
            each.physical_id: Machine.declared(each.properties, self._updated.get(each.physical_id, 0))
            for each in filter(None, found)
        }

    def _store(self, new: Deployed, result: Result) -> Process[Result]:
        yield self._clock.sleep(1)
        self._updated[result.physical_id] = self._clock.now()
        self.existing[result.physical_id] = Deployed(
            new.logical_id, new.type, new.properties, {}, result.physical_id, result.attributes
        )
        return result
