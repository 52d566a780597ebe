"""Works out as much of a template as its parameters' values decide, and leaves the rest as it is. Pure."""

import re
from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import NO_VALUE, VARIABLE, function, plain_map
from cfn_rollout.templates import parameters
from cfn_rollout.templates.expressions import literal, whole_number

# CloudFormation's limits.
_LONGEST_VALUE = 4096
_MOST_CONDITIONS = 200


def resolve(template: Mapping[str, Any], values: parameters.Values) -> dict[str, Any]:
    """Resources and outputs whose condition is false are gone. A NoEcho value decides conditions, and is not put in."""
    declared = parameters.declared(template)
    known: dict[str, object] = {}
    for name, text in parameters.with_defaults(template, values).items():
        kind = str(declared[name].get("Type"))
        if text is not None and len(text) <= _LONGEST_VALUE and not kind.startswith("AWS::SSM::Parameter::Value"):
            is_list = kind == "CommaDelimitedList" or kind.startswith("List<")
            known[name] = [each.strip() for each in text.split(",")] if is_list else text
    truths = _truths(template, known)
    public = {name: value for name, value in known.items() if not parameters.is_no_echo(declared[name])}
    resolver = _Resolver(template, public, truths)
    sections = {name: resolver.section(template[name]) for name in ("Resources", "Outputs") if name in template}
    return {**template, **sections}


def _truths(template: Mapping[str, Any], known: Mapping[str, object]) -> dict[str, bool]:
    """Each pass decides the conditions that rest on those of the pass before."""
    conditions = plain_map(template.get("Conditions"))
    truths: dict[str, bool] = {}
    resolver = _Resolver(template, known, truths)
    while len(conditions) <= _MOST_CONDITIONS:
        found = {name: resolver.truth(each) for name, each in conditions.items() if name not in truths}
        decided = {name: truth for name, truth in found.items() if truth is not None}
        if not decided:
            break
        truths |= decided
    return truths


class _Resolver:
    def __init__(self, template: Mapping[str, Any], known: Mapping[str, object], truths: Mapping[str, bool]) -> None:
        self._mappings, self._known, self._truths = template.get("Mappings"), known, truths

    def section(self, entries: object) -> dict[str, Any]:
        kept = {}
        for name, entry in plain_map(entries).items():
            truth = self._truths.get(str(plain_map(entry).get("Condition")))
            if truth is None:
                kept[name] = self.value(entry)
            elif truth:
                kept[name] = self.value({key: each for key, each in entry.items() if key != "Condition"})
        return kept

    def truth(self, condition: object) -> bool | None:
        match condition:
            case {"Condition": str(name)}:
                return self._truths.get(name)
            case {"Fn::Equals": [left, right]}:
                texts = literal(self.value(left)), literal(self.value(right))
                return None if None in texts else texts[0] == texts[1]
            case {"Fn::Not": [inner]}:
                truth = self.truth(inner)
                return None if truth is None else not truth
            case {"Fn::And": list(parts)} | {"Fn::Or": list(parts)}:
                deciding, truths = function(condition)[0] == "Fn::Or", set(map(self.truth, parts))
                return deciding if deciding in truths else None if None in truths else not deciding
        return None

    def value(self, node: Any) -> Any:
        name, argument = function(node)
        if name == "Fn::If" and isinstance(argument, list) and len(argument) == 3:
            truth = self._truths.get(str(argument[0]))
            return {name: list(map(self.value, argument))} if truth is None else self.value(argument[1 if truth else 2])
        if name is not None:
            return self._call(name, self.value(argument))
        if isinstance(node, Mapping):
            return {key: item for key, each in node.items() if (item := self.value(each)) != NO_VALUE}
        return [item for item in map(self.value, node) if item != NO_VALUE] if isinstance(node, list) else node

    def _call(self, name: str, argument: Any) -> Any:
        call = {name: argument}
        match name, argument:
            case "Ref", str(parameter):
                return self._known.get(parameter, call)
            case "Fn::Sub", str(pattern):
                call = {name: self._filled(pattern, {})}
            case "Fn::Sub", [str(pattern), Mapping() as variables]:
                call = {name: [self._filled(pattern, variables), variables]}
            case "Fn::Split", [str(delimiter), str(text)] if delimiter and literal(text) is not None:
                return text.split(delimiter)
            case "Fn::Select", [position, list(items)]:
                index = whole_number(position)
                return items[index] if index is not None and index < len(items) else call
            case "Fn::FindInMap", [_, _, _, *_] if None not in (keys := list(map(literal, argument[:3]))):
                found: Any = self._mappings
                for key in keys:
                    found = next((each for own, each in plain_map(found).items() if literal(own) == key), None)
                return call if found is None else found
        whole = literal(call)
        return call if whole is None else whole

    def _filled(self, pattern: str, variables: Mapping[str, Any]) -> str:
        def filled(found: re.Match[str]) -> str:
            value = None if found[1].strip() in variables else self._known.get(found[1].strip())
            return value.replace("${", "${!") if isinstance(value, str) else found[0]

        return VARIABLE.sub(filled, pattern)
