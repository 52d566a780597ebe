"""`status`, against a sandbox that stands for the live account."""

import json
from unittest import mock

import pytest

from cfn_rollout.live.read_only import READS
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.templates.reading import read_template
from support import capacity
from support.templates import CASES, GROUP, guarded, job, on_template, own_group, update

DENIED = ServiceError("AccessDeniedException", "No", 403)


@pytest.fixture
def status(aws, run):
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now, sleep=aws.wait):
        yield lambda *options: run("status", "app", *options)


@pytest.fixture
def group(aws):
    aws.add_group(scalingConfig={"minSize": 1, "maxSize": 30, "desiredSize": 20})
    aws.add_template_version()
    aws.eks.roll_seconds = lambda _: 6900
    aws.ok(rolling(1))


def rolling(version, links=3, **more):
    return guarded(update(links, LaunchTemplate=on_template(version), **more))


def replaced(aws):
    nodes = aws.eks.fleet(GROUP).instances(aws.clock.now())
    count = 20 - sum(node.template_version == "1" for node in nodes)
    assert 0 < count < 20
    return count


def test_a_roll_in_its_second_link(aws, status, group):
    aws.start(rolling(2))
    aws.wait(4140)
    first = len(aws.network.calls)
    result = status()
    step = "prod/web: rolling to launch template version 2"
    assert f"{step}; {replaced(aws)} of 20 nodes replaced; 1 h 8 min spent" in result.output
    assert result.exit_code == 0
    assert [call for call in aws.network.calls[first:] if call.operation not in READS[call.service]] == []
    shown = json.loads(status("--json").stdout)["nodegroups"][GROUP]
    assert shown["seconds_left"] == pytest.approx(6900 - 4140, rel=0.25)
    assert shown["seconds_to_timeout"] == pytest.approx(3 * 3540 - 4140, abs=20)


@pytest.mark.parametrize(("links", "seconds"), [(1, 100), (3, 100), (1, 7200)], ids=["one link", "chain", "over"])
def test_warnings_that_no_stack_event_shows(aws, status, group, links, seconds):
    aws.ok(rolling(1, links, Labels={"a": "b"}))
    aws.eks.roll_seconds = lambda _: 600
    aws.start(rolling(2, links))
    aws.wait(seconds)
    assert status().output.count("Warning: Labels is now left out") == 1


def test_without_the_log_or_the_count_it_says_so_and_goes_by_the_links(aws, status, group):
    aws.ok(rolling(1, Labels={"a": "b"}))
    aws.start(rolling(2))
    aws.wait(4000)
    for operation in ("FilterLogEvents", "DescribeAutoScalingGroups"):
        aws.fail_calls(operation, DENIED)
    output = status().output
    assert "rolling to launch template version 2; 20 nodes" in output
    assert "Warning: Labels is now left out" in output
    assert "Not checked: logs:FilterLogEvents" in output


def test_a_bake(aws, status, group):
    aws.start(rolling(2, BakeMinutes=30))
    aws.wait(7500)
    assert "waiting for the bake of 30 min to end; 20 of 20 nodes replaced" in status().output


@pytest.mark.parametrize(("fails", "code"), [(False, 0), (True, 1)])
def test_a_piped_watch_prints_each_change_once_and_exits_with_the_result(aws, status, fails, code):
    aws.eks.roll_seconds = lambda _: 1200
    aws.ok(own_group("a"))
    aws.start(own_group("b"), fail_at_end=fails)
    aws.wait(1)
    aws.later(400, lambda: aws.fail_calls("ListStackResources", times=4))
    with mock.patch("botocore.endpoint.time"):
        result = status("--watch", "--interval", "60")
    assert result.output.count("version 2; 1 of 2 nodes replaced") == 1
    assert ("UPDATE_ROLLBACK_IN_PROGRESS" in result.output) == fails
    assert "\x1b" not in result.output
    assert result.exit_code == code


def test_a_watch_on_a_terminal_draws_bars(aws, status, monkeypatch):
    aws.eks.roll_seconds = lambda _: 600
    aws.ok(own_group("a"))
    aws.start(own_group("b"))
    aws.wait(1)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with mock.patch("cfn_rollout.cli.status.sys"):
        assert "\u2501" in status("--watch", "--interval", "120").output


def test_a_wedged_stack_gives_both_causes_and_the_commands(aws, status):
    template = read_template(CASES / "two-groups-by-hand.yaml")
    template["Resources"] = {name: each for name, each in template["Resources"].items() if "Guard" not in name}
    for each in template["Resources"].values():
        each.pop("DependsOn", None)
        each["Properties"].pop("Triggers", None)
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda batches: (15 + 5 * batches) * 60), {1: "PodEvictionFailure"}
    aws.ok(template)
    aws.deploy(template, parameters={"Key": "green"})
    result = status()
    assert result.output.startswith("app: UPDATE_ROLLBACK_FAILED after")
    assert "Cause: GpuLink1: PodEvictionFailure" in result.output
    assert "Cause: Web: " in result.output
    assert "aws eks wait nodegroup-active --cluster-name prod --nodegroup-name web" in result.output
    assert "Then run: aws cloudformation continue-update-rollback --stack-name app" in result.output
    assert result.exit_code == 1


@pytest.mark.parametrize("behaviour", [{"failed_resource_rolls_back": False}])
def test_a_deploy_left_failed_shows_its_mixed_nodes(aws, status, group):
    aws.eks.failing_rolls, aws.eks.fail_roll_after = {1: "PodEvictionFailure"}, {1: 2500}
    aws.deploy(rolling(2), disable_rollback=True)
    output = status().output
    assert f"its roll failed; {replaced(aws)} of 20 nodes replaced" in output
    assert "aws cloudformation rollback-stack --stack-name app" in output


def test_a_stack_without_groups_and_one_that_does_not_exist(aws, status):
    assert status().exit_code == 2
    aws.ok(job())
    assert "It has no node group" in status("--watch").output


def test_a_failed_express_deploy_is_not_offered_rollback_stack(aws, status, group):
    aws.eks.failing_rolls = {1: "PodEvictionFailure"}
    aws.deploy(rolling(2), disable_rollback=True, is_express=True)

    output = status().output

    assert "Or undo it: deploy the last good template" in output
    assert "rollback-stack" not in output


def test_a_roll_back_that_fails_after_its_link_has_answered(aws, status, group):
    aws.eks.roll_seconds = lambda _: 6900 if aws.rolls else 60
    aws.eks.failing_rolls, aws.eks.fail_roll_after = {2: "PodEvictionFailure"}, {2: 6000}
    aws.rolled_back(rolling(2, links=1), fail_at_end=True)
    aws.settle()

    result = status()

    assert f"Cause: {GROUP}: its last roll failed" in result.output
    assert result.exit_code == 1


@pytest.mark.parametrize("minutes", [16, 22, 40, 90])
def test_the_time_left_is_right_from_early_on(aws, status, group, minutes):
    aws.start(rolling(2))
    aws.wait(minutes * 60)
    left = json.loads(status("--json").stdout)["nodegroups"][GROUP]["seconds_left"]
    assert left == pytest.approx(6900 - minutes * 60, rel=0.15)


def test_a_group_that_was_replaced_is_deleted(aws, status):
    for name in ("web", "next"):
        aws.ok(capacity.group(name, settings={}))
    steps = {name: each["step"] for name, each in json.loads(status("--json").stdout)["nodegroups"].items()}
    assert steps == {GROUP: "deleted", "prod/next": "done"}
