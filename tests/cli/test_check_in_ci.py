import json
import re
import shlex
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import boto3
import pytest
import yaml
from cfnlint.rules import Rules

from cfn_rollout.lint import rules
from cfn_rollout.lint.check import DEPLOY_RULES
from cfn_rollout.lint.nodegroups.transform import dropped_overrides
from cfn_rollout.templates.resolving import resolve
from support.templates import ROOT, job, own_group

NATIVE = (ROOT / "docs/examples/nodegroup-native.yaml").read_text()
COMBINED = '["DiskSize=80", "Tier=green"]'
SLOW = {"Resources": {"Slow": {"Type": "Custom::Other", "Properties": {"ServiceToken": "x", "ServiceTimeout": 4000}}}}


def native_job(default="a", **declared):
    template = job({"Ref": "Image"}, kind="AWS::Batch::JobDefinition")
    return {**template, "Parameters": {"Image": {"Type": "String", "Default": default, **declared}}}


def parent(url, **passed):
    child = {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url, "Parameters": passed}}
    return {"Parameters": {"Outer": {"Type": "String", "Default": "a"}}, "Resources": {"Child": child}}


def found(result):
    return [(each["Filename"], each["Rule"]["Id"]) for each in json.loads(result.stdout)]


def assembly(folder, template):
    """With one stack, in a stage."""
    Path(folder, "stage").mkdir(parents=True)
    stage = {"type": "cdk:cloud-assembly", "properties": {"directoryName": "stage"}}
    stack = {"type": "aws:cloudformation:stack", "properties": {"templateFile": "app.json"}}
    return {
        f"{folder}/manifest.json": json.dumps({"artifacts": {"stage": stage}}).encode("utf-16"),
        f"{folder}/stage/manifest.json": {"artifacts": {"app": stack}},
        f"{folder}/stage/app.json": template,
    }


def test_several_files_make_one_document(run):
    def printed(name):
        return run("check", "a", "b", "a", "-f", name, files={"a": SLOW, "b": SLOW})

    assert found(printed("json")) == [("a", "E9103"), ("b", "E9103")]
    assert len(json.loads(printed("sarif").stdout)["runs"][0]["results"]) == 2
    assert len(ElementTree.fromstring(printed("junit").stdout).findall(".//failure")) == 2
    assert "scanned 2 templates" in printed("pretty").stdout


def test_an_unreadable_file_hides_no_finding(run):
    result = run("check", "broken", "slow", "-f", "json", files={"broken": "{", "slow": SLOW})
    assert result.exit_code == 2
    assert found(result) == [("slow", "E9103")]


def test_two_assemblies_are_paired_by_stack(run):
    files = {**assembly("old", native_job()), **assembly("new", job("b", kind="AWS::Batch::JobDefinition"))}
    result = run(
        "check", "new", "--previous", "old", "--previous-parameters", "p", "-f", "json", files={**files, "p": "{}"}
    )
    assert found(result) == [("new/stage/app.json", "E9113")]


def test_an_asset_of_cdk_is_a_nested_template(run):
    outer = parent("https://bucket/key")
    outer["Resources"]["Child"]["Metadata"] = {"aws:asset:path": "child.json"}
    result = run("check", "out", "-f", "json", files={**assembly("out", outer), "out/stage/child.json": SLOW})
    assert found(result) == [("out/stage/child.json", "E9103")]


@pytest.mark.parametrize(("value", "expected"), [("a", []), ("b", [("child", "E9113")])])
def test_a_parameter_reaches_a_nested_stack(run, value, expected):
    files = {"t": parent("child", Image={"Ref": "Outer"}), "child": native_job(), "p": "{}"}
    options = ["--previous", "t", "--previous-parameters", "p", "-p", f"Outer={value}", "-f", "json"]
    assert found(run("check", "t", *options, files=files)) == expected


def test_unknown_previous_parameters_raise_no_alarm(run):
    result = run("check", "t", "--previous", "t", "-p", "Image=b", files={"t": native_job()})
    assert result.exit_code == 0
    assert "taken to be unchanged" in result.stderr


def test_a_misspelt_parameter_is_refused(run):
    assert "No template has the parameter Imag." in run("check", "t", "-p", "Imag=b", files={"t": native_job()}).stderr


