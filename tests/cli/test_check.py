import json
import subprocess
import sys
from unittest import mock

import pytest

from support.templates import job

TYPO = """\ufeffResources:
  Roll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue x
      NodegroupName: a/b
      Version: 1.30
""".replace("\n", "\r\n")


def test_a_finding_has_file_line_cause_and_fix(run):
    result = run("check", "t.yaml", files={"t.yaml": TYPO})
    assert result.exit_code == 1
    assert result.output.split("\n")[:2] == (
        [
            'E9101 Version: EKS has no version 1.3. YAML reads an unquoted 1.30 as 1.3, so quote it: "1.30". (in Roll)',
            "t.yaml:7:7",
        ]
    )


@pytest.mark.parametrize("name", ["quiet", "parseable", "json", "pretty", "junit", "sarif"])
def test_cfn_lints_formats(run, name):
    result = run("check", "t.yaml", "-f", name, files={"t.yaml": TYPO})
    assert result.exit_code == 1
    assert "E9101" in result.output
    assert name != "json" or json.loads(result.output)[0]["Location"]["Start"]["LineNumber"] == 7


def test_exit_statuses(run):
    specification = {"ComputeResources": {"LaunchTemplate": {"LaunchTemplateName": "theirs"}}}
    warned = {"Resources": {"C": {"Type": "AWS::Batch::ComputeEnvironment", "Properties": specification}}}
    files = {"clean": job(), "warned": warned, "broken": "{", "typo": TYPO}
    commands = [
        ["clean"],
        ["warned"],
        ["typo", "-i", "E9101"],
        ["broken"],
        ["clean", "--previous", "missing"],
        ["clean", "--previous", "clean", "--stack", "s"],
    ]
    assert [run("check", *each, files=files).exit_code for each in commands] == [0, 0, 0, 2, 2, 2]


@pytest.mark.parametrize(("command", "extra"), [(["check", "t"], "lint"), (["demo"], "sandbox")])
def test_a_missing_extra_is_named_with_its_install_command(run, command, extra):
    with mock.patch("cfn_rollout.cli.common.find_spec", return_value=None):
        result = run(*command)
    assert result.exit_code == 2
    assert f"pip install 'cfn-rollout[{extra}]'" in result.output


def test_help_imports_nothing_heavy():
    script = "import sys, cfn_rollout.cli; print({'botocore', 'cfnlint', 'rich', 'moto', 'yaml'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
