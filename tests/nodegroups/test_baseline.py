"""A native group, a baseline and our update in one stack. A launch template's KeyName stands for its content."""

import pytest

from cfn_rollout.rehearse.demo import NEW_NODES
from cfn_rollout.templates.reading import read_template
from support.linting import edited
from support.templates import NODE_ROLE, ROOT, own_group

pytestmark = pytest.mark.parametrize(
    "behaviour",
    [{}, {"reverse_update_after_new_id": True, "rollback_calls_unreached": True}, {"rollback_resolves_anew": False}],
    ids=str,
)
MIXES = {
    "labels": ({"Labels": {"tier": "green"}}, {}),
    "sizes": ({"ScalingConfig": {"MinSize": 2, "MaxSize": 6, "DesiredSize": 2}}, {}),
    "stack tag": ({}, {"team": "data"}),
}


def state(aws, group="prod/web"):
    aws.settle()
    return aws.rolls, aws.node_data(group)["KeyName"]


@pytest.mark.parametrize("mix", MIXES)
def test_the_native_type_alone_refuses_the_mix(aws, mix):
    native, tags = MIXES[mix]
    aws.ok(own_group("a", ours=False))
    assert "cannot be combined" in aws.rolled_back(own_group("b", ours=False, **native), tags=tags)
    assert state(aws) == (0, "a")


@pytest.mark.parametrize("mix", MIXES)
def test_any_mix_deploys_in_one_roll(aws, mix):
    native, tags = MIXES[mix]
    aws.ok(own_group("a"))
    assert state(aws) == (0, "a")
    aws.ok(own_group("b", **native), tags=tags)
    assert state(aws) == (1, "b")
    aws.ok(own_group("b"))
    assert state(aws) == (1, "b")


@pytest.mark.parametrize("mix", MIXES)
def test_a_mix_rolls_back_and_the_next_deploy_rolls_nothing(aws, mix):
    native, tags = MIXES[mix]
    aws.ok(own_group("a"))
    aws.ok(own_group("b"))
    aws.rolled_back(own_group("c", **native), tags=tags, fail_at_end=True)
    assert state(aws) == (3, "b")
    aws.ok(own_group("b", Labels={"later": "yes"}))
    assert state(aws) == (3, "b")


def test_a_new_stack_rolls_back(aws):
    aws.rolled_back(own_group(), fail_at_end=True)
    assert aws.rolls == 0
    assert aws.eks.group_names == []


def test_a_new_cluster_ami_and_label_on_spot_nodes(aws, behaviour):
    del aws.eks.clusters["prod"]
    template = read_template(ROOT / "tests/cases/spot-with-cluster.yaml")
    aws.ok(template)
    aws.rolled_back(template, parameters={**NEW_NODES, "ClusterVersion": "1.32"}, fail_at_end=True)
    aws.ok(template, parameters={"Tier": "teal"})
    assert aws.rolls == 2
    aws.eks.roll_seconds = lambda _: 90 if behaviour else 3 * 3600
    aws.ok(template, parameters={**NEW_NODES, "ClusterVersion": "1.33"})
    live = aws.eks.group("prod/spot").values
    assert aws.rolls == 3
    assert live["releaseVersion"] == NEW_NODES["ImageId"]
    assert live["labels"] == {"tier": "green"}


def test_adoption_rolls_nothing(aws):
    aws.ok(own_group("a", ours=False, version="1.33"))
    aws.ok(own_group("b", ours=False, version="1.33"))
    aws.ok(own_group("b", version="1.33"))
    assert state(aws) == (1, "b")


def test_adoption_after_a_refused_deploy_rolls_nothing(aws):
    aws.ok(own_group("a", ours=False))
    aws.rolled_back(own_group("b", ours=False, Labels={"a": "b"}))
    aws.ok(own_group("a"))
    assert state(aws) == (0, "a")


def test_adoption_can_bring_the_change_that_was_refused(aws):
    aws.ok(own_group("a", ours=False))
    aws.rolled_back(own_group("b", ours=False, Labels={"a": "b"}))
    aws.ok(own_group("b", Labels={"a": "b"}))
    assert state(aws) == (1, "b")
    assert aws.live["labels"] == {"a": "b"}


def test_adoption_rolls_back(aws):
    aws.ok(own_group("a", ours=False))
    aws.rolled_back(own_group("a"), fail_at_end=True)
    assert state(aws) == (0, "a")


