"""Tables and headings on the terminal. Nothing passed in is read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cfn_rollout.runtime.problems import printable

# A row's cells, and its style.
Row = tuple[Sequence[object], str]


def line(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def table(rows: Iterable[Row], header: Sequence[str] = ()) -> None:
    grid = Table(*header, box=None, show_header=bool(header), padding=(0, 0, 0, 2))
    for cells, style in rows:
        grid.add_row(*(Text(printable(cell)) for cell in cells), style=style)
    for column in grid.columns:
        column.overflow = "fold"
    console = _console()
    with console.capture() as captured:
        console.print(grid)
    console.file.write("".join(f"{each.rstrip()}\n" for each in captured.get().splitlines()))


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 200)
