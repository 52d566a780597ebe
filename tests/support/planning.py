"""Runs `plan` against a sandbox that stands for the live account."""

import json
import tempfile
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from cfn_rollout.cli import main


def run_plan(aws, template, *options, stack="app"):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("cfn_rollout.plan.run.time", time=aws.clock.now),
    ):
        path = Path(folder, "template.json")
        path.write_text(json.dumps(template, indent=1))
        return CliRunner().invoke(main, ["plan", str(path), "--stack", stack, *options], catch_exceptions=False)


def planned(aws, template, *options, **more):
    result = run_plan(aws, template, "--json", *options, **more)
    assert result.stdout.startswith("{"), result.output
    return json.loads(result.stdout)
