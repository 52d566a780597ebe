"""`revisions`."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.runtime.problems import printable

if TYPE_CHECKING:
    from cfn_rollout.live.revision_images import Image
    from cfn_rollout.live.revisions import Row

CheckImage = Callable[[str], "Image"]


@click.command(short_help="List a job definition's revisions, or retire released ones.")
@click.argument("name", required=False)
@click.option("--stack", metavar="NAME", help="In place of NAME: every definition of this stack and its nested stacks.")
@click.option(
    "--prune", is_flag=True, help="Retire released and left-behind revisions, except those that retention covers."
)
@click.option("--all", "all_released", is_flag=True, help="With --prune: those too.")
@click.option("-y", "--yes", is_flag=True, help="With --prune: do not ask.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
@account_options
def revisions(
    account: Account, name: str | None, stack: str | None, prune: bool, all_released: bool, yes: bool, as_json: bool
) -> None:
    """List the ACTIVE revisions of the job definition NAME, their images, and what retention will do with each.

    --prune never retires a current revision, one that someone else registered, or one whose stack may yet roll back.
    """
    from cfn_rollout.live.revision_images import Registries
    from cfn_rollout.live.revision_listing import Listing
    from cfn_rollout.live.revision_stacks import Stacks
    from cfn_rollout.runtime.job_definition.properties import NAME

    if bool(name) == bool(stack):
        raise click.UsageError("Give either a job definition's NAME or --stack.")
    place, _, name = (name or "").rpartition("job-definition/")
    if not stack and not NAME.fullmatch(name):
        raise click.BadParameter("expected a job definition's name, without a revision.", param_hint="NAME")
    if as_json if prune else all_released or yes:
        raise click.UsageError("--all and --yes go with --prune, and --json without it.")
    with account.clients() as client:
        listing = Listing(client("batch"), client("cloudformation"), prune)
        family = Stacks(listing.cloudformation).family(stack) if stack else {}
        if stack and not family:
            raise click.BadParameter(f"this account and region have no {printable(stack)}.", param_hint="--stack")

        def look() -> "dict[str, list[Row]]":
            return listing.of_stacks(family) if stack else listing.of_name(name)

        def in_scope(by_name: "Mapping[str, list[Row]]") -> "list[Row]":
            """Another stack's revisions of a shared name are listed, but are not this stack's to prune."""
            return [row for rows in by_name.values() for row in rows if not stack or row.stack in family]

        by_name = look()
        listed = [row for rows in by_name.values() for row in rows]
        # Batch is asked by name, so an ARN from elsewhere would mean the local definition of that name.
        if listed and not listed[0].arn.startswith(place):
            raise click.BadParameter(
                "it is in another region or account. Set --region or --profile.", param_hint="NAME"
            )
        check = Registries(lambda region: client("ecr", region_name=region)).check
        if as_json:
            click.echo(json.dumps([_as_json(row, check) for row in listed], indent=2))
            return
        if stack and not by_name:
            click.echo(f"{printable(stack)} has no job definition.")
        for each, rows in by_name.items():
            _show(each, rows, check, with_name=bool(stack))
        _show_not_checked(listed, check)
        if prune:
            _prune(listing.batch, in_scope(by_name), lambda: in_scope(look()), all_released, yes, bool(stack))


def _prune(
    batch: Any, listed: "list[Row]", look_again: "Callable[[], list[Row]]", everything: bool, yes: bool, with_name: bool
) -> None:
    def prunable(rows: "Iterable[Row]") -> "list[Row]":
        return [row for row in rows if row.is_prunable(despite_retention=everything)]

    def named(rows: "Iterable[Row]") -> str:
        return ", ".join(f"{row.name}:{row.revision}" if with_name else str(row.revision) for row in rows)

    if plan := prunable(listed):
        click.echo(f"To retire: {named(plan)}. A deregistered revision refuses jobs and cannot be brought back.")
        if not yes:
            click.confirm("Retire them?", abort=True)
        # A deploy may have run while the question stood.
        agreed, listed = {row.arn for row in plan}, look_again()
        plan = [row for row in prunable(listed) if row.arn in agreed]
        for row in plan:
            batch.deregister_job_definition(jobDefinition=row.arn)
        click.echo(f"Retired: {named(plan) or 'none'}.")
    else:
        covered = any(row.is_prunable(despite_retention=True) for row in listed)
        click.echo(
            "Nothing to prune." + " Retention still covers the released revisions; --all overrides it." * covered
        )
    for unsettled in sorted({row.holder.unsettled for row in listed} - {""}):
        click.echo(f"{unsettled} and may roll back, so its revisions stay.")


def _as_json(row: "Row", check: CheckImage) -> dict[str, Any]:
    return {
        "arn": row.arn,
        "name": row.name,
        "revision": row.revision,
        "image": next(iter(row.images), ""),
        **vars(row.outlook),
        "stack": row.holder.name or None,
        "not_checked": row.holder.not_checked or None,
        "images": [vars(check(image)) for image in row.images],
    }


def _show(name: str, listed: "Sequence[Row]", check: CheckImage, *, with_name: bool) -> None:
    from cfn_rollout.cli import display

    if not listed:
        click.echo(f"{name} has no ACTIVE revision in this account and region.")
        return
    lines: list[display.Row] = []
    for row in listed:
        images = [check(image) for image in row.images]
        first, *others = [f"{each.image} ({each.status})" if each.is_lost else each.image for each in images] or [""]
        lost = next((each for each in images if each.is_lost), None)
        text = f"cannot run: its image is {lost.status}; {row.outlook.text}" if lost else row.outlook.text
        style = "red" if lost else ""
        lines += [([row.revision, first, row.outlook.state, text], style), *((["", each], style) for each in others)]
    if with_name:
        display.line(name, "bold")
    display.table(lines, header=["Revision", "Image", "State", "Retention"])


def _show_not_checked(listed: "Sequence[Row]", check: CheckImage) -> None:
    from cfn_rollout.cli import display
    from cfn_rollout.live.revision_images import Presence

    for reason in sorted({row.holder.not_checked for row in listed} - {""}):
        display.line(f"Did not check which revisions a stack still holds, so the states are the tags': {reason}")
    by_reason: dict[str, list[str]] = {}
    for image in map(check, dict.fromkeys(image for row in listed for image in row.images)):
        if image.status is Presence.NOT_CHECKED:
            by_reason.setdefault(image.reason, []).append(image.image)
    for reason, (first, *others) in by_reason.items():
        display.line(f"Did not check the image {first}{f' and {len(others)} more' if others else ''}: {reason}")
