"""The README's walk-through, with its own commands, template and edits, gives the output that it shows."""

import re
import shlex
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.sandbox.services.cloudformation import CloudFormation
from cfn_rollout.sandbox.services.eks_state import Cluster
from cfn_rollout.templates.reading import read_template
from support.templates import ROOT

README = (ROOT / "README.md").read_text()


def run(line):
    result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.usefixtures("console")
def test_plan_prints_what_the_readme_shows_and_the_deploy_does_it(aws, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(re.search(r"Save this as `(.*?)`", README)[1])
    text = re.search(r"^```yaml\n(.*?)^```", README, re.S | re.M)[1]
    command, shown = re.search(r"^\$ (cfn-rollout plan .*?)\n(.*?)^```", README, re.S | re.M).groups()
    run(re.search(r"^cfn-rollout install .*", README, re.M)[0])
    # The console knows the templates of only those stacks that were deployed through it.
    aws.network.services["cloudformation"] = CloudFormation(aws.world, aws.stacks)
    aws.eks.clusters["prod"] = Cluster("1.32")
    path.write_text(text)
    aws.ok(read_template(path))

    aws.eks.clusters["prod"] = Cluster("1.33")
    for old, new in re.findall(r"`([\w.]+)` to `([\w.]+)`", README):
        text = text.replace(old, new)
    path.write_text(text)
    with mock.patch("cfn_rollout.plan.run.time", time=aws.clock.now):
        assert run(command) == shown

    aws.ok(read_template(path))
    live = aws.eks.group("prod/app").values
    assert live["version"] == "1.33"
    assert live["labels"] == {"tier": "green"}
    assert aws.rolls == 1
    assert aws.active() == [1, 2]
