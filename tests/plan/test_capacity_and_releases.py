"""`shrink` for smaller instances, `force`, and whether a newer release is out."""

import json
from datetime import UTC, date, datetime
from unittest import mock

import pytest

from cfn_rollout.runtime.nodegroup import versions
from support import pods
from support.capacity import group
from support.planning import planned, run_plan
from support.templates import GROUP, RECOMMENDED, guarded, on_template, update

NEWER = "1.33.9-20270101"


def web(kind="m6i.4xlarge", sizes=(1, 3, 20), force=None, **settings):
    name = kind.replace(".", "-")
    return group(name, sizes=sizes, InstanceTypes=[kind], ForceUpdateEnabled=force, settings={"Hours": 2, **settings})


@pytest.mark.parametrize(
    ("kind", "sizes", "shrinks"),
    [
        ("m6i.large", (1, 3, 20), True),
        ("c6i.4xlarge", (1, 3, 20), True),
        ("m7i.4xlarge", (1, 3, 20), False),
        ("m6i.2xlarge", (1, 6, 20), False),
    ],
)
def test_a_replacement_by_smaller_instances_is_a_shrink(aws, kind, sizes, shrinks):
    aws.ok(web())
    result = run_plan(aws, web(kind, sizes), "--gate", "shrink")
    assert result.exit_code == 3 * shrinks
    assert (f"its instances get smaller: m6i.4xlarge to {kind}" in result.output) == shrinks


def test_so_is_a_roll_to_them(aws):
    aws.add_group({"InstanceType": "m6i.4xlarge"})
    aws.add_template_version(InstanceType="m6i.large")
    aws.ok(guarded(update(LaunchTemplate=on_template(1))))
    assert planned(aws, guarded(update(LaunchTemplate=on_template(2))))["disturbs"] == ["roll", "shrink"]


@pytest.mark.parametrize("force", [True, None])
def test_a_forced_roll_is_a_kind_of_its_own(aws, force):
    aws.ok(web(force=force))
    assert run_plan(aws, web(force=force), "--gate", "force").exit_code == 0
    result = run_plan(aws, web(force=force, ReleaseVersion=NEWER), "--gate", "force")
    assert (result.exit_code, "ForceUpdateEnabled is set" in result.output) == ((3, True) if force else (0, False))


@pytest.mark.parametrize("force", [True, None])
def test_so_is_a_forced_drain(aws, force):
    aws.ok(web(WatchPods=True))
    pods.connect(aws)
    assert planned(aws, web("m7i.4xlarge", force=force, WatchPods=True))["disturbs"] == [
        "replace",
        *["force"] * bool(force),
    ]


def test_plan_and_status_say_when_a_group_is_behind(aws, run):
    def status(*options):
        with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
            return run("status", "app", *options).stdout

    template = group(settings={"Hours": 1})
    aws.ok(template)
    assert "is out" not in run_plan(aws, template).output + status()
    aws.parameters.values[RECOMMENDED.format("1.33")] = NEWER
    age = (datetime.fromtimestamp(aws.clock.now(), UTC).date() - date(2026, 12, 1)).days
    for text in (run_plan(aws, template).output, status()):
        assert f"release {NEWER} is out, and it runs 1.33.9-20261201, which is {age} days old" in text
    for report in (planned(aws, template), json.loads(status("--json"))):
        shown = report["nodegroups"][GROUP]
        assert (shown["newest_release"], shown["has_newer_release"], shown["release_age_days"]) == (NEWER, True, age)
    assert "is out" not in run_plan(aws, group(settings={"Hours": 1, "ReleaseVersion": "LATEST"})).output


@pytest.mark.parametrize(
    ("newer", "older"),
    [("1.33.2-20270101", "1.33.9-20261201"), ("1.33-2027.01.13", "1.33-2026.12.09"), ("1.52.0-0a", "1.9.2-99999999")],
)
def test_the_order_of_releases(newer, older):
    assert (versions.is_newer(newer, older), versions.is_newer(older, newer)) == (True, False)
    assert not versions.is_newer(newer, newer)