@pytest.mark.parametrize(("options", "status"), [([], 1), (["-p", "On=no"], 0), (["-p", "On=yes"], 1)])
def test_a_condition_decides(run, options, status):
    template = {
        "Parameters": {"On": {"Type": "String", "NoEcho": True}},
        "Conditions": {"Is": {"Fn::Not": [{"Condition": "Off"}]}, "Off": {"Fn::Equals": [{"Ref": "On"}, "no"]}},
        "Resources": {"Slow": {**SLOW["Resources"]["Slow"], "Condition": "Is"}},
    }
    assert run("check", "t", *options, files={"t": template}).exit_code == status


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"Fn::Sub": "${Text}-${AWS::Region}"}, {"Fn::Sub": "${!x}-${AWS::Region}"}),
        ({"Fn::Sub": "${Text}!"}, "${x}!"),
        ({"Fn::Select": [1, {"Ref": "List"}]}, "b"),
        ({"Fn::FindInMap": ["Map", {"Fn::Select": [0, {"Ref": "List"}]}, "key"]}, "value"),
        ([{"Fn::If": ["Never", 1, {"Ref": "AWS::NoValue"}]}], []),
        ({"Fn::If": ["Here", 1, 2]}, {"Fn::If": ["Here", 1, 2]}),
        ({"Ref": "Secret"}, {"Ref": "Secret"}),
        ({"Ref": "Ssm"}, {"Ref": "Ssm"}),
    ],
)
def test_what_the_values_decide(written, expected):
    template = {
        "Parameters": {
            "Text": {"Type": "String", "Default": "${x}"},
            "List": {"Type": "CommaDelimitedList", "Default": "a, b"},
            "Secret": {"Type": "String", "NoEcho": "true", "Default": "s"},
            "Ssm": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/name"},
        },
        "Mappings": {"Map": {"a": {"key": "value"}}},
        "Conditions": {
            "Here": {"Fn::Equals": [{"Ref": "AWS::Region"}, "x"]},
            "Never": {"Fn::And": [{"Condition": "Here"}, {"Fn::Equals": [1, 2]}]},
        },
        "Outputs": {"It": {"Value": written}},
    }
    assert resolve(template, {})["Outputs"]["It"]["Value"] == expected


@pytest.mark.usefixtures("console")
@pytest.mark.parametrize("command", ["check", "plan"])
def test_the_deployed_values_are_the_previous_ones_and_the_defaults(aws, run, command):
    boto3.client("cloudformation").create_stack(
        StackName="app",
        TemplateBody=json.dumps(native_job()),
        Parameters=[{"ParameterKey": "Image", "ParameterValue": "live"}],
        Capabilities=["CAPABILITY_IAM"],
    )
    aws.settle()
    files = {"t": native_job("other"), "p": "Image: a"}
    assert "E9113" not in run(command, "t", "--stack", "app", files=files).output
    assert "E9113" in run(command, "t", "--stack", "app", "--parameters", "p").output


@pytest.mark.parametrize("name", [None, "quiet", "parseable", "json", "pretty", "junit", "sarif"])
def test_a_name_and_a_finding_stay_text(run, name):
    odd = "a\x1b[2J\nb"
    options = ["-f", name] if name else []
    output = run("check", odd, *options, files={odd: job(**{odd: 1})}, color=True).output
    assert "E9101" in output
    assert "\x1b[2J" not in output
    assert "[2J\nb" not in output


def test_findings_beyond_fifty_are_counted(run):
    output = run("check", "t", files={"t": job(**{f"Unknown{number}": 1 for number in range(60)})}).output
    assert "10 more findings" in output


def test_each_rule_links_to_its_row(run):
    page = (ROOT / rules.RULES_PAGE).read_text()
    names = [*Rules.create_from_module(rules.__name__), *(each.id for each in (*DEPLOY_RULES, dropped_overrides))]
    assert [name for name in names if f'<a id="{name.lower()}"></a>' not in page] == []
    assert "See docs/check.md#e9103" in run("check", "t", files={"t": SLOW}).output


def test_the_hook_fails_only_for_templates(run):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert hook["additional_dependencies"] == extras["lint"]
    others = {"chart.yaml": "{{ if }}: [", "two.yml": "a: 1\n---\nb: 2", "big.json": " " * 2**21, "old.json": b"\xe9"}
    templates = {"slow.template": SLOW, "broken.yaml": NATIVE + "\n]"}
    assert all(re.search(hook["files"], name) for name in {**others, **templates})
    command = shlex.split(hook["entry"])[1:]
    assert run(*command, *others, files={**others, **templates}).exit_code == 0
    assert run(*command, *others, "slow.template").exit_code == 1
    assert run(*command, *others, "broken.yaml").exit_code == 2


@pytest.mark.parametrize(("parameters", "expected"), [("[]", []), (COMBINED, ["E9112"])])
def test_the_workflow_judges_a_change_of_parameters(run, parameters, expected):
    steps = yaml.safe_load((ROOT / "docs/examples/github-actions.yml").read_text())["jobs"]["check"]["steps"]
    Path("base").mkdir()
    files = {"template.yaml": NATIVE, "base/template.yaml": NATIVE, "base/production.json": "[]"}
    result = run(*shlex.split(steps[-1]["run"])[1:], files={**files, "production.json": parameters})
    assert re.findall(r"^E9\d+", result.output, re.M) == expected
    assert result.exit_code == len(expected)


def test_question_marks_from_gettemplate_are_no_change(aws, run):
    def template(tier):
        found = own_group(ours=False, Labels={"tier": tier})
        found["Resources"]["Template"]["Properties"]["VersionDescription"] = "für alle"
        return found

    aws.ok(template("blue"))

    result = run("check", "t.json", "--stack", "app", files={"t.json": template("green")})

    assert (result.output, result.exit_code) == ("", 0)
