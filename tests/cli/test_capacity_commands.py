"""What `rehearse`, `plan` and `status` say of sizes and replacements."""

import json
from contextlib import nullcontext
from unittest import mock

import pytest

from cfn_rollout.runtime.transform.expand import expand
from support.capacity import group, scale, together
from support.planning import planned, run_plan
from support.released import V0_3

DRAIN = {"OnReplacement": "DRAIN"}


def pool(name, **settings):
    return group(name, logical_id=name.title(), at_once=6, settings={"Hours": 1, **settings})


def status(aws, run, *options):
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
        return run("status", "app", *options).stdout


def rehearse(run, before, after, *options):
    return run("rehearse", "1.json", "2.json", *options, files={"1.json": before, "2.json": after})


@pytest.mark.parametrize(("settings", "counts"), [(None, [3, 14, 3]), ({}, [3, 14])], ids=["native", "adopted"])
def test_rehearse_scales_and_gives_the_sizes(run, settings, counts):
    before, after = (group(sizes=(1, 3, most), settings=settings) for most in (20, 30))
    report = json.loads(rehearse(run, before, after, "--scale", "2:web=14", "--json").stdout)
    moments, sizes = zip(*report["sizes"]["prod/web"], strict=True)
    assert list(sizes) == counts
    assert list(moments) == sorted(moments)


def test_rehearse_names_a_replacement_and_draws_the_nodes(run):
    output = rehearse(run, group(), group("web-2"), "--scale", "2:14").output
    assert "1 node group replaced (prod/web by prod/web-2)" in output
    assert "3, 14, 17, 3" in output.partition("all groups")[2]


@pytest.mark.parametrize(
    ("given", "cause"),
    [("14", "is not N:SIZE"), ("2:21", "from 1 to 20"), ("2:db=5", "no node group db"), ("1:5", "no node group")],
)
def test_a_size_that_no_autoscaler_could_set(run, given, cause):
    result = rehearse(run, group(), group(), "--scale", given)
    assert (result.exit_code, cause in result.output) == (2, True)


def test_status_counts_the_nodes_moved(aws, run):
    aws.ok(group(at_once=4, settings={}))
    scale(aws, 14)
    aws.start(group("web-2", at_once=4, settings=DRAIN))
    aws.wait(900)
    moved = 14 - aws.live["scalingConfig"]["desiredSize"]
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
        assert f"{moved} of 14 nodes moved from prod/web" in run("status", "app").output
    assert 0 < moved < 14


@pytest.mark.slow
def test_plan_warns_of_a_replacement_without_a_drain(aws):
    aws.ok(group(settings={}))
    scale(aws, 14)
    assert "W9158" in str(planned(aws, group("web-2", settings={"OnReplacement": "DELETE"}))["findings"])
    assert "W9158" not in str(planned(aws, group("web-2", settings=DRAIN))["findings"])


@pytest.mark.slow
def test_plan_knows_that_the_live_group_needs_more_hours(aws):
    aws.ok(group(settings={}))
    scale(aws, 14)
    assert "Hours" in str(planned(aws, group("web-2", settings={"Hours": 1, **DRAIN}))["failures"])
    assert planned(aws, group("web-2", settings={"Hours": 3, **DRAIN}))["failures"] == []


def test_plan_warns_that_leaving_resets_the_size(aws):
    aws.ok(group(settings={}))
    aws.ok(group(sizes=(1, 3, 30), settings={}))
    scale(aws, 14)
    plan = planned(aws, group(sizes=(1, 3, 30)))
    assert "W9160" in str(plan["findings"])
    assert "14" in str(plan["nodegroups"]["prod/web"]["warnings"])


@pytest.mark.parametrize("has_events", [True, False])
@pytest.mark.parametrize(("is_of_0_3", "because"), [(True, "gave way"), (False, "default")])
def test_plan_knows_which_release_made_the_deployed_guards(aws, is_of_0_3, because, has_events):
    if is_of_0_3:
        aws.install_released(V0_3)
    macro = V0_3.module("cfn_rollout.runtime.transform.expand").expand if is_of_0_3 else expand
    with mock.patch("cfn_rollout.sandbox.cloudformation.macro.expand", lambda body, token, _: macro(body, token)):
        aws.ok(group(settings={"Hours": 1}))
    aws.install()
    with nullcontext() if has_events else mock.patch("cfn_rollout.plan.recorded.last_properties", return_value={}):
        groups = planned(aws, group("web-2", settings={"Hours": 1}))["nodegroups"]
    assert groups["prod/web"]["because"] == because
    assert ("those of 0.3.0" in str(groups["prod/web-2"]["warnings"])) == is_of_0_3


def test_plan_sees_the_size_that_eks_does_not_show_yet(aws):
    aws.eks.size_copied_after = 3000
    aws.ok(group(settings={"Hours": 1}))
    aws.eks.autoscale("prod/web", 8)
    aws.wait(200)
    planned_group = planned(aws, group(sizes=(1, 2, 20), settings={"Hours": 1}))["nodegroups"]["prod/web"]
    assert "resets the group's size from 8" in str(planned_group["warnings"])


def test_a_source_from_elsewhere_is_shown_and_restored(aws, run):
    aws.add_group(None)
    aws.ok(together(pool("other"), pool("green", Replaces="prod/web")))
    assert "prod/web: unchanged; drained into prod/green" in status(aws, run)
    groups = planned(aws, pool("other"))["nodegroups"]
    assert (groups["prod/web"]["is_restored"], groups["prod/web"]["warnings"]) == (True, [])
    assert groups["prod/green"]["reasons"] == []
    assert "another group's Replaces" in run_plan(aws, pool("green", Replaces="prod/web")).output


@pytest.mark.every_poll
@pytest.mark.slow
def test_status_follows_the_way_back_and_names_what_to_skip(aws, run):
    aws.ok(group(at_once=6, settings={"Hours": 1}))
    scale(aws, 6)
    aws.start(group("web-2", at_once=6, settings={"Hours": 1}), fail_at_end=True)
    while aws.live["scalingConfig"]["desiredSize"]:
        aws.wait(30)
    aws.eks.launch_limits["prod/web"] = 0
    aws.wait(900)
    assert "giving nodes back to prod/web" in status(aws, run)
    aws.wait(7200)
    report = json.loads(status(aws, run, "--json"))
    assert report["next_steps"][-1].endswith("--resources-to-skip NodesRolloutGuard1")


@pytest.mark.every_poll
@pytest.mark.slow
def test_status_shows_a_delete_that_gives_nodes_back(aws, run):
    aws.ok(pool("blue"))
    aws.ok(together(pool("blue"), pool("green", Replaces="blue")))
    aws.start(pool("blue"))
    aws.wait(120)
    assert json.loads(status(aws, run, "--json"))["nodegroups"]["prod/green"]["giving_back_to"] == ["prod/blue"]


def test_rehearse_says_what_stays_drained_and_what_is_restored(run):
    files = {"1.json": pool("blue"), "2.json": together(pool("blue"), pool("green", Replaces="blue"))}
    second, third = run("rehearse", *files, "1.json", files=files).output.partition("  3. ")[::2]
    assert "prod/blue: its nodes move a batch at a time.\n     prod/blue stays drained into prod/green." in second
    assert ("prod/blue is restored." in third, "stays drained" in third) == (True, False)
