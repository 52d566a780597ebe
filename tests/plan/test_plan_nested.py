"""`plan` of nested stacks and loops."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.templates.nested import TemplateFile
from support.templates import GROUP, on_template, resource, stack, update

NODES = update(LaunchTemplate=on_template({"Ref": "Version"}))
NODES["Parameters"] = {"Version": {"Type": "String"}, "Vpc": {"Type": "String"}}
NETWORK = stack(Vpc=resource("AWS::EC2::VPC")) | {"Outputs": {"Id": {"Value": {"Ref": "Vpc"}}}}
URL = "https://bucket/network.json"


def root(version, url=URL):
    given = {"Version": version, "Vpc": {"Fn::GetAtt": "Network.Outputs.Id"}}
    network = resource("AWS::CloudFormation::Stack", TemplateURL=url) | {"Metadata": {"aws:asset:path": "absent"}}
    return stack(Network=network, Nodes=resource("AWS::CloudFormation::Stack", TemplateURL="nodes", Parameters=given))


@pytest.fixture
def plan(aws, tmp_path):
    def invoke(template):
        (tmp_path / "root").write_text(json.dumps(template))
        (tmp_path / "nodes").write_text(json.dumps(NODES))
        arguments = ["plan", str(tmp_path / "root"), "--stack", "app", "--json"]
        return json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)

    aws.add_group()
    aws.add_template_version()
    return invoke


def test_a_childs_group_is_planned_with_its_parents_values(aws, plan):
    aws.ok(root("1"), children={"nodes": TemplateFile(Path(), NODES), "absent": TemplateFile(Path(), NETWORK)})
    same = plan(root("1"))
    assert same["unseen"] == []
    assert same["nodegroups"][GROUP]["verdict"] == "will not roll"
    assert plan(root("2"))["nodegroups"][GROUP]["verdict"] == "will roll"
    assert "Network is not looked into" in plan(root("1", URL + "2"))["unseen"][0]
    assert "Nodes is removed" in plan(stack(Network=root("1")["Resources"]["Network"]))["unseen"][0]


def test_a_link_in_a_loop_is_planned(aws, plan):
    def looped(version):
        link = update(LaunchTemplate=on_template(version))["Resources"]["Roll"]
        return {"Transform": "AWS::LanguageExtensions", **stack(**{"Fn::ForEach::N": ["N", ["a"], {"Roll${N}": link}]})}

    aws.ok(looped("1"))
    assert plan(looped("2"))["nodegroups"][GROUP]["verdict"] == "will roll"
