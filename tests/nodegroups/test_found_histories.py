"""Random histories that found a fault, shrunk. The operator holds each step to the guarantees."""

from unittest import mock

import pytest

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.capacity import group, scale
from support.nodegroup_model.operator import Operator
from support.nodegroup_model.spec import SLOW, Spec, Trouble
from support.templates import RELEASE, links, on_template, stack


def test_a_link_added_after_a_roll_by_hand_says_what_the_group_lacks(aws):
    operator = Operator(aws, web=Spec(links=2))
    operator.deploy()
    operator.roll_by_hand("web", key="hotfix")
    operator.label_by_hand("web", tier="red")
    operator.edit("web", links=3)
    operator.deploy()
    warnings = aws.attributes("webRoll3")["Warnings"]
    assert "lacks the change of Labels.tier; the roll to launch template version 1" in warnings
    assert operator.live("web")["key"] == "hotfix"


@pytest.mark.parametrize("behaviour", [{"rollback_resolves_anew": False}])
def test_links_that_catch_up_with_a_rollback_say_what_the_group_lacks(aws):
    operator = Operator(aws, web=Spec(links=2))
    operator.deploy()
    operator.roll_by_hand("web", key="hotfix")
    operator.edit("web", key="hotfix")
    operator.deploy(Trouble(fail_at_end=True))
    operator.deploy()
    assert "lacks the roll to launch template version 1" in aws.attributes("webRoll2")["Warnings"]
    assert operator.live("web")["key"] == "hotfix"


def canary_and_dependant(aws, **canary):
    web = Spec(latest=True, has_alarm=True, bake_minutes=1, **canary)
    operator = Operator(aws, web=web, batch=Spec(canary="web", links=2))
    operator.deploy()
    operator.publish(20300202)
    operator.edit("web", triggers="February")
    return operator


@pytest.mark.parametrize("behaviour", [{}, {"rollback_resolves_anew": False}], ids=str)
@pytest.mark.parametrize("keeps_nodes", [False, True])
@pytest.mark.parametrize("guards", [0, 2])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.sampled
def test_the_old_template_does_not_promote_a_release_that_an_alarm_rejected(aws, count, guards, keeps_nodes):
    operator = canary_and_dependant(aws, links=count, guards=guards, keeps_nodes=keeps_nodes)
    assert operator.deploy(Trouble(alarm_after=60)) == "UPDATE_ROLLBACK_COMPLETE"
    operator.edit("batch", tier="green")
    operator.deploy(Trouble(alarm_after=0))
    assert operator.live("batch")["release"] == "1.32.9-20300100"


@pytest.mark.slow
def test_nor_does_it_after_a_retry_that_made_no_roll(aws):
    operator = canary_and_dependant(aws, guards=2, keeps_nodes=True)
    failed = operator.specs
    operator.deploy(Trouble(alarm_after=60))
    operator.specs = failed
    assert operator.deploy(Trouble(alarm_after=0)) == "UPDATE_ROLLBACK_COMPLETE"
    assert aws.attributes("webRoll")["ReleaseVersion"] == "1.32.9-20300100"


def test_a_rollback_that_cannot_restore_the_release_still_reports_the_record(aws):
    operator = Operator(aws, web=Spec(has_alarm=True, bake_minutes=1), batch=Spec(canary="web"))
    operator.deploy()
    operator.edit("web", latest=True)
    assert operator.deploy(Trouble(alarm_after=60)) == "UPDATE_ROLLBACK_COMPLETE"
    assert aws.attributes("webRoll")["ReleaseVersion"] == RELEASE != operator.live("web")["release"]
    assert operator.deploy() == "UPDATE_COMPLETE"
    assert operator.live("batch")["release"] == RELEASE


