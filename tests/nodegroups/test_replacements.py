"""Guarantee 12 for a group that is replaced: it goes a batch at a time, or with DELETE its size is carried over."""

import pytest

from cfn_rollout.sandbox.services.autoscaling import NO_CAPACITY
from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.capacity import AL2, AL2023, as_app, group, in_service, scale, sizes_of
from support.linting import findings, rules
from support.templates import GROUP, update

BOTH_FORMS = pytest.mark.parametrize("form", [dict, as_app], ids=["transform", "constructs"])
BEHAVIOURS = pytest.mark.parametrize(
    "behaviour", [{}, {"reverse_update_after_new_id": True}, {"rollback_resolves_anew": False}], ids=str
)
DRAIN, NEW = {"OnReplacement": "DRAIN"}, "prod/web-2"


def old(**settings):
    return group(at_once=4, settings={"Hours": 2, **settings})


def new(sizes=(1, 3, 20), logical_id="Nodes", at_once=4, **settings):
    return group("web-2", sizes=sizes, at_once=at_once, logical_id=logical_id, settings={"Hours": 2, **settings})


def is_whole(aws):
    return (sizes_of(aws), len(aws.eks.nodes(GROUP)), aws.live.get("taints", []), aws.live["updateConfig"]) == (
        (1, 14, 20),
        14,
        [],
        {"maxUnavailable": 4},
    )


def batches_taken(aws):
    updates = (each for each in aws.eks.updates if each.group == GROUP)
    return [size for each in updates if (size := each.request.get("scalingConfig", {}).get("desiredSize")) is not None]


@pytest.fixture
def since(aws):
    aws.ok(old())
    return scale(aws, 14)


@pytest.mark.parametrize(
    ("settings", "fewest"),
    [(None, 14), ({}, 72), ({"OnReplacement": "DELETE"}, 72)],
    ids=["native", "adopted", "DELETE"],
)
def test_five_groups_go_from_al2_to_al2023(aws, settings, fewest):
    def fleet(ami_type):
        groups = [
            group(
                f"{ami_type[:4]}{number}",
                logical_id=f"Nodes{number}",
                sizes=(1, born, 30),
                at_once=8,
                settings=settings,
                AmiType=ami_type,
                Version="1.32",
            )
            for number, born in enumerate((3, 3, 3, 3, 2))
        ]
        return {**groups[0], "Resources": {name: body for each in groups for name, body in each["Resources"].items()}}

    aws.ok(fleet(AL2))
    since = max(scale(aws, size, f"AL2_{number}") for number, size in enumerate((14, 20, 8, 24, 6)))

    aws.ok(fleet(AL2023))

    assert min(in_service(aws, since)) == in_service(aws, since)[-1] == fewest


@BOTH_FORMS
@pytest.mark.slow
def test_a_plain_replacement_carries_the_size_over(aws, form):
    aws.ok(form(old()))
    since = scale(aws, 14)

    aws.ok(form(new(OnReplacement="DELETE")))

    assert (sizes_of(aws, "web-2"), in_service(aws, since)) == ((1, 14, 20), [14, 17, 28, 14])


@pytest.mark.parametrize("settings", [{"OnReplacement": "DELETE"}, {}], ids=["DELETE", "DRAIN"])
@pytest.mark.parametrize(
    ("sizes", "after"),
    [((1, 2, 20), 2), ((1, 3, 9), 9), ((1, 5, 20), 14)],
    ids=["a lower DesiredSize", "a low MaxSize", "not a higher one"],
)
def test_unless_the_template_asks_for_less(aws, since, settings, sizes, after):
    aws.ok(new(sizes, **settings))

    assert len(aws.eks.nodes(NEW)) == after
    assert ("MaxSize allows only 9" in aws.attributes("NodesRollout")["Warnings"]) == (after == 9)


@pytest.mark.slow
def test_a_size_that_may_not_be_carried_fails_the_deploy(aws, since):
    aws.guard.forbidden = {"eks:UpdateNodegroupConfig"}

    assert "eks:UpdateNodegroupConfig" in aws.rolled_back(new())
    assert min(in_service(aws, since)) == 14


