"""The transform as a function. Each NAME.yaml in pairs/ has its result beside it, as NAME.expanded.json."""

import copy
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfn_rollout.runtime.handler import handler
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.templates.reading import read_template
from support.templates import NODE_ROLE, ROOT, resource, stack

PAIRS = sorted(Path(__file__).parent.glob("pairs/*.yaml"))
FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:provider"


def group(metadata=None, **properties):
    given = {"ClusterName": "prod", "NodeRole": NODE_ROLE, "Subnets": ["subnet-0aaaaaaa"], **properties}
    return {**resource("AWS::EKS::Nodegroup", **given), "Metadata": {"CfnRollout": metadata}}


def problems(template):
    with pytest.raises(Invalid) as raised:
        expand(template)
    return str(raised.value)


def of_type(template, kind):
    return [name for name, body in template["Resources"].items() if body["Type"] == f"Custom::Nodegroup{kind}"]


@pytest.mark.parametrize("path", PAIRS, ids=lambda path: path.stem)
def test_pairs(path):
    assert expand(read_template(path)).template == json.loads(path.with_suffix(".expanded.json").read_text())


@pytest.mark.parametrize("metadata", [None, {}, ""])
def test_the_logical_ids_never_change(metadata):
    assert list(expand(stack(Nodes=group(metadata))).template["Resources"]) == [
        "NodesRolloutBaseline",
        *(f"NodesRolloutGuard{number}" for number in (1, 2, 3, 4)),
        "Nodes",
        *(f"NodesRolloutLink{number}" for number in (1, 2, 3)),
        "NodesRollout",
    ]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ("yes", "expected a map"),
        ({"Hour": 2}, "Did you mean Hours?"),
        ({"Hours": 37}, "at most 36"),
        ({"Hours": 0}, "above 0"),
        ({"Hours": "nan"}, "above 0"),
        ({"Hours": True}, "above 0"),
        ({"Hours": {"Ref": "Hours"}}, "plain number"),
        ({"Labels": {"a": "b"}}, "stays among the resource's own Properties"),
        ({"OnDeadline": "FAIL"}, "Give Hours"),
        ({"Version": 1.30}, "quote it"),
        ({"Version": None}, "has no value"),
        ({"DrainRetries": 11}, "at most 10"),
        ({"Alarms": "errors"}, "expected a list"),
        ({"Hours": 1, "BakeMinutes": 63}, "Raise Hours"),
        ({"ServiceToken": "provider"}, "expected the ARN"),
        ({"ReleaseVersion": {"Fn::GetAtt": ["NodesRollout", "ReleaseVersion"]}}, "circular dependency"),
    ],
)
def test_bad_metadata(metadata, cause):
    assert cause in problems(stack(Nodes=group(metadata)))


def test_the_key_where_it_cannot_work():
    adopted = read_template(ROOT / "docs/examples/nodegroup-adopted.yaml")["Resources"]
    resources = {name: {**body, "Metadata": {"CfnRollout": {}}} for name, body in adopted.items()}
    resources |= {"Mapped": group(LaunchTemplate={"Ref": "Whole"}), "MappedRollout": {"Type": "AWS::SNS::Topic"}}
    resources |= {
        "Typo": {**group(), "Metadata": {"cfnRollout": {}}},
        "Fn::ForEach::G": ["G", ["a"], {"N${G}": group()}],
    }
    found = problems(stack(**resources))
    for cause in (
        "LaunchTemplate.Metadata.CfnRollout: belongs on an AWS::EKS::Nodegroup",
        "the group has Baseline already",
        "RollHour2 is one already",
        "GuardHour2 is one already",
        "this one has Continues",
        "cannot find the version in a LaunchTemplate that is Ref",
        "needs the logical id MappedRollout",
        "would be ignored",
        "List AWS::LanguageExtensions before",
    ):
        assert cause in found


