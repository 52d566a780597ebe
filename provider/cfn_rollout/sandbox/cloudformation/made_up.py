"""Values that only a real account could give. A template must not fail because ours lack the real ones' form."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from cfn_rollout.sandbox.services.base import ACCOUNT, REGION

_REFERENCE = re.compile(r"\{\{resolve:(ssm|ssm-secure|secretsmanager):([^{}]+)\}\}")


class MadeUp(str):
    __slots__ = ()


class PartlyMadeUp(str):
    __slots__ = ()


class MadeUpList(list[str]):
    """It has as many items as a template selects."""

    def __getitem__(self, index: Any) -> Any:
        is_beyond = isinstance(index, int) and index >= len(self)
        return MadeUp(f"{self[-1]}-{index}") if is_beyond else super().__getitem__(index)


class MadeUpAttributes(dict[str, Any]):
    def __init__(self, name: str, arn: str) -> None:
        super().__init__(Arn=MadeUp(arn))
        self._name = name

    def __missing__(self, attribute: str) -> Any:
        if attribute.endswith("Arn"):
            return self["Arn"]
        value = MadeUp(f"{self._name}-{attribute}")
        return MadeUpList([value]) if attribute.endswith(("Ids", "Blocks")) else value


def is_made_up(value: object) -> TypeGuard[str]:
    return isinstance(value, MadeUp | PartlyMadeUp)


def is_within(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(is_within, value.values() if isinstance(value, dict) else value))
    return is_made_up(value)


def built_from(parts: Sequence[object], result: str) -> str:
    """Fn::Sub of one value alone is that value."""
    if len(parts) == 1 and parts[0] == result and is_made_up(parts[0]):
        return parts[0]
    return PartlyMadeUp(result) if any(map(is_made_up, parts)) else result


def word(name: str) -> str:
    """Fit to be part of any resource's name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-") or "value"


def for_parameter(name: str) -> MadeUp:
    return MadeUp(f"value-of-{word(name)}")


def for_dynamic_references(value: Any, *, secure_too: bool) -> Any:
    """In place of those that are left unresolved. A custom resource gets the secure ones as they are written."""
    if isinstance(value, dict):
        return {key: for_dynamic_references(item, secure_too=secure_too) for key, item in value.items()}
    if isinstance(value, list):
        return [for_dynamic_references(item, secure_too=secure_too) for item in value]
    if not isinstance(value, str) or "{{resolve:" not in value:
        return value
    result = _REFERENCE.sub(lambda each: for_parameter(each[2]) if secure_too or each[1] == "ssm" else each[0], value)
    return value if result == value else MadeUp(result) if _REFERENCE.fullmatch(value) else PartlyMadeUp(result)


def split(value: str, delimiter: str) -> list[str]:
    parts = value.split(delimiter)
    if isinstance(value, MadeUp):
        return MadeUpList(map(MadeUp, parts))
    return MadeUpList(parts) if isinstance(value, PartlyMadeUp) else parts


def nearest_key(table: Mapping[str, Any], key: str) -> str:
    """A mapping by region or account need not list the sandbox's, so its first entry stands in."""
    return next(iter(table), key) if key in (REGION, ACCOUNT) and key not in table else key


def generated_prefixes(resources: Mapping[str, Mapping[str, Any]]) -> tuple[str, ...]:
    """How the logical ids start that SAM and modules add to a template."""
    by_sam = [name for name, declared in resources.items() if declared["Type"].startswith("AWS::Serverless::")]
    by_modules = [name for name, declared in resources.items() if declared["Type"].endswith("::MODULE")]
    return (*by_sam, *by_modules, *(["Serverless"] if by_sam else []))
