"""Guarantee 13: what restores a drained group, and what does not."""

import pytest

from support.capacity import group, in_service, scale, sizes_of
from support.released import V0_3
from support.templates import resource

WHOLE, DRAINED = ((1, 12, 20), False), ((0, 0, 1), True)


def nodes(name, sizes=(1, 3, 20), logical_id=None, **settings):
    return group(name, logical_id=logical_id or name.title(), sizes=sizes, at_once=6, settings={"Hours": 1, **settings})


def together(*templates):
    resources = {name: body for each in templates for name, body in each["Resources"].items()}
    return {"Transform": "CfnRollout", "Resources": resources}


def state(aws, name="blue"):
    return sizes_of(aws, name), bool(aws.eks.group(f"prod/{name}").values.get("taints"))


BLUE, GREEN = nodes("blue"), nodes("green", Replaces="blue")


@pytest.fixture
def blue(aws):
    aws.ok(BLUE)
    return scale(aws, 12, "blue")


@pytest.fixture
def on_green(aws, blue):
    aws.ok(together(BLUE, GREEN))
    assert state(aws) == DRAINED
    return blue


@pytest.mark.parametrize("behaviour", [{}, {"removed_resource_is_shown": False}], ids=str)
@pytest.mark.parametrize("later", [(), ("replaced",), ("renamed",), ("drained into a third",)], ids=str)
@pytest.mark.sampled
def test_deleting_the_target_restores_its_source_first(aws, on_green, later):
    changed = {
        "replaced": [nodes("green2", logical_id="Green", Replaces="blue")],
        "renamed": [nodes("teal", Replaces="green")],
        "drained into a third": [GREEN, nodes("teal", Replaces="green")],
    }
    for each in later:
        aws.ok(together(BLUE, *changed[each]))
        assert state(aws) == DRAINED

    aws.ok(BLUE)

    assert (state(aws), min(in_service(aws, on_green))) == (WHOLE, 12)


@pytest.mark.parametrize("behaviour", [{}, {"removed_resource_is_shown": False}], ids=str)
def test_so_does_a_condition_that_turns_false(aws, blue):
    def template(wanted):
        made = together(BLUE, GREEN)
        made["Resources"]["Green"] = {**made["Resources"]["Green"], "Condition": "HasGreen"}
        return {**made, "Conditions": {"HasGreen": {"Fn::Equals": [wanted, "yes"]}}}

    for wanted in ("yes", "no"):
        aws.ok(template(wanted))

    assert (state(aws), min(in_service(aws, blue))) == (WHOLE, 12)


def test_hours_triggers_labels_and_leaving_restore_nothing(aws, on_green):
    updates = len(aws.eks.updates)

    for settings in ({"Hours": 3}, {"Hours": 1, "Triggers": "again"}):
        aws.rolled_back(
            together(nodes("blue", **settings), nodes("green", Replaces="blue", **settings)), fail_at_end=True
        )
        aws.ok(together(nodes("blue", **settings), nodes("green", Replaces="blue", **settings)))
    aws.ok(together(BLUE, group("green", logical_id="Green", at_once=6)))

    assert (state(aws), state(aws, "green"), len(aws.eks.updates)) == (DRAINED, WHOLE, updates)


def test_a_retained_target_restores_nothing(aws, on_green):
    retained = together(BLUE, GREEN)
    retained["Resources"]["Green"] = {**retained["Resources"]["Green"], "DeletionPolicy": "Retain"}
    aws.ok(retained)

    aws.ok(BLUE)

    assert (state(aws), state(aws, "green")) == (DRAINED, WHOLE)


@pytest.mark.parametrize("fails", [False, True])
def test_a_size_edit_restores_a_drained_group(aws, on_green, fails):
    aws.deploy(together(nodes("blue", (2, 3, 30)), GREEN), fail_at_end=fails)

    assert state(aws) == (WHOLE if fails else ((2, 12, 30), False))


def test_a_second_target_is_refused_before_it_is_made(aws, on_green):
    assert "prod/blue is drained into green already" in aws.rolled_back(
        together(BLUE, nodes("green"), nodes("teal", Replaces="blue"))
    )

    assert "prod/teal" not in aws.eks.every_group_made
    assert state(aws) == DRAINED


