"""Guarantee 11, from template to end state."""

import pytest

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.canary import ALARM, BAKE, A, B, C, Fleet, fleet
from support.linting import findings
from support.planning import planned
from support.released import V0_2
from support.templates import RECOMMENDED, links, stack

BOTH_BEHAVIOURS = pytest.mark.parametrize("behaviour", [{}, {"failed_resource_rolls_back": False}], ids=str)
GREEN = {"Labels": {"tier": "green"}}


def with_topic(template):
    return {**template, "Resources": {**template["Resources"], "Topic": {"Type": "AWS::SNS::Topic"}}}


def reject(aws, nodes, template):
    nodes.alarm_after_next_roll()
    assert "is firing" in aws.rolled_back(template)


@pytest.mark.parametrize("behaviour", [{}, {"rollback_resolves_anew": False}], ids=str)
@pytest.mark.parametrize("has_cleared", [False, True], ids=["firing", "cleared"])
@pytest.mark.parametrize("change", [{"Version": "1.34"}, {"OnRollback": "KEEP"}], ids=["1.34", "KEEP"])
def test_what_was_rejected_neither_holds_up_nor_reaches_the_fleet(aws, change, has_cleared):
    nodes = Fleet(aws, fleet(Version="1.33"))
    aws.eks.upgrade_cluster("prod", "1.34", 0)
    nodes.publish(rejected := "1.34.1-20270101" if "Version" in change else B)
    reject(aws, nodes, fleet("January", **{"Version": "1.33", **change}))
    if has_cleared:
        nodes.quiet()

    nodes.without_gate(with_topic(fleet(Version="1.33")))
    nodes.without_gate(fleet(Version="1.33", canary=GREEN))
    nodes.without_gate(fleet(Version="1.33", web=GREEN, Hours=3, DrainRetries=1))

    assert nodes.releases == [rejected, A, A]
    assert aws.stack().outputs["Release"] == A


@pytest.mark.parametrize("how", ["replaced", "added"])
def test_a_new_canary_is_baked_first(aws, how):
    nodes, template = Fleet(aws), fleet(canary={"NodegroupName": "canary-2"})
    if how == "added":
        template = _renamed(template, "Canary", "Pilot")

    aws.ok(template)

    born = aws.eks.group("prod/canary-2").created
    assert sorted(nodes.rolls) == [("web", B), ("workers", B)]
    assert all(roll.started >= born + BAKE for roll in aws.eks.rolls)


def _renamed(value, old, new):
    if isinstance(value, dict):
        return {_renamed(key, old, new): _renamed(each, old, new) for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, old, new) for each in value]
    return value.replace(old, new) if isinstance(value, str) else value


def test_a_stacks_own_creation_bakes_nothing(aws):
    Fleet(aws)

    assert aws.calls("DescribeAlarms") == []
    assert aws.stack().outputs["Release"] == A


def test_a_refused_patch_blocks_neither_an_app_fix_nor_a_scale_up(aws):
    nodes = Fleet(aws)
    aws.cloudwatch.fire(ALARM)
    assert "take it off Alarms for that deploy" in aws.rolled_back(fleet("January"))

    nodes.without_gate(with_topic(fleet()))
    sizes = {"ScalingConfig": {"MinSize": 1, "MaxSize": 9, "DesiredSize": 9}}
    aws.ok(fleet(canary=sizes, web=sizes))

    aws.wait(180)
    assert len(aws.eks.nodes("prod/web")) == 9
    assert aws.rolls == 0


def test_a_stack_that_is_made_anew_is_stopped_again(aws):
    aws.add_group(None)
    aws.add_group(None, nodegroupName="follower")
    aws.parameters.values[RECOMMENDED.format("1.32")] = "1.32.9-20270101"
    aws.cloudwatch.alarms[ALARM] = Alarm()
    aws.cloudwatch.all_fire = lambda: aws.rolls > 0 and aws.clock.now() > aws.eks.rolls[0].ends
    promoted = {"Fn::GetAtt": ["Roll", "ReleaseVersion"]}
    template = stack(
        **links(1, ReleaseVersion="LATEST", Alarms=[ALARM], BakeMinutes=3),
        **links(1, "Follow", NodegroupName="prod/follower", ReleaseVersion=promoted),
    )

    for _ in range(2):
        assert "is firing" in aws.rolled_back(template)

    assert [roll.group for roll in aws.eks.rolls] == ["prod/web"]


def test_a_patch_by_hand_reaches_the_followers_after_a_failure_elsewhere(aws):
    nodes = Fleet(aws)
    nodes.patch_by_hand(B)
    aws.settle()
    aws.rolled_back(fleet("January"), fail_at_end=True)
    assert nodes.releases == [B, A, A]

    aws.ok(fleet("January"))

    assert nodes.releases == [B, B, B]


