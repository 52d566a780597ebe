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
    "-p", "--parameter", "pairs", multiple=True, metavar="KEY=VALUE", help="For the collection of an Fn::ForEach."
)
def expand(template: Path, service_token: str | None, pairs: Sequence[str]) -> None:
    """Print TEMPLATE with each Metadata.CfnRollout expanded: YAML for YAML, JSON for JSON. AWS is not reached."""
    if service_token is not None and not service_token.startswith("arn:"):
        raise click.BadParameter("expected the ARN of the provider's function.", param_hint="--service-token")
    require_extra("lint")
    from cfn_rollout.runtime.transform import expand as transform
    from cfn_rollout.templates import reading, rewriting

    given = dict(key_values("--parameter", pairs))
    with reading_input():
        text = reading.read_text(template)
        decoded = reading.decode_template(text, str(template))

    def tell(level: str, problems: Iterable[Problem]) -> None:
        for each in problems:
            click.echo(printable(f"{template}:{reading.line_of(decoded, each.path)}: {level}: {each}"), err=True)

    def expanded(document: Mapping[str, Any]) -> Mapping[str, Any]:
        expansion = transform.expand(_unrolled(document, given), service_token)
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
    from cfn_rollout.runtime.intrinsics import plain_map, references, walk
    from cfn_rollout.runtime.transform.settings import KEY
    from cfn_rollout.sandbox.cloudformation.template import Template
    from cfn_rollout.sandbox.cloudformation.values import TemplateError
    from cfn_rollout.templates import loops

    declared = plain_map(template.get("Parameters"))
    if unknown := sorted(given.keys() - declared.keys()):
        raise BadInput(f"The template has no parameter {', '.join(unknown)}.")

    def resolve(value: object, _: object) -> Any:
        if missing := sorted({name for _, name, _ in references(value)} - given.keys()):
            advice = f" Give it with -p {missing[0]}=VALUE." if missing[0] in declared else ""
            raise ValueError(f"only a deploy knows {missing[0]}.{advice}")
        if ssm := [name for name in given if "SSM" in str(plain_map(declared[name]).get("Type"))]:
            raise ValueError(f"only a deploy knows {ssm[0]}, which SSM holds.")
        known = {"Parameters": {name: declared[name] for name in given}, "Mappings": template.get("Mappings")}
        try:
            return Template(known, given, "").resolve(value)
        except TemplateError as error:
            raise ValueError(error) from error

    def wants_ours(name: str, body: object) -> bool:
        return loops.is_loop(name) and any(path[-2:] == ("Metadata", KEY) for path, _ in walk(body))

    resources = template["Resources"]
    if not loops.come_first(template) or not any(wants_ours(*each) for each in resources.items()):
        return template
    # The other loops among the resources too: a chain may refer to what they make.
    unrolled = loops.expand({"Mappings": template.get("Mappings"), "Resources": resources}, resolve)
    return {**template, "Resources": unrolled["Resources"]}
