"""`check` and `schemas`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import BadInput, out_option, reading_input, require_extra, write_files

_FORMATS = ("quiet", "parseable", "json", "junit", "pretty", "sarif")


@click.command(short_help="Find deploys that will fail, before they start.")
@click.argument("template", type=click.Path(path_type=Path))
@click.option("--previous", type=click.Path(path_type=Path), metavar="TEMPLATE", help="The template that is deployed.")
@click.option("--stack", metavar="NAME", help="The stack to read the deployed template from.")
@click.option("-f", "--format", "output_format", type=click.Choice(_FORMATS), help="One of cfn-lint's formats.")
@click.option("-i", "--ignore-checks", "ignored", multiple=True, metavar="ID", help="A rule to leave out.")
@account_options
def check(
    account: Account,
    template: Path,
    previous: Path | None,
    stack: str | None,
    output_format: str | None,
    ignored: Sequence[str],
) -> None:
    """Find what will fail in TEMPLATE, or in its deploy over an earlier version. Only --stack reaches AWS."""
    if previous and stack:
        raise click.UsageError("Give --previous or --stack, not both.")
    require_extra("lint")
    from cfn_rollout.lint import check as checker
    from cfn_rollout.templates.reading import read_template

    with reading_input():
        body = read_template(template)
        earlier = read_template(previous) if previous else _deployed(account, stack) if stack else None
        arns = _leaving_definitions(account, stack, earlier, body) if stack else {}
        report = checker.check(
            str(template), body, earlier, output_format=output_format, ignored=ignored, physical_ids=arns
        )
    if report.text:
        click.echo(report.text)
    raise SystemExit(report.has_errors * 1)


def _deployed(account: Account, stack: str) -> Mapping[str, Any]:
    from botocore.exceptions import ClientError

    from cfn_rollout.templates.reading import decode_template

    with account.clients() as client:
        try:
            body = client("cloudformation").get_template(StackName=stack, TemplateStage="Original")["TemplateBody"]
        except ClientError as error:
            if "does not exist" in str(error):
                raise BadInput(f"There is no stack {stack} in this account and region.") from error
            raise
    # boto3 parses a JSON template by itself.
    return decode_template(body if isinstance(body, str) else json.dumps(body), f"The template of {stack}")


def _leaving_definitions(account: Account, stack: str, deployed: object, template: object) -> dict[str, str]:
    """The ARNs of the native job definitions that the deploy removes. They only make the advice exact."""
    from botocore.exceptions import ClientError

    from cfn_rollout.templates.arns import NATIVE_JOB
    from cfn_rollout.templates.model import Model

    leaving = {each.id for each in Model(deployed).of_type(NATIVE_JOB)} - Model(template).resources.keys()
    arns = {}
    with account.clients() as client:
        for name in sorted(leaving):
            try:
                reply = client("cloudformation").describe_stack_resource(StackName=stack, LogicalResourceId=name)
            except ClientError as error:
                click.echo(f"The deployed name of {name} was not checked: {error.response['Error']['Code']}.", err=True)
            else:
                arns[name] = reply["StackResourceDetail"].get("PhysicalResourceId", "")
    return arns


@click.command()
@out_option
def schemas(out: Path) -> None:
    """Write the resource schemas, for cfn-lint's --registry-schemas."""
    require_extra("lint")
    from cfn_rollout.lint.schemas import build

    write_files(out, {name: json.dumps(schema, indent=1).encode() for name, schema in build().items()})
