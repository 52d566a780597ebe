"""Custom::NodegroupUpdate on a group that exists already: versions and launch templates."""

import pytest

from support.templates import RELEASE, TEMPLATE_ID, on_template, update

NEWEST = "1.33.9-20261201"


def test_config_then_template_then_version_each_awaited(aws):
    aws.add_group()
    aws.ok(update(Version="1.33", LaunchTemplate=on_template(aws.add_template_version()), Labels={"tier": "green"}))
    config, template, version = aws.eks.updates
    assert config.is_roll is False
    assert aws.rolls == 2
    assert config.ends <= template.started
    assert template.ends <= version.started
    assert template.request["version"] == "1.32"
    assert template.request["releaseVersion"] == RELEASE
    assert version.request["launchTemplate"] == {"id": TEMPLATE_ID, "version": "2"}
    assert not any(roll.request["force"] for roll in aws.eks.rolls)
    assert (
        aws.attributes("Roll").items()
        >= {"Version": "1.33", "ReleaseVersion": NEWEST, "LaunchTemplateVersion": "2"}.items()
    )


def test_single_roll(aws):
    aws.add_group()
    target = on_template(aws.add_template_version())
    aws.ok(update(Version="1.33", LaunchTemplate=target, RollStrategy="SINGLE_ROLL", ForceUpdateEnabled=True))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"
    assert aws.live["launchTemplate"]["version"] == "2"
    assert aws.eks.rolls[0].request["force"] is True


@pytest.mark.parametrize(
    "behaviour", [{}, {"omitted_version_is_the_clusters": False}, {"status_lags_for": 20}], ids=str
)
def test_a_template_roll_moves_neither_minor_nor_release(aws):
    aws.add_group()
    aws.ok(update(LaunchTemplate=on_template(aws.add_template_version())))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.32"
    assert aws.live["releaseVersion"] == RELEASE


def test_a_group_that_matches_is_answered_at_once(aws):
    aws.add_group(labels={"tier": "blue"})
    aws.ok(update(Version="1.32", ReleaseVersion=RELEASE, LaunchTemplate=on_template(1), Labels={"tier": "blue"}))
    assert aws.eks.updates == []
    assert aws.functions.invocations == 1
    assert aws.step_functions.executions == {}


def test_a_new_custom_ami_and_a_label_make_exactly_one_roll(aws):
    aws.add_group({"ImageId": "ami-1", "UserData": "#!/bin/bash"}, capacityType="SPOT")
    version = aws.add_template_version(ImageId="ami-2", UserData="#!/bin/bash")
    properties = {"Version": "1.33", "LaunchTemplate": on_template(version), "Labels": {"tier": "green"}}
    aws.ok(update(**properties))
    aws.ok(update(**properties, Triggers=2))
    assert aws.rolls == 1
    assert aws.live["releaseVersion"] == "ami-2"
    assert aws.live["labels"] == {"tier": "green"}
    assert "custom AMI decides" in aws.attributes("Roll")["Warnings"]


def test_the_minor_is_derived_from_an_amazon_linux_release(aws):
    aws.add_group(None)
    aws.ok(update(ReleaseVersion="1.33.1-20260601"))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"
    assert aws.live["releaseVersion"] == "1.33.1-20260601"


def test_a_bottlerocket_release_says_nothing_of_the_minor(aws):
    aws.add_group(None, amiType="BOTTLEROCKET_x86_64", releaseVersion="1.29.0-aaaaaaaa")
    aws.ok(update(ReleaseVersion="1.33.0-ca9b9399"))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.32"
    assert aws.live["releaseVersion"] == "1.33.0-ca9b9399"


@pytest.mark.parametrize("names", [{"Id": TEMPLATE_ID, "Name": "web"}, {"Name": "web"}, {}], ids=str)
def test_only_the_templates_id_is_sent(aws, names):
    aws.add_group()
    aws.ok(update(LaunchTemplate={**names, "Version": aws.add_template_version()}))
    assert [roll.request["launchTemplate"] for roll in aws.eks.rolls] == [{"id": TEMPLATE_ID, "version": "2"}]


def test_latest_rolls_only_when_it_has_moved(aws):
    aws.add_group()
    aws.ok(update(LaunchTemplate=on_template("$Latest")))
    assert aws.rolls == 0
    aws.add_template_version()
    aws.later(30, aws.add_template_version)
    aws.ok(update(LaunchTemplate=on_template("$Latest"), Triggers=1))
    assert aws.rolls == 1
    assert aws.live["launchTemplate"]["version"] == "2"


@pytest.mark.parametrize(
    ("image", "description", "rolls"), [("ami-1", "", 0), ("ami-1", "patched", 1), ("resolve:ssm:/ami", "", 1)]
)
def test_a_twin_version_needs_no_roll(aws, image, description, rolls):
    aws.add_group({"ImageId": image})
    aws.ok(update(LaunchTemplate=on_template(aws.add_template_version(description, ImageId=image))))
    assert aws.rolls == rolls


def test_a_target_that_someone_else_is_reaching_needs_no_roll(aws):
    aws.add_group(None)
    aws.roll_by_hand(version="1.33")
    aws.wait(10)
    aws.ok(update(Version="1.33"))
    assert aws.rolls == 1
    assert aws.attributes("Roll")["Version"] == "1.33"


