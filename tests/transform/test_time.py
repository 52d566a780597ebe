"""The time that a chain gets when nobody gives it any."""

import json
from types import SimpleNamespace

import pytest

from cfn_rollout.lint.expanded import Expanded
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.handler import handler
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.sandbox.cloudformation import macro
from support.capacity import group, scale, sizes_of
from support.cdk import of_type
from support.released import V0_3
from support.templates import resource, stack

TEMPLATE = {"LaunchTemplate": {"Id": "lt-1", "Version": "1"}}
OPEN = {"Conditions": {"InEurope": {"Fn::Equals": [{"Ref": "AWS::Region"}, "eu-west-1"]}}}
MAPPED = {"Mappings": {"Sizes": {"eu-west-1": {"Most": 100, "Other": 400}, "us-east-1": {"Most": 5}}}}


def sized(most, settings=None, **properties):
    return group(sizes=(1, 1, most), settings=settings or {}, **properties)


def paced(most, **pace):
    template = sized(most)
    template["Resources"]["Nodes"]["Properties"]["UpdateConfig"] = pace
    return template


def on_launch_template(disk, most, **properties):
    specification = {"Id": {"Ref": "Template"}, "Version": {"Fn::GetAtt": ["Template", "LatestVersionNumber"]}}
    template = sized(most, LaunchTemplate=specification, **properties)
    data = {"BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": disk}}]}
    template["Resources"]["Template"] = resource("AWS::EC2::LaunchTemplate", LaunchTemplateData=data)
    return template


def fleet(count, most=400, **others):
    groups = {f"G{n}": sized(most, name=f"g{n}")["Resources"]["Nodes"] for n in range(count)}
    return stack(**groups, **others)


def hours(expanded, owner=""):
    links, guards = (
        sum(name.startswith(owner) for name in of_type(expanded, f"Custom::Nodegroup{kind}"))
        for kind in ("Update", "Guard")
    )
    assert links == guards
    return links


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (group(sizes=None, settings={}), 4),
        (sized(22), 4),
        (sized(23), 12),
        (sized(22, **TEMPLATE), 12),
        (sized(22, {"RollStrategy": "SINGLE_ROLL"}, **TEMPLATE), 4),
        (sized(100), 24),
        (sized(150), 37),
        (sized(5000), 37),
        (sized(150, at_once=10), 4),
        (sized(150, at_once={"Fn::ImportValue": "pace"}), 37),
        (paced(400, MaxUnavailablePercentage=10), 4),
        # 39 nodes go one at a time, although 400 go in 20 batches.
        (paced(400, MaxUnavailablePercentage=5), 12),
        (sized(5, {"BakeMinutes": 300}), 12),
        (sized(5, {"BakeMinutes": 2160}), 37),
        (sized(5, {"DrainRetries": 10}), 12),
        (sized(400, {"Hours": 2}), 2),
        (sized({"Fn::ImportValue": "most"}), 12),
        (group(sizes=(1, 100, {"Fn::ImportValue": "most"}), settings={}), 24),
        (sized({"Fn::If": ["InEurope", 5, 100]}) | OPEN, 24),
        (sized({"Fn::FindInMap": ["Sizes", "us-east-1", "Most"]}) | MAPPED, 4),
        (sized({"Fn::FindInMap": ["Sizes", {"Ref": "AWS::Region"}, "Most"]}) | MAPPED, 24),
        (sized({"Ref": "Most"}) | {"Parameters": {"Most": {"Type": "Number", "Default": 100}}}, 24),
        (sized({"Ref": "Most"}) | {"Parameters": {"Most": {"Type": "Number", "Default": 5, "NoEcho": True}}}, 12),
    ],
)
def test_the_hours_follow_from_the_group_at_its_largest(template, expected):
    assert hours(expand(template).template) == expected


@pytest.mark.parametrize(("given", "expected"), [({}, 12), ({"scalingConfig": {"maxSize": 5}}, 4)])
def test_a_group_from_elsewhere_counts_as_50_nodes_unless_its_link_tells(given, expected):
    link = resource("Custom::NodegroupUpdate", NodegroupName="prod/web", **given) | {"Metadata": {"CfnRollout": {}}}
    assert hours(expand(stack(Roll=link)).template) == expected


@pytest.mark.parametrize("at_once", [1, 3])
def test_every_roll_that_the_native_type_outlasts_fits(at_once):
    for most in range(at_once, 430 * at_once, 7 * at_once):
        allowed = timing.working_seconds([3600] * hours(expand(sized(most, at_once=at_once)).template))
        assert estimates.roll_seconds(estimates.batches(most, at_once)) < allowed
    assert allowed > 36 * 3600


