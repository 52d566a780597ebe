"""`revisions`."""

import functools
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.runtime.problems import printable

if TYPE_CHECKING:
    from cfn_rollout.live.revisions import Row


@click.command(short_help="List a job definition's revisions, or retire released ones.")
@click.argument("name", required=False)
@click.option("--stack", metavar="NAME", help="In place of NAME: every definition of this stack and its nested stacks.")
@click.option(
    "--prune", is_flag=True, help="Retire released and left-behind revisions, except those that retention covers."
)
@click.option("--all", "all_released", is_flag=True, help="With --prune: those too.")
@click.option("--unmanaged", is_flag=True, help="With --prune and --keep-last: also those that others registered.")
@click.option("--keep-last", type=click.IntRange(1), metavar="N", help="With --unmanaged: the newest N stay.")
@click.option(
    "--skip-holders", is_flag=True, help="Do not look for what holds each. --prune then spares none for that."
)
@click.option("-y", "--yes", is_flag=True, help="With --prune: do not ask.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
@account_options
def revisions(
    account: Account,
    name: str | None,
    stack: str | None,
    prune: bool,
    all_released: bool,
    unmanaged: bool,
    keep_last: int | None,
    skip_holders: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """List the ACTIVE revisions of the job definition NAME: their images, holders, and what retention will do.

    --prune never retires a revision that is in use, a stack's current one, or one whose stack may yet roll back.
    If the name runs a failed deploy's revision, it puts a copy of the stack's on top.
    """
    from cfn_rollout.cli.revisions_prune import Pruner
    from cfn_rollout.cli.revisions_report import Report
    from cfn_rollout.live import holders
    from cfn_rollout.live.pruning import Pruning
    from cfn_rollout.live.revision_images import Registries
    from cfn_rollout.live.revision_listing import Listing
    from cfn_rollout.live.revision_needs import Needs
    from cfn_rollout.live.revision_stacks import Stacks
    from cfn_rollout.runtime.job_definition.batch import Batch
    from cfn_rollout.runtime.job_definition.properties import NAME

    if bool(name) == bool(stack):
        raise click.UsageError("Give either a job definition's NAME or --stack.")
    place, _, name = (name or "").rpartition("job-definition/")
    if not stack and not NAME.fullmatch(name):
        raise click.BadParameter("expected a job definition's name, without a revision.", param_hint="NAME")
    if as_json if prune else all_released or yes:
        raise click.UsageError("--all and --yes go with --prune, and --json without it.")
    if unmanaged != (keep_last is not None) or (unmanaged and (stack or not prune)):
        raise click.UsageError("--unmanaged and --keep-last go together, with NAME and --prune.")
    with account.clients() as client:
        listing = Listing(client("batch"), client("cloudformation"), prune)
        family = Stacks(listing.cloudformation).family(stack) if stack else {}
        if stack and not family:
            raise click.BadParameter(f"this account and region have no {printable(stack)}.", param_hint="--stack")

        find_holders = functools.partial(holders.find, client, on_pause=_say_that_it_takes_a_while)
        # Without a question, no time passes that would call for a second search.
        search = functools.cache(find_holders) if yes else find_holders

        def look() -> "tuple[dict[str, list[Row]], str]":
            """With why the holders are not known, if they are not."""
            by_name = listing.of_stacks(family) if stack else listing.of_name(name)
            if skip_holders or not any(by_name.values()):
                return by_name, "--skip-holders is given."
            holds = search(tuple(by_name))
            return {key: [row.with_holds(holds) for row in rows] for key, rows in by_name.items()}, holds.failure

        def with_known_holders(by_name: "Mapping[str, list[Row]]", unknown: str) -> "Mapping[str, list[Row]]":
            if unknown and any(by_name.values()) and not skip_holders:
                raise click.ClickException(
                    f"Nothing was retired, since any revision may be in use. {printable(unknown)} "
                    "To retire them all the same, add --skip-holders."
                )
            return by_name

        by_name, unknown = look()
        listed = [row for rows in by_name.values() for row in rows]
        # Batch is asked by name, so an ARN from elsewhere would mean the local definition of that name.
        if listed and not listed[0].arn.startswith(place):
            raise click.BadParameter(
                "it is in another region or account. Set --region or --profile.", param_hint="NAME"
            )
        needs = Needs(client, listed[0].arn if listed else "::::")
        report = Report(Registries(lambda region: client("ecr", region_name=region)).check, needs.check, unknown)
        if as_json:
            click.echo(json.dumps([report.as_json(row) for row in listed], indent=2))
            return
        if stack and not by_name:
            click.echo(f"{printable(stack)} has no job definition.")
        for each, rows in by_name.items():
            report.show(each, rows, with_name=bool(stack))
        report.show_not_checked(listed)
        if prune:
            pruning = Pruning(all_released, keep_last, family if stack else None)
            pruner = Pruner(Batch(listing.batch, listing.batch), listing.cloudformation, pruning)
            pruner.run(with_known_holders(by_name, unknown), lambda: with_known_holders(*look()), yes=yes)


@functools.cache
def _say_that_it_takes_a_while() -> None:
    click.echo(
        "Looking for what holds the revisions. In this account that takes a while; see --skip-holders.", err=True
    )
