"""Values that only a real account could give. A template must not fail because ours lack the real ones' form."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.sandbox.services.base import ACCOUNT, REGION


class MadeUp(str):
    __slots__ = ()


class MadeUpList(list[str]):
    """It has as many items as a template selects."""

    def select(self, index: int) -> MadeUp:
        return MadeUp(self[index] if index < len(self) else f"{self[-1]}-{index}")


class MadeUpAttributes(dict[str, Any]):
    def __init__(self, name: str, arn: str) -> None:
        super().__init__(Arn=MadeUp(arn))
        self._name = name

    def __missing__(self, attribute: str) -> Any:
        if attribute.endswith("Arn"):
            return self["Arn"]
        value = MadeUp(f"{self._name}-{attribute}")
        return MadeUpList([value]) if attribute.endswith(("Ids", "Blocks")) else value


def split(value: str, delimiter: str) -> list[str]:
    parts = value.split(delimiter)
    return MadeUpList(parts) if isinstance(value, MadeUp) else parts


def nearest_key(table: Mapping[str, Any], key: str) -> str:
    """A mapping by region or account need not list the sandbox's, so its first entry stands in."""
    return next(iter(table), key) if key in (REGION, ACCOUNT) and key not in table else key


def generated_prefixes(resources: Mapping[str, Mapping[str, Any]]) -> tuple[str, ...]:
    """How the logical ids start that SAM and modules add to a template."""
    by_sam = [name for name, declared in resources.items() if declared["Type"].startswith("AWS::Serverless::")]
    by_modules = [name for name, declared in resources.items() if declared["Type"].endswith("::MODULE")]
    return (*by_sam, *by_modules, *(["Serverless"] if by_sam else []))