def test_guards_give_way_to_the_limit_with_a_warning():
    expansion = expand(stack(**{f"G{number}": group({"Hours": 6}) for number in range(40)}))
    assert len(expansion.template["Resources"]) == 500
    assert len(of_type(expansion.template, "Update")) == 240
    assert "room for 4 of this group's 6 guards" in str(expansion.warnings[-1])


def test_what_cannot_fit_is_refused_with_the_count():
    assert "would have 504 resources" in problems(stack(**{f"G{number}": group() for number in range(84)}))
    assert "bytes" in problems(stack(Nodes=group(Tags={"note": "x" * 600_000})))


def test_an_updates_guards_precede_its_group_in_the_stack():
    roll = {**resource("Custom::NodegroupUpdate", NodegroupName={"Ref": "Nodes"}), "Metadata": {"CfnRollout": {}}}
    resources = expand(stack(Nodes={**group(), "Metadata": {}}, Roll=roll)).template["Resources"]
    assert resources["Nodes"]["DependsOn"] == ["RollRolloutGuard4"]
    assert resources["RollRolloutGuard1"]["Properties"]["NodegroupLogicalId"] == "Nodes"


def test_the_macro_names_its_own_function_and_reports_a_failure():
    def run(fragment):
        event = {"requestId": "r", "fragment": fragment, "region": "us-east-1", "templateParameterValues": {}}
        return handler(event, SimpleNamespace(invoked_function_arn=FUNCTION))

    good, bad = run(stack(Nodes=group())), run(stack(Nodes=group({"Hours": 0, "Colour": "red"})))
    assert good == {"requestId": "r", "status": "success", "fragment": expand(stack(Nodes=group()), FUNCTION).template}
    assert bad["status"] == "failure"
    assert bad["errorMessage"].count("Resources.Nodes.Metadata.CfnRollout.") == 2


@st.composite
def templates(draw):
    """Each resource depends only on earlier ones, but a group's alarms may be any of them."""
    kinds = draw(st.lists(st.sampled_from(["Group", "Update", "Alarm"]), min_size=1, max_size=8))
    names, resources = [f"{kind}{number}" for number, kind in enumerate(kinds)], {}
    alarms = [name for name in names if name.startswith("Alarm")]

    def some(choices):
        return draw(st.lists(st.sampled_from(choices), unique=True, max_size=3)) if choices else []

    for name in names:
        earlier = [{"Ref": each} for each in some(list(resources))]
        metadata = {"Hours": draw(st.sampled_from([0.5, 1, 3])), "Alarms": [{"Ref": each} for each in some(alarms)]}
        if name.startswith("Group"):
            body = group(metadata, Tags={str(index): each for index, each in enumerate(earlier)}, Version="1.33")
        elif name.startswith("Update"):
            target = next((each for each in earlier if each["Ref"].startswith("Group")), "prod/web")
            body = {**resource("Custom::NodegroupUpdate", NodegroupName=target), "Metadata": {"CfnRollout": {}}}
        else:
            body = resource("AWS::CloudWatch::Alarm", Dimensions=earlier)
        resources[name] = {**body, "DependsOn": some(list(resources))}
    return {"Transform": "CfnRollout", "Resources": resources, "Outputs": {"First": {"Value": {"Ref": names[0]}}}}


@settings(max_examples=200, deadline=None, derandomize=True)
@given(templates())
@pytest.mark.slow
def test_by_property(template):
    untouched = copy.deepcopy(template)
    expansion = expand(template)
    result = expansion.template
    assert template == untouched
    assert expand(result).template == result
    # The sandbox refuses a cycle, by code of its own.
    assert Template(result, {}, "app").resources.keys() == template["Resources"].keys() | expansion.origins.keys()
    assert result["Outputs"] == template["Outputs"]
    for name, before in template["Resources"].items():
        after = result["Resources"][name]
        assert [each for each in after["DependsOn"] if each not in expansion.origins] == before["DependsOn"]
        changed = {key for key, value in before["Properties"].items() if after["Properties"][key] != value}
        assert changed == ({"Version"} if name.startswith("Group") else set())
