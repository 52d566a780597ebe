"""A rule: its id, its summary and the function that finds it. Free of cfn-lint, so that synth can run rules too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cfn_rollout.templates.model import Finding

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Rule(Generic[Subject]):
    id: str
    summary: str
    find: Callable[[Subject], Iterable[Finding]]

    def __call__(self, subject: Subject) -> Iterable[Finding]:
        return self.find(subject)


def rule(rule_id: str, summary: str) -> Callable[[Callable[[Subject], Iterable[Finding]]], Rule[Subject]]:
    """The id is E91.. if the deploy is sure to go wrong, and W91.. if it may."""
    return lambda find: Rule(rule_id, summary, find)