def test_a_bake_that_a_sibling_cut_short_is_still_owed(aws):
    def fleet(tier, other_group):
        checks = {"Alarms": ["errors"], "BakeMinutes": 5, "ServiceTimeout": 300, "Labels": {"tier": tier}}
        chain = links(3, LaunchTemplate=on_template(1 if tier == "first" else 2), **checks)
        chain["Roll2"]["DependsOn"] = ["Other"]
        return stack(**chain, **links(1, "Other", NodegroupName=other_group))

    aws.add_group()
    aws.add_group(None, nodegroupName="other")
    aws.add_template_version()
    aws.cloudwatch.alarms["errors"] = Alarm()
    aws.ok(fleet("first", "prod/other"))
    aws.deploy(fleet("second", "prod/typo"), disable_rollback=True)
    aws.cloudwatch.fire("errors")
    assert "Alarm errors is firing" in aws.rolled_back(fleet("third", "prod/other"))


def test_a_bake_that_cannot_fit_is_refused_at_once_and_holds_up_no_other_deploy(aws):
    def template(**edit):
        return stack(**Spec(bake_minutes=10, **edit).resources("web", {}))

    Operator(aws, web=Spec())
    aws.ok(template())
    assert "baking takes 10 min" in aws.rolled_back(template(key="b"))
    aws.ok(template(tier="green"))
    assert aws.rolls == 0


def test_a_duplicate_delivery_does_not_cut_a_bake_short(aws):
    aws.add_group()
    aws.add_template_version()
    aws.functions.deliveries = lambda _: [0.05, 120]
    aws.ok(stack(**links(1, LaunchTemplate=on_template(2), BakeMinutes=5)))
    assert aws.clock.now() >= aws.eks.rolls[0].ends + 300


OLD, NEW = "1.33.9-20261201", "1.33.9-20300101"


def roll_back_that_fails_late(aws, **options):
    aws.eks.roll_seconds = lambda _: 5400
    aws.ok(group(settings={"Hours": 4}, ReleaseVersion=OLD))
    scale(aws, 12)
    aws.eks.failing_rolls, aws.eks.fail_roll_after = {2: "PodEvictionFailure"}, {2: 4200}
    status = aws.deploy(group(settings={"Hours": 4}, ReleaseVersion=NEW), **options).status
    aws.settle()
    return status


@pytest.mark.parametrize("behaviour", [{}, {"rollback_resolves_anew": False}], ids=str)
def test_a_later_link_fails_with_the_roll_back_and_tries_it_again(aws):
    assert roll_back_that_fails_late(aws, fail_at_end=True) == "UPDATE_ROLLBACK_FAILED"

    assert aws.continue_rollback().status == "UPDATE_ROLLBACK_COMPLETE"

    aws.settle()
    assert ({node.release for node in aws.eks.nodes("prod/web")}, aws.rolls) == ({OLD}, 3)


@pytest.mark.parametrize("behaviour", [{"rollback_resolves_anew": False}], ids=str)
@pytest.mark.slow
def test_skipping_that_link_leaves_the_nodes(aws):
    roll_back_that_fails_late(aws, fail_at_end=True)

    assert aws.continue_rollback(skip=["NodesRolloutLink2"]).status == "UPDATE_ROLLBACK_COMPLETE"
    assert aws.rolls == 2


def test_a_roll_back_that_fails_after_its_stack_is_named_with_the_way_to_finish_it(aws, run):
    assert roll_back_that_fails_late(aws, cancel_after=600) == "UPDATE_ROLLBACK_COMPLETE"
    with mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now):
        assert "deploy a new value of Triggers" in " ".join(run("status", "app").output.split())

    aws.ok(group(settings={"Hours": 4}, ReleaseVersion=OLD, Labels={"tier": "green"}))

    warnings = aws.attributes("NodesRollout")["Warnings"]
    assert f"nodes still run {NEW}. To finish it" in warnings
    assert "Pin that one" not in warnings
    aws.ok(group(settings={"Hours": 4, "Triggers": "again"}, ReleaseVersion=OLD, Labels={"tier": "green"}))
    assert {node.release for node in aws.eks.nodes("prod/web")} == {OLD}


