"""A gate passes only what was really tried: on nodes, under watch, and by this gate."""

import pytest

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.account import THROTTLE
from support.canary import ALARM, A, B, Fleet, fleet
from support.capacity import group, scale
from support.templates import NODE_ROLE, RECOMMENDED, resource

MAY_BE_EMPTY = {"ScalingConfig": {"MinSize": 0, "DesiredSize": 2, "MaxSize": 4}}
HALF_HOUR = 1800


def together(*templates, **more):
    resources = {name: body for each in templates for name, body in each["Resources"].items()}
    return {"Transform": "CfnRollout", "Resources": {**resources, **more}}


def link(name, logical_id, **properties):
    body = resource("Custom::NodegroupUpdate", NodegroupName=f"prod/{name}", **properties)
    return {"Resources": {logical_id: {**body, "Metadata": {"CfnRollout": {"Hours": 1}}}}}


def without_followers(template):
    kept = {name: template["Resources"][name] for name in ("Errors", "Canary")}
    return {**template, "Resources": kept, "Outputs": {"Warnings": template["Outputs"]["Warnings"]}}


def test_an_empty_canary_is_refused_before_any_change(aws):
    nodes = Fleet(aws, fleet(canary=MAY_BE_EMPTY))
    scale(aws, 0, "canary")

    reason = aws.rolled_back(fleet("January", canary={**MAY_BE_EMPTY, "Labels": {"tier": "green"}}))

    assert "prod/canary has no nodes" in reason
    assert aws.eks.updates == []
    aws.ok(fleet("January", canary={"ScalingConfig": {**MAY_BE_EMPTY["ScalingConfig"], "MinSize": 1}}))
    assert nodes.releases == [B, B, B]


def test_a_canary_that_is_emptied_during_its_bake_passes_nothing(aws):
    nodes = Fleet(aws, fleet(canary=MAY_BE_EMPTY))
    aws.later(150, lambda: scale(aws, 0, "canary"))

    assert "prod/canary has no nodes" in aws.rolled_back(fleet("January", canary=MAY_BE_EMPTY))
    assert nodes.releases == [A, A, A]


def test_an_empty_group_that_nothing_reads_rolls_and_passes_nothing(aws):
    nodes = Fleet(aws, without_followers(fleet(canary=MAY_BE_EMPTY)))
    began = scale(aws, 0, "canary")

    aws.ok(without_followers(fleet("January", canary=MAY_BE_EMPTY, BakeMinutes=30)))

    assert (nodes.release("canary"), aws.attributes("CanaryRollout")["ReleaseVersion"]) == (B, A)
    assert "has no nodes" in aws.stack().outputs["Warnings"]
    assert aws.clock.now() < began + HALF_HOUR


def blind(aws, what, minutes):
    """From two minutes into the deploy. Returns when the gap ends."""
    begins = aws.clock.now() + 120
    ends = begins + minutes * 60

    def throttle(call, proceed):
        if call.operation == "DescribeAlarms" and begins < aws.clock.now() < ends:
            raise THROTTLE
        return proceed()

    if what == "CloudWatch":
        aws.network.interceptors.append(throttle)
    else:
        aws.later(120, lambda: aws.functions.throttle(minutes * 60))
    return ends


@pytest.mark.parametrize("what", ["CloudWatch", "Lambda"])
def test_an_alarm_that_fired_unwatched_fails_the_deploy(aws, what):
    nodes, began = Fleet(aws), aws.clock.now()
    blind(aws, what, 4)
    aws.cloudwatch.all_fire = lambda: 180 < aws.clock.now() - began < 240

    assert "fired while it was not watched" in aws.rolled_back(fleet("January"))
    assert nodes.releases == [A, A, A]


@pytest.mark.parametrize(("has_changed", "left"), [(False, 520), (True, 600)], ids=["quiet", "lacked data"])
def test_only_watched_time_counts_toward_a_bake(aws, has_changed, left):
    Fleet(aws, fleet(BakeMinutes=10))
    ends = blind(aws, "Lambda", 10)
    if has_changed:
        aws.later(300, lambda: aws.cloudwatch.clear(ALARM))

    aws.ok(fleet("January", BakeMinutes=10))

    assert aws.eks.rolls[1].started - ends == pytest.approx(left + 40, abs=39)


def test_another_stacks_record_is_not_handed_on(aws):
    def ours(release, tier):
        canary = link("canary", "Canary", ReleaseVersion=release, Alarms=[ALARM], BakeMinutes=1, Labels={"tier": tier})
        return together(canary, link("web", "Web", ReleaseVersion={"Fn::GetAtt": ["CanaryRollout", "ReleaseVersion"]}))

    for name in ("canary", "web"):
        aws.add_group(None, nodegroupName=name, version="1.33", releaseVersion=A)
    aws.cloudwatch.alarms[ALARM] = Alarm()
    aws.cloudwatch.all_fire = lambda: any(node.release == B for node in aws.eks.nodes("prod/canary"))
    aws.ok(ours(A, "blue"))
    aws.rolled_back(ours(B, "blue"))
    aws.ok(together(link("canary", "Trial", ReleaseVersion=B, OnRollback="KEEP_IF_HEALTHY")), "trial")

    aws.ok(ours(A, "green"))

    assert aws.live["releaseVersion"] == A


