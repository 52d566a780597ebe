"""How long a chain's work may take with its group at its largest, as far as the template tells. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime import parameters, shapes
from cfn_rollout.runtime.evaluator import Evaluator
from cfn_rollout.runtime.intrinsics import NO_VALUE, function, plain_map
from cfn_rollout.runtime.nodegroup import estimates

# What a group counts as, if neither the template nor a parameter's value tells its size.
UNKNOWN_SIZE = 50
# Of a group without a ScalingConfig.
DEFAULT_SIZE = 2
# Among the possible values of a property, one that only the deploy knows.
_UNKNOWN = object()

Properties = Mapping[str, Any]


@dataclass(frozen=True)
class Needs:
    nodes: int
    batches: int
    rolls: int
    bake_seconds: int
    retries: int

    @property
    def seconds(self) -> float:
        after_each = self.bake_seconds + estimates.retry_seconds(self.retries)
        rolls = self.rolls * (estimates.roll_seconds(self.batches) + after_each)
        return max(rolls, estimates.drain_seconds(self.batches) + after_each)


class Reader:
    """Where a condition or a mapping's key is open, the slowest choice counts."""

    def __init__(self, template: Mapping[str, Any], values: parameters.Values | None) -> None:
        declared, known = parameters.declared(template), {} if values is None else parameters.known(template, values)
        # Not every caller can see a secret or the region, and all must come to the same layout.
        shown = {name: value for name, value in known.items() if not parameters.is_no_echo(declared[name])}
        self.evaluator, self._mappings = Evaluator(template, shown), plain_map(template.get("Mappings"))

    def needs(self, link: Properties, group: Properties | None) -> Needs:
        """`group` are the native group's properties, if the template has them. The link's go first."""

        def given(name: str) -> list[Any]:
            own = shapes.lookup(link, name)
            return self._choices(self.evaluator.value((group or {}).get(name) if own is None else own))

        nodes = max(self._size(each, is_declared=group is not None) for each in given("ScalingConfig"))
        batches = max(self._batches(nodes, each) for each in given("UpdateConfig"))
        is_merged = all(str(each).strip().upper() == "SINGLE_ROLL" for each in given("RollStrategy"))
        rolls = 2 if any(given("LaunchTemplate")) and not is_merged else 1
        minutes, retries = (max(map(_count, given(name))) for name in ("BakeMinutes", "DrainRetries"))
        return Needs(nodes, batches, rolls, minutes * 60, retries)

    def _size(self, sizes: object, *, is_declared: bool) -> int:
        if sizes is _UNKNOWN:
            return UNKNOWN_SIZE
        left_out = DEFAULT_SIZE if is_declared else UNKNOWN_SIZE
        most = [left_out if each is None else _count(each) or UNKNOWN_SIZE for each in self._member(sizes, "MaxSize")]
        return max(*most, *map(_count, self._member(sizes, "MinSize") + self._member(sizes, "DesiredSize")))

    def _batches(self, nodes: int, pace: object) -> int:
        return max(
            estimates.most_batches(nodes, _count(count), _count(percentage))
            for count in self._member(pace, "MaxUnavailable")
            for percentage in self._member(pace, "MaxUnavailablePercentage")
        )

    def _member(self, section: object, name: str) -> list[Any]:
        return self._choices(shapes.lookup(plain_map(section), name))

    def _choices(self, value: object) -> list[Any]:
        """What an evaluated value may turn out to be. None stands for leaving it out."""
        match function(value):
            case None, _:
                return [None if value == "" else value]
            case "Fn::If", [_, when_true, when_false]:
                return self._choices(when_true) + self._choices(when_false)
            case "Fn::FindInMap", [_, _, _] as keys:
                found: list[Any] = [self._mappings]
                for key in keys:
                    entries = (entry for table in found for entry in plain_map(table).items())
                    found = [each for name, each in entries if function(key)[0] or str(name) == str(key)]
                return found or [_UNKNOWN]
        return [None if value == NO_VALUE else _UNKNOWN]


def _count(value: object) -> int:
    """Zero for anything but a whole number."""
    digits = str(value).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 9 else 0
