"""The evaluator as a deploy runs it: nothing is unknown, and what only a real account could give is made up."""

import copy
import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from cfn_rollout.runtime.evaluator import Evaluator
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.values import TemplateError, text
from cfn_rollout.sandbox.cloudformation import made_up
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, MadeUpAttributes, MadeUpList
from cfn_rollout.sandbox.cloudformation.parameters import parameter_values
from cfn_rollout.sandbox.services.base import arn, place

_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:ssm:([^:}]+)(?::[0-9]+)?\}\}")


class Scope(Protocol):
    """What lies outside the template."""

    def ref(self, name: str) -> Any: ...

    def attribute(self, logical_id: str, name: str) -> Any: ...

    def imported(self, export: str) -> Any: ...

    def output(self, stack: str, name: str) -> Any: ...


def section(template: Mapping[str, Any], name: str) -> dict[str, Any]:
    found = template.get(name) or {}
    if not isinstance(found, dict):
        raise TemplateError(f"{name}: expected a map.")
    return found


class DeployEvaluator(Evaluator):
    def __init__(
        self,
        template: Mapping[str, Any],
        given: Mapping[str, str],
        stack_name: str,
        ssm: Callable[[str], str | None],
        assume: Callable[[str], None],
    ) -> None:
        self.parameters = parameter_values(section(template, "Parameters"), given, ssm)
        super().__init__(template, {**_pseudo_parameters(), "AWS::StackName": stack_name, **self.parameters})
        self._ssm, self._assume = ssm, assume
        self._scope: Scope | None = None
        self._without_scope = self
        # How the logical ids start that SAM and modules add.
        self.generated: tuple[str, ...] = ()

    def within(self, scope: Scope | None) -> "DeployEvaluator":
        scoped = copy.copy(self)
        scoped._scope = scope
        return scoped

    def condition(self, name: Any) -> bool:
        return bool(Evaluator.condition(self._without_scope, name))

    def is_generated(self, name: str) -> bool:
        declared = name in plain_map(self._template.get("Resources")) or name in self.parameters
        if declared or not name.startswith(self.generated):
            return False
        self._assume(f"{name} is taken to be made by SAM or a module, and its values are made up.")
        return True

    def is_known(self, value: object) -> bool:
        return True

    def outside(self, name: str, argument: Any) -> Any:
        match name:
            case "Fn::Transform":
                self._assume(f"The macro {argument['Name']} is not run. Its name stands in for its result.")
                return MadeUp(argument["Name"])
            case "Fn::GetAZs":
                return [place().region + zone for zone in "abc"]
            case "Fn::Cidr":
                return [f"10.0.{index}.0/24" for index in range(min(int(argument[1]), 256))]
            case "Ref" | "Fn::GetAtt" | "Fn::ImportValue" | "Fn::GetStackOutput":
                return self._from_stacks(name, argument)
        raise TemplateError(f"the sandbox does not evaluate {name}.")

    def refused(self, node: Any, error: Exception) -> Any:
        raise error

    def scalar(self, value: object) -> object:
        if value is None:
            raise TemplateError("null values are not allowed in templates.")
        if isinstance(value, str):
            return _DYNAMIC_REFERENCE.sub(lambda match: self._ssm(match[1]) or match[0], value)
        return value if isinstance(value, int | float) else str(value)

    def key(self, key: object) -> object:
        return text(key)

    def mapping_key(self, mapping: str, table: Mapping[str, Any], wanted: str) -> str:
        if (key := made_up.nearest_key(table, wanted)) != wanted:
            self._assume(f"The mapping {mapping} has no entry for the sandbox's {wanted}, so {key} stands in.")
        return key

    def joined(self, parts: list[Any], result: str) -> object:
        return made_up.built_from(parts, str(self.scalar(result)))

    def split(self, whole: str, delimiter: str) -> list[str]:
        return made_up.split(whole, delimiter)

    def items(self, value: object) -> list[Any]:
        return MadeUpList([value]) if isinstance(value, MadeUp) else super().items(value)

    def _from_stacks(self, name: str, argument: Any) -> Any:
        if (scope := self._scope) is None:
            cause = f"refers to {argument}, which is not a parameter" if name == "Ref" else f"cannot use {name}"
            raise TemplateError(f"a condition, a policy or a loop {cause}.")
        match name:
            case "Ref":
                return MadeUp(argument) if self.is_generated(argument) else scope.ref(argument)
            case "Fn::GetAtt":
                owner, attribute = (argument if isinstance(argument, str) else ".".join(argument)).split(".", 1)
                if self.is_generated(owner):
                    return MadeUpAttributes(owner, arn("cloudformation", owner))[attribute]
                return scope.attribute(owner, attribute)
            case "Fn::ImportValue":
                return scope.imported(text(argument))
        return scope.output(argument["StackName"], argument["OutputName"])


def _pseudo_parameters() -> dict[str, Any]:
    here = place()
    return {
        "AWS::AccountId": here.account,
        "AWS::NotificationARNs": [],
        "AWS::Partition": here.partition,
        "AWS::Region": here.region,
        "AWS::URLSuffix": "amazonaws.com.cn" if here.partition == "aws-cn" else "amazonaws.com",
    }
