"""Guarantee 10: deploys in which an adopted group once fared worse than a native one."""

import copy
import itertools
from dataclasses import replace

import pytest

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from cfn_rollout.templates.reading import read_template
from support.linting import findings
from support.templates import CASES, GROUP, NODE_ROLE, RECOMMENDED, RELEASE, TEMPLATE_ID, guarded, on_template, update
from support.yardstick import Design, through_constructs, through_transform

BOTH_BEHAVIOURS = pytest.mark.parametrize("behaviour", [{}, {"failed_resource_rolls_back": False}], ids=str)
BOTH_FORMS = pytest.mark.parametrize("adopt", [through_transform, through_constructs], ids=["transform", "constructs"])
BLOCKED, PATCH, HOT_FIX = "PodEvictionFailure", "1.32.9-20270101", "1.32.9-20270202"


def case(name):
    return read_template(CASES / f"{name}.yaml")


def with_settings(template, **settings):
    template = copy.deepcopy(template)
    template["Resources"]["Nodes"]["Metadata"]["CfnRollout"] |= settings
    return template


def keys_on_nodes(aws):
    template = aws.launch_templates.find(aws.live["launchTemplate"]["id"])
    return {
        aws.launch_templates.version(template, node.template_version).data["KeyName"] for node in aws.eks.nodes(GROUP)
    }


def sent_versions(aws):
    return [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls]


def test_the_first_upgrade_adds_a_version(aws):
    del aws.eks.clusters["prod"]
    aws.ok(case("first-upgrade-1"))

    aws.ok(case("first-upgrade-2"), parameters={"K8s": "1.33"})

    assert [roll.params["Version"] for roll in aws.eks.rolls] == ["1.33"]


def test_a_pin_that_a_condition_turns_on_and_off(aws):
    template = through_transform(Design())
    template["Parameters"] = {"Pin": {"Type": "String", "Default": ""}}
    template["Conditions"] = {"IsPinned": {"Fn::Not": [{"Fn::Equals": [{"Ref": "Pin"}, ""]}]}}
    template["Resources"]["Nodes"]["Properties"]["ReleaseVersion"] = {
        "Fn::If": ["IsPinned", {"Ref": "Pin"}, {"Ref": "AWS::NoValue"}]
    }

    for pin in ("", "1.33.1-20260101", ""):
        aws.ok(template, parameters={"Pin": pin})

    assert [roll.request.get("releaseVersion") for roll in aws.eks.rolls] == ["1.33.1-20260101", None]


@pytest.mark.parametrize("cause", ["has rolled past", "gate", "gate of this deploy"])
def test_a_refusal_of_a_new_field_comes_before_the_control_plane_moves(aws, cause):
    del aws.eks.clusters["prod"]
    design, gate = Design(has_cluster=True, key="b"), {"BakeMinutes": 1} if "gate" in cause else {}
    aws.ok(
        with_settings(
            through_transform(design if gate else replace(design, key="a")), **(gate if cause == "gate" else {})
        )
    )
    aws.ok(with_settings(through_transform(design), **(gate if cause == "gate" else {})))
    upgraded = replace(design, cluster_version="1.33")

    reason = aws.rolled_back(with_settings(through_transform(replace(upgraded, version="1.33")), **gate))

    assert cause[:4] in reason
    assert 'write Version: "1.33" in its Metadata.CfnRollout' in reason
    assert aws.eks.cluster("prod").version == "1.32"
    aws.ok(with_settings(through_transform(upgraded), Version="1.33", **gate))
    assert aws.live["version"] == "1.33"


def test_a_new_field_is_not_refused_if_the_group_is_replaced(aws):
    del aws.eks.clusters["prod"]
    for key in "ab":
        aws.ok(through_transform(Design(has_cluster=True, key=key)))

    aws.ok(through_transform(Design(has_cluster=True, key="b", cluster_version="1.33", version="1.33", name="web-2")))

    assert aws.eks.group_names == ["prod/web-2"]


