"""The transform, check, rehearse, plan, status and the constructs give one answer to each question."""

import json
import re
from unittest import mock

import pytest

from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.templates.reading import decode_template
from support.capacity import group, together
from support.linting import findings
from support.planning import planned
from support.templates import CASES, NODE_ROLE, on_template, own_group, resource, stack, update

GROUP = {"ClusterName": "prod", "NodeRole": NODE_ROLE, "Subnets": ["subnet-0aaaaaaa"]}


def adopted(key="a", nodes=2, settings=None, **native):
    sizes = {"MinSize": 1, "MaxSize": 50, "DesiredSize": nodes}
    template = own_group(key, ours=False, ScalingConfig=sizes, **native)
    template["Resources"]["Nodes"]["Metadata"] = {"CfnRollout": settings or {}}
    return {"Transform": "CfnRollout", **template}


@pytest.mark.parametrize(("hours", "nodes", "fits"), [(4, 44, True), (4, 45, False), (1, 9, True), (1, 10, False)])
def test_check_warns_exactly_where_a_rehearsal_runs_out_of_time(run, hours, nodes, fits):
    files = {f"{key}.json": adopted(key, nodes, {"Hours": hours}) for key in "ab"}
    assert ("W9150" not in run("check", "b.json", files=files).output) == fits
    assert ("Time ran out" not in run("rehearse", *files).output) == fits


def test_plan_status_and_check_estimate_the_same_time(aws, run):
    pace = {"UpdateConfig": {"MaxUnavailablePercentage": 25}}
    aws.eks.roll_seconds = estimates.roll_seconds
    aws.ok(adopted("a", 14, **pace))
    assert "takes about 40 min" in findings(adopted("b", 14, {"Hours": 0.5}, **pace))[0]
    assert planned(aws, adopted("b", 14, **pace))["nodegroups"]["prod/web"]["minutes"] == 40
    aws.start(adopted("b", 14, **pace))
    aws.wait(120)
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
        left = json.loads(run("status", "app", "--json").stdout)["nodegroups"]["prod/web"]["seconds_left"]
    assert left == pytest.approx(aws.eks.rolls[0].started + 40 * 60 - aws.clock.now(), abs=2)


def pool(name, logical_id="Blue", at_once=6, **settings):
    sizes = (1, 12 if name == "blue" else 1, 20)
    return group(name, logical_id=logical_id, sizes=sizes, at_once=at_once, settings={"Hours": 1, **settings})


@pytest.mark.parametrize(
    ("after", "because", "stays_in"),
    [
        (pool("green"), "default", None),
        (pool("green", at_once=1), "gave way", None),
        (together(pool("blue"), pool("green", "Green", Replaces={"Ref": "Blue"})), "asked", "prod/green"),
    ],
    ids=["drained", "gives way", "stays drained"],
)
def test_all_four_tell_one_story_of_a_replacement(aws, run, after, because, stays_in):
    drains, files = because != "gave way", {"1.json": pool("blue"), "2.json": after}
    aws.ok(files["1.json"])
    checked, plan = findings(after, files["1.json"]), planned(aws, after)["nodegroups"]
    rehearsed = json.loads(run("rehearse", *files, "--json", files=files).stdout)["deploys"][1]
    aws.ok(after)
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
        status = json.loads(run("status", "app", "--json").stdout)["nodegroups"]

    assert any(each.group == "prod/blue" for each in aws.eks.updates) == drains
    assert [each[:5] for each in checked] == ([] if drains else ["W9158"])
    for way in (plan["prod/blue"], *rehearsed["replacements"]):
        assert (way["drains"], way["because"]) == (drains, because)
    assert [each["old"] for each in rehearsed["replacements"]] == ["prod/blue"]
    told = checked, plan["prod/green"]["warnings"], rehearsed["warnings"], status["prod/green"]["warnings"]
    causes = {tuple(re.findall(r"A drain would take [^.]*", str(each))) for each in told}
    assert [len(each) for each in causes] == [0 if drains else 1]
    again = planned(aws, after)["nodegroups"]
    for groups in (plan, status, again):
        drained = {name: each["drained_into"] for name, each in groups.items() if each["is_drained"]}
        assert drained == rehearsed["drained"] == ({"prod/blue": stays_in} if stays_in else {})
    assert [each["differences"] for each in again.values()] == [[]] * len(again)