@pytest.mark.parametrize("behaviour", [{}, {"reverse_update_after_new_id": True}], ids=str)
@pytest.mark.parametrize("skips", [False, True], ids=["continued", "skipped"])
@pytest.mark.sampled
def test_a_rollback_stops_if_the_old_nodes_cannot_return(aws, blue, skips):
    aws.ok(nodes("blue", Hours=3))
    aws.later(600, lambda: aws.eks.launch_limits.update({"prod/blue": 0}))

    stack = aws.deploy(nodes("next", logical_id="Blue", Hours=3), fail_at_end=True)

    assert (stack.status, len(aws.eks.nodes("prod/next"))) == ("UPDATE_ROLLBACK_FAILED", 12)
    assert aws.failures()[-1].endswith("--resources-to-skip BlueRolloutGuard1.")
    began = aws.clock.now()
    if not skips:
        aws.eks.launch_limits.clear()
    assert aws.continue_rollback(skip=["BlueRolloutGuard1"] * skips).status == "UPDATE_ROLLBACK_COMPLETE"
    assert (state(aws), aws.eks.group_names) == (WHOLE, ["prod/blue"])
    assert aws.clock.now() < began + 600 if skips else min(in_service(aws, blue)) == 12


@pytest.mark.slow
def test_a_new_group_with_replaces_is_held_while_its_source_comes_back(aws, blue):
    aws.later(600, lambda: aws.eks.launch_limits.update({"prod/blue": 0}))
    aws.later(2 * 3600, aws.eks.launch_limits.clear)

    aws.deploy(together(BLUE, GREEN), fail_at_end=True)

    assert (aws.stack().status, state(aws), min(in_service(aws, blue))) == ("UPDATE_ROLLBACK_COMPLETE", WHOLE, 12)


@pytest.fixture
def outside(aws):
    for name in ("blue", "grey"):
        aws.add_group(None, nodegroupName=name, scalingConfig={"minSize": 1, "maxSize": 20, "desiredSize": 12})
    aws.ok({"Resources": {"Topic": resource("AWS::SNS::Topic")}})


@pytest.mark.usefixtures("outside")
@pytest.mark.parametrize("is_finished", [False, True])
def test_deleting_the_stack_restores_only_an_unfinished_drain(aws, is_finished):
    aws.eks.failing_configs = {} if is_finished else {4: "InternalFailure"}
    aws.deploy(GREEN, disable_rollback=True)

    assert aws.delete().status == "DELETE_COMPLETE"

    aws.settle()
    assert state(aws) == (DRAINED if is_finished else WHOLE)


@pytest.mark.usefixtures("outside")
def test_a_retry_that_names_another_source_restores_the_first(aws):
    aws.deploy(nodes("green", (1, 3, 40), Replaces="blue"), disable_rollback=True, fail_at_end=True)

    aws.ok(nodes("green", (1, 3, 40), Replaces="grey"), disable_rollback=True)

    assert (state(aws), state(aws, "grey")) == (WHOLE, DRAINED)


@pytest.mark.parametrize("then", ["revert", "swap back"])
def test_a_group_that_the_last_release_drained_comes_back(aws, then):
    aws.install_released(V0_3)
    aws.ok(V0_3.expand(BLUE))
    since = scale(aws, 12, "blue")
    aws.ok(V0_3.expand(together(BLUE, GREEN)))
    aws.install()

    aws.ok(BLUE if then == "revert" else together(nodes("blue", Replaces="green"), GREEN))

    assert (state(aws), min(in_service(aws, since))) == (WHOLE, 12)


@pytest.mark.parametrize("fails", [False, True], ids=["forward", "rolled back"])
@pytest.mark.parametrize("seconds", [200, 260, 420, 800, 1000])
def test_the_provider_is_upgraded_in_the_midst_of_a_drain(aws, seconds, fails):
    aws.install_released(V0_3)
    aws.ok(V0_3.expand(BLUE))
    since = scale(aws, 12, "blue")
    deploy = aws.start(V0_3.expand(nodes("next", logical_id="Blue", OnReplacement="DRAIN")), fail_at_end=fails)
    aws.wait(seconds)

    aws.install()
    aws.clock.env.run(deploy)

    assert (state(aws, "blue" if fails else "next"), min(in_service(aws, since))) == (WHOLE, 12)


@pytest.mark.parametrize("its_nodes", [0, 4])
def test_a_retry_that_makes_the_source_a_third_groups_target_gives_it_its_own_nodes_back(aws, blue, its_nodes):
    third = nodes("third", sizes=(0, 0, 20))
    aws.ok(together(BLUE, third))
    scale(aws, its_nodes, "third")
    since = aws.clock.now()
    assert aws.deploy(together(BLUE, third, GREEN), fail_at_end=True, disable_rollback=True).status == "UPDATE_FAILED"
    assert state(aws) == DRAINED

    retry = aws.deploy(together(nodes("blue", Replaces="third"), third), disable_rollback=True)

    assert retry.status == "UPDATE_COMPLETE"
    assert (state(aws), min(in_service(aws, since))) == (((1, 12 + its_nodes, 20), False), 12 + its_nodes)
