"""`rehearse` with LATEST, alarms and bakes, and the canary example."""

import json

import pytest

from cfn_rollout.rehearse import demo
from support.linting import findings
from support.templates import ROOT, job, update

CANARY = ROOT / "docs/examples/canary.yaml"
PATCH = ["rehearse", CANARY, CANARY, "-p", "2:Patch=2027-01"]
RECOMMENDED = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/release_version"
FIRST, NEWER = "1.33.9-20261201", "1.33.9-20261208"


def releases(report):
    return {name: group["releaseVersion"] for name, group in report["nodegroups"].items()}


def on_web(run, template, *options, alarms=(), **described):
    group = {"ClusterName": "prod", "NodegroupName": "web", "Version": "1.33", **described}
    files = {"v.json": template, "existing": {"Nodegroups": [group], "Alarms": list(alarms)}}
    return run("rehearse", "v.json", "--existing", "existing", "--nodes", 1, *options, files=files)


def test_the_example_is_clean_and_is_the_demos():
    assert findings(CANARY.read_text(), ignored=()) == []
    assert CANARY.read_text() == (demo.STORIES / "canary.yaml").read_text()


def test_the_canary_is_patched_baked_and_promoted(run):
    report = json.loads(run(*PATCH, "--json").stdout)
    assert report["succeeded"]
    assert releases(report) == dict.fromkeys(("prod/canary", "prod/web", "prod/workers"), NEWER)
    (bake,), (canary, *others) = report["bakes"], report["rolls"]
    assert bake["passed"]
    assert bake["started"] >= canary["ended"]
    assert bake["ended"] - bake["started"] == 1800
    assert min(roll["started"] for roll in others) >= bake["ended"]
    assert f"publish {NEWER} for deploy 2" in " ".join(report["assumptions"])


@pytest.mark.slow
def test_an_alarm_stops_the_canary_with_the_others_untouched(run):
    result = run(*PATCH, "--alarm-after-roll", 1, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert report["deploys"][1]["status"] == "UPDATE_ROLLBACK_COMPLETE"
    assert "Alarm shop-errors is firing: Threshold Crossed" in result.stdout
    assert {change["subject"] for change in report["deploys"][1]["changes"]} == {"prod/canary"}
    assert set(releases(report).values()) == {FIRST}


def test_a_new_release_alone_patches_nothing(run):
    assert json.loads(run("rehearse", CANARY, CANARY, "--json").stdout)["rolls"] == []


@pytest.mark.parametrize(
    ("options", "described", "release"),
    [
        ([], {}, NEWER),
        ([], {"ReleaseVersion": FIRST}, FIRST),
        (["--ssm", f"{RECOMMENDED}=1.33.12-20270105"], {}, "1.33.12-20270105"),
    ],
)
def test_what_latest_is_for_an_existing_group(run, options, described, release):
    report = json.loads(on_web(run, update(ReleaseVersion="LATEST"), *options, "--json", **described).stdout)
    assert releases(report) == {"prod/web": release}
    assert ("taken to publish" in " ".join(report["assumptions"])) == (release == NEWER)


@pytest.mark.parametrize("image", ["{{resolve:ssm:/image}}", {"Ref": "Image"}])
def test_ssm_feeds_references_and_parameters_from_the_nth_template_on(run, image):
    template = job(image)
    if isinstance(image, dict):
        template["Parameters"] = {"Image": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/image"}}
    options = ["--ssm", "/image=app:1", "--ssm", "2:/image=app:2", "--json"]
    report = json.loads(run("rehearse", "v.json", "v.json", *options, files={"v.json": template}).stdout)
    assert [each["image"] for each in report["job_definitions"]] == ["app:1", "app:2"]


@pytest.mark.parametrize("alarm", ["slow", "arn:aws:cloudwatch:eu-west-1:111122223333:alarm:slow"])
def test_an_undeclared_alarm_is_assumed_and_the_bake_is_drawn(run, alarm):
    result = on_web(run, update(ReleaseVersion="LATEST", Alarms=[alarm], BakeMinutes=5))
    assert result.exit_code == 0
    assert "the alarm slow. It is taken to exist, and to be OK." in result.output
    assert "~~~~" in result.output


def test_a_cancelled_bake_did_not_pass(run):
    template = update(ReleaseVersion="LATEST", BakeMinutes=30)
    (bake,) = json.loads(on_web(run, template, "--cancel", "1:30", "--json").stdout)["bakes"]
    assert not bake["passed"]
    assert bake["ended"] - bake["started"] < 1800


@pytest.mark.parametrize(("state", "cause"), [("ALARM", "is firing: p99 is 3 s"), ("MISSING", "no alarm named slow")])
def test_a_described_alarm_refuses_the_roll(run, state, cause):
    alarms = [{"Name": "slow", "State": state, "Reason": "p99 is 3 s"}]
    result = on_web(run, update(ReleaseVersion="LATEST", Alarms=["slow"]), "--json", alarms=alarms)
    assert cause in result.stdout
    assert json.loads(result.stdout)["rolls"] == []


def test_an_alarm_that_is_named_before_its_stack_makes_it_is_pointed_out(run):
    template = update(Alarms=["slow"])
    late = {"Type": "AWS::CloudWatch::CompositeAlarm", "DependsOn": [*template["Resources"]]}
    template["Resources"]["Slow"] = {**late, "Properties": {"AlarmName": "slow", "AlarmRule": "FALSE"}}
    result = on_web(run, template)
    assert result.exit_code == 0
    assert "Name it with Ref." in result.output


def test_an_alarm_that_no_link_reads_is_an_error(run):
    result = on_web(run, update(ReleaseVersion="LATEST"), "--alarm-after-roll", 1)
    assert result.exit_code == 2
    assert "no link read an alarm" in result.output


def test_a_links_warnings_are_shown(run):
    output = on_web(run, update(Version="1.32")).output
    assert output.count("Warning from") == 1
    assert "stays on Kubernetes 1.33" in output.partition("Warning from")[2]