@BOTH_FORMS
@pytest.mark.parametrize("change", [{}, {"logical_id": "Next", "Replaces": "web"}], ids=["no settings", "Replaces"])
@pytest.mark.sampled
def test_a_drain_takes_a_batch_at_a_time(aws, form, change):
    aws.ok(form(old()))
    since = scale(aws, 14)

    aws.ok(form(new(**change)))

    assert in_service(aws, since) == [14, 17, 18, 14, 18, 14, 18, 14, 16, 14]
    assert batches_taken(aws) == [10, 6, 2, 0]
    assert aws.eks.group_names == [NEW]


@BOTH_FORMS
@pytest.mark.parametrize("change", [{}, {"logical_id": "Next", "Replaces": "web"}], ids=["no settings", "Replaces"])
@pytest.mark.sampled
def test_a_rollback_gives_the_nodes_back_before_the_new_group_goes(aws, form, change):
    aws.ok(form(old()))
    since = scale(aws, 14)

    aws.rolled_back(form(new(**change)), fail_at_end=True)

    assert is_whole(aws)
    assert min(in_service(aws, since)) == 14


@BEHAVIOURS
@pytest.mark.parametrize("minutes", [4, 12, 70], ids=["at the start", "in the first link", "in the second"])
@pytest.mark.parametrize("how", ["alarm", "cancelled"])
@pytest.mark.sampled
def test_a_drain_that_is_stopped_is_undone(aws, since, how, minutes):
    aws.cloudwatch.alarms["errors"] = Alarm()
    aws.cloudwatch.all_fire = lambda: how == "alarm" and aws.clock.now() > since + minutes * 60

    aws.rolled_back(
        new(at_once=1, Hours=3, Alarms=["errors"], **DRAIN), cancel_after=minutes * 60 if how == "cancelled" else None
    )

    assert is_whole(aws)
    assert min(in_service(aws, since)) == 14


def test_the_bake_follows_the_drain(aws, since):
    aws.ok(new(BakeMinutes=20, **DRAIN))

    answered = next(
        each.at for each in aws.last_events() if each.logical_id == "NodesRollout" and "COMPLETE" in each.status
    )
    assert answered >= aws.eks.updates[-1].ends + 20 * 60


@BOTH_FORMS
@pytest.mark.slow
def test_nodes_that_never_come_fail_the_deploy_with_the_reason(aws, form):
    aws.ok(form(old()))
    since, aws.eks.launch_limits[NEW] = scale(aws, 14), 9

    reason = aws.rolled_back(form(new(**DRAIN)))

    assert NO_CAPACITY in reason
    assert "Only 9 of the 12 nodes" in reason
    assert is_whole(aws)
    assert min(in_service(aws, since)) == 14


def test_an_autoscaler_cannot_refill_the_old_group_and_may_grow_the_new(aws, since):
    def press():
        if GROUP in aws.eks.group_names and aws.live.get("taints"):
            aws.eks.autoscale(GROUP, 20 if batches_taken(aws)[-1:] != [0] else 0)
            aws.eks.autoscale(NEW, max(sizes_of(aws, "web-2")[1], 16))

    for minute in range(1, 40):
        aws.later(minute * 60, press)

    aws.ok(new(**DRAIN))

    assert batches_taken(aws) == [10, 6, 2, 0]
    assert sizes_of(aws, "web-2") == (1, 20, 20)


@pytest.mark.parametrize("behaviour", [{}, {"tokens_replay": False, "status_lags_for": 5}], ids=str)
@pytest.mark.parametrize("fault", ["lost replies", "duplicates"])
def test_no_batch_is_taken_twice(aws, since, fault):
    if fault == "duplicates":
        aws.functions.deliveries = lambda _: [0.05, 4, 700]
    else:
        aws.fail_calls("UpdateNodegroupConfig", times=12, after=True)

    aws.ok(new(**DRAIN))

    assert list(dict.fromkeys(batches_taken(aws))) == [10, 6, 2, 0]
    assert min(in_service(aws, since)) == 14


