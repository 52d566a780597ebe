"""Where AWS is reported to differ from the sandbox's defaults."""

from dataclasses import replace

import pytest

from cfn_rollout.runtime.protocol.history import Attempt, StackEvent
from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.canary import A, Fleet, fleet
from support.planning import planned
from support.templates import MIME, job, on_template, resource, update
from support.yardstick import Design, through_constructs, through_transform

KEEPS_ATTRIBUTES = pytest.mark.parametrize("behaviour", [{"attributes_go_back": False}])


@KEEPS_ATTRIBUTES
@pytest.mark.parametrize("adopt", [through_transform, through_constructs], ids=["transform", "constructs"])
@pytest.mark.slow
def test_a_group_whose_replacement_was_rolled_back_can_change_a_label(aws, adopt):
    design = Design(version="1.32")
    aws.ok(adopt(design))
    aws.rolled_back(adopt(replace(design, name="web-2", version="1.33")), fail_at_end=True)

    aws.ok(adopt(design))
    aws.ok(adopt(replace(design, tier="green")))

    assert (aws.live["labels"], aws.live["version"], aws.rolls) == ({"tier": "green"}, "1.32", 0)


@KEEPS_ATTRIBUTES
def test_followers_do_not_get_the_release_of_a_canary_that_was_rolled_back(aws):
    nodes = Fleet(aws)
    aws.rolled_back(fleet(canary={"NodegroupName": "canary-2"}), fail_at_end=True)

    aws.ok(fleet())

    assert nodes.releases == [A, A, A]


@KEEPS_ATTRIBUTES
def test_plan_finds_a_failed_revision_that_getatt_still_gives(aws):
    def template(image, **more):
        found = job(image, **more)
        found["Resources"]["Used"] = resource(
            "AWS::SSM::Parameter", Type="String", Value={"Fn::GetAtt": ["Job", "Revision"]}
        )
        return found

    aws.ok(template("a"))
    aws.rolled_back(template("b"), fail_at_end=True)
    assert "a new ServiceTimeout" in planned(aws, template("a"))["warnings"][0]

    aws.ok(advised := template("a", ServiceTimeout=3599))

    assert aws.stack().resources["Used"].properties["Value"] == "1"
    assert planned(aws, advised)["warnings"] == []


@pytest.mark.parametrize("behaviour", [{"stack_events_lag_for": 4}])
@pytest.mark.parametrize("disable_rollback", [False, True])
def test_late_stack_events_do_not_make_an_update_a_reverse_one(aws, disable_rollback):
    for image in "abc":
        aws.ok(job(image), disable_rollback=disable_rollback)
        aws.wait(10)

    assert aws.active() == [1, 2, 3]


@pytest.mark.parametrize("behaviour", [{"stack_events_lag_for": 4}])
def test_nor_a_lone_reverse_update_a_forward_one(aws):
    aws.ok(job("a"))
    aws.wait(10)

    aws.deploy(job("b", Typo=1), disable_rollback=True)

    assert aws.active() == [1]
    assert aws.log_lines()[-1]["status"] == "SUCCESS"


def test_an_operation_that_ended_just_before_is_not_taken_for_this_one():
    attempt = Attempt([StackEvent(101.0, "UPDATE_IN_PROGRESS")], after=100.5)

    assert [attempt.began_by(str(each)) for each in (99_500, 100_800, 101_000)] == [False, True, True]


def test_deploys_in_quick_succession_retire_nothing_early(aws):
    """As on ministack, which has no pauses."""
    sleep = aws.clock.sleep
    aws.clock.sleep = lambda seconds: sleep(0.01 if seconds in (1, 2) else seconds)

    for image in "abcd":
        aws.ok(job(image, Retention={"KeepLast": 3}))

    assert aws.active() == [2, 3, 4]


def with_user_data(text):
    template = through_transform(Design())
    data = template["Resources"]["Template"]["Properties"]["LaunchTemplateData"]
    data["UserData"] = {"Fn::Base64": MIME.replace("hello", text)}
    return template


def test_plan_sees_through_the_question_marks_of_gettemplate(aws):
    aws.ok(with_user_data("héllo"))

    assert planned(aws, with_user_data("héllo"))["verdict"] == "No nodes will roll."
    assert planned(aws, with_user_data("hèllo"))["nodegroups"]["prod/web"]["verdict"] == "will roll"


@pytest.mark.parametrize("behaviour", [{"takes_log_alarm_type": False}])
def test_a_region_without_log_alarms(aws):
    aws.add_group()
    aws.cloudwatch.alarms["errors"] = Alarm()

    aws.ok(update(LaunchTemplate=on_template(aws.add_template_version()), Alarms=["errors"]))

    assert aws.rolls == 1
