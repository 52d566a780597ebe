"""A template with its parameters: which resources it has, in which order, and what its expressions come to."""

import base64
import graphlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from cfn_rollout.runtime.problems import did_you_mean
from cfn_rollout.sandbox.cloudformation import made_up
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, MadeUpAttributes, MadeUpList
from cfn_rollout.sandbox.cloudformation.parameters import parameter_values
from cfn_rollout.sandbox.cloudformation.values import NO_VALUE, TemplateError, stringified, text
from cfn_rollout.sandbox.services.base import arn, place
from cfn_rollout.templates import loops

_MOST_RESOURCES = 500
_MACROS = f"No macro is run but CfnRollout and {loops.TRANSFORM}."
_LONGEST_VALUE = 1024 * 1024
_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:ssm:([^:}]+)(?::[0-9]+)?\}\}")


class Scope(Protocol):
    """What lies outside the template."""

    def ref(self, name: str) -> Any: ...

    def attribute(self, logical_id: str, name: str) -> Any: ...

    def imported(self, export: str) -> Any: ...

    def output(self, stack: str, name: str) -> Any: ...


class Template:
    def __init__(
        self,
        body: Mapping[str, Any],
        given: Mapping[str, str],
        stack_name: str,
        ssm: Callable[[str], str | None] = lambda _: None,
        assume: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.body, self._ssm, self._assume = body, ssm, assume
        self._given = given
        self._parameters = parameter_values(self._section("Parameters"), given, ssm)
        self._known = {**_pseudo_parameters(), "AWS::StackName": stack_name, **self._parameters}
        self._conditions: dict[str, bool | None] = {}
        self._generated: tuple[str, ...] = ()
        if len(self._section("Resources")) > _MOST_RESOURCES:
            raise TemplateError(f"Resources: more than CloudFormation's limit of {_MOST_RESOURCES}.")
        self.resources = self._active("Resources")
        self.outputs = self._active("Outputs")
        self._generated = made_up.generated_prefixes(self.resources)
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
        for name, declared in self._section("Parameters").items():
            is_hidden, value = text(declared.get("NoEcho", False)).lower() == "true", self._parameters[name]
            shown = "****" if is_hidden else text(self._given.get(name, declared.get("Default")))
            resolved = {"ResolvedValue": ",".join(value) if isinstance(value, list) else value}
            is_ssm = str(declared.get("Type")).startswith("AWS::SSM::Parameter::Value")
            described.append({"ParameterKey": name, "ParameterValue": shown, **(resolved if is_ssm else {})})
        return described

    def resolve(self, value: Any, scope: Scope | None = None) -> Any:
        if isinstance(value, list):
            return [item for each in value if (item := self.resolve(each, scope)) is not NO_VALUE]
        if isinstance(value, str):
            return _DYNAMIC_REFERENCE.sub(lambda match: self._ssm(match[1]) or match[0], value)
        if value is None:
            raise TemplateError("null values are not allowed in templates.")
        if not isinstance(value, dict):
            return value if isinstance(value, int | float) else str(value)
        if (name := _function_name(value)) is None:
            items = ((text(key), self.resolve(each, scope)) for key, each in value.items())
            return {key: item for key, item in items if item is not NO_VALUE}
        try:
            result = self._call(name, value[name], scope)
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise TemplateError(f"{name} cannot work with its arguments ({error}).") from error
        if isinstance(result, str) and len(result) > _LONGEST_VALUE:
            raise TemplateError(f"{name} gives a value of over 1 MB.")
        return result

    def _call(self, name: str, argument: Any, scope: Any) -> Any:
        if name == "Fn::If":
            condition, if_true, if_false = argument
            return self.resolve(if_true if self._condition(condition) else if_false, scope)
        if name == "Fn::Sub":
            return self._substitute(argument, scope)
        if scope is None and name in ("Fn::GetAtt", "Fn::ImportValue"):
            raise TemplateError(f"a condition, a policy or a loop cannot use {name}.")
        given = self.resolve(argument, scope)
        match name:
            case "Ref":
                if given in self._known:
                    return self._known[given]
                if scope is None:
                    raise TemplateError(f"a condition, a policy or a loop refers to {given}, which is not a parameter.")
                return MadeUp(given) if self._is_generated(given) else scope.ref(given)
            case "Fn::GetAtt":
                owner, attribute = given.split(".", 1) if isinstance(given, str) else (given[0], ".".join(given[1:]))
                if self._is_generated(owner):
                    return MadeUpAttributes(owner, arn("cloudformation", owner))[attribute]
                return scope.attribute(owner, attribute)
            case "Fn::Join":
                return made_up.built_from(_listed(given[1]), given[0].join(map(text, _listed(given[1]))))
            case "Fn::Split":
                return made_up.split(given[1] if isinstance(given[1], str) else text(given[1]), given[0])
            case "Fn::Select":
                items, index = _listed(given[1]), int(given[0])
                return items.select(index) if isinstance(items, MadeUpList) else items[index]
            case "Fn::FindInMap":
                return self._find_in_map(*given)
            case "Fn::Base64":
                return base64.b64encode(text(given).encode()).decode()
            case "Fn::ImportValue":
                return scope.imported(text(given))
            case "Fn::GetStackOutput":
                return scope.output(given["StackName"], given["OutputName"])
            case "Fn::Transform":
                self._assume(f"The macro {given['Name']} is not run. Its name stands in for its result.")
                return MadeUp(given["Name"])
            case "Fn::GetAZs":
                return [place().region + zone for zone in "abc"]
            case "Fn::Cidr":
                return [f"10.0.{index}.0/24" for index in range(min(int(given[1]), 256))]
            case "Fn::ToJsonString":
                return json.dumps(given, separators=(",", ":"))
            case "Fn::Length":
                return len(_listed(given))
            case "Fn::Equals":
                return stringified(given[0]) == stringified(given[1])
            case "Fn::Not" | "Fn::And" | "Fn::Or":
                truths = [self._condition(each["Condition"]) if isinstance(each, dict) else each for each in given]
                return {"Fn::Not": not truths[0], "Fn::And": all(truths), "Fn::Or": any(truths)}[name]
        raise TemplateError(f"the sandbox does not evaluate {name}.")

    def _substitute(self, argument: Any, scope: Scope | None) -> str:
        pattern, variables = (argument, {}) if isinstance(argument, str) else argument
        values = self.resolve(variables, scope)
        parts: list[Any] = []

        def value(match: re.Match[str]) -> str:
            name = match[1].strip()
            if name.startswith("!"):
                return "${" + match[1][1:] + "}"
            parts.append(
                values[name] if name in values else self._call("Fn::GetAtt" if "." in name else "Ref", name, scope)
            )
            return text(parts[-1])

        return made_up.built_from(parts, str(self.resolve(_VARIABLE.sub(value, pattern), scope)))

    def _find_in_map(self, name: str, first: Any, second: Any, default: Mapping[str, Any] | None = None) -> Any:
        found = self._section("Mappings")
        for wanted in map(text, (name, first, second)):
            table = {text(key): value for key, value in found.items()}
            key = wanted if default else made_up.nearest_key(table, wanted)
            if key not in table:
                if default:
                    return default["DefaultValue"]
                raise TemplateError(f"Fn::FindInMap finds no {wanted}, on the way to {name}.{first}.{second}.")
            if key != wanted:
                self._assume(f"The mapping {name} has no entry for the sandbox's {wanted}, so {key} stands in.")
            found = table[key]
        return self.resolve(found)

    def _is_generated(self, name: str) -> bool:
        declared = name in self._section("Resources") or name in self._parameters
        if declared or not name.startswith(self._generated):
            return False
        self._assume(f"{name} is taken to be made by SAM or a module, and its values are made up.")
        return True

    def _condition(self, name: Any) -> bool:
        declared = self._section("Conditions")
        if not isinstance(name, str) or name not in declared:
            raise TemplateError(f"there is no condition {name}.")
        if name not in self._conditions:
            self._conditions[name] = None
            self._conditions[name] = self.resolve({"Fn::And": [declared[name]]})
        if (truth := self._conditions[name]) is None:
            raise TemplateError(f"the condition {name} depends on itself.")
        return truth

    def _section(self, name: str) -> dict[str, Any]:
        section = self.body.get(name) or {}
        if not isinstance(section, dict):
            raise TemplateError(f"{name}: expected a map.")
        return section

    def _active(self, section: str) -> dict[str, dict[str, Any]]:
        entries, required = self._section(section), "Type" if section == "Resources" else "Value"
        for name, entry in entries.items():
            if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9]{1,255}", name):
                hint = f"Add {loops.TRANSFORM} to Transform." if loops.is_loop(name) else _MACROS
                raise TemplateError(f"{section}: {name} is not 1 to 255 letters and digits. {hint}")
            if not isinstance(entry, dict) or not isinstance(
                entry.get(required), str if required == "Type" else object
            ):
                raise TemplateError(f"{section}.{name}: has no {required}.")
        return {
            str(name): entry
            for name, entry in entries.items()
            if "Condition" not in entry or self._condition(entry["Condition"])
        }

    def _needs(self, name: str) -> set[str]:
        resource = self.resources[name]
        listed = resource.get("DependsOn", [])
        try:
            if not isinstance(resource.get("Properties") or {}, dict):
                raise TemplateError("Properties is not a map.")
            explicit = {text(each) for each in (listed if isinstance(listed, list) else [listed])}
            referred = set(self._references(resource.get("Properties") or {}))
        except TemplateError as error:
            raise TemplateError(f"Resources.{name}: {error}") from error
        except (TypeError, ValueError, LookupError) as error:
            raise TemplateError(f"Resources.{name}: a function has malformed arguments.") from error
        referred -= {*self._known, "AWS::StackId"}
        referred, explicit = (
            {each for each in names if not self._is_generated(each)} for names in (referred, explicit)
        )
        # To depend on a resource whose condition is false is allowed. To refer to it is not.
        for missing in sorted((referred - self.resources.keys()) | (explicit - self._section("Resources").keys())):
            hint = did_you_mean(missing, [*self.resources, *self._parameters])
            raise TemplateError(f"Resources.{name}: refers to {missing}, which the template does not deploy.{hint}")
        return referred | (explicit & self.resources.keys())

    def _references(self, value: Any) -> Iterator[str]:
        if value is None:
            raise TemplateError("null values are not allowed in templates.")
        name = _function_name(value) if isinstance(value, dict) else None
        argument: Any = value[name] if name else None
        if name == "Fn::If":
            value = argument[1 if self._condition(argument[0]) else 2]
            yield from self._references(value)
        elif name in ("Ref", "Fn::GetAtt"):
            yield text(argument if isinstance(argument, str) else argument[0]).partition(".")[0]
        elif name == "Fn::Sub":
            pattern, variables = (argument, {}) if isinstance(argument, str) else argument
            used = (each.strip() for each in _VARIABLE.findall(pattern))
            yield from (each.partition(".")[0] for each in used if not each.startswith("!") and each not in variables)
            yield from self._references(variables)
        elif isinstance(value, dict | list):
            for child in value.values() if isinstance(value, dict) else value:
                yield from self._references(child)


def _pseudo_parameters() -> dict[str, Any]:
    here = place()
    return {
        "AWS::AccountId": here.account,
        "AWS::NoValue": NO_VALUE,
        "AWS::NotificationARNs": [],
        "AWS::Partition": here.partition,
        "AWS::Region": here.region,
        "AWS::URLSuffix": "amazonaws.com.cn" if here.partition == "aws-cn" else "amazonaws.com",
    }


def _function_name(value: dict[Any, Any]) -> str | None:
    name = next(iter(value), None)
    return name if len(value) == 1 and isinstance(name, str) and (name == "Ref" or name.startswith("Fn::")) else None


def _listed(value: object) -> list[Any]:
    if isinstance(value, MadeUp):
        return MadeUpList([value])
    if not isinstance(value, list):
        raise TypeError("expected a list")
    return value
