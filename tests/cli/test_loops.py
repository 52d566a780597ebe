"""Fn::ForEach in the sandbox, in `rehearse` and in `expand`."""

import json

import pytest

from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.cloudformation import macro

GROUPS = """\
Transform: [AWS::LanguageExtensions, CfnRollout]
Parameters:
  Teams: {Type: CommaDelimitedList, Default: "web-a,db"}
  Version: {Type: String, Default: "1.32"}
Resources:
  Fn::ForEach::Groups:
    - Team
    - !Ref Teams
    - Nodes&{Team}:
        Type: AWS::EKS::Nodegroup
        Metadata: {CfnRollout: {Hours: 2}}
        Properties:
          ClusterName: prod
          NodegroupName: !Ref Team
          NodeRole: arn:aws:iam::123456789012:role/nodes
          Subnets: [subnet-0aaaaaaa]
          Version: !Ref Version
"""


def expanded(**sections):
    return macro.run({"Transform": "AWS::LanguageExtensions", **sections}).template


def loop(name, collection, fragment):
    return {f"Fn::ForEach::{name}": [name, collection, fragment]}


def test_groups_in_a_loop_get_their_chains_and_roll(run):
    options = ("-p", "Teams=web-a,api", "-p", "2:Version=1.33", "--json")
    report = json.loads(run("rehearse", "t.yaml", "t.yaml", *options, files={"t.yaml": GROUPS}).stdout)
    assert report["succeeded"]
    assert sorted(each["nodegroup"] for each in report["rolls"]) == ["prod/api", "prod/web-a"]
    assert "NodeswebaRolloutBaseline" in {each["logical_id"] for each in report["deploys"][0]["events"]}


@pytest.mark.parametrize(
    ("transforms", "words"),
    [
        ("CfnRollout, AWS::LanguageExtensions", "List AWS::LanguageExtensions before"),
        ("", "Add AWS::LanguageExtensions to Transform"),
    ],
)
def test_the_transforms_must_be_listed_in_order(run, transforms, words):
    text = GROUPS.replace("AWS::LanguageExtensions, CfnRollout", transforms)
    assert words in run("rehearse", "t.yaml", files={"t.yaml": text}).stderr


def test_expand_writes_a_loop_out_once_it_has_the_collection(run):
    assert "Give it with -p Teams=VALUE" in run("expand", "t.yaml", files={"t.yaml": GROUPS}).stderr
    text = run("expand", "t.yaml", "-p", "Teams=one").stdout
    assert "NodesoneRolloutBaseline:" in text
    assert "Fn::ForEach" not in text
    assert run("rehearse", "out.yaml", files={"out.yaml": text}).exit_code == 0


def test_nested_loops_in_every_section():
    inner = loop("Size", {"Fn::FindInMap": ["Sizes", {"Ref": "Team"}, "All"]}, {"${Team}&{Size}": {"Ref": "Size"}})
    queue = {"Type": "Queue", "Condition": {"Fn::Sub": "Has${Team}"}, "Properties": inner}
    value = {"Fn::GetAtt": [{"Fn::Sub": "Q${Team}"}, "Arn"]}
    result = expanded(
        Mappings={"Sizes": {"a": {"All": ["m5.large", 2]}}},
        Conditions=loop("Team", ["a"], {"Has${Team}": {"Fn::Equals": [{"Ref": "Team"}, "a"]}}),
        Resources=loop("Team", {"Fn::If": ["Hasa", ["a"], []]}, {"Q${Team}": queue}),
        Outputs=loop("Team", ["a"], {"O${Team}": {"Value": value, "Description": {"Fn::Sub": "${Q${Team}} ${!Team}"}}}),
    )
    assert result["Conditions"] == {"Hasa": {"Fn::Equals": ["a", "a"]}}
    properties = {"am5large": "m5.large", "a2": "2"}
    assert result["Resources"] == {"Qa": {"Type": "Queue", "Condition": "Hasa", "Properties": properties}}
    description = {"Fn::Sub": "${Qa} ${!Team}"}
    assert result["Outputs"] == {"Oa": {"Value": {"Fn::GetAtt": ["Qa", "Arn"]}, "Description": description}}


def deep(fragment):
    for level in range(12):
        fragment = loop(f"L{level}", list("abcdefghij"), fragment)
    return fragment


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        (loop("A", ["a", "a"], {"Q${A}": {}}), "Qa is declared twice"),
        (loop("A", "a", {}), "not a list of strings"),
        (loop("A", {"Ref": "Queue"}, {}), "Queue, which is not a parameter"),
        (loop("A", {"Fn::GetAtt": "Queue.Ids"}, {}), "cannot use Fn::GetAtt"),
        ({"Fn::ForEach::A": ["A", []]}, "an identifier, a collection and a map"),
        (deep({}), "limit of 1 MB"),
        (loop("A", ["a" * 50_000], {"Q": {"Fn::Sub": "${A}" * 50_000}}), "limit of 1 MB"),
    ],
)
def test_a_bad_loop_is_refused(resources, words):
    with pytest.raises(TemplateError, match=words):
        expanded(Resources=resources)