def test_a_roll_whose_poll_died_is_still_baked(aws):
    nodes = Fleet(aws)
    handler = aws.functions.handler

    def dies_until_the_roll_is_over(event, context):
        result = handler(event, context)
        if aws.rolls == 1 and aws.clock.now() < aws.eks.rolls[0].ends:
            aws.clock.spend(aws.eks.rolls[0].ends + 1 - aws.clock.now())
            raise RuntimeError("killed")
        return result

    aws.functions.handler = dies_until_the_roll_is_over
    aws.ok(fleet("January"))

    assert nodes.releases == [B, B, B]
    assert aws.eks.rolls[1].started >= aws.eks.rolls[0].ends + BAKE


@pytest.mark.parametrize(("release", "promoted"), [("LATEST", C), (B, A)], ids=["baked anew", "not promoted"])
def test_a_roll_by_hand_late_in_the_bake(aws, release, promoted):
    nodes = Fleet(aws)
    deploy = aws.start(fleet("January", ReleaseVersion=release))
    aws.wait(30 + BAKE - 10)
    nodes.patch_by_hand(C)

    aws.clock.env.run(deploy)

    assert nodes.releases == [C, promoted, promoted]
    assert all(roll.started >= aws.eks.rolls[1].ends + BAKE for roll in aws.eks.rolls[2:])


@BOTH_BEHAVIOURS
@pytest.mark.parametrize(("hours", "roll_minutes", "alarm_minutes"), [(1, 10, 20), (2, 50, 70)])
@pytest.mark.sampled
@pytest.mark.slow
def test_retries_converge(aws, hours, roll_minutes, alarm_minutes):
    def template(patch):
        return fleet(patch, Hours=hours, BakeMinutes=35, Alarms=[ALARM], followers={"Hours": 2})

    nodes, began = Fleet(aws, template("December")), aws.clock.now()
    aws.eks.roll_seconds = lambda _: roll_minutes * 60
    aws.cloudwatch.all_fire = lambda: aws.clock.now() > began + alarm_minutes * 60
    assert aws.deploy(template("January"), disable_rollback=True).status == "UPDATE_FAILED"
    assert ("To get all of Hours" in " ".join(aws.failures())) == (hours == 2)
    nodes.quiet()

    aws.ok(template("January"), disable_rollback=True)

    assert nodes.releases == [B, B, B]


def test_a_new_follower_is_said_to_be_born_on_the_rejected_release(aws):
    nodes = Fleet(aws)
    reject(aws, nodes, fleet("January"))
    nodes.quiet()
    replacing = fleet(web={"NodegroupName": "web-2"})
    advised = fleet(
        web={"NodegroupName": "web-2", "ReleaseVersion": {"Fn::GetAtt": ["CanaryRollout", "ReleaseVersion"]}}
    )
    del advised["Resources"]["Web"]["Metadata"]["CfnRollout"]["ReleaseVersion"]

    assert "into the group's own Properties" in planned(aws, replacing)["nodegroups"]["prod/web-2"]["warnings"][0]
    assert "W9157" in [each[:5] for each in findings(replacing, fleet())]
    assert "W9157" not in [each[:5] for each in findings(advised, fleet())]
    rolls = aws.rolls
    aws.ok(advised)
    assert (nodes.release("web-2"), aws.rolls) == (A, rolls)


@BOTH_BEHAVIOURS
@pytest.mark.parametrize("fails_in", ["the canary", "its second link", "a follower"])
@pytest.mark.sampled
def test_the_last_good_template_is_the_way_back(aws, fails_in):
    nodes = Fleet(aws)
    if fails_in == "a follower":
        aws.eks.failing_rolls = {2: "PodEvictionFailure"}
    else:
        aws.eks.roll_seconds = lambda _: 3500 if fails_in == "its second link" else 30
        nodes.alarm_after_next_roll(90)
    assert aws.deploy(fleet("January"), disable_rollback=True, is_express=True).status == "UPDATE_FAILED"
    aws.eks.roll_seconds, aws.cloudwatch.all_fire = lambda _: 30, lambda: True
    lookups = len(aws.calls("GetParameter"))

    aws.ok(fleet(), disable_rollback=True, is_express=True)

    assert nodes.releases == [A, A, A]
    assert {node.release for name in aws.eks.group_names for node in aws.eks.nodes(name)} == {A}
    assert len(aws.calls("GetParameter")) == lookups