def test_a_patch_that_the_canary_could_not_hand_on_is_refused(aws):
    nodes = Fleet(aws, fleet(Version="1.33"))
    aws.eks.upgrade_cluster("prod", "1.34", 0)
    nodes.publish("1.34.1-20270101")
    aws.eks.failing_rolls = {2: "PodEvictionFailure"}
    aws.rolled_back(fleet(Version="1.34"))
    nodes.publish(newest := "1.34.2-20270201")
    updates = len(aws.eks.updates)

    assert 'Write Version: "1.34"' in aws.rolled_back(fleet("January", Version="1.33"))

    assert len(aws.eks.updates) == updates
    aws.ok(fleet("January", Version="1.34"))
    assert nodes.releases == [newest] * 3


@pytest.mark.parametrize("cut_short", ["roll", "bake"])
@pytest.mark.parametrize("alarm_fires", [False, True], ids=["quiet", "alarm"])
def test_keep_if_healthy_when_another_failure_cuts_the_gate_short(aws, cut_short, alarm_fires):
    def template(patch):
        return fleet(patch, OnRollback="KEEP_IF_HEALTHY")

    nodes, began = Fleet(aws, template("December")), aws.clock.now()
    aws.eks.roll_seconds = lambda _: 300 if cut_short == "roll" else 30
    aws.cloudwatch.all_fire = lambda: alarm_fires and aws.clock.now() > began + 121

    aws.rolled_back(template("January"), cancel_after=120)

    assert nodes.releases == [A if alarm_fires else B, A, A]
    assert aws.stack().outputs["Release"] == A


def with_cluster(version, alarm=ALARM, group_version=None, **more):
    network = {"SubnetIds": ["subnet-0aaaaaaa", "subnet-0bbbbbbb"]}
    cluster = resource("AWS::EKS::Cluster", Name="own", Version=version, RoleArn=NODE_ROLE, ResourcesVpcConfig=network)
    nodes = group(settings={"Hours": 1, "Version": group_version or version, "Alarms": [alarm]})
    nodes["Resources"]["Nodes"]["Properties"]["ClusterName"] = {"Ref": "Cluster"}
    return together(nodes, Cluster=cluster, **more)


@pytest.mark.parametrize(("alarm", "words"), [(ALARM, "is firing"), ("typo", "no alarm named typo")])
def test_an_alarm_is_refused_before_the_control_plane_moves(aws, alarm, words):
    aws.cloudwatch.alarms[ALARM] = Alarm()
    aws.ok(with_cluster("1.32"))
    aws.cloudwatch.all_fire = lambda: alarm == ALARM

    assert words in aws.rolled_back(with_cluster("1.33", alarm))
    assert aws.eks.cluster("own").version == "1.32"


@pytest.mark.parametrize("behaviour", [{}, {"failed_resource_rolls_back": False}], ids=str)
def test_and_so_is_its_retry_with_rollback_disabled(aws):
    aws.cloudwatch.alarms[ALARM] = Alarm()
    aws.ok(with_cluster("1.32"))
    aws.cloudwatch.fire(ALARM)

    statuses = [aws.deploy(with_cluster("1.33"), disable_rollback=True).status for _ in range(2)]

    assert (statuses, aws.eks.cluster("own").version) == (["UPDATE_FAILED"] * 2, "1.32")


def test_a_firing_alarm_does_not_hold_up_the_control_plane_alone(aws):
    aws.cloudwatch.alarms[ALARM] = Alarm()
    aws.ok(with_cluster("1.32"))
    aws.cloudwatch.fire(ALARM)

    aws.ok(with_cluster("1.33", group_version="1.32"))

    assert (aws.eks.cluster("own").version, aws.rolls) == ("1.33", 0)


def test_an_alarm_that_the_same_deploy_makes_is_not_missing(aws):
    aws.cloudwatch.alarms["old"] = Alarm()
    aws.ok(with_cluster("1.32", "old"))

    aws.ok(with_cluster("1.33", Errors=fleet()["Resources"]["Errors"]))

    assert aws.eks.group("own/web").values["version"] == "1.33"


@pytest.mark.parametrize(
    ("ami_type", "release"),
    [("BOTTLEROCKET_x86_64", B), ("WINDOWS_CORE_2022_x86_64", B), ("AL2023_x86_64_STANDARD", "1.33-2027.01.01")],
)
def test_a_release_of_another_family_is_refused_by_the_link_and_by_eks(aws, ami_type, release):
    aws.parameters.values[RECOMMENDED.format("1.33")] = B
    aws.ok(group(settings={"Hours": 1}, AmiType=ami_type))

    reason = aws.rolled_back(group(settings={"Hours": 1, "ReleaseVersion": release}, AmiType=ami_type))

    assert f"is not a release for {ami_type}" in reason
    with pytest.raises(Exception, match="is not valid"):
        aws.roll_by_hand(releaseVersion=release)
