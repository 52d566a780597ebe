"""`status`."""

import dataclasses
import json
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import BadInput

if TYPE_CHECKING:
    from cfn_rollout.live.status.watcher import Status, Watcher

_PATIENCE = 600


@click.command(short_help="Show where each node group of a stack stands. It only reads.")
@click.argument("stack")
@click.option("--watch", is_flag=True, help="Follow the deploy to its end, and exit with its result.")
@click.option(
    "--interval", type=click.FloatRange(0.1), default=5, show_default=True, metavar="SECONDS", help="Between looks."
)
@click.option("--json", "as_json", is_flag=True, help="For scripts. With --watch, one line for each change.")
@account_options
def status(account: Account, stack: str, watch: bool, interval: float, as_json: bool) -> None:
    """Show each node group's step, nodes, time and warnings in STACK's latest deploy, and what to do if it failed."""
    from cfn_rollout.cli import status_report
    from cfn_rollout.live import stack as live_stack
    from cfn_rollout.live.account import LiveAccount
    from cfn_rollout.live.read_only import read_only
    from cfn_rollout.live.status.watcher import Watcher

    with account.clients() as make:
        live = LiveAccount(read_only(make), rides_out_faults=watch)
        found = live_stack.describe(live.client("cloudformation"), stack)
        if found is None:
            raise BadInput(f"There is no stack {stack} in this account and region.")
        looks = _looks(Watcher(live, found), interval if watch else None)
        if as_json:
            for last in status_report.changes(looks):
                click.echo(json.dumps(dataclasses.asdict(last), indent=None if watch else 1))
        else:
            follow = status_report.draw_bars if sys.stdout.isatty() else status_report.print_lines
            last = follow(looks) if watch else next(looks)
            status_report.show(last)
    raise SystemExit(last.has_failed * 1)


def _looks(watcher: "Watcher", interval: float | None) -> Iterator["Status"]:
    """Without an interval, one. A watch of hours must outlast a lost connection."""
    from botocore.exceptions import BotoCoreError, ClientError

    from cfn_rollout.runtime import aws

    last_seen = None
    while True:
        try:
            seen = watcher.look(time.time())
        except (ClientError, BotoCoreError) as error:
            if last_seen is None or not aws.is_transient(error) or time.time() > last_seen + _PATIENCE:
                raise
        else:
            last_seen = time.time()
            yield seen
            if interval is None or not seen.is_running:
                return
        time.sleep(interval or 0)
