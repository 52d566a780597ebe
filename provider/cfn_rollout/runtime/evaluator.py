"""The one evaluator of intrinsic functions. Pure.

What it cannot tell is unknown: the result is then an expression, with all that is known filled in. A subclass that
knows more, as the sandbox's does, overrides the methods from `outside` on.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import NO_VALUE, VARIABLE, function, plain_map, walk
from cfn_rollout.runtime.values import TemplateError, stringified, text

_LONGEST_VALUE = 1024 * 1024
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError)


class Evaluator:
    def __init__(self, template: Mapping[str, Any], known: Mapping[str, object]) -> None:
        """`known` has the values of parameters and pseudo parameters."""
        self._template, self.known = template, known
        self._truths: dict[str, bool | None] = {}
        self._deciding: set[str] = set()
        # What a Ref asked for in vain.
        self.missed: dict[str, None] = {}

    def value(self, node: Any) -> Any:
        name, argument = function(node)
        if name is not None:
            return self._call(node, name, argument)
        if isinstance(node, Mapping):
            return {self.key(key): item for key, each in node.items() if (item := self.value(each)) != NO_VALUE}
        if isinstance(node, list):
            return [item for item in map(self.value, node) if item != NO_VALUE]
        return self.scalar(node)

    def condition(self, name: Any) -> bool | None:
        declared = plain_map(self._template.get("Conditions"))
        if not isinstance(name, str) or name not in declared:
            raise TemplateError(f"there is no condition {name}.")
        if name in self._deciding:
            raise TemplateError(f"the condition {name} depends on itself.")
        if name not in self._truths:
            self._deciding.add(name)
            try:
                self._truths[name] = self._truth(declared[name])
            finally:
                self._deciding.remove(name)
        return self._truths[name]

    def is_known(self, value: object) -> bool:
        """Of a result. Only a deploy resolves a dynamic reference."""
        return not any(function(node)[0] or (isinstance(node, str) and "{{resolve:" in node) for _, node in walk(value))

    def outside(self, name: str, argument: Any) -> Any:
        """A function whose result is not in the template."""
        return {name: argument}

    def refused(self, node: Any, error: Exception) -> Any:
        """A call that CloudFormation would refuse."""
        return node

    def scalar(self, value: object) -> object:
        return value

    def key(self, key: object) -> object:
        return key

    def mapping_key(self, mapping: str, table: Mapping[str, Any], wanted: str) -> str:
        return wanted

    def joined(self, parts: list[Any], result: str) -> object:
        return self.scalar(result)

    def split(self, whole: str, delimiter: str) -> list[str]:
        return whole.split(delimiter)

    def items(self, value: object) -> list[Any]:
        if not isinstance(value, list):
            raise TypeError("expected a list")
        return value

    def _call(self, node: Any, name: str, argument: Any) -> Any:
        try:
            result = _ACTIONS.get(name, _outside)(self, name, argument)
            if isinstance(result, str) and len(result) > _LONGEST_VALUE:
                raise TemplateError(f"{name} gives a value of over 1 MB.")
        except (TemplateError, RecursionError) as error:
            return self.refused(node, error)
        except _MALFORMED as error:
            return self.refused(node, TemplateError(f"{name} cannot work with its arguments ({error})."))
        return result

    def _truth(self, node: Any) -> bool | None:
        if isinstance(node, Mapping) and node.keys() == {"Condition"}:
            return self.condition(node["Condition"])
        result = self.value(node)
        return text(result).lower() == "true" if self.is_known(result) else None

    def _ref(self, name: str, argument: Any) -> Any:
        target = self.value(argument)
        if target == "AWS::NoValue":
            return NO_VALUE
        if isinstance(target, str) and target in self.known:
            return self.known[target]
        self.missed[str(target)] = None
        return self.outside(name, target)

    def _if(self, name: str, argument: Any) -> Any:
        condition, when_true, when_false = argument
        if (truth := self.condition(condition)) is None:
            return {name: [condition, self.value(when_true), self.value(when_false)]}
        return self.value(when_true if truth else when_false)

    def _not(self, name: str, argument: Any) -> Any:
        truth = self._truth(argument[0])
        return {name: argument} if truth is None else not truth

    def _and_or(self, name: str, argument: Any) -> Any:
        deciding, truths = name == "Fn::Or", set(map(self._truth, self.items(argument)))
        return deciding if deciding in truths else {name: argument} if None in truths else not deciding

    def _sub(self, name: str, argument: Any) -> Any:
        pattern, variables = (argument, {}) if isinstance(argument, str) else argument
        own = {key: self.value(each) for key, each in variables.items()}
        used = [each.strip() for each in VARIABLE.findall(pattern) if not each.startswith("!")]
        values = {each: own[each] if each in own else self.value(_reference_to(each)) for each in dict.fromkeys(used)}
        texts = {key: text(each) for key, each in values.items() if each == NO_VALUE or not function(each)[0]}

        def whole(found: re.Match[str]) -> str:
            return "${" + found[1][1:] + "}" if found[1].startswith("!") else texts[found[1].strip()]

        def partial(found: re.Match[str]) -> str:
            return texts[key].replace("${", "${!") if (key := found[1].strip()) in texts else found[0]

        if texts.keys() == values.keys():
            return self.joined(list(values.values()), VARIABLE.sub(whole, pattern))
        left = {key: each for key, each in own.items() if key not in texts}
        return {name: [VARIABLE.sub(partial, pattern), left] if left else VARIABLE.sub(partial, pattern)}

    def _join(self, name: str, argument: Any) -> Any:
        delimiter, parts = given = self.value(argument)
        if any(function(each)[0] for each in (delimiter, parts)) or any(function(p)[0] for p in self.items(parts)):
            return {name: given}
        return self.joined(self.items(parts), delimiter.join(map(text, self.items(parts))))

    def _select(self, name: str, argument: Any) -> Any:
        position, items = given = self.value(argument)
        if function(items)[0] or not self.is_known(position):
            return {name: given}
        if (index := int(position)) < 0:
            raise IndexError("the index is negative")
        # An item that may be left out moves those after it.
        return {name: given} if any(map(_may_be_left_out, items[: index + 1])) else self.items(items)[index]

    def _find_in_map(self, name: str, argument: Any) -> Any:
        (mapping, first, second), rest = map(self.value, argument[:3]), argument[3:]
        if not self.is_known([mapping, first, second]):
            return {name: [mapping, first, second, *rest]}
        found = self._template.get("Mappings") or {}
        for wanted in map(text, (mapping, first, second)):
            table = {text(key): each for key, each in found.items()}
            key = wanted if rest else self.mapping_key(mapping, table, wanted)
            if key not in table and rest:
                return self.value(rest[0]["DefaultValue"])
            if key not in table:
                raise TemplateError(f"{name} finds no {wanted}, on the way to {mapping}.{first}.{second}.")
            found = table[key]
        return self.value(found)


Action = Callable[[Evaluator, str, Any], Any]


def _outside(evaluator: Evaluator, name: str, argument: Any) -> Any:
    return evaluator.outside(name, evaluator.value(argument))


def _once_known(compute: Callable[[Evaluator, Any], Any]) -> Action:
    def action(evaluator: Evaluator, name: str, argument: Any) -> Any:
        given = evaluator.value(argument)
        return compute(evaluator, given) if evaluator.is_known(given) else {name: given}

    return action


def _reference_to(variable: str) -> dict[str, str]:
    return {"Fn::GetAtt" if "." in variable else "Ref": variable}


def _may_be_left_out(item: object) -> bool:
    return function(item)[0] is not None and any(node == NO_VALUE for _, node in walk(item))


def _split(evaluator: Evaluator, given: Any) -> list[str]:
    delimiter, whole = given
    return evaluator.split(whole if isinstance(whole, str) else text(whole), delimiter)


_ACTIONS: Mapping[str, Action] = {
    "Ref": Evaluator._ref,
    "Fn::And": Evaluator._and_or,
    "Fn::Base64": _once_known(lambda _, given: base64.b64encode(text(given).encode()).decode()),
    "Fn::Equals": _once_known(lambda _, given: stringified(given[0]) == stringified(given[1])),
    "Fn::FindInMap": Evaluator._find_in_map,
    "Fn::If": Evaluator._if,
    "Fn::Join": Evaluator._join,
    "Fn::Length": _once_known(lambda evaluator, given: len(evaluator.items(given))),
    "Fn::Not": Evaluator._not,
    "Fn::Or": Evaluator._and_or,
    "Fn::Select": Evaluator._select,
    "Fn::Split": _once_known(_split),
    "Fn::Sub": Evaluator._sub,
    "Fn::ToJsonString": _once_known(lambda _, given: json.dumps(given, separators=(",", ":"))),
}
