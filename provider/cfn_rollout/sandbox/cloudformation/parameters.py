"""What a template's parameters come to."""

from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime import parameters
from cfn_rollout.runtime.values import TemplateError, text
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, MadeUpList, for_parameter


class MissingParameters(TemplateError):
    def __init__(self, names: list[str], where: str = "with -p KEY=VALUE") -> None:
        super().__init__(f"Parameters: no value and no default for {', '.join(names)}. Give each {where}.")
        self.names = names


def parameter_values(
    declared: Mapping[str, Any], given: Mapping[str, str], ssm: Callable[[str], str | None]
) -> dict[str, Any]:
    if unknown := given.keys() - declared.keys():
        raise TemplateError(f"Parameters: the template has no {', '.join(sorted(unknown))}.")
    if malformed := [str(name) for name, each in declared.items() if not isinstance(each, dict)]:
        raise TemplateError(f"Parameters.{malformed[0]}: expected a map.")
    if missing := [str(name) for name, each in declared.items() if name not in given and each.get("Default") is None]:
        raise MissingParameters(missing)
    for name, each in declared.items():
        if isinstance(each.get("Default"), list | dict):
            mark = getattr(each["Default"], "start_mark", None)
            place = f"Parameters.{name}.Default" + (f", at line {mark.line + 1}" if mark else "")
            raise TemplateError(f"{place}: expected a single value.")
    return {name: _parameter(name, each, given.get(name, each.get("Default")), ssm) for name, each in declared.items()}


def _parameter(name: str, declared: Mapping[str, Any], given: object, ssm: Callable[[str], str | None]) -> Any:
    value, kind, allowed = text(given), str(declared.get("Type")), declared.get("AllowedValues")
    # A parent may hand a nested stack a value that is made up.
    value, allowed = (given, None) if isinstance(given, MadeUp) else (value, allowed)
    is_list = parameters.is_list(declared)
    if isinstance(allowed, list) and not is_list and value not in map(text, allowed):
        raise TemplateError(f"Parameters.{name}: {value} is not among its AllowedValues.")
    if parameters.is_from_ssm(declared):
        value = ssm(value) or (MadeUp("ami-0123456789abcdef0") if "Image::Id" in kind else for_parameter(value))
    if not is_list:
        return value
    return MadeUpList([value]) if isinstance(value, MadeUp) else parameters.items_of(value)