@pytest.mark.parametrize("most", range(1, 11))
def test_a_small_group_gets_the_resources_that_it_always_got(most):
    template = on_launch_template(20, most, Version="1.33")
    assert list(expand(template).template["Resources"]) == list(V0_3.expand(template)["Resources"])


def test_twenty_large_groups_share_a_stack_evenly_and_keep_their_guards():
    asked, small = (each["Resources"]["Nodes"] for each in (sized(400, {"Hours": 20}), sized(5)))
    assert hours(expand(fleet(20)).template) == 20 * 11
    expansion = expand(fleet(20, Asked=asked, Small=small))
    assert len(expansion.template["Resources"]) <= 500
    assert not expansion.warnings
    assert {hours(expansion.template, f"G{n}Rollout") for n in range(20)} == {10}
    assert (hours(expansion.template, "Asked"), hours(expansion.template, "Small")) == (20, 4)


def test_time_shrinks_to_four_hours_or_a_bake_before_a_guard_goes():
    expansion = expand(fleet(60, Baked=sized(400, {"BakeMinutes": 400})["Resources"]["Nodes"]))
    assert len(expansion.template["Resources"]) == 500
    assert len(of_type(expansion.template, "Custom::NodegroupUpdate")) == 60 * 4 + 7
    assert "of this group's 4 guards" in str(expansion.warnings[0])


@pytest.mark.parametrize(
    ("values", "expected"),
    [({}, 4), ({"Most": "100"}, 24), ({"Most": "100", "Paces": "10,1"}, 4), ({"Stage": "prod"}, 37)],
)
def test_every_tool_lays_out_what_the_macro_does(run, values, expected):
    defaults = {"Most": "5", "Stage": "test", "Paces": "1,1"}
    kinds = {"Most": "Number", "Stage": "String", "Paces": "CommaDelimitedList"}
    template = sized({"Fn::If": ["IsProd", 400, {"Ref": "Most"}]}, at_once={"Fn::Select": [0, {"Ref": "Paces"}]}) | {
        "Parameters": {name: {"Type": kinds[name], "Default": each} for name, each in defaults.items()},
        "Conditions": {"IsProd": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]}},
    }
    sent = defaults | values
    event = {
        "requestId": "r",
        "fragment": template,
        "templateParameterValues": sent | {"Paces": sent["Paces"].split(",")},
    }
    options = [f"-p{name}={value}" for name, value in values.items()]
    layouts = [
        handler(event, SimpleNamespace(invoked_function_arn="arn:function"))["fragment"],
        json.loads(run("expand", "t.json", *options, files={"t.json": template}).stdout),
        Expanded(template, values).model.template,
        macro.run(template, parameters=values).template,
    ]
    assert list(map(hours, layouts)) == [expected] * 4


@pytest.mark.parametrize(
    ("most", "live", "edit", "rolls"),
    [
        (150, 50, {}, 1),
        (150, 110, {"Labels": {"tier": "green"}}, 1),
        (22, 22, {"Version": "1.33"}, 2),
        pytest.param(429, 429, {"Version": "1.33"}, 1, marks=pytest.mark.long),
    ],
)
@pytest.mark.slow
def test_a_disk_edit_completes_with_no_settings(aws, most, live, edit, rolls):
    aws.eks.roll_seconds = estimates.roll_seconds
    aws.ok(on_launch_template(20, most, Version="1.32"))
    scale(aws, live)
    began = aws.clock.now()
    aws.ok(on_launch_template(40, most, **{"Version": "1.32", **edit}))
    assert aws.clock.now() - began > 4 * 3600
    assert aws.rolls == rolls
    assert aws.node_data()["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 40
    assert sizes_of(aws) == (1, live, most)


@pytest.mark.parametrize("fails", [False, True], ids=["forward", "rolled back"])
def test_a_longer_chain_than_that_of_0_3_0_rolls_and_resizes_nothing(aws, fails):
    aws.install_released(V0_3)
    for disk in (20, 40):
        aws.ok(V0_3.expand(on_launch_template(disk, 60, Version="1.32")))
    scale(aws, 50)
    updates, template = len(aws.eks.updates), on_launch_template(40, 60, Version="1.32")
    aws.install()
    (aws.rolled_back if fails else aws.ok)(expand(template).template, fail_at_end=fails)
    guards = [each for each in aws.stack().resources.values() if each.type == "Custom::NodegroupGuard"]
    assert len(guards) == (4 if fails else 12)
    assert len(aws.eks.updates) == updates
    assert sizes_of(aws) == (1, 50, 60)
