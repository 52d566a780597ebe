"""What the commands share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click

from cfn_rollout.runtime.problems import printable

_EXTRAS = {"lint": ("cfnlint",), "sandbox": ("cfnlint", "moto", "simpy", "time_machine")}


class BadInput(click.ClickException):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise BadInput(f"This command needs the '{extra}' extra. Install it with: pip install 'cfn-rollout[{extra}]'")


@contextmanager
def reading_input() -> Iterator[None]:
    from cfn_rollout.templates.reading import Unreadable

    try:
        yield
    except Unreadable as error:
        raise BadInput(str(error)) from error


def key_values(option: str, given: Iterable[str]) -> list[tuple[str, str]]:
    pairs = [each.partition("=") for each in given]
    for key, equals, _ in pairs:
        if not key or not equals:
            raise click.BadParameter(f"expected KEY=VALUE, not {key + equals!r}.", param_hint=option)
    return [(key, value) for key, _, value in pairs]


parameter_files_option = click.option(
    "--parameters", "files", multiple=True, metavar="FILE", help="A JSON or YAML file of parameters. -p wins over it."
)
out_option = click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Where to write."
)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
            click.echo(f"Wrote {folder / name} ({len(content) // 1024 + 1} KB)")
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}.") from error