@pytest.fixture
def two_groups(aws):
    aws.add_group(
        None, scalingConfig={"minSize": 1, "maxSize": 20, "desiredSize": 14}, updateConfig={"maxUnavailable": 4}
    )
    aws.add_group(
        None,
        nodegroupName="web-2",
        scalingConfig={"minSize": 1, "maxSize": 20, "desiredSize": 2},
        updateConfig={"maxUnavailable": 7},
    )
    aws.ok(taking_over())
    return aws.clock.now()


def taking_over(**more):
    return update(3, NodegroupName=NEW, ServiceTimeout=600, **more)


def test_replaces_acts_only_in_the_deploy_that_sets_it(aws, two_groups):
    aws.ok(taking_over(Replaces="web"))
    assert (sizes_of(aws), sizes_of(aws, "web-2"), min(in_service(aws, two_groups))) == ((0, 0, 1), (1, 16, 20), 16)
    scale(aws, 1)
    updates = len(aws.eks.updates)

    aws.ok(taking_over(Replaces="web", Triggers="again"))
    aws.rolled_back(taking_over(), fail_at_end=True)
    aws.ok(taking_over(Replaces="gone"))
    aws.delete()

    assert (len(aws.eks.updates), sizes_of(aws)) == (updates, (0, 1, 1))


@pytest.mark.parametrize("named", ["web-2", "other/web"])
def test_replaces_names_another_group_of_the_cluster(aws, two_groups, named):
    assert "Replaces: must name another group of the cluster prod" in aws.rolled_back(taking_over(Replaces=named))


@pytest.mark.parametrize("behaviour", [{}, {"failed_resource_rolls_back": False}], ids=str)
@pytest.mark.parametrize("then", ["retry", "rollback-stack", "the last good template"])
def test_a_drain_that_fails_with_rollback_disabled(aws, two_groups, then):
    aws.eks.failing_configs = {4: "InternalFailure"}
    assert aws.deploy(taking_over(Replaces="web"), disable_rollback=True).status == "UPDATE_FAILED"

    if then == "rollback-stack":
        assert aws.roll_back().status == "UPDATE_ROLLBACK_COMPLETE"
    else:
        aws.ok(taking_over(Replaces="web" if then == "retry" else None), disable_rollback=True)

    assert is_whole(aws) if then != "retry" else (sizes_of(aws), sizes_of(aws, "web-2")) == ((0, 0, 1), (1, 16, 20))
    assert min(in_service(aws, two_groups)) == 16


def test_check_advises_a_drain():
    before = group(settings={}, AmiType=AL2)
    (finding,) = findings(group(settings={"OnReplacement": "DELETE"}, AmiType=AL2023), before, ignored=["W9166"])
    assert finding.startswith("E9140")
    assert "OnReplacement: DRAIN" in finding
    (finding,) = findings(group(settings={}, AmiType=AL2023), before, ignored=["W9166"])
    assert (finding[:5], "drain" in finding.lower()) == ("E9140", False)
    assert "OnReplacement: DRAIN" in findings(group(settings={"Version": "1.33"}, AmiType=AL2))[0]
    assert rules(new(OnReplacement="DELETE"), old()) == rules(new(logical_id="Next"), old()) == ["W9158"]
    assert rules(new(), old()) == []
    assert rules(new(**DRAIN), old()) == rules(new(logical_id="Next", Replaces="web"), old()) == []
    assert rules(new((1, 18, 20), at_once=1, **DRAIN)) == ["W9161"]


def test_a_replacement_under_a_newer_control_plane_is_found_beforehand(aws):
    aws.eks.upgrade_cluster("prod", "1.32", 0)
    aws.ok(before := old(Version="1.32"))
    aws.eks.upgrade_cluster("prod", "1.33", 0)
    advised = new(Version="1.32", **DRAIN)
    assert rules(advised, before) == ["W9159"]
    advised["Resources"]["Nodes"]["Properties"]["Version"] = "1.32"
    assert rules(advised, before) == []

    aws.ok(advised)

    assert aws.eks.group(NEW).values["version"] == "1.32"
