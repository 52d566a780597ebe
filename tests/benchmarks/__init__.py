"""`make bench`. docs/development/benchmarks.md has the method and the figures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    name: str
    ours: str
    baseline: str
    target: str
    is_met: bool