@pytest.mark.parametrize("behaviour", [{}, {"status_lags_for": 20}], ids=str)
def test_a_busy_group_is_waited_for_even_if_that_update_fails(aws):
    aws.add_group(None)
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    aws.roll_by_hand(version="1.32")
    aws.ok(update(Version="1.33"))
    assert aws.rolls == 2
    assert aws.live["version"] == "1.33"


def test_an_upgrading_control_plane_is_waited_for(aws):
    aws.eks.clusters["prod"].version = "1.32"
    aws.add_group(None)
    aws.eks.upgrade_cluster("prod", "1.33", seconds=120)
    aws.ok(update(Version="1.33"))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"


def test_a_degraded_group_is_not_waited_for(aws):
    aws.add_group(None)
    aws.eks.group("prod/web").degraded = True
    aws.ok(update(Version="1.33"))
    assert aws.rolls == 1


@pytest.mark.parametrize("behaviour", [{"degraded_blocks_updates": True}])
def test_a_degraded_group_that_refuses_fails_at_once_with_its_health(aws):
    aws.add_group(None)
    aws.eks.group("prod/web").degraded = True
    began = aws.clock.now()
    assert "DEGRADED: AsgInstanceLaunchFailures" in aws.rolled_back(update(Version="1.33"))
    assert aws.rolls == 0
    assert aws.clock.now() - began < 30


def test_a_failed_roll_is_reported_once_with_code_node_and_update(aws):
    aws.add_group()
    aws.ok(update(Version="1.32", LaunchTemplate=on_template(1)))
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    reason = aws.rolled_back(update(Version="1.33", LaunchTemplate=on_template(aws.add_template_version())))
    assert reason.startswith("PodEvictionFailure: Reached max retries")
    assert "ip-10-0-1-17.ec2.internal" in reason
    assert aws.eks.rolls[0].id in reason
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2", "1"]
    assert len(aws.failures()) == 1
    assert aws.live["version"] == "1.32"


def test_a_failed_config_change_starts_no_roll(aws):
    aws.add_group(None)
    aws.eks.failing_configs[1] = "AccessDenied"
    assert aws.rolled_back(update(Version="1.33", Labels={"a": "b"})).startswith("AccessDenied")
    assert aws.rolls == 0


def test_a_minor_below_the_live_one_is_held_and_the_rest_applied(aws):
    aws.add_group()
    target = on_template(aws.add_template_version())
    aws.ok(update(Version="1.31", ReleaseVersion="1.31.1-20250101", LaunchTemplate=target))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.32"
    assert aws.live["releaseVersion"] == RELEASE
    assert "stays on Kubernetes 1.32" in aws.attributes("Roll")["Warnings"]


@pytest.mark.parametrize("behaviour", [{"minor_can_go_back": True}])
def test_lowering_the_version_takes_allow_downgrade(aws):
    aws.add_group(None)
    aws.ok(update(Version="1.33"))
    aws.eks.clusters["prod"].version = "1.32"
    assert "AllowDowngrade" in aws.rolled_back(update(Version="1.32"))
    assert aws.rolls == 1
    aws.ok(update(Version="1.32", AllowDowngrade=True))
    assert aws.rolls == 2
    assert aws.live["version"] == "1.32"


def test_every_way_to_name_a_group_gives_one_physical_id(aws):
    aws.add_group(None)
    names = [{"NodegroupName": "web", "ClusterName": "prod"}, {}, {"NodegroupName": aws.live["nodegroupArn"]}]
    assert {aws.ok(update(**name)).resources["Roll"].physical_id for name in names} == {"nodegroup/v1/prod/web"}


def test_an_unknown_group_is_named(aws):
    assert "There is no node group web in a cluster named prod" in aws.rolled_back(update(Version="1.33"))
    assert aws.answers("Roll")[0]["PhysicalResourceId"] == "nodegroup/v1/prod/web"


def test_delete_changes_nothing(aws):
    aws.add_group(None)
    aws.ok(update(Labels={"a": "b"}))
    assert aws.delete().status == "DELETE_COMPLETE"
    assert len(aws.eks.updates) == 1
    assert aws.live["labels"] == {"a": "b"}


@pytest.mark.parametrize("typed", ["v1.33", "1.33.2", 1.33, " 1.33 "])
def test_versions_as_people_type_them(aws, typed):
    aws.add_group(None)
    aws.ok(update(Version=typed, ReleaseVersion="", LaunchTemplate={"Id": "", "Version": ""}))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"


@pytest.mark.every_poll
def test_each_poll_logs_the_step_the_update_and_the_time(aws):
    aws.add_group()
    aws.ok(update(Version="1.33", LaunchTemplate=on_template(aws.add_template_version()), Labels={"a": "b"}))
    polls = [line for line in aws.log_lines() if "Step 2 of 3" in line["message"]]
    assert len(polls) > 10
    assert all(aws.eks.rolls[0].id in line["message"] for line in polls)
    assert {line["seconds_spent"] + line["seconds_left"] for line in polls} == {3540}
