"""Rolls that outlast one resource. Most tests shorten each link to two minutes, of which it waits 90 seconds."""

import hashlib
import re

import pytest

from cfn_rollout.runtime.nodegroup import estimates
from support.templates import on_template, resource, stack, update

BOTH_WAYS = [{}, {"rollback_calls_unreached": True}, {"rollback_resolves_anew": False}]


@pytest.fixture(autouse=True)
def group(aws):
    aws.add_group()
    aws.add_template_version()


def short(version, count=4, **more):
    return update(count, LaunchTemplate=on_template(version), ServiceTimeout=120, **more)


def test_a_hundred_nodes_roll_for_over_eight_hours(aws):
    aws.eks.roll_seconds, aws.eks.node_count = estimates.roll_seconds, 100
    began = aws.clock.now()
    aws.ok(update(9, LaunchTemplate=on_template(2)))
    assert aws.rolls == 1
    assert aws.attributes("Roll9")["LaunchTemplateVersion"] == "2"
    assert 8.5 < (aws.clock.now() - began) / 3600 < 8.6
    running = f"roll to launch template version 2, is running as update {aws.eks.rolls[0].id}."
    assert f"{running} 33 of 100 nodes are replaced. 2 h 57 min spent." in aws.answers("Roll3")[0]["Reason"]


def test_two_rolls_span_the_links(aws):
    aws.eks.roll_seconds = lambda _: 150
    aws.ok(short(2, Version="1.33", Labels={"a": "b"}))
    assert aws.rolls == 2
    assert len(aws.eks.updates) == 3
    assert aws.attributes("Roll4")["Version"] == "1.33"


def test_idle_links_answer_in_their_first_invocation(aws):
    aws.ok(short(1))
    aws.ok(short(1, Triggers=1))
    assert aws.rolls == 0
    assert aws.functions.invocations == 8
    assert aws.step_functions.executions == {}


def test_adding_and_removing_links_rolls_nothing(aws):
    for count in (2, 5, 1, 3):
        aws.ok(short(2, count))
    assert aws.rolls == 1


def test_a_roll_that_fails_between_two_links_is_reported(aws):
    aws.eks.roll_seconds, aws.eks.failing_rolls = lambda _: 100, {1: "NodeCreationFailure"}
    aws.functions.deliveries = lambda event: [30 if event["LogicalResourceId"] == "Roll2" else 0.05]
    assert aws.rolled_back(short(2)).startswith("NodeCreationFailure")
    assert aws.rolls == 1
    assert aws.answers("Roll")[0]["Status"] == "SUCCESS"


def many_labels(count):
    return {f"k{n}-{hashlib.sha1(b'k%d' % n).hexdigest()}": hashlib.sha1(b"v%d" % n).hexdigest() for n in range(count)}


def test_a_large_label_set_works(aws):
    aws.eks.roll_seconds = lambda _: 200
    aws.ok(short(2, Labels=many_labels(200)))
    assert aws.rolls == 1
    assert len(aws.live["labels"]) == 200


@pytest.mark.parametrize("count", [10, 200])
def test_labels_are_handed_on_past_a_busy_group_or_refused_unchanged(aws, count):
    aws.eks.roll_seconds = lambda _: 150
    aws.roll_by_hand(version="1.32")
    status = aws.deploy(short(1, Labels=many_labels(count))).status
    assert (aws.rolls, status, len(aws.live.get("labels", {}))) in [
        (1, "CREATE_COMPLETE", count),
        (1, "ROLLBACK_COMPLETE", 0),
    ]
    assert ("too many to hand on" in " ".join(aws.failures())) == (count == 200)


def test_running_out_of_time_says_what_runs_and_how_to_allow_more(aws):
    aws.eks.roll_seconds = lambda _: 1000
    reason = aws.rolled_back(short(2, 2, Version="1.33"))
    running = f"is running as update {aws.eks.rolls[0].id}."
    assert re.search(rf"{running} \d of 3 nodes are replaced. Still to start: the roll to Kubernetes 1.33", reason)
    assert "add links" in reason
    aws.settle()
    assert aws.rolls == 1


@pytest.mark.parametrize("behaviour", BOTH_WAYS, ids=str)
@pytest.mark.parametrize("link", [1, 2, pytest.param(3, marks=pytest.mark.long), 4])
def test_a_roll_that_fails_in_any_link_is_rolled_back(aws, link):
    aws.ok(short(1, Labels={"tier": "blue"}))
    aws.eks.roll_seconds, aws.eks.failing_rolls = lambda _: 90 * link - 45, {1: "PodEvictionFailure"}
    assert aws.rolled_back(short(2, Labels={"tier": "green"})).startswith("PodEvictionFailure")
    failed = [event.logical_id for event in aws.last_events() if event.status == "UPDATE_FAILED"]
    assert failed == [["Roll", "Roll2", "Roll3", "Roll4"][link - 1]]
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2", "1"]
    assert aws.live["labels"] == {"tier": "blue"}
    assert aws.live["launchTemplate"]["version"] == "1"


@pytest.mark.parametrize("behaviour", BOTH_WAYS, ids=str)
@pytest.mark.parametrize("link", [1, 2, pytest.param(3, marks=pytest.mark.long), 4])
def test_a_cancel_in_any_link_rolls_back_once(aws, link):
    aws.ok(short(1))
    durations = iter([90 * link - 10, 200])
    aws.eks.roll_seconds = lambda _: next(durations)
    aws.rolled_back(short(2), cancel_after=90 * link - 50)
    aws.settle()
    assert aws.rolls == 2
    assert aws.live["launchTemplate"]["version"] == "1"


@pytest.mark.parametrize("behaviour", BOTH_WAYS, ids=str)
def test_a_rollback_whose_last_step_cannot_start_in_time_fails_and_can_be_continued(aws):
    aws.ok(short(1))
    aws.eks.roll_seconds = lambda _: 300
    assert aws.deploy(short(2), cancel_after=30).status == "UPDATE_ROLLBACK_FAILED"
    assert "continue-update-rollback" in aws.failures()[-1]
    aws.wait(200)
    assert aws.continue_rollback().status == "UPDATE_ROLLBACK_COMPLETE"
    aws.settle()
    assert aws.rolls == 2
    assert aws.live["launchTemplate"]["version"] == "1"


def test_a_link_with_another_operations_value_only_waits(aws):
    aws.eks.roll_seconds = lambda _: 150
    first = resource("Custom::NodegroupUpdate", **{**short(2, Version="1.33")["Resources"]["Roll"]["Properties"]})
    aws.ok(stack(Roll=first))
    aws.ok(short(2, 2, Version="1.33"))
    assert aws.rolls == 1
    assert aws.attributes("Roll2")["LaunchTemplateVersion"] == "2"
    assert aws.live["version"] == "1.32"


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"Continues": "prod/web"}, "Write !GetAtt"),
        ({"Continues": "v1.x", "Version": "1.33"}, "Set it on the first link"),
    ],
)
def test_a_badly_written_link_is_refused(aws, properties, cause):
    assert cause in aws.rolled_back(stack(Link=resource("Custom::NodegroupUpdate", **properties)))
