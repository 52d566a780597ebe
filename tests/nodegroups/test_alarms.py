"""Alarms and BakeMinutes."""

import hashlib

import pytest

from cfn_rollout.sandbox.services.cloudwatch import Alarm, alarm_arn
from support.templates import RELEASE, guarded, links, on_template, stack, update

NEWER = "1.32.9-20260901"


@pytest.fixture(autouse=True)
def group(aws):
    aws.add_group()
    aws.add_template_version()
    aws.cloudwatch.alarms["errors"] = Alarm()


def gated(version, count=1, **more):
    return update(count, **{"LaunchTemplate": on_template(version), "Alarms": ["errors"], "BakeMinutes": 5, **more})


def fire_after(aws, seconds):
    aws.later(seconds, lambda: aws.cloudwatch.fire("errors", "5xx is at 12%"))


def seconds_of(aws, deploy):
    began = aws.clock.now()
    deploy()
    return aws.clock.now() - began


@pytest.mark.parametrize("kind", ["MetricAlarm", "CompositeAlarm", "LogAlarm"])
@pytest.mark.parametrize("reference", ["errors", alarm_arn("errors")])
def test_a_firing_alarm_refuses_before_any_change(aws, kind, reference):
    aws.cloudwatch.alarms["errors"] = Alarm(kind, "ALARM", "5xx is at 12%")
    assert "Alarm errors is firing: 5xx is at 12%" in aws.rolled_back(gated(2, Alarms=[reference], Labels={"a": "b"}))
    assert aws.eks.updates == []


@pytest.mark.parametrize(
    ("alarms", "cause"),
    [
        (["errors", "typo"], "no alarm named typo"),
        ([alarm_arn("errors").replace("us-east-1", "eu-west-1")], "is in eu-west-1"),
        (["arn:aws:sns:us-east-1:123456789012:topic"], "expected a CloudWatch alarm"),
        ([hashlib.sha256(bytes([n])).hexdigest() for n in range(60)], "too long to hand along"),
    ],
)
def test_alarms_that_cannot_be_watched_are_refused(aws, alarms, cause):
    assert cause in aws.rolled_back(gated(2, 2, Alarms=alarms))
    assert aws.eks.updates == []


@pytest.mark.slow
def test_the_longest_list_that_is_taken_can_be_handed_along(aws):
    names = [hashlib.sha256(bytes([n])).hexdigest()[:40] for n in range(60)]
    aws.cloudwatch.alarms |= {name: Alarm() for name in names}
    aws.eks.failing_rolls = dict.fromkeys(range(1, 11), "PodEvictionFailure")
    for count in range(60, 0, -4):
        template = gated(2, 40, Alarms=names[:count], DrainRetries=10, Version="1.33", ServiceTimeout=200)
        if aws.deploy(template).status == "CREATE_COMPLETE":
            break
        assert aws.rolls == 0
    assert count >= 20


def test_without_a_roll_there_is_no_check_and_no_bake(aws):
    aws.cloudwatch.fire("errors")
    assert seconds_of(aws, lambda: aws.ok(gated(1, Labels={"a": "b"}))) < 60
    assert aws.calls("DescribeAlarms") == []


@pytest.mark.parametrize("fires_at", [700, 1500, 2100], ids=["roll", "wind-down", "bake"])
def test_an_alarm_fails_the_deploy_within_a_minute(aws, fires_at):
    aws.eks.roll_seconds = lambda _: 1800
    began = aws.clock.now()
    fire_after(aws, fires_at)
    assert "5xx is at 12%" in aws.rolled_back(gated(2, 3, BakeMinutes=10, ServiceTimeout=1200))
    failed = next(event for event in aws.last_events() if event.status == "CREATE_FAILED")
    assert 0 < failed.at - began - fires_at < 60


def test_a_bad_launch_template_is_stopped_before_the_minor_moves(aws):
    aws.ok(gated(1, Version="1.32"))
    fire_after(aws, 200)
    aws.rolled_back(gated(2, Version="1.33"))
    assert [roll.params["Version"] for roll in aws.eks.rolls] == ["1.32", "1.32"]
    assert aws.live["launchTemplate"]["version"] == "1"


def test_each_roll_is_baked_across_links(aws):
    aws.ok(gated(2, 8, Version="1.33", ServiceTimeout=180))
    first, second = aws.eks.rolls
    assert 300 <= second.started - first.ends < 330
    assert 300 <= aws.clock.now() - second.ends < 330


def test_a_bake_that_cannot_fit_is_refused(aws):
    assert "BakeMinutes: baking takes 1 h 0 min" in aws.rolled_back(gated(2, BakeMinutes=60))
    assert aws.rolls == 0


def test_a_rollback_neither_checks_nor_bakes(aws):
    aws.ok(gated(1, BakeMinutes=30))
    fire_after(aws, 30)
    assert seconds_of(aws, lambda: aws.rolled_back(gated(2, BakeMinutes=30))) < 300
    assert aws.rolls == 2


def test_a_roll_by_hand_that_does_the_work_is_baked_too(aws):
    aws.roll_by_hand(version="1.32", releaseVersion=NEWER, launchTemplate={"name": "web", "version": "2"})
    assert seconds_of(aws, lambda: aws.ok(gated(2, ReleaseVersion=NEWER))) > 90 + 300
    assert aws.rolls == 1


@pytest.mark.parametrize("fires_at", [100, 250], ids=["in link 1", "in link 2"])
@pytest.mark.parametrize("behaviour", [{}, {"failed_resource_rolls_back": True}], ids=str)
@pytest.mark.parametrize(
    ("options", "more"), [({}, {}), ({}, {"OnRollback": "KEEP"}), ({"disable_rollback": True}, {})], ids=str
)
@pytest.mark.sampled
def test_a_dependant_waits_until_a_retry_has_baked_without_an_alarm(aws, options, more, fires_at):
    def fleet(release):
        # A new try may bake the launch template once before its roll, and needs time for both bakes.
        canary = gated(1, 6, ReleaseVersion=release, ServiceTimeout=200, **more)["Resources"]
        promoted = {"Fn::GetAtt": ["Roll6", "ReleaseVersion"]}
        rest = links(1, "Rest", NodegroupName="prod/other", ReleaseVersion=promoted)
        return guarded(stack(**canary, **rest))

    def others():
        return [roll for roll in aws.eks.rolls if roll.group == "prod/other"]

    aws.add_group(None, nodegroupName="other")
    aws.ok(fleet(RELEASE))
    fire_after(aws, fires_at)
    for _ in range(3):
        assert aws.deploy(fleet(NEWER), **options).status != "UPDATE_COMPLETE"
        aws.settle()
    assert others() == []
    aws.cloudwatch.clear("errors")
    cleared = aws.clock.now()
    aws.ok(fleet(NEWER), **options)
    (promotion,) = others()
    assert promotion.started > cleared + 300
    assert promotion.params["ReleaseVersion"] == NEWER


def test_a_bake_does_not_pass_while_cloudwatch_is_down(aws):
    aws.later(100, lambda: aws.fail_calls("DescribeAlarms", times=10_000))
    assert "DescribeAlarms" in aws.rolled_back(gated(2, ServiceTimeout=600))
