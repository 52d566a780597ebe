"""The rules about a chain's time, a rollback's guards, followers and sizes."""

import pytest

from support.capacity import AL2023, group
from support.linting import edited, findings, rules

PROMOTED = {"ReleaseVersion": {"Fn::GetAtt": ["CanaryRollout", "ReleaseVersion"]}}


def canary_and(ami_type, *, least=1, gate=(("BakeMinutes", 30),), follower=PROMOTED):
    settings = {"ReleaseVersion": "LATEST", **dict(gate)}
    template = group("canary", logical_id="Canary", sizes=(least, 1, 2), settings=settings, AmiType=AL2023)
    template["Resources"] |= group(settings=follower, AmiType=ami_type)["Resources"]
    return template


def test_a_follower_of_another_family():
    (found,) = findings(canary_and("BOTTLEROCKET_x86_64"))
    assert found.startswith("E9163 Nodes runs BOTTLEROCKET_x86_64, and cannot take a release of Canary")
    assert rules(canary_and("AL2023_ARM_64_STANDARD")) == []
    assert rules(canary_and("BOTTLEROCKET_x86_64", follower={"ReleaseVersion": "LATEST"})) == []
    assert rules(canary_and("BOTTLEROCKET_x86_64", follower={"Version": {"Fn::GetAtt": "CanaryRollout.Version"}})) == []


def test_a_canary_that_may_be_empty():
    assert rules(canary_and(AL2023, least=0)) == ["W9163"]
    assert rules(canary_and(AL2023, least=0, follower={})) == []
    assert rules(canary_and(AL2023, least=0, gate=())) == []


def deploy(most, version, **settings):
    return group(sizes=(1, 3, most), settings=settings, Version=version)


def test_a_roll_in_the_deploy_that_changes_the_number_of_guards():
    (found,) = findings(deploy(100, "1.33"), deploy(20, "1.32"))
    assert found.startswith("W9164")
    assert "from 4 to 24 guards" in found
    assert rules(deploy(100, "1.33", Hours=6), deploy(100, "1.32")) == ["W9164"]


@pytest.mark.parametrize(
    "before", [deploy(20, "1.33"), deploy(90, "1.32"), deploy(60, "1.32")], ids=["no roll", "as many", "enough shared"]
)
def test_guards_that_give_no_cause(before):
    assert rules(deploy(100, "1.33"), before) == []


def test_too_few_hours_are_only_ever_the_users_own():
    def large(nodes, **settings):
        return group(sizes=(1, nodes, nodes), settings={"OnReplacement": "DRAIN", **settings}, Version="1.33")

    assert rules(large(200)) == []
    roll, drain = sorted(findings(large(100, Hours=4)))
    assert "Set Hours to 9 or more" in roll
    assert "Set Hours to 18 or more" in drain
    assert ["no more than 36 hours can be set" in each for each in findings(large(500))] == [True, True]


@pytest.mark.parametrize(("settings", "expected"), [(None, ["W9155"]), ({}, [])], ids=["native", "adopted"])
def test_a_desired_size_that_follows_min_size_as_in_cdk(settings, expected):
    before = group(sizes=(3, 3, 20), settings=settings)
    assert (
        rules(edited(before, "Nodes", ScalingConfig={"MinSize": 4, "DesiredSize": 4, "MaxSize": 20}), before)
        == expected
    )
