"""`revisions --prune`: it says what it would do, asks, looks again, and does it."""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click
from botocore.exceptions import ClientError

from cfn_rollout.cli import display
from cfn_rollout.live.pruning import Prune, Pruning
from cfn_rollout.live.revision_stacks import Stacks
from cfn_rollout.live.revisions import Row
from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.plan import Registration

ByName = Mapping[str, Sequence[Row]]


@dataclass(frozen=True)
class Pruner:
    batch: Batch
    cloudformation: Any
    pruning: Pruning

    def run(self, by_name: ByName, look_again: Callable[[], ByName], *, yes: bool) -> None:
        prunes, is_mended = self._decide(by_name), True
        if any(each.retire or each.copy for each in prunes.values()):
            self._announce(prunes.values())
            if not yes:
                click.confirm("Go ahead?", abort=True)
            # A deploy may have run during the search, or while the question stood.
            by_name = look_again()
            prunes = self._decide(by_name, prunes)
            is_mended = self._carry_out(prunes.values())
        else:
            rows = (row for each in by_name.values() for row in each)
            covered = not self.pruning.despite_retention and any(
                row.outlook.is_protected and row.is_prunable(despite_retention=True) for row in rows
            )
            click.echo(
                "Nothing to prune." + " Retention still covers the released revisions; --all overrides it." * covered
            )
        if in_use := [row for each in prunes.values() for row in each.in_use]:
            click.echo(f"In use, or released too recently to tell, so they stay: {self._named(in_use)}.")
        if needed := [row for each in prunes.values() for row in each.for_the_name]:
            click.echo(f"Kept so that the name runs the last deployed definition: {self._named(needed)}.")
        for unsettled in sorted({row.registrant.unsettled for each in by_name.values() for row in each} - {""}):
            click.echo(f"{unsettled} and may roll back, so its revisions stay.")
        if not is_mended:
            raise SystemExit(1)

    def _decide(self, by_name: ByName, agreed: Mapping[str, Prune] | None = None) -> dict[str, Prune]:
        stack_with = Stacks(self.cloudformation).stack_with
        return {
            name: self.pruning.of(rows, stack_with, time.time(), agreed[name] if agreed else None)
            for name, rows in by_name.items()
            if agreed is None or name in agreed
        }

    def _announce(self, prunes: Iterable[Prune]) -> None:
        retire: list[Row] = []
        for each in prunes:
            retire += each.retire
            if each.copy:
                otherwise = f" If that is refused, to retire: {self._named(each.without_copy or ())}."
                click.echo(f"To register: a copy of {_source(each.copy)}." + otherwise * bool(each.without_copy))
        if retire:
            click.echo(
                f"To retire: {self._named(retire)}. A deregistered revision refuses jobs and cannot be brought back."
            )

    def _carry_out(self, prunes: Iterable[Prune]) -> bool:
        """Whether every copy was made, or done without."""
        retired: list[Row] = []
        is_mended = True
        for each in prunes:
            going = self._after_copy(each, each.copy) if each.copy else each.retire
            is_mended &= going is not None
            for row in going or ():
                self.batch.deregister(row.arn)
                retired.append(row)
        click.echo(f"Retired: {self._named(retired) or 'none'}.")
        return is_mended

    def _after_copy(self, prune: Prune, copy: Registration) -> Sequence[Row] | None:
        """What is to be retired once the copy has been tried. None if the name is left as it was."""
        origin = replace(copy.origin, nonce=secrets.token_hex(4))
        before = {each.arn for each in prune.retire}
        definition = self.batch.definition_of(copy.copy_of or "")
        try:
            arn = self.batch.register(copy.name, definition, {**copy.tags, **origin.tag()})
        except ClientError as error:
            if aws.is_transient(error):
                raise
            display.line(f"The copy of {_source(copy)} was refused: {aws.describe_error(error)}")
            if prune.without_copy is None:
                display.line(f"Retiring what is free would not mend {copy.name}, so it is left as it was.")
                return None
            return [*prune.without_copy, *prune.retire]
        number = int(arn.rpartition(":")[2])
        if number != origin.number:
            # Retired revisions have used those numbers up, unless a deploy has just taken one.
            if any(
                origin.number <= each.number < number and each.arn not in before
                for each in self.batch.active(copy.name)
            ):
                self.batch.deregister(arn)
                display.line(f"{copy.name} got a new revision meanwhile, so the copy was withdrawn. Look again.")
                return None
            self.batch.retag(arn, replace(origin, number=number).tag())
        click.echo(f"Registered {copy.name}:{number}, a copy of {_source(copy)}.")
        return prune.retire

    def _named(self, rows: Iterable[Row]) -> str:
        ordered = sorted(rows, key=lambda row: (row.name, row.revision))
        return ", ".join(f"{row.name}:{row.revision}" if self.pruning.stacks else str(row.revision) for row in ordered)


def _source(copy: Registration) -> str:
    return (copy.copy_of or "").rpartition("/")[2]
