"""Runs the stories that need a real Kubernetes control plane."""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click

from integ.kubernetes import race, stories, verdicts
from integ.kubernetes.world import running
from integ.telling import tell, tell_all

VERDICTS = "verdicts and the model, against dry-run evictions"


@click.command(help=__doc__)
@click.option("--only", multiple=True, metavar="TEXT", help="Run only the stories whose name holds this.")
@click.option("--race", "races", is_flag=True, help="In their place, time a drain beside kubectl's, and print JSON.")
def main(only, races):
    began = time.time()
    with tempfile.TemporaryDirectory() as scratch, running(Path(scratch)) as world:
        if races:
            click.echo(json.dumps(race.race(world)))
            return
        wanted = {**stories.STORIES, VERDICTS: verdicts.story}
        chosen = {
            name: partial(story, world) for name, story in wanted.items() if any(each in name for each in only or [""])
        }
        count, last = len(chosen), chosen.pop(VERDICTS, None)
        passed = tell("connecting", partial(stories.connecting, world)) and tell_all(chosen)
        # Its many pods would slow the agent's looks down.
        passed += tell(VERDICTS, last) if last else 0
    click.echo(f"{passed} of {count} stories passed on a Kubernetes control plane, in {time.time() - began:.0f} s.")
    sys.exit(0 if count and passed == count else 1)


main()
