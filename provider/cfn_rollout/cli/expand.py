"""`expand`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from cfn_rollout.cli.common import BadInput, key_values, reading_input, require_extra
from cfn_rollout.runtime.problems import Invalid, Problem, printable


@click.command(short_help="Print a template as the CfnRollout transform leaves it.")
@click.argument("template", type=click.Path(path_type=Path))
@click.option(
    "--service-token", metavar="ARN", help="The provider's function. Default: import cfn-rollout-ServiceToken."
)
@click.option(
    "-p", "--parameter", "pairs", multiple=True, metavar="KEY=VALUE", help="For sizes, and for loops' collections."
)
def expand(template: Path, service_token: str | None, pairs: Sequence[str]) -> None:
    """Print TEMPLATE with each Metadata.CfnRollout expanded: YAML for YAML, JSON for JSON. AWS is not reached."""
    if service_token is not None and not service_token.startswith("arn:"):
        raise click.BadParameter("expected the ARN of the provider's function.", param_hint="--service-token")
    require_extra("lint")
    from cfn_rollout.runtime.transform import expand as transform
    from cfn_rollout.runtime.transform.options import Options
    from cfn_rollout.templates import reading, rewriting

    given = dict(key_values("--parameter", pairs))
    with reading_input():
        text = reading.read_text(template)
        decoded = reading.decode_template(text, str(template))

    def tell(level: str, problems: Iterable[Problem]) -> None:
        for each in problems:
            click.echo(printable(f"{template}:{reading.line_of(decoded, each.path)}: {level}: {each}"), err=True)

    def expanded(document: Mapping[str, Any]) -> Mapping[str, Any]:
        if misspelt := transform.misspelt_names(document):
            raise Invalid(misspelt)
        expansion = transform.expand(_unrolled(document, given), service_token, Options(parameters=given))
        tell("warning", expansion.warnings)
        return expansion.template

    try:
        result = rewriting.rewrite(text, expanded)
    except Invalid as invalid:
        tell("error", invalid.problems)
        raise SystemExit(BadInput.exit_code) from invalid
    # As bytes: a template is UTF-8, whatever the locale.
    click.echo(result.encode(errors="backslashreplace"), nl=False)


def _unrolled(template: Mapping[str, Any], given: Mapping[str, str]) -> Mapping[str, Any]:
    """Loops are written out only if one asks for our transform. No default or region is fixed in the output."""
    from cfn_rollout.runtime import parameters
    from cfn_rollout.runtime.evaluator import Evaluator
    from cfn_rollout.templates import loops

    declared = parameters.declared(template)
    if unknown := sorted(given.keys() - declared.keys()):
        raise BadInput(f"The template has no parameter {', '.join(unknown)}.")
    if not (loops.come_first(template) and loops.hold_our_key(template)):
        return template
    known = parameters.known(template, {name: given.get(name) for name in declared})
    # The other loops among the resources too: a chain may refer to what they make.
    unrolled = loops.expand(template, lambda body: Evaluator(body, known), lenient=("Conditions", "Outputs"))
    return {**template, "Resources": unrolled["Resources"]}
