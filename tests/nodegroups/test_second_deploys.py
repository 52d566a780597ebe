"""Retries, hot fixes and partial rollbacks: what a deploy does depends on what came before it."""

import pytest

from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.templates.reading import read_template
from support.templates import CASES, RELEASE, TEMPLATE_ID, guarded, links, on_template, resource, stack, update

NEWER = "1.32.9-20260901"
BLOCKED = "PodEvictionFailure"
both_readings_of_a_failed_resource = pytest.mark.parametrize(
    "behaviour", [{"failed_resource_rolls_back": True}, {"failed_resource_rolls_back": False}], ids=str
)


@pytest.fixture(autouse=True)
def group(aws):
    aws.add_group()
    aws.add_template_version()


@pytest.fixture(params=[guarded, lambda template: template], ids=["guards", "no guards"])
def layout(request):
    return request.param


def chain(version, count=3, **more):
    return update(count, LaunchTemplate=on_template(version), ServiceTimeout=120, **more)


def rolled_to(aws):
    return [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls]


def hot_fix(aws):
    aws.roll_by_hand(version="1.32", releaseVersion=RELEASE, launchTemplate={"id": TEMPLATE_ID, "version": "2"})
    aws.wait(100)


@both_readings_of_a_failed_resource
def test_the_same_template_after_a_failure_in_link_2_makes_one_new_try(aws, layout):
    aws.ok(layout(chain(1)))
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda _: 150), {1: BLOCKED}
    assert aws.deploy(layout(chain(2)), disable_rollback=True).status == "UPDATE_FAILED"
    assert next(event.logical_id for event in aws.last_events() if event.status == "UPDATE_FAILED") == "Roll2"
    aws.ok(layout(chain(2)), disable_rollback=True)
    assert rolled_to(aws) == ["2", "2"]
    assert aws.live["launchTemplate"]["version"] == "2"


@both_readings_of_a_failed_resource
def test_a_new_try_that_fails_is_not_tried_again(aws):
    aws.ok(chain(1))
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda _: 150), {1: BLOCKED, 2: BLOCKED}
    for _ in range(2):
        assert aws.deploy(chain(2), disable_rollback=True).status == "UPDATE_FAILED"
    assert aws.rolls == 2


@both_readings_of_a_failed_resource
def test_links_added_to_a_chain_that_ran_out_of_time_finish_the_work(aws):
    aws.ok(chain(1, 2))
    aws.eks.roll_seconds = lambda _: 250
    assert aws.deploy(chain(2, 2, ReleaseVersion=NEWER), disable_rollback=True).status == "UPDATE_FAILED"
    aws.ok(chain(2, 7, ReleaseVersion=NEWER), disable_rollback=True)
    assert aws.rolls == 2
    assert aws.live["releaseVersion"] == NEWER


def test_links_added_after_a_long_roll_that_succeeded_revive_nothing(aws):
    aws.ok(chain(1, 2))
    aws.eks.roll_seconds = lambda _: 150
    aws.ok(chain(2, 2))
    aws.roll_by_hand(version="1.32", launchTemplate={"id": TEMPLATE_ID, "version": "1"})
    aws.wait(200)
    aws.ok(chain(2, 4))
    assert rolled_to(aws) == ["2", "1"]


def test_a_continued_rollback_makes_one_new_try_in_link_2(aws, layout):
    aws.ok(layout(chain(1)))
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda _: 150), {2: BLOCKED, 3: BLOCKED}
    assert aws.deploy(layout(chain(2)), fail_at_end=True).status == "UPDATE_ROLLBACK_FAILED"
    assert aws.continue_rollback().status == "UPDATE_ROLLBACK_FAILED"
    assert aws.rolls == 3
    assert aws.continue_rollback().status == "UPDATE_ROLLBACK_COMPLETE"
    assert rolled_to(aws) == ["2", "1", "1", "1"]


def test_a_refused_deploy_leaves_a_hot_fix(aws, layout):
    aws.ok(layout(chain(1)))
    hot_fix(aws)
    assert "above the control plane" in aws.rolled_back(layout(chain(2, Version="1.40")))
    assert rolled_to(aws) == ["2"]


