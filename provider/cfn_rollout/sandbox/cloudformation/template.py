"""A template with its parameters: which resources it has, and in which order."""

import graphlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime import parameters
from cfn_rollout.runtime.chain.guards import MOST_RESOURCES
from cfn_rollout.runtime.intrinsics import function, is_loop, targets
from cfn_rollout.runtime.problems import did_you_mean
from cfn_rollout.runtime.values import TemplateError, text
from cfn_rollout.sandbox.cloudformation import made_up
from cfn_rollout.sandbox.cloudformation.evaluation import DeployEvaluator, Scope, section
from cfn_rollout.templates import loops

_MACROS = f"No macro is run but CfnRollout and {loops.TRANSFORM}."


class Template:
    def __init__(
        self,
        body: Mapping[str, Any],
        given: Mapping[str, str],
        stack_name: str,
        ssm: Callable[[str], str | None] = lambda _: None,
        assume: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.body, self._given = body, given
        self._evaluator = DeployEvaluator(body, given, stack_name, ssm, assume)
        if len(section(self.body, "Resources")) > MOST_RESOURCES:
            raise TemplateError(f"Resources: more than CloudFormation's limit of {MOST_RESOURCES}.")
        self.resources = self._active("Resources")
        self.outputs = self._active("Outputs")
        self._evaluator.generated = made_up.generated_prefixes(self.resources)
        self.needs = {name: self._needs(name) for name in self.resources}
        try:
            order = list(graphlib.TopologicalSorter(self.needs).static_order())
        except graphlib.CycleError as error:
            raise TemplateError(f"Circular dependency between resources: {' -> '.join(error.args[1])}.") from error
        self.after: dict[str, frozenset[str]] = {}
        for name in order:
            self.after[name] = frozenset(self.needs[name]).union(*(self.after[need] for need in self.needs[name]))

    def described_parameters(self) -> list[dict[str, str]]:
        """As DescribeStacks shows them."""
        described = []
        for name, declared in section(self.body, "Parameters").items():
            is_hidden, value = parameters.is_no_echo(declared), self._evaluator.parameters[name]
            shown = "****" if is_hidden else text(self._given.get(name, declared.get("Default")))
            resolved = {"ResolvedValue": ",".join(value) if isinstance(value, list) else value}
            is_ssm = parameters.is_from_ssm(declared)
            described.append({"ParameterKey": name, "ParameterValue": shown, **(resolved if is_ssm else {})})
        return described

    def resolve(self, value: Any, scope: Scope | None = None) -> Any:
        return self._evaluator.within(scope).value(value)

    def _active(self, part: str) -> dict[str, dict[str, Any]]:
        entries, required = section(self.body, part), "Type" if part == "Resources" else "Value"
        for name, entry in entries.items():
            if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9]{1,255}", name):
                hint = f"Add {loops.TRANSFORM} to Transform." if is_loop(name) else _MACROS
                raise TemplateError(f"{part}: {name} is not 1 to 255 letters and digits. {hint}")
            if not isinstance(entry, dict) or not isinstance(
                entry.get(required), str if required == "Type" else object
            ):
                raise TemplateError(f"{part}.{name}: has no {required}.")
        return {
            str(name): entry
            for name, entry in entries.items()
            if "Condition" not in entry or self._evaluator.condition(entry["Condition"])
        }

    def _needs(self, name: str) -> set[str]:
        resource = self.resources[name]
        listed = resource.get("DependsOn", [])
        try:
            if not isinstance(resource.get("Properties") or {}, dict):
                raise TemplateError("Properties is not a map.")
            explicit = {text(each) for each in (listed if isinstance(listed, list) else [listed])}
            referred = {each for each, _ in targets(self._taken(resource.get("Properties") or {}))}
        except TemplateError as error:
            raise TemplateError(f"Resources.{name}: {error}") from error
        except (TypeError, ValueError, LookupError) as error:
            raise TemplateError(f"Resources.{name}: a function has malformed arguments.") from error
        referred -= {*self._evaluator.known, "AWS::NoValue", "AWS::StackId"}
        referred, explicit = (
            {each for each in names if not self._evaluator.is_generated(each)} for names in (referred, explicit)
        )
        # To depend on a resource whose condition is false is allowed. To refer to it is not.
        for missing in sorted((referred - self.resources.keys()) | (explicit - section(self.body, "Resources").keys())):
            hint = did_you_mean(missing, [*self.resources, *self._evaluator.parameters])
            raise TemplateError(f"Resources.{name}: refers to {missing}, which the template does not deploy.{hint}")
        return referred | (explicit & self.resources.keys())

    def _taken(self, value: Any) -> Any:
        """Without the branches that are not taken, whose references make no dependency."""
        if value is None:
            raise TemplateError("null values are not allowed in templates.")
        if function(value)[0] == "Fn::If":
            argument = value["Fn::If"]
            return self._taken(argument[1 if self._evaluator.condition(argument[0]) else 2])
        if isinstance(value, dict):
            return {key: self._taken(each) for key, each in value.items()}
        return list(map(self._taken, value)) if isinstance(value, list) else value