@pytest.mark.parametrize(
    ("name", "is_the_group"),
    [
        ({"Fn::Select": [1, {"Fn::Split": ["/", {"Ref": "Nodes"}]}]}, True),
        ({"Fn::Sub": "${Nodes.ClusterName}/${Nodes.NodegroupName}"}, True),
        ("arn:aws:eks:us-east-1:123456789012:nodegroup/prod/web/1", True),
        ({"Fn::Sub": "${Nodes.ClusterName}/other"}, False),
    ],
)
def test_the_transform_and_check_find_the_same_group(name, is_the_group):
    labels = {"Labels": {"tier": "blue"}}
    link = resource("Custom::NodegroupUpdate", ClusterName="prod", NodegroupName=name, **labels)
    template = stack(Nodes=resource("AWS::EKS::Nodegroup", **GROUP, NodegroupName="web", **labels), Roll=link)
    assert any(each.startswith("E9105") for each in findings(template)) == is_the_group
    link["Metadata"] = {"CfnRollout": {}}
    guard = expand(template).template["Resources"]["RollRolloutGuard1"]["Properties"]
    assert (guard.get("NodegroupLogicalId") == "Nodes") == is_the_group


def test_the_macro_and_check_have_one_rule_for_a_bake():
    expand(adopted(settings={"Hours": 4, "BakeMinutes": 235}))
    with pytest.raises(Invalid, match="BakeMinutes: A bake of 3 h 56 min cannot fit"):
        expand(adopted(settings={"Hours": 4, "BakeMinutes": 236}))
    assert "A bake of 3 h 58 min cannot fit" in findings(adopted(settings={"Hours": 4, "BakeMinutes": 238}))[0]
    assert "A bake of 3 h 58 min cannot fit" in findings(update(4, Version="1.33", BakeMinutes=238))[0]


LOOP = """\
Transform: [AWS::LanguageExtensions, CfnRollout]
Parameters: {{Pools: {{Type: CommaDelimitedList, Default: "web,batch"}}}}
Resources:
  Fn::ForEach::Pools:
    - P
    - {}
    - LT${{P}}:
        Type: AWS::EC2::LaunchTemplate
        Properties:
          LaunchTemplateData: {{UserData: !Base64 "#!/bin/bash"}}
      Nodes${{P}}:
        Type: AWS::EKS::Nodegroup
        Metadata: {{CfnRollout: {{Hours: 1}}}}
        Properties:
          ClusterName: prod
          NodegroupName: !Ref P
          NodeRole: arn:aws:iam::123456789012:role/nodes
          Subnets: [subnet-0aaaaaaa]
          ScalingConfig: {{MinSize: 30, MaxSize: 20, DesiredSize: 30}}
          LaunchTemplate: {{Id: {{Ref: !Sub "LT${{P}}"}}, Version: !GetAtt [!Sub "LT${{P}}", LatestVersionNumber]}}
"""


@pytest.mark.parametrize(
    ("collection", "options", "items"),
    [("[web, batch]", [], ["web", "batch"]), ("!Ref Pools", [], ["P"]), ("!Ref Pools", ["-p", "Pools=a"], ["a"])],
)
def test_a_group_in_a_loop_gets_the_findings_of_one_outside(run, collection, options, items):
    def found(template, *more):
        listed = json.loads(run("check", "t.yaml", "-f", "json", *more, files={"t.yaml": template}).stdout)
        return [(each["Rule"]["Id"], each["Message"], each["Location"]["Start"]["LineNumber"]) for each in listed]

    plain = decode_template(LOOP.format("[x]"), "")
    body = json.dumps(plain["Resources"]["Fn::ForEach::Pools"][2]).replace('{"Ref": "P"}', '"x"')
    body = body.replace('{"Fn::Sub": "LT${P}"}', '"LT${P}"')
    expected = set()
    for item in items:
        expected |= {each[:2] for each in found({**plain, "Resources": json.loads(body.replace("${P}", item))})}
    in_loop = found(LOOP.format(collection), *options)
    assert {each[:2] for each in in_loop} == expected
    assert {(rule, line) for rule, _, line in in_loop} == {("E9108", 10), ("W9150", 13), ("E9101", 19)}


def test_a_deploy_of_a_loop_is_checked_too(run):
    before = LOOP.format("[web]").replace("MinSize: 30", "MinSize: 1")
    files = {"1.yaml": before, "2.yaml": before.replace("subnet-0aaaaaaa", "subnet-0bbbbbbb")}
    assert "E9140" in run("check", "2.yaml", "--previous", "1.yaml", files=files).output


