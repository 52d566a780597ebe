"""What is wrong with a resource's properties, named by path."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str

    def __str__(self) -> str:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"{dotted[1:]}: {self.message}" if dotted else self.message


class Invalid(Exception):
    """The input is refused. Nothing has been changed."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        count = f"{len(self.problems)} problems. " if len(self.problems) > 1 else ""
        super().__init__(count + " | ".join(map(str, self.problems)))


class Problems:
    """Collects problems, so that one deploy names them all."""

    def __init__(self) -> None:
        self._found: list[Problem] = []

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found)

    def add(self, path: Path, message: str) -> None:
        self._found.append(Problem(path, message))

    def within(self, *path: str | int) -> bool:
        """Whether something at or under `path` is reported already, so that a follow-up would be noise."""
        return any(_folded(problem.path[: len(path)]) == _folded(path) for problem in self._found)

    def raise_if_any(self) -> None:
        if self._found:
            raise Invalid(self._found)


def _folded(path: Path) -> list[str]:
    return [str(part).lower() for part in path]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or "" when no choice is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""
