"""How much text a template's functions can make, found without making it. Pure."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import VARIABLE, function, plain_map

# Far above any template that deploys, and still quick to work through.
_MOST_BYTES = 8 * 1024 * 1024
# Filling in a variable takes time even if it is empty.
_BYTES_PER_VARIABLE = 40
# A search for the closing brace starts anew at each opening.
_MOST_OPENINGS = 100


class TooMuchText(Exception):
    pass


def check(template: Mapping[str, Any]) -> None:
    if _Sizes(template).of(template) > _MOST_BYTES:
        raise TooMuchText(f"its functions expand to over {_MOST_BYTES // 1024**2} MB of text")


class _Sizes:
    def __init__(self, template: Mapping[str, Any]) -> None:
        self._defaults = {
            name: len(str(plain_map(each).get("Default", "")))
            for name, each in plain_map(template.get("Parameters")).items()
        }
        self._longest_entries = {
            name: max(
                (len(str(each)) for row in plain_map(table).values() for each in plain_map(row).values()), default=0
            )
            for name, table in plain_map(template.get("Mappings")).items()
        }

    def of(self, value: object) -> int:
        if isinstance(value, str):
            if value.count("{{resolve:") > _MOST_OPENINGS:
                raise TooMuchText(f"a value has over {_MOST_OPENINGS} dynamic references")
            return len(value)
        match function(value):
            case "Ref", str(name):
                return len(name) + self._defaults.get(name, 0)
            case "Fn::FindInMap", [name, *keys]:
                entries = self._longest_entries
                longest = entries.get(name, 0) if isinstance(name, str) else max(entries.values(), default=0)
                return longest + self.of([name, *keys])
            case "Fn::Sub", str(pattern):
                return self._substituted(pattern, {})
            case "Fn::Sub", [str(pattern), Mapping() as variables]:
                return self._substituted(pattern, variables)
            case "Fn::Join", [str(delimiter), list(parts)]:
                return len(delimiter) * len(parts) + self.of(parts)
            case "Fn::Join", [str(delimiter), parts]:
                return len(delimiter) + 2 * self.of(parts)
            case "Fn::Base64", inner:
                return self.of(inner) * 4 // 3 + 4
        children = value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ()
        return 1 + sum(map(self.of, children))

    def _substituted(self, pattern: str, variables: Mapping[str, Any]) -> int:
        if pattern.count("${", pattern.rfind("}") + 1) > _MOST_OPENINGS:
            raise TooMuchText(f"an Fn::Sub has over {_MOST_OPENINGS} of ${{ without a closing brace")
        sizes = {name: self.of(each) for name, each in variables.items()}
        uses = Counter(name.strip() for name in VARIABLE.findall(pattern))
        unused = sum(size for name, size in sizes.items() if name not in uses)
        filled = (count * (_BYTES_PER_VARIABLE + sizes.get(n, self._defaults.get(n, 0))) for n, count in uses.items())
        return self.of(pattern) + unused + sum(filled)