def test_a_gate_that_comes_with_a_new_field_is_not_passed_by(aws):
    aws.ok(through_transform(Design()))

    assert "pass the group's gate by" in aws.rolled_back(
        with_settings(through_transform(Design(version="1.33")), BakeMinutes=1)
    )
    assert aws.rolls == 0


@pytest.mark.parametrize("by", ["Id", "Name"])
def test_a_renamed_launch_template_leaves_the_nodes_as_they_are(aws, by):
    first, second = (copy.deepcopy(case(f"template-renamed-{number}")) for number in (1, 2))
    for template in (first, second) if by == "Name" else ():
        group, name = template["Resources"]["Nodes"], template["Resources"]["LT"]["Properties"]["LaunchTemplateName"]
        group["Properties"]["LaunchTemplate"], group["DependsOn"] = {"Name": name}, "LT"
    aws.ok(first)
    aws.ok(first, parameters={"Disk": "80"})

    assert "cannot change to another launch template" in aws.rolled_back(second, parameters={"Disk": "80"})
    assert sent_versions(aws) == ["2"]


def test_from_name_to_id_sends_no_stale_version(aws):
    aws.ok(case("name-to-id-1"))
    aws.ok(case("name-to-id-1"), parameters={"Disk": "80"})

    aws.ok(case("name-to-id-2"), parameters={"Disk": "80"})

    assert sent_versions(aws) == ["2", "2"]


@BOTH_FORMS
@pytest.mark.parametrize("blocked_again", [False, True])
def test_nodes_that_a_failed_roll_replaced_are_restored(aws, adopt, blocked_again):
    aws.eks.node_count = 6
    aws.ok(adopt(Design()))
    aws.eks.failing_rolls = dict.fromkeys([1, 2] if blocked_again else [1], BLOCKED)

    assert "5 of 6 nodes" in aws.rolled_back(adopt(Design(key="bad")))

    assert aws.rolls == 2
    assert blocked_again or keys_on_nodes(aws) == {"a"}
    warnings = " ".join(each.attributes.get("Warnings", "") for each in aws.custom.exchanges)
    assert ("The roll back failed too" in warnings) == blocked_again


@BOTH_FORMS
@pytest.mark.parametrize("change", [{"drain_retries": 2}, {"force": True}, "adopted"], ids=str)
def test_a_patch_by_hand_survives_a_deploy_that_does_not_ask_for_a_release(aws, adopt, change):
    design = Design(version="1.32", pin=20260101)
    aws.ok(design.native() if change == "adopted" else adopt(design))
    aws.roll_by_hand(version="1.32", releaseVersion=PATCH)
    aws.settle()

    aws.ok(adopt(design if change == "adopted" else replace(design, **change)))

    assert (aws.rolls, aws.live["releaseVersion"]) == (1, PATCH)
    assert "The template is behind" in " ".join(each.attributes.get("Warnings", "") for each in aws.custom.exchanges)


def test_a_launch_template_roll_keeps_a_patch_and_triggers_undo_it(aws):
    design = Design(version="1.32", pin=20260101)
    aws.ok(through_transform(design))
    aws.roll_by_hand(version="1.32", releaseVersion=PATCH)
    aws.settle()

    aws.ok(through_transform(design := replace(design, key="b")))
    assert aws.live["releaseVersion"] == PATCH
    aws.ok(with_settings(through_transform(design), Triggers="again"))
    assert aws.live["releaseVersion"] == design.release


@BOTH_BEHAVIOURS
@pytest.mark.parametrize("fix", [PATCH, HOT_FIX], ids=["the same release", "another"])
def test_a_fix_by_hand_between_a_failure_and_rollback_stack_stays(aws, fix):
    aws.add_group(None)
    aws.parameters.values[RECOMMENDED.format("1.32")] = RELEASE
    aws.ok(guarded(update(ReleaseVersion="LATEST", Triggers=1)))
    aws.parameters.values[RECOMMENDED.format("1.32")], aws.eks.failing_rolls = PATCH, {1: BLOCKED}
    aws.deploy(guarded(update(ReleaseVersion="LATEST", Triggers=2)), disable_rollback=True)
    aws.roll_by_hand(version="1.32", releaseVersion=fix)
    aws.settle()

    assert aws.roll_back().status == "UPDATE_ROLLBACK_COMPLETE"
    assert {node.release for node in aws.eks.nodes(GROUP)} == {fix}


