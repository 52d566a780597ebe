"""What can be known of the integration stacks without running them."""

import subprocess
import sys

import pytest

from support.linting import findings
from support.templates import ROOT


@pytest.mark.slow
def test_a_real_account_is_touched_only_after_the_cost_is_agreed():
    command = [sys.executable, "-m", "integ", "--real-account"]
    environment = {"AWS_EC2_METADATA_DISABLED": "true"}
    result = subprocess.run(command, cwd=ROOT, env=environment, input="n\n", text=True, capture_output=True)
    assert result.returncode == 1
    assert "US dollars" in result.stdout
    assert result.stderr == "Aborted!\n"


@pytest.mark.parametrize("path", sorted(ROOT.glob("integ/templates/*.yaml")), ids=lambda path: path.stem)
def test_the_templates_pass_check(path):
    assert findings(path.read_text()) == []
