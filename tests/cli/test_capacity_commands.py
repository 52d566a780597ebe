"""What `rehearse`, `plan` and `status` say of sizes and replacements."""

import json
from unittest import mock

import pytest

from support.capacity import group, scale
from support.planning import planned

DRAIN = {"OnReplacement": "DRAIN"}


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


def test_plan_warns_of_a_replacement_without_a_drain(aws):
    aws.ok(group(settings={}))
    scale(aws, 14)
    assert "W9158" in str(planned(aws, group("web-2", settings={}))["findings"])
    assert "W9158" not in str(planned(aws, group("web-2", settings=DRAIN))["findings"])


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
