"""Guarantee 12 for a group that stays: a size edit keeps what the autoscaler has set."""

import pytest

from cfn_rollout_cdk import NodegroupUpdate, RolloutProvider
from support.capacity import as_app, group, in_service, scale, sizes_of
from support.cdk import l1_group, synth
from support.linting import rules
from support.released import V0_2, V0_3

BOTH_FORMS = pytest.mark.parametrize("form", [dict, as_app], ids=["transform", "constructs"])
BEHAVIOURS = pytest.mark.parametrize(
    "behaviour",
    [
        {},
        {"rollback_resolves_anew": False, "native_resends_desired_size": False},
        {"reverse_update_after_new_id": True},
    ],
    ids=str,
)


def adopted(sizes=(1, 3, 20), **more):
    return group(sizes=sizes, settings={"Hours": 2}, **more)


@pytest.mark.parametrize(("behaviour", "size"), [({}, 3), ({"native_resends_desired_size": False}, 14)], ids=str)
def test_natively_a_new_maximum_resets_the_size(aws, size):
    aws.ok(group())
    scale(aws, 14)

    aws.ok(group(sizes=(1, 3, 30)))

    assert sizes_of(aws) == (1, size, 30)


@BOTH_FORMS
def test_a_new_maximum_keeps_the_size(aws, form):
    aws.ok(form(adopted()))
    since = scale(aws, 14)

    aws.ok(form(adopted((1, 3, 30), Labels={"tier": "green"})))

    assert (sizes_of(aws), in_service(aws, since)) == ((1, 14, 30), [14])


@BEHAVIOURS
@pytest.mark.parametrize(
    ("edit", "during"),
    [
        ((1, 3, 30), (1, 14, 30)),
        ((1, 3, 10), (1, 10, 10)),
        ((16, 16, 20), (16, 16, 20)),
        ((1, 2, 20), (1, 2, 20)),
        ((1, 5, 20), (1, 14, 20)),
    ],
    ids=str,
)
@pytest.mark.sampled
def test_an_edit_its_rollback_and_the_deploy_after(aws, edit, during):
    aws.ok(adopted())
    scale(aws, 14)

    aws.rolled_back(adopted(edit), fail_at_end=True)
    assert sizes_of(aws) == (1, max(14, during[1]), 20)
    scale(aws, 14)
    aws.ok(adopted(Labels={"tier": "green"}))
    assert sizes_of(aws) == (1, 14, 20)
    aws.ok(adopted(edit))
    assert sizes_of(aws) == during


def test_the_pace_can_rise_with_the_maximum(aws):
    aws.ok(adopted((1, 2, 2)))

    for at_once, most in ((5, 10), (15, 30)):
        aws.rolled_back(adopted((1, 2, most), at_once=at_once), fail_at_end=True)
        aws.ok(adopted((1, 2, most), at_once=at_once))
        assert (sizes_of(aws), aws.live["updateConfig"]) == ((1, 2, most), {"maxUnavailable": at_once})


@BEHAVIOURS
@pytest.mark.parametrize("start", ["native", "0.2.0"])
def test_adopting_upgrading_and_their_rollbacks_resize_nothing(aws, start):
    aws.install_released(V0_2)
    aws.ok(group(at_once=2) if start == "native" else V0_2.expand(adopted(at_once=2)))
    aws.configure_by_hand(scalingConfig={"minSize": 0, "maxSize": 50})
    scale(aws, 40)
    aws.install()
    updates = len(aws.eks.updates)

    aws.rolled_back(adopted(at_once=2), fail_at_end=True)
    aws.ok(adopted(at_once=2))

    assert (sizes_of(aws), len(aws.eks.updates)) == ((0, 40, 50), updates)


def test_the_first_deploy_after_an_upgrade_may_be_the_size_edit(aws):
    aws.install_released(V0_2)
    aws.ok(V0_2.expand(adopted()))
    since = scale(aws, 14)
    aws.install()

    aws.ok(adopted((1, 3, 30)))

    assert (sizes_of(aws), in_service(aws, since)) == ((1, 14, 30), [14])


def test_bounds_set_by_hand_stay_unless_the_template_changes_them(aws):
    aws.ok(adopted())
    aws.configure_by_hand(scalingConfig={"maxSize": 50})
    scale(aws, 40)

    aws.ok(adopted((2, 3, 20)))
    assert sizes_of(aws) == (2, 40, 50)
    aws.rolled_back(adopted((2, 3, 30)), fail_at_end=True)
    assert sizes_of(aws) == (2, 40, 50)


def test_dropping_and_adding_sizes(aws):
    aws.ok(adopted(None))
    aws.ok(adopted((1, 3, 5)))
    assert sizes_of(aws) == (1, 3, 5)
    aws.ok(adopted())
    aws.wait(300)
    since = scale(aws, 14)

    aws.ok(adopted((1, None, 20)))
    aws.ok(adopted((1, None, 30)))

    assert (sizes_of(aws), in_service(aws, since)) == ((1, 14, 30), [14])


@pytest.mark.parametrize("behaviour", [{"native_resends_sizes_with_labels": True}])
def test_held_sizes_that_the_native_group_resends_are_put_right(aws):
    aws.ok(adopted())
    aws.ok(adopted((1, 3, 30)))
    scale(aws, 25)

    aws.ok(adopted((1, 3, 30), Labels={"tier": "green"}))

    assert sizes_of(aws) == (1, 25, 30)


def test_a_stack_without_room_for_guards_keeps_the_size_too(aws):
    def full(sizes):
        template = adopted(sizes)
        template["Resources"] |= {f"Topic{number}": {"Type": "AWS::SNS::Topic"} for number in range(496)}
        return template

    aws.ok(full((1, 3, 20)))
    aws.configure_by_hand(scalingConfig={"minSize": 2})
    scale(aws, 14)

    aws.ok(full((1, 3, 30)))

    assert "NodesRolloutGuard1" not in aws.stack().resources
    assert sizes_of(aws) == (2, 14, 30)


@pytest.mark.slow
def test_new_constructs_keep_the_size_on_a_shared_provider_that_is_not_upgraded(aws):
    def app(version, most=50):
        def build(stack):
            RolloutProvider.from_service_token(stack, "Shared", aws.stack("provider").outputs["ServiceToken"])
            nodes = l1_group(stack, scaling_config={"minSize": 1, "desiredSize": 2, "maxSize": most}, version=version)
            NodegroupUpdate(stack, "Roll", nodegroup=nodes)

        return synth(build)

    aws.install_released(V0_3)
    for version in ("1.32", "1.33"):
        aws.ok(app(version))
    scale(aws, 40)

    aws.ok(app("1.33", most=60))

    assert aws.rolls == 1
    assert sizes_of(aws) == (1, 40, 60)
    aws.install_released(V0_2)
    assert "ScalingConfig: unknown property" in aws.rolled_back(app("1.33"), "other")


def test_leaving_as_check_advises_keeps_the_size(aws):
    for sizes in ((1, 3, 20), (1, 3, 30)):
        aws.ok(adopted(sizes))
    scale(aws, 14)
    assert rules(group(sizes=(1, 3, 30)), adopted((1, 3, 30))) == ["W9160"]
    advised = group(sizes=(1, None, 30))
    assert rules(advised, adopted((1, 3, 30))) == []

    aws.ok(advised)

    assert sizes_of(aws) == (1, 14, 30)