@pytest.fixture
def group(aws):
    aws.add_group()
    for key in ("ours", "theirs"):
        aws.add_template_version(KeyName=key)


def test_a_snapshot_does_not_aim_at_a_roll_that_failed(aws, group):
    aws.ok(guarded(update(LaunchTemplate=on_template(1))))
    aws.eks.failing_rolls = {1: BLOCKED}
    aws.roll_by_hand(version="1.32", releaseVersion=RELEASE, launchTemplate={"id": TEMPLATE_ID, "version": "3"})

    aws.rolled_back(guarded(update(LaunchTemplate=on_template(2))), fail_at_end=True)

    assert sent_versions(aws) == ["3", "2", "1"]
    assert aws.attributes("Roll")["LaunchTemplateVersion"] == "1"


FIRST_NAMED = {
    "Taints": [{"Key": "pool", "Value": "gpu", "Effect": "NO_EXECUTE"}],
    "Labels": {"pool": "gpu", "owner": "us"},
    "ScalingConfig": {"MaxSize": 20},
    "UpdateConfig": {"MaxUnavailablePercentage": 50},
    "NodeRepairConfig": {"Enabled": True},
}


@pytest.mark.parametrize("has_guards", [True, False], ids=["guarded", "unguarded"])
def test_a_rollback_takes_back_what_its_deploy_was_the_first_to_name(aws, group, has_guards):
    shape = guarded if has_guards else lambda template: template
    aws.configure_by_hand(labels={"addOrUpdateLabels": {"owner": "them", "other": "theirs"}})
    aws.ok(shape(update(LaunchTemplate=on_template(1))))
    aws.eks.failing_rolls = {1: BLOCKED}

    aws.rolled_back(shape(update(LaunchTemplate=on_template(2), **FIRST_NAMED)))

    live, warnings = aws.live, aws.attributes("Roll")["Warnings"]
    assert live["taints"] == []
    if has_guards:
        assert live["labels"] == {"owner": "them", "other": "theirs"}
        assert (live["scalingConfig"]["maxSize"], live["updateConfig"]) == (10, {"maxUnavailable": 1})
        assert (live["nodeRepairConfig"], warnings) == ({"enabled": False}, "")
    else:
        assert live["labels"] == {"other": "theirs"}
        named = ("NodeRepairConfig.Enabled", "ScalingConfig.MaxSize", "UpdateConfig.MaxUnavailablePercentage")
        assert [name for name in named if name not in warnings] == []


def test_the_first_taint_is_taken_back(aws):
    aws.eks.clusters["shop"] = aws.eks.clusters["prod"]
    aws.launch_templates.add_version(aws.launch_templates.create("api", {"KeyName": "old"}), {"KeyName": "new"})
    names = {"clusterName": "shop", "nodegroupName": "api"}
    aws.eks.create_nodegroup({**names, "nodeRole": NODE_ROLE, "launchTemplate": {"name": "api"}})
    aws.ok(case("first-taint-1"))
    aws.eks.failing_rolls = {1: BLOCKED}

    aws.rolled_back(case("first-taint-2"))

    assert [aws.eks.group("shop/api").values[key] for key in ("taints", "labels")] == [[], {}]


@BOTH_FORMS
@pytest.mark.parametrize("change", [{"version": "1.34"}, {"version": "1.32"}], ids=["above the cluster", "down"])
def test_what_will_be_refused_is_refused_before_the_native_group_is_tainted(aws, adopt, change):
    design = Design(version="1.33", pin=20260101)
    aws.ok(adopt(design))

    aws.rolled_back(adopt(replace(design, taint="gpu", **change)))

    assert aws.eks.updates == []


