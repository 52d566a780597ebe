"""`expand`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from cfn_rollout.cli.common import BadInput, reading_input, require_extra
from cfn_rollout.runtime.problems import Invalid, Problem, printable


@click.command(short_help="Print a template as the CfnRollout transform leaves it.")
@click.argument("template", type=click.Path(path_type=Path))
@click.option(
    "--service-token", metavar="ARN", help="The provider's function. Default: import cfn-rollout-ServiceToken."
)
def expand(template: Path, service_token: str | None) -> None:
    """Print TEMPLATE with each Metadata.CfnRollout expanded: YAML for YAML, JSON for JSON. AWS is not reached."""
    if service_token is not None and not service_token.startswith("arn:"):
        raise click.BadParameter("expected the ARN of the provider's function.", param_hint="--service-token")
    require_extra("lint")
    from cfn_rollout.runtime.transform import expand as transform
    from cfn_rollout.templates import reading, rewriting

    with reading_input():
        text = reading.read_text(template)
        decoded = reading.decode_template(text, str(template))

    def tell(level: str, problems: Iterable[Problem]) -> None:
        for each in problems:
            click.echo(printable(f"{template}:{reading.line_of(decoded, each.path)}: {level}: {each}"), err=True)

    def expanded(document: Mapping[str, Any]) -> Mapping[str, Any]:
        expansion = transform.expand(document, service_token)
        tell("warning", expansion.warnings)
        return expansion.template

    try:
        result = rewriting.rewrite(text, expanded)
    except Invalid as invalid:
        tell("error", invalid.problems)
        raise SystemExit(BadInput.exit_code) from invalid
    # As bytes: a template is UTF-8, whatever the locale.
    click.echo(result.encode(errors="backslashreplace"), nl=False)