REPLACEMENTS = {
    "name": {"NodegroupName": "next"},
    "instance type": {"NodegroupName": "next", "InstanceTypes": ["m6i.large"]},
    "logical id": {"NodegroupName": "next", "logical_id": "Renamed"},
}


@pytest.mark.parametrize("change", REPLACEMENTS)
def test_a_replacement_is_born_current(aws, change):
    aws.ok(own_group("a"))
    aws.ok(own_group("b"))
    aws.ok(own_group("c", **REPLACEMENTS[change]))
    assert state(aws, "prod/next") == (1, "c")
    assert aws.eks.group_names == ["prod/next"]
    aws.ok(own_group("d", Labels={"a": "b"}, **REPLACEMENTS[change]))
    assert state(aws, "prod/next") == (2, "d")


@pytest.mark.parametrize("change", REPLACEMENTS)
def test_a_rolled_back_replacement_leaves_the_old_group_as_it_was(aws, change):
    aws.ok(own_group("a"))
    aws.ok(own_group("b"))
    aws.rolled_back(own_group("c", **REPLACEMENTS[change]), fail_at_end=True)
    assert state(aws) == (1, "b")
    assert aws.eks.group_names == ["prod/web"]
    aws.ok(own_group("b", Labels={"a": "b"}))
    assert state(aws) == (1, "b")


def test_a_new_logical_id_alone_resets_the_baseline(aws):
    aws.ok(own_group("a", NodegroupName=None))
    aws.ok(own_group("b", NodegroupName=None))
    aws.ok(own_group("b", NodegroupName=None, logical_id="Renamed"))
    (group,) = aws.eks.group_names
    assert state(aws, group) == (1, "b")


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    "reset_on",
    [None, ["prod", "web", f"{NODE_ROLE}, subnet-0aaaaaaa", {"Ref": "Template"}]],
    ids=["completed", "reworded"],
)
def test_mending_reset_on_resets_nothing(aws, reset_on, fails):
    for key in "ab":
        incomplete = own_group(key)
        del incomplete["Resources"]["Baseline"]["Properties"]["ResetOn"]["Subnets"]
        aws.ok(incomplete)
    mended = edited(own_group("b"), "Baseline", ResetOn=reset_on) if reset_on else own_group("b")
    (aws.rolled_back if fails else aws.ok)(mended, fail_at_end=fails)
    assert state(aws) == (1, "b")
    aws.ok(edited(mended, "Nodes", Labels={"a": "b"}))
    assert state(aws) == (1, "b")


def test_a_cancel_mid_roll_waits_before_the_native_revert(aws):
    aws.ok(own_group("a", count=2, Labels={"tier": "blue"}))
    aws.rolled_back(own_group("b", count=2, Labels={"tier": "green"}), cancel_after=60)
    assert state(aws) == (2, "a")
    assert aws.live["labels"] == {"tier": "blue"}


def test_the_kubernetes_version_goes_through_the_update(aws):
    aws.ok(own_group("a", version="1.32"))
    aws.ok(own_group("b", version="1.33", Labels={"a": "b"}))
    assert state(aws) == (2, "b")
    assert aws.live["version"] == "1.33"
    assert aws.attributes("Baseline")["Version"] == "1.32"


@pytest.mark.parametrize(("before", "after"), [(None, "1.33"), ("1.33", None)], ids=["added", "dropped"])
def test_adding_or_dropping_a_field_is_refused_after_a_roll(aws, before, after):
    aws.ok(own_group("a", version=before))
    aws.ok(own_group("b", version=before))
    assert "or on its NodegroupUpdate" in aws.rolled_back(own_group("b", version=after))
    assert state(aws) == (1, "b")


def test_another_launch_template_alone_is_refused(aws):
    aws.ok(own_group("a"))
    aws.ok(own_group("b"))
    renamed = own_group("b")
    renamed["Resources"]["Template"]["Properties"]["LaunchTemplateName"] = "other"
    assert "cannot change to another launch template" in aws.rolled_back(renamed)
    assert state(aws) == (1, "b")


def test_leaving_moves_the_native_resource_to_the_current_version(aws):
    aws.ok(own_group("a"))
    aws.ok(own_group("b"))
    aws.ok(own_group("b", ours=False), disable_rollback=True)
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2", "2"]


def test_leaving_with_rollback_enabled_is_the_known_way_to_a_stale_template(aws):
    aws.ok(own_group("a"))
    aws.ok(own_group("b"))
    aws.rolled_back(own_group("b", ours=False), fail_at_end=True)
    assert state(aws) == (3, "a")
