"""`revisions`."""

import json
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from cfn_rollout.cli.account import Account, account_options

if TYPE_CHECKING:
    from cfn_rollout.live.revisions import Row


@click.command(short_help="List a job definition's revisions, or retire released ones.")
@click.argument("name")
@click.option("--prune", is_flag=True, help="Retire released revisions, except those that a retention bound covers.")
@click.option("--all", "all_released", is_flag=True, help="With --prune: those too.")
@click.option("-y", "--yes", is_flag=True, help="With --prune: do not ask.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
@account_options
def revisions(account: Account, name: str, prune: bool, all_released: bool, yes: bool, as_json: bool) -> None:
    """List the ACTIVE revisions of the job definition NAME, and what retention will do with each.

    --prune never retires a current revision, nor one that someone else registered.
    """
    from cfn_rollout.live.revisions import rows
    from cfn_rollout.runtime.job_definition.batch import Batch
    from cfn_rollout.runtime.job_definition.properties import NAME

    place, _, name = name.rpartition("job-definition/")
    if not NAME.fullmatch(name):
        raise click.BadParameter("expected a job definition's name, without a revision.", param_hint="NAME")
    if as_json if prune else all_released or yes:
        raise click.UsageError("--all and --yes go with --prune, and --json without it.")
    with account.clients() as client:
        batch = Batch(*[client("batch")] * 2)

        def look() -> "list[Row]":
            return rows(list(batch.describe_active(name)), time.time())

        def doomed(listed: "list[Row]") -> "list[Row]":
            return [row for row in listed if row.outlook.is_released and (all_released or not row.outlook.is_protected)]

        listed = look()
        # Batch is asked by name, so an ARN from elsewhere would mean the local definition of that name.
        if listed and not listed[0].arn.startswith(place):
            raise click.BadParameter(
                "it is in another region or account. Set --region or --profile.", param_hint="NAME"
            )
        if as_json:
            click.echo(
                json.dumps(
                    [{"arn": r.arn, "revision": r.revision, "image": r.image, **vars(r.outlook)} for r in listed],
                    indent=2,
                )
            )
            return
        _show(name, listed)
        if not prune:
            return
        if not (plan := doomed(listed)):
            covered = any(row.outlook.is_protected for row in listed)
            click.echo(
                "Nothing to prune." + " Retention still covers the released revisions; --all overrides it." * covered
            )
            return
        click.echo(f"To retire: {_numbers(plan)}. A deregistered revision refuses jobs and cannot be brought back.")
        if not yes:
            click.confirm("Retire them?", abort=True)
        # A deploy may have run while the question stood.
        agreed = {row.arn for row in plan}
        plan = [row for row in doomed(look()) if row.arn in agreed]
        for row in plan:
            batch.deregister(row.arn)
        click.echo(f"Retired: {_numbers(plan) or 'none'}.")


def _show(name: str, listed: "list[Row]") -> None:
    from cfn_rollout.cli import display

    if listed:
        cells = (([row.revision, row.image, row.outlook.state, row.outlook.text], "") for row in listed)
        display.table(cells, header=["Revision", "Image", "State", "Retention"])
    else:
        click.echo(f"{name} has no ACTIVE revision in this account and region.")


def _numbers(listed: "Iterable[Row]") -> str:
    return ", ".join(str(row.revision) for row in listed)
