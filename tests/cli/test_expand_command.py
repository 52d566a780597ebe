"""The transform on the command line: `expand`, and `rehearse`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.templates.reading import decode_template, read_template
from support.templates import CASES, ROOT

ARN = "arn:aws:lambda:us-east-1:123456789012:function:own"
TEXTS = r"""AWSTemplateFormatVersion: 2010-09-09
Transform: CfnRollout
Resources:
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        UserData:
          Fn::Base64: !Sub |
            #!/bin/bash
              echo "größe: ${AWS::Region} 🙂"

            exit 0
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata: {CfnRollout: {Hours: 1.5, ForceUpdateEnabled: yes, Triggers: "089"}}
    Properties:
      ClusterName: prod
      Version: "1.30"
      Labels: &labels {a: "on", b: "0123", c: '089', d: "1e3", e: "n", f: "", g: "null", h: "x \n\ty\N", "on": "a: b"}
      Tags: {<<: *labels, bare: on, octal: 0123, minor: 1.30, day: 2027-01-01, time: 12:30, sub: !Sub 089}
"""
EXAMPLES = [*ROOT.glob("tests/transform/pairs/*.yaml"), CASES / "two-groups.yaml", ROOT / "docs/examples/canary.yaml"]


def test_text_stays_text(run):
    output = run("expand", "t.yaml", files={"t.yaml": TEXTS}).stdout
    assert decode_template(output, "out") == expand(decode_template(TEXTS, "in")).template
    for line in ("Version: 2010-09-09", 'c: "089"', 'd: "1e3"', "bare: on", "octal: 0123", "minor: 1.30", 'Sub: "089"'):
        assert f"{line}\n" in output
    assert '  echo "größe: ${AWS::Region} 🙂"\n' in output
    assert "&" not in output
    assert run("expand", "out.yaml", files={"out.yaml": output}).stdout == output


def test_json_gives_json(run):
    group = '{"Type": "AWS::EKS::Nodegroup", "Metadata": {"CfnRollout": {}}, "Properties": {"ClusterName": "größe"}}'
    text = f'{{\n\t"Metadata": {{"n": 1.30, "e": "\\ud83d\\ude42"}}, "Resources": {{"Nodes": {group}}}}}'
    output = run("expand", "t.template", "--service-token", ARN, files={"t.template": text}).stdout
    assert json.loads(output) == expand(json.loads(text), ARN).template
    assert '"n": 1.30,' in output
    assert "größe" in output


@pytest.mark.slow
def test_the_output_expands_to_itself_and_passes_cfn_lint(run):
    outputs = {path.name: run("expand", path).stdout for path in EXAMPLES}
    for name, output in outputs.items():
        assert run("expand", name, files={name: output}).stdout == output
    linted = subprocess.run([Path(sys.executable).with_name("cfn-lint"), *outputs], capture_output=True, text=True)
    assert linted.stdout == ""
    assert linted.returncode == 0


def test_every_problem_is_named_at_its_line(run):
    bad = TEXTS.replace("Hours: 1.5", "Hours: 99, Version: 1.30")
    result = run("expand", "t.yaml", files={"t.yaml": bad})
    assert result.exit_code == 2
    assert result.stdout == ""
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == ["t.yaml:16"] * 2


def test_a_warning_goes_to_stderr(run):
    crowded = TEXTS + "".join(f"  T{number}: {{Type: AWS::SNS::Topic}}\n" for number in range(494))
    result = run("expand", "t.yaml", files={"t.yaml": crowded})
    assert len(decode_template(result.stdout, "out")["Resources"]) == 500
    assert "t.yaml:16: warning:" in result.stderr


def test_a_token_is_an_arn(run):
    assert "expected the ARN" in run("expand", EXAMPLES[0], "--service-token", "own").stderr


@pytest.mark.slow
def test_a_blocked_drain_in_one_of_two_groups_rolls_back(run):
    path = CASES / "two-groups.yaml"
    report = json.loads(run("rehearse", path, path, "-p", "2:Key=green", "--fail-roll", 1, "--json").stdout)
    small, large = report["rolls"][:2]
    assert small["nodegroup"] == "prod/gpu"
    assert small["ended"] - small["started"] == 25 * 60
    assert large["ended"] - large["started"] == 140 * 60
    assert report["deploys"][1]["status"] == "UPDATE_ROLLBACK_COMPLETE"
    assert report["nodegroups"]["prod/web"]["labels"] == {"colour": "blue"}


@pytest.mark.parametrize("edit", [[], ["-p", "2:DiskSize=80"]], ids=["as created", "after an edit"])
def test_the_two_lines_roll_nothing(run, edit):
    path, kind = CASES / "no-template-version.yaml", "    Type: AWS::EKS::Nodegroup\n"
    adopted = "Transform: CfnRollout\n" + path.read_text().replace(kind, kind + "    Metadata: {CfnRollout: {}}\n")
    report = json.loads(run("rehearse", path, path, "t.yaml", *edit, "--json", files={"t.yaml": adopted}).stdout)
    assert report["succeeded"]
    assert "NodesRollout" in {event["logical_id"] for event in report["deploys"][2]["events"]}
    assert report["rolls"] == []


def test_rehearse_refuses_bad_metadata(run):
    template = json.loads(json.dumps(read_template(CASES / "two-groups.yaml")))
    for name in ("Gpu", "Web"):
        template["Resources"][name]["Metadata"]["CfnRollout"]["Hours"] = 0
    result = run("rehearse", "t.json", files={"t.json": template})
    assert result.exit_code == 2
    assert result.stderr.count("Hours: expected a number") == 2