def test_a_deploy_with_nothing_to_do_leaves_a_hot_fix_when_a_sibling_fails(aws, layout):
    aws.ok(layout(chain(1, Labels={"tier": "blue"})))
    hot_fix(aws)
    aws.configure_by_hand(labels={"addOrUpdateLabels": {"tier": "green"}})
    aws.rolled_back(layout(chain(2, Labels={"tier": "green"})), fail_at_end=True)
    assert rolled_to(aws) == ["2"]
    assert aws.live["labels"] == {"tier": "green"}


def test_without_evidence_a_rollback_goes_by_equal_values_and_warns(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    denied = ServiceError("AccessDeniedException", "not authorized to perform eks:ListUpdates", 403)
    aws.later(60, lambda: aws.fail_calls("ListUpdates", denied, times=100))
    aws.rolled_back(update(LaunchTemplate=on_template(2)), fail_at_end=True)
    assert rolled_to(aws) == ["2", "1"]
    assert "could not be read" in aws.attributes("Roll")["Warnings"]


def test_a_size_that_cannot_go_back_does_not_keep_a_taint_on(aws):
    aws.configure_by_hand(scalingConfig={"maxSize": 4})
    aws.ok(read_template(CASES / "taint-1.yaml"))
    aws.rolled_back(read_template(CASES / "taint-2.yaml"), fail_at_end=True)
    assert aws.live["taints"] == []
    sizes = aws.live["scalingConfig"]
    assert sizes["minSize"] <= sizes["desiredSize"] <= sizes["maxSize"]


def test_a_roll_that_fails_half_way_says_how_many_nodes_it_replaced(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.eks.node_count, aws.eks.roll_seconds = 20, lambda _: 2300
    aws.eks.failing_rolls, aws.eks.fail_roll_after = {1: BLOCKED}, {1: 820}
    failing = update(LaunchTemplate=on_template(2), OnRollback="KEEP")
    assert "7 of 20 nodes are on the new version" in aws.rolled_back(failing)
    assert "7 of 20 nodes are on the new version" in aws.attributes("Roll")["Warnings"]


def test_the_advice_for_labels_that_were_left_out_works(aws):
    aws.ok(update(Labels={"tier": "blue"}))
    aws.ok(update())
    assert "deploy Labels once more as it was, and then deploy Labels: {}" in aws.attributes("Roll")["Warnings"]
    aws.ok(update(Labels={"tier": "blue"}))
    aws.ok(update(Labels={}))
    assert not aws.live.get("labels")


def test_the_way_past_a_withdrawn_release_works(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.eks.withdrawn_releases.add(RELEASE)
    reason = aws.rolled_back(update(LaunchTemplate=on_template(2)))
    assert "Set a newer ReleaseVersion, with RollStrategy: SINGLE_ROLL" in reason
    aws.ok(update(LaunchTemplate=on_template(2), ReleaseVersion=NEWER, RollStrategy="SINGLE_ROLL"))
    assert rolled_to(aws) == ["2"]


def test_a_nested_stack_that_goes_forward_while_its_root_rolls_back_starts_nothing(aws):
    aws.ok(update(), "root")
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.stack().root_id = aws.stack("root").id
    aws.start(update(ReleaseVersion=NEWER), "root", cancel_after=30)
    aws.eks.roll_seconds = lambda _: 600
    aws.wait(40)
    assert aws.stack("root").status.startswith("UPDATE_ROLLBACK")
    aws.deploy(update(LaunchTemplate=on_template(2), Labels={"a": "b"}))
    aws.settle()
    assert [each.params.get("ReleaseVersion") for each in aws.eks.updates] == [NEWER]


def test_a_link_that_names_another_group_is_refused(aws):
    resources = links(2)
    continues = resources["Roll2"]["Properties"]["Continues"]
    resources["Roll2"] = resource("Custom::NodegroupUpdate", Continues=continues, NodegroupName="prod/other")
    assert "names another group" in aws.rolled_back(stack(**resources))


def test_a_group_may_go_back_before_its_control_plane(aws):
    aws.ok(update(Version="1.33"))
    aws.ok(update(Version="1.32", AllowDowngrade=True))
    assert aws.live["version"] == "1.32"
    assert aws.eks.cluster("prod").version == "1.33"
