"""What is wrong with a resource's properties, named by path."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

Path = tuple[str | int, ...]

_MOST_HINTS = 100


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str

    def __str__(self) -> str:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"{dotted[1:]}: {self.message}" if dotted else self.message


@dataclass(frozen=True)
class Violation(Problem):
    """Of one of AWS's constraints."""

    # False where AWS may well put up with it.
    certain: bool = True


@dataclass(frozen=True)
class UnknownName(Problem):
    # The known name that is close to it, if there is one.
    meant: str | None = None


class Passing(Problem):
    """One that is worth waiting out."""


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
        self._covered: list[list[str]] = []

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found)

    def add(self, path: Path, message: str) -> None:
        self._found.append(Problem(path, message))
        self.pass_over(path)

    def add_unknown(self, path: Path, noun: str, choices: Iterable[str]) -> None:
        # A hint is slow to find, and nobody reads thousands.
        meant = _closest(str(path[-1]), choices) if len(self._found) < _MOST_HINTS else None
        self._found.append(UnknownName(path, f"unknown {noun}.{_hint(meant)}", meant))
        self.pass_over(path)

    def pass_over(self, path: Path) -> None:
        """Say nothing more of this value."""
        self._covered.append(_folded(path))

    def within(self, *path: str | int) -> bool:
        """Whether something at or under `path` is reported or passed over, so that a follow-up would be noise."""
        start = _folded(path)
        return any(covered[: len(start)] == start for covered in self._covered)

    def raise_if_any(self) -> None:
        if self._found:
            raise Invalid(self._found)


def _folded(path: Path) -> list[str]:
    return [str(part).lower() for part in path]


def printable(text: object) -> str:
    """Users' text must not steer the terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in str(text))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or "" when no choice is close."""
    return _hint(_closest(word, choices))


def _hint(meant: str | None) -> str:
    return f" Did you mean {meant}?" if meant else ""


def _closest(word: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    # A typo first; then a longer or shorter form, such as KubernetesVersion or Force; then a looser likeness.
    close = (
        difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.8)
        or [lower for lower, choice in by_lower.items() if word.endswith(choice) or (word and choice.startswith(word))]
        or difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    )
    return by_lower[close[0]] if close else None


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