def test_a_rollback_that_cannot_read_the_history_in_time_does_not_pass_for_done(aws, group):
    aws.eks.config_seconds = lambda: 0
    for number in range(300):
        aws.eks.update_nodegroup_config(
            {"clusterName": "prod", "nodegroupName": "web", "labels": {"addOrUpdateLabels": {"n": str(number)}}}
        )
    aws.ok(update(LaunchTemplate=on_template(1), ServiceTimeout=300))
    deploy = aws.start(update(LaunchTemplate=on_template(2), ServiceTimeout=300), fail_at_end=True)
    while "ROLLBACK" not in aws.stack().status:
        aws.wait(1)
    aws.throttle("eks", 1)

    aws.clock.env.run(deploy)

    assert (aws.stack().status, sent_versions(aws)) == ("UPDATE_ROLLBACK_FAILED", ["2"])
    aws.network.interceptors.pop()
    assert (aws.continue_rollback().status, sent_versions(aws)) == ("UPDATE_ROLLBACK_COMPLETE", ["2", "1"])


@pytest.mark.parametrize("shape", [guarded, lambda template: template], ids=["guarded", "unguarded"])
@pytest.mark.parametrize("failing", [(2,), (1, 2)], ids=["after an alarm", "after a blocked drain"])
def test_rollback_stack_tries_a_lone_roll_back_once_more(aws, group, shape, failing):
    aws.cloudwatch.alarms["errors"] = Alarm()
    aws.ok(shape(update(LaunchTemplate=on_template(1), Alarms=["errors"])))
    aws.eks.failing_rolls = dict.fromkeys(failing, BLOCKED)
    aws.cloudwatch.all_fire = lambda: aws.rolls == 1 and 1 not in failing
    aws.deploy(shape(update(LaunchTemplate=on_template(2), Alarms=["errors"])), disable_rollback=True)
    aws.wait(60)

    assert aws.roll_back().status == "UPDATE_ROLLBACK_COMPLETE"
    assert sent_versions(aws) == ["2", "1", "1"]


@BOTH_BEHAVIOURS
@BOTH_FORMS
def test_leaving_by_import_rolls_nothing(aws, adopt):
    def retained(template):
        template["Resources"]["Nodes"]["DeletionPolicy"] = "Retain"
        return template

    aws.ok(adopt(Design()))
    aws.ok(retained(adopt(design := Design(key="b"))))
    native, aws.eks.failing_rolls = retained(design.native()), {2: BLOCKED}
    deployed = aws.stack().resources["Nodes"]

    aws.ok({"Resources": {"Template": native["Resources"]["Template"]}}, disable_rollback=True)
    # An import takes the template's properties for the group's, and calls nothing.
    properties = {
        **native["Resources"]["Nodes"]["Properties"],
        "LaunchTemplate": {"Id": aws.live["launchTemplate"]["id"], "Version": "2"},
    }
    aws.stack().resources["Nodes"] = replace(deployed, properties=properties)
    aws.ok(native)

    assert (sent_versions(aws), keys_on_nodes(aws)) == (["2"], {"b"})


@BOTH_BEHAVIOURS
def test_leaving_after_latest_as_check_advises(aws):
    design = Design(version="1.32", pin=20260101)
    aws.parameters.values[RECOMMENDED.format("1.32")] = PATCH
    aws.ok(patched := with_settings(through_transform(design), ReleaseVersion="LATEST"))
    (finding,) = findings(design.native(), patched)
    assert "First deploy the value that they run in Metadata.CfnRollout" in finding

    steps = [
        patched,
        with_settings(through_transform(design), ReleaseVersion=PATCH),
        replace(design, pin=20270101).native(),
    ]
    for before, after in itertools.pairwise(steps):
        assert findings(after, before) == []
        aws.ok(after)

    assert {roll.params["ReleaseVersion"] for roll in aws.eks.rolls} == {PATCH}
