"""Which value each parameter has in a deploy. Pure."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.values import stringified

# CloudFormation's limit.
_LONGEST_VALUE = 4096

# None for one that has a value, which is not known.
Values = Mapping[str, str | None]


def declared(template: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    return {name: plain_map(each) for name, each in plain_map(template.get("Parameters")).items()}


def defaults(template: Mapping[str, Any]) -> dict[str, str]:
    texts = {name: _default(each) for name, each in declared(template).items()}
    return {name: text for name, text in texts.items() if text is not None}


def _default(parameter: Mapping[str, Any]) -> str | None:
    given = parameter.get("Default")
    return stringified(given) if isinstance(given, str | int | float) and "{{resolve:" not in str(given) else None


def with_defaults(template: Mapping[str, Any], values: Values) -> dict[str, str | None]:
    """For each parameter of the template."""
    # YAML has cut an unquoted 1.30 short, which a rule of its own reports.
    return {
        name: values.get(name, None if isinstance(each.get("Default"), float) else _default(each))
        for name, each in declared(template).items()
    }


def known(template: Mapping[str, Any], values: Values) -> dict[str, object]:
    """What a Ref gives, for each parameter of which that is known."""
    each = declared(template)
    return {
        name: items_of(text) if is_list(each[name]) else text
        for name, text in with_defaults(template, values).items()
        if text is not None and len(text) <= _LONGEST_VALUE and not is_from_ssm(each[name])
    }


def is_list(parameter: Mapping[str, Any]) -> bool:
    return "List" in str(parameter.get("Type"))


def items_of(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def is_from_ssm(parameter: object) -> bool:
    return str(plain_map(parameter).get("Type")).startswith("AWS::SSM::Parameter::Value")


def in_deploy(given: Values, before: Values) -> dict[str, str | None]:
    """One that is not given, or is given as None, keeps its value, as with `aws cloudformation deploy`."""
    return {**before, **{name: before.get(name) if value is None else value for name, value in given.items()}}


def shown(template: Mapping[str, Any], described: Mapping[str, str]) -> dict[str, str | None]:
    """Of the values that DescribeStacks gives, those that are not masked."""
    return {name: None if is_no_echo(each) else described.get(name) for name, each in declared(template).items()}


def is_no_echo(parameter: object) -> bool:
    return str(plain_map(parameter).get("NoEcho")).lower() == "true"