def test_pinning_back_to_the_record_needs_no_gate(aws):
    nodes = Fleet(aws)
    reject(aws, nodes, fleet("January", OnRollback="KEEP"))

    assert f"ReleaseVersion {A}) needs no gate" in aws.rolled_back(fleet(ReleaseVersion="1.33.9-20261101"))
    aws.ok(fleet(ReleaseVersion=A))

    assert nodes.rolls == [("canary", B), ("canary", A)]


def test_keep_if_healthy_takes_back_only_the_group_that_failed(aws):
    def template(patch):
        return fleet(patch, OnRollback="KEEP_IF_HEALTHY", followers={"OnRollback": "KEEP_IF_HEALTHY", "Alarms": []})

    nodes = Fleet(aws, template("December"))
    aws.eks.failing_rolls = {2: "PodEvictionFailure"}
    aws.rolled_back(template("January"))
    failed = aws.eks.rolls[1].group
    assert {name: {node.release for node in aws.eks.nodes(name)} for name in aws.eks.group_names} == {
        name: {A if name == failed else B} for name in aws.eks.group_names
    }
    assert aws.stack().outputs["Release"] == A

    rolls = aws.rolls
    aws.ok(template("January"))

    assert nodes.releases == [B, B, B]
    assert aws.rolls == rolls + 1


def test_keep_if_healthy_takes_back_a_group_whose_bake_failed(aws):
    nodes = Fleet(aws)

    reject(aws, nodes, fleet("January", OnRollback="KEEP_IF_HEALTHY"))

    assert nodes.releases == [A, A, A]


def test_another_gates_record_is_no_pass(aws):
    nodes = Fleet(aws)
    nodes.publish(A)
    nodes.without_gate(fleet("January"))
    nodes.without_gate(fleet("January", BakeMinutes=4))
    aws.cloudwatch.fire(ALARM)

    assert "is firing" in aws.rolled_back(fleet("February", BakeMinutes=4))


def test_a_gate_that_is_added_starts_from_what_the_group_runs(aws):
    nodes = Fleet(aws)
    aws.ok(fleet("January", Alarms=None, BakeMinutes=None))

    nodes.without_gate(fleet("January"))

    assert nodes.releases == [B, B, B]
    assert B in nodes.record


def test_a_gate_added_with_a_patch_that_it_rejects_rejects_it_again(aws):
    nodes = Fleet(aws, fleet(Alarms=None, BakeMinutes=None))

    for _ in range(2):
        if not aws.rolls:
            nodes.alarm_after_next_roll()
        assert "is firing" in aws.rolled_back(fleet("January", OnRollback="KEEP"))

    assert nodes.releases == [B, A, A]


def test_without_its_tag_the_record_is_what_was_last_handed_on(aws):
    nodes = Fleet(aws)
    nodes.tags.clear()
    nodes.patch_by_hand(B)
    aws.settle()

    nodes.without_gate(fleet(canary=GREEN))

    assert nodes.releases == [B, A, A]


@pytest.mark.parametrize("from_the_start", [False, True])
def test_without_the_right_to_tag_each_update_of_versions_is_gated(aws, from_the_start):
    aws.guard.forbidden = {"eks:TagResource"} if from_the_start else set()
    nodes = Fleet(aws)
    aws.guard.forbidden = {"eks:TagResource"}

    aws.ok(fleet("January"))
    assert "eks:TagResource" in aws.stack().outputs["Warnings"]
    nodes.without_gate(fleet("January", canary=GREEN))
    assert nodes.releases == [B, B, B]

    aws.cloudwatch.fire(ALARM)
    assert "is firing" in aws.rolled_back(fleet("February", canary=GREEN))


@pytest.mark.parametrize("was_rejected", [False, True])
def test_upgrading_the_provider_rolls_nothing_and_bakes_nothing(aws, was_rejected):
    aws.install_released(V0_2)
    nodes = Fleet(aws, V0_2.expand(fleet()))
    if was_rejected:
        reject(aws, nodes, V0_2.expand(fleet("January", OnRollback="KEEP")))
    aws.install()

    nodes.without_gate(fleet())
    nodes.without_gate(fleet(canary=GREEN))

    assert nodes.releases == [B if was_rejected else A, A, A]


def test_plan_foresees_a_bake_without_a_roll(aws):
    nodes = Fleet(aws)
    reject(aws, nodes, fleet("January", OnRollback="KEEP"))
    nodes.quiet()

    assert planned(aws, fleet(canary=GREEN))["verdict"] == "No nodes will roll."
    verdicts = {name: each["verdict"] for name, each in planned(aws, fleet("January"))["nodegroups"].items()}
    assert verdicts == {"prod/canary": "will not roll", "prod/web": "will roll", "prod/workers": "will roll"}
