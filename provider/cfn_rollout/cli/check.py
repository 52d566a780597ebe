"""`check` and `schemas`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import (
    BadInput,
    key_values,
    out_option,
    parameter_files_option,
    reading_input,
    require_extra,
    write_files,
)
from cfn_rollout.runtime.problems import printable

if TYPE_CHECKING:
    from cfn_rollout.lint.stacks import Previous
    from cfn_rollout.runtime.parameters import Values
    from cfn_rollout.templates.nested import TemplateFile

_FORMATS = ("quiet", "parseable", "json", "junit", "pretty", "sarif")


@click.command(short_help="Find deploys that will fail, before they start.")
@click.argument("templates", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="TEMPLATE...")
@click.option("--previous", type=click.Path(path_type=Path), metavar="TEMPLATE", help="The template that is deployed.")
@click.option("--stack", metavar="NAME", help="The stack to read the deployed template and parameters from.")
@click.option("-p", "--parameter", "pairs", multiple=True, metavar="KEY=VALUE", help="A parameter of this deploy.")
@parameter_files_option
@click.option(
    "--previous-parameters", "previous_files", multiple=True, metavar="FILE", help="The parameters of --previous."
)
@click.option("-f", "--format", "output_format", type=click.Choice(_FORMATS), help="One of cfn-lint's formats.")
@click.option("-i", "--ignore-checks", "ignored", multiple=True, metavar="ID", help="A rule to leave out.")
@click.option("--skip-non-templates", is_flag=True, help="Pass over files that are not templates.")
@account_options
def check(
    account: Account,
    templates: Sequence[Path],
    previous: Path | None,
    stack: str | None,
    pairs: Sequence[str],
    files: Sequence[str],
    previous_files: Sequence[str],
    output_format: str | None,
    ignored: Sequence[str],
    skip_non_templates: bool,
) -> None:
    """Find what will fail in each TEMPLATE, or in its deploy over an earlier version. Only --stack reaches AWS.

    A TEMPLATE is a YAML or JSON file, or a cdk.out folder. Nested templates on disk are checked too.
    """
    if previous and stack:
        raise click.UsageError("Give --previous or --stack, not both.")
    if (previous or stack) and len(templates) > 1:
        raise click.UsageError("--previous and --stack go with one TEMPLATE.")
    if previous_files and not previous:
        raise click.UsageError("--previous-parameters needs --previous.")
    require_extra("lint")
    from cfn_rollout.lint import check as checker
    from cfn_rollout.lint import stacks
    from cfn_rollout.runtime import parameters
    from cfn_rollout.templates import parameter_files

    roots, all_read = _roots(templates, stack, skip_non_templates)
    if not roots and not all_read:
        raise SystemExit(BadInput.exit_code)
    reports: list[checker.Report] = []
    with reading_input():
        given = parameter_files.read(files, key_values("--parameter", pairs)).parameters
        earlier = parameter_files.read(previous_files).parameters if previous_files else given
        unused = given.keys() - {name for root in roots for name in parameters.declared(root.template)}
        if unused and all_read:
            raise BadInput(f"No template has the parameter {', '.join(sorted(unused))}.")
        if previous and given and not previous_files:
            click.echo("Without --previous-parameters, the parameters are taken to be unchanged.", err=True)
        has_values = bool(stack or pairs or files or previous_files)
        for root in roots:
            on_disk = _previous(previous, templates[0], root, earlier if has_values else None) if previous else None
            with _deployed(account, stack) as deployed:
                before = deployed or on_disk
                kept = parameters.with_defaults(before.template, before.values or {}) if before else {}
                values = parameters.in_deploy(given, kept) if has_values else None
                reports += stacks.reports(root, values, before, output_format, ignored)
    report = checker.combined(reports, output_format)
    if text := report.text:
        click.echo(text)
    raise SystemExit(int(report.has_errors) if all_read else BadInput.exit_code)


def _roots(paths: Sequence[Path], stack: str | None, skips_others: bool) -> tuple[list["TemplateFile"], bool]:
    """Also whether all could be read. One that cannot is reported, and hides no finding in the others."""
    from cfn_rollout.templates import assembly, reading

    roots, all_read = [], True
    for path in paths:
        try:
            if path.is_dir():
                found = [assembly.named(path, stack)] if stack else assembly.stacks(path)
                # CDK writes a stack that has no resources yet, and does not deploy it.
                roots += [root for each in found if (root := _read(each.path, is_optional=True))]
            elif (not skips_others or reading.may_be_template(path)) and (root := _read(path, skips_others)):
                roots.append(root)
        except reading.Unreadable as error:
            BadInput(str(error)).show()
            all_read = False
    return roots, all_read


def _read(path: Path, is_optional: bool = False) -> "TemplateFile | None":
    from cfn_rollout.templates import nested, reading

    try:
        template = reading.read_template(path)
    except reading.NotATemplate:
        if is_optional:
            return None
        raise
    return nested.TemplateFile(path, template, nested.read_children(path, template))


def _previous(previous: Path, given: Path, root: "TemplateFile", values: "Values | None") -> "Previous | None":
    """Of two cdk.out folders, the stacks are paired by their templates' paths."""
    from cfn_rollout.lint import stacks
    from cfn_rollout.templates import assembly

    if previous.is_dir():
        wanted = previous / (root.path.relative_to(given) if given.is_dir() else root.path.name)
        is_deployed = any(each.path == wanted for each in assembly.stacks(previous))
        if not is_deployed:
            click.echo(printable(f"{previous} has no {wanted.name}, so that is a first deploy."), err=True)
        file = _read(wanted, is_optional=True) if is_deployed else None
    elif given.is_dir() and len(assembly.stacks(given)) > 1:
        raise BadInput(f"{given} has several stacks, so --previous must be a cdk.out folder too.")
    else:
        file = _read(previous)
    return stacks.on_disk(file, values) if file else None


@contextmanager
def _deployed(account: Account, stack: str | None) -> Iterator["Previous | None"]:
    """Nested stacks are read as they are reached, so AWS's errors can come at any time within it."""
    if not stack:
        yield None
        return
    from cfn_rollout.cli import deployed

    with account.clients() as client:
        found = deployed.read(client("cloudformation"), stack)
        if found is None:
            click.echo(printable(f"No stack {stack} is deployed in this account and region: a first deploy."), err=True)
        yield found


@click.command()
@out_option
def schemas(out: Path) -> None:
    """Write the resource schemas, for cfn-lint's --registry-schemas."""
    require_extra("lint")
    from cfn_rollout.lint.schemas import build

    write_files(out, {name: json.dumps(schema, indent=1).encode() for name, schema in build().items()})
