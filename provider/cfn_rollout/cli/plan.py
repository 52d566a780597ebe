"""`plan`."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import BadInput, key_values, parameter_files_option, reading_input, require_extra
from cfn_rollout.plan.result import Disturbance

if TYPE_CHECKING:
    from cfn_rollout.live.account import LiveAccount
    from cfn_rollout.live.stack import LiveStack
    from cfn_rollout.rehearse.sources import Source
    from cfn_rollout.sandbox.services.base import Place

_DISRUPTIVE = 3


def _kinds(_context: click.Context, _option: click.Parameter, value: str | None) -> list[Disturbance]:
    try:
        return [] if value is None else [Disturbance(each.strip().lower()) for each in value.split(",")]
    except ValueError as error:
        raise click.BadParameter(f"expected some of {','.join(Disturbance)}, with commas between them.") from error


@click.command(short_help="Say what a deploy would do to the live account. It only reads.")
@click.argument("template", type=click.Path(path_type=Path))
@click.option("--stack", "name", required=True, metavar="NAME", help="The stack to deploy to. It need not exist.")
@click.option(
    "-p", "--parameter", "pairs", multiple=True, metavar="KEY=VALUE", help="Others keep their deployed values."
)
@parameter_files_option
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="A stack tag that the deploy adds or changes.")
@click.option("-f", "--format", "output_format", type=click.Choice(["text", "markdown", "json"]), default="text")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--detailed-exitcode", is_flag=True, help="Exit 3 if anything that runs would or may be disturbed.")
@click.option("--gate", metavar="KINDS", callback=_kinds, help=f"Exit 3 only for these, of: {','.join(Disturbance)}.")
@account_options
def plan(
    account: Account,
    template: Path,
    name: str,
    pairs: Sequence[str],
    files: Sequence[str],
    tags: Sequence[str],
    output_format: str,
    as_json: bool,
    detailed_exitcode: bool,
    gate: Collection[Disturbance],
) -> None:
    """Rehearse TEMPLATE, or its stack in a cdk.out folder, over a copy of the deployed stack."""
    require_extra("sandbox")
    from cfn_rollout.cli import plan_report, plan_verdict
    from cfn_rollout.live import stack as live_stack
    from cfn_rollout.live.account import LiveAccount
    from cfn_rollout.live.read_only import read_only
    from cfn_rollout.plan import run
    from cfn_rollout.runtime.values import TemplateError
    from cfn_rollout.sandbox.services.base import located
    from cfn_rollout.templates import parameter_files

    with reading_input():
        from_files = parameter_files.read(files, key_values("--parameter", pairs))
    given = from_files.values
    with reading_input(), account.clients() as make:
        source, live = _source(template, name), LiveAccount(read_only(make))
        stack = _updatable(live_stack.describe(live.client("cloudformation"), name))
        deployed = live_stack.template(live.client("cloudformation"), stack.id) if stack else {}
        stack_tags = {**source.tags, **from_files.tags, **dict(key_values("--tag", tags))}
        try:
            with located(_place(live, stack)):
                result, secrets = run.plan(
                    live,
                    stack.name if stack else name,
                    stack,
                    deployed,
                    source.template,
                    given,
                    stack_tags,
                    source.children,
                )
        except (TemplateError, RecursionError) as error:
            raise BadInput(f"{source.path}: {plan_report.redacted(str(error), _secrets(source, given))}") from error
    findings = _findings(source, stack, deployed, from_files.parameters)
    summary = {"verdict": plan_verdict.verdict(result, findings), "disturbs": result.disturbs, "order": result.order}
    report = plan_report.redacted({**summary, **dataclasses.asdict(result), "findings": findings}, secrets)
    if as_json or output_format == "json":
        click.echo(json.dumps(report, indent=1))
    else:
        (plan_report.show_markdown if output_format == "markdown" else plan_report.show)(report)
    if result.failures or any(finding["level"] == "error" for finding in findings):
        raise SystemExit(1)
    gated = gate or (list(Disturbance) if detailed_exitcode else [])
    raise SystemExit(_DISRUPTIVE if any(each in gated for each in result.disturbs) else 0)


def _source(path: Path, name: str) -> "Source":
    from cfn_rollout.rehearse import sources
    from cfn_rollout.templates import assembly

    found = sources.read(path)
    wanted = assembly.named(path, name).path if path.is_dir() else path
    return next(each for each in found if each.path == wanted)


def _updatable(stack: "LiveStack | None") -> "LiveStack | None":
    if stack is None or not stack.is_deployed:
        return None
    if stack.status.endswith(("_IN_PROGRESS", "ROLLBACK_FAILED", "DELETE_FAILED")):
        advice = f"See where it stands with: cfn-rollout status {stack.name}"
        raise click.ClickException(f"Stack {stack.name} is {stack.status}, and cannot be deployed to now. {advice}")
    return stack


def _place(live: "LiveAccount", stack: "LiveStack | None") -> "Place":
    from cfn_rollout.sandbox.services.base import Place

    _, partition, _, region, number, *_ = (
        stack.id if stack else live.client("sts").get_caller_identity()["Arn"]
    ).split(":")
    return Place(partition, region or live.client("cloudformation").meta.region_name, number)


def _secrets(source: "Source", given: Mapping[str, str]) -> frozenset[str]:
    from cfn_rollout.plan import parameters

    return parameters.work_out(None, {}, source.template, given).secrets


def _findings(
    source: "Source", stack: "LiveStack | None", deployed: Mapping[str, Any], given: Mapping[str, str | None]
) -> list[dict[str, Any]]:
    from cfn_rollout.lint import check
    from cfn_rollout.runtime import parameters
    from cfn_rollout.templates import assembly

    before = parameters.shown(deployed, stack.parameters) if stack else {}
    values = parameters.in_deploy(given, before)
    report = check.check(
        str(source.path),
        source.template,
        deployed if stack else None,
        values=values,
        previous_values=before,
        construct_paths=assembly.construct_paths(source.path),
    )
    return [
        {
            "rule": match.rule.id,
            "level": match.rule.severity,
            "file": match.filename,
            "line": match.linenumber,
            "message": match.message,
        }
        for match in report.matches
    ]