@pytest.mark.parametrize(
    "change", [{"InstanceTypes": ["m6i.large", "m5.large"]}, {"CapacityType": "ON_DEMAND"}], ids=str
)
def test_a_replacement_that_says_nothing_new_is_born_on_todays_versions(aws, change):
    def template(version, **more):
        return group(
            None, settings={"Hours": 1}, Version=version, **{"InstanceTypes": ["m5.large", "m6i.large"], **more}
        )

    for version in ("1.32", "1.33"):
        aws.eks.upgrade_cluster("prod", version, 0)
        aws.ok(template(version))

    aws.ok(template("1.33", **change))

    assert (aws.rolls, len(aws.eks.every_group_made)) == (1, 2)


def test_a_retry_after_a_failed_lone_rollback_is_undone_whole(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec())
    operator.deploy()
    operator.edit("web", key="c")
    operator.deploy(Trouble(failing_roll=2), disable_rollback=True)
    operator.deploy(disable_rollback=True)

    assert operator.roll_back() == "UPDATE_ROLLBACK_COMPLETE"
    assert operator.live("web")["key"] == "a"


def test_a_lone_roll_back_that_outlasts_its_link_says_so_and_the_next_deploy_works(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec(links=1))
    operator.deploy()
    operator.edit("web", key="c")
    assert operator.deploy(Trouble(failing_roll=2), disable_rollback=True) == "UPDATE_FAILED"
    assert operator.roll_back() == "UPDATE_ROLLBACK_COMPLETE"
    assert any("did not wait" in event.note for event in aws.stack().events)
    operator.edit("web", key="c")
    assert operator.deploy() == "UPDATE_COMPLETE"


def test_nodes_that_an_autoscaler_starts_on_a_failed_roll_are_rolled_back(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec(links=5))
    operator.deploy()
    scale(aws, 1, operator.specs["web"].name("web"))
    operator.moves = [(130, 15)]
    operator.edit("web", key="b")
    assert operator.deploy(Trouble(failing_roll=1)) == "UPDATE_ROLLBACK_COMPLETE"
    assert {node.template_version for node in aws.eks.nodes(operator.specs["web"].reference("web"))} == {"1"}


@pytest.mark.parametrize("behaviour", [{"rollback_resolves_anew": False, "rollback_calls_unreached": True}], ids=str)
def test_a_continued_rollback_tries_again_though_the_first_link_is_called_anew(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec(links=2, guards=2))
    operator.deploy()
    operator.edit("web", key="b")
    assert operator.deploy(Trouble(fail_at_end=True, failing_roll=2)) == "UPDATE_ROLLBACK_COMPLETE"
    assert operator.live("web")["key"] == "a"


@pytest.mark.parametrize(
    "behaviour", [{"attributes_go_back": False, "reverse_update_after_new_id": False}], ids=["stale"]
)
def test_a_group_that_reads_its_baselines_ref_does_not_roll_after_a_rename_was_rolled_back(aws):
    operator = Operator(aws, web=Spec(is_native=True, guards=1))
    operator.deploy()
    operator.edit("web", minor="1.33", patch=20300101)
    operator.deploy()
    operator.edit("web", renaming=1)
    assert operator.deploy(Trouble(cancel_after=40)) == "UPDATE_ROLLBACK_COMPLETE"
    operator.edit("web", tier="green")
    operator.deploy()
    assert operator.live("web")["release"] == "1.33.9-20300101"


@pytest.mark.parametrize("behaviour", [{"failed_resource_rolls_back": False, "stack_reads_lag_for": 5}], ids=["lag"])
def test_a_roll_back_that_fails_like_its_roll_warns_and_completes(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec(links=2, guards=2))
    operator.deploy()
    operator.edit("web", key="c")
    assert operator.deploy(Trouble(failing_roll=1), disable_rollback=True) == "UPDATE_FAILED"
    assert operator.roll_back(Trouble(failing_roll=1, roll_fails_early=True)) == "UPDATE_ROLLBACK_COMPLETE"
    assert "The roll back failed too" in aws.attributes("webRoll")["Warnings"]