def test_a_mappings_default_may_be_no_value(run):
    text = (CASES / "map-default.yaml").read_text()
    report = json.loads(run("rehearse", "t.yaml", "--json", files={"t.yaml": text}).stdout)
    assert report["succeeded"]
    assert len(report["nodegroups"]) == 2
    text = text.replace("Capacity: SPOT}", "Capacity: SPOT, When: Never}\nConditions: {Never: !Equals [a, b]}")
    condition = "        Condition: !FindInMap [Pool, !Ref P, When, {DefaultValue: !Ref AWS::NoValue}]\n"
    files = {"t.yaml": text + condition}
    report = json.loads(run("rehearse", "t.yaml", "--json", files=files).stdout)
    assert report["succeeded"]
    assert [name[:13] for name in report["nodegroups"]] == ["prod/Nodesweb"]
    assert run("check", "t.yaml").output == ""
    assert run("expand", "t.yaml").stdout.count("Condition: Never") == 10


def test_a_loop_over_a_condition_deploys_and_expands(run):
    path = CASES / "loop-if.yaml"
    report = json.loads(run("rehearse", path, "--json").stdout)
    assert report["succeeded"]
    assert sorted(report["outputs"]["app"]) == ["Releasebatch", "Releaseweb"]
    assert run("check", path).output == ""
    assert "Give it with -p Env=VALUE" in run("expand", path).output
    assert "NodesbatchRollout:" in run("expand", path, "-p", "Env=prod").stdout


@pytest.mark.parametrize(
    ("kind", "delimiter", "index", "start"),
    [
        ("AWS::Batch::ConsumableResource", ":", 5, "consumable-resource/app-"),
        ("AWS::Batch::JobQueue", "/", 1, "app-"),
        ("AWS::Batch::SchedulingPolicy", ":", 2, "batch"),
        ("AWS::SNS::Topic", ":", 5, "app-"),
        ("AWS::SQS::Queue", "/", 4, "app-"),
        ("AWS::ElasticLoadBalancingV2::LoadBalancer", "/", 3, "app-"),
    ],
)
def test_a_made_up_ref_has_its_types_form(aws, kind, delimiter, index, start):
    part = {"Fn::Select": [index, {"Fn::Split": [delimiter, {"Fn::Sub": "${Thing}"}]}]}
    outputs = aws.ok({**stack(Thing={"Type": kind}), "Outputs": {"Part": {"Value": part}}}).outputs
    assert outputs["Part"].startswith(start)


@pytest.mark.parametrize("spelling", ["2027.10", "0123", "10:30", "yes", "0x1F", "[1.10, {a: 1_000}]"])
def test_triggers_keep_their_spelling(run, spelling):
    text = (
        (CASES / "map-default.yaml")
        .read_text()
        .replace("{CfnRollout: {}}", f"{{CfnRollout: {{Triggers: {spelling}}}}}")
    )
    text = text.replace("Triggers: ", "AllowDowngrade: on, Triggers: ")
    printed = run("expand", "t.yaml", files={"t.yaml": text}).stdout
    wanted = ["- 1.10", "- a: 1_000"] if spelling.startswith("[") else [f"Value: {spelling}\n"]
    assert [each for each in [*wanted, "AllowDowngrade: on\n"] if each not in printed] == []


@pytest.fixture
def reworded():
    with (
        mock.patch.object(Progress, "summary", "Busy."),
        mock.patch("cfn_rollout.runtime.nodegroup.update.gate.messages.bake", return_value="the soak"),
    ):
        yield


@pytest.mark.usefixtures("reworded")
def test_rehearse_finds_a_bake_whatever_its_words(run):
    files = {f"{key}.json": adopted(key, settings={"BakeMinutes": 3}) for key in "ab"}
    (bake,) = json.loads(run("rehearse", *files, "--json", files=files).stdout)["bakes"]
    assert (bake["ended"] - bake["started"], bake["passed"]) == (180, True)


@pytest.mark.every_poll
@pytest.mark.usefixtures("reworded")
def test_status_reads_progress_whatever_its_words(aws, run):
    def seen():
        with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
            return json.loads(run("status", "app", "--json").stdout)["nodegroups"]["prod/web"]

    aws.add_group(scalingConfig={"minSize": 1, "maxSize": 30, "desiredSize": 3})
    aws.add_template_version()
    aws.eks.node_count, aws.eks.roll_seconds = 6, lambda _: 400
    aws.start(update(LaunchTemplate=on_template(2), BakeMinutes=2))
    aws.wait(250)
    # Only the provider has counted them from the start.
    assert seen()["nodes"] == 6
    aws.wait(200)
    assert seen()["step"] == "waiting for the soak"
