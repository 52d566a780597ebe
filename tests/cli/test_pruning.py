"""`--prune` keeps to KeepForDays, and leaves a name on the code that was last deployed."""

import json
from types import SimpleNamespace

import pytest

from cfn_rollout.sandbox.services.base import ServiceError
from support.holders import HOLDERS
from support.planning import planned, run_plan
from support.templates import job, job_resource, stack

DAY = 86400
DAYS = {"KeepForDays": 30}
DENIED = ServiceError("AccessDeniedException", "not authorized", 403)
WITHOUT_IT = stack(Topic={"Type": "AWS::SNS::Topic"})
WRONG = {"runs": 2, "instead_of": 1}


def retained(image, **retention):
    resource = job_resource(image, Retention=retention or None)
    return stack(Job={**resource, "UpdateReplacePolicy": "Retain", "DeletionPolicy": "Retain"})


def by_name(aws):
    return aws.batch.resolve("report").image


@pytest.fixture
def prune(aws, run, monkeypatch):
    for module in ("live.revision_listing", "live.revision_stacks", "cli.revisions_prune"):
        monkeypatch.setattr(f"cfn_rollout.{module}.time", SimpleNamespace(time=aws.clock.now))
    return lambda *more: run("revisions", "report", "--prune", "--yes", *more)


@pytest.mark.parametrize(
    ("template", "leave"),
    [
        (lambda image: job(image, Retention=DAYS), lambda aws: aws.ok(job("c", JobDefinitionName="new"))),
        (lambda image: job(image, Retention=DAYS), lambda aws: aws.ok(WITHOUT_IT)),
        (lambda image: job(image, Retention=DAYS), lambda aws: aws.delete()),
        (lambda image: retained(image, **DAYS), lambda aws: aws.ok(WITHOUT_IT)),
        (lambda image: retained(image, **DAYS), lambda aws: aws.delete()),
    ],
    ids=["renamed", "removed", "deleted", "retained and removed", "retained and deleted"],
)
def test_the_days_outlast_the_resource(aws, prune, template, leave):
    for image in "ab":
        aws.ok(template(image))
    aws.wait(20 * DAY)
    leave(aws)
    assert "--all overrides" in prune().output
    for days, active in ((1, [1, 2]), (10, [2]), (20, [])):
        aws.wait(days * DAY)
        prune()
        assert aws.active() == active


@pytest.mark.parametrize(("days", "options", "active"), [(30, [], []), (365, [], [1]), (365, ["--all"], [])])
def test_a_stack_that_is_no_longer_listed_went_at_least_90_days_ago(aws, prune, days, options, active):
    aws.ok(retained("a", KeepForDays=days))
    aws.delete()
    aws.wait(91 * DAY)
    prune(*options)
    assert aws.active() == active


def test_revisions_with_one_definition_go_together(aws, prune):
    for image in "aba":
        aws.ok(job(image))
    prune("--all")
    assert aws.active() == [1, 3]
    aws.ok(job("c"))
    prune()
    assert aws.active() == [4]


def test_the_last_one_and_its_copy_stay_while_another_is_held(aws, prune):
    for image in "ab":
        aws.ok(job(image))
    aws.rolled_back(job("bad"), fail_at_end=True)
    aws.ok(WITHOUT_IT)
    _, let_go = HOLDERS["job"](aws, "report:3")
    assert "last deployed definition: 2, 4." in prune("--all").output
    assert (aws.active(), by_name(aws)) == ([2, 3, 4], "b")
    let_go()
    prune()
    assert aws.active() == []


def hide_a_rollback(aws, **retention):
    """The failed revision's Delete gets nowhere."""
    aws.ok(retained("good", **retention))
    aws.fail_calls("TagResource", ServiceError("ClientException", "refused"), times=99)
    refusing = aws.network.interceptors[-1]
    aws.deploy(retained("bad", **retention), fail_at_end=True)
    aws.network.interceptors.remove(refusing)
    assert by_name(aws) == "bad"


def flags(aws, run):
    listed = json.loads(run("revisions", "report", "--json").output)
    return [
        listed[-1]["wrong_revision"],
        json.loads(run("status", "app", "--json").output)["wrong_revisions"].get("report"),
        planned(aws, retained("good", **DAYS))["job_definitions"]["report"]["wrong_revision"],
    ]


def test_a_hidden_rollback_is_flagged_and_mended(aws, run, prune):
    hide_a_rollback(aws, **DAYS)
    assert flags(aws, run) == [WRONG] * 3
    for result in (run("revisions", "report"), run("status", "app"), run_plan(aws, retained("good", **DAYS))):
        assert "run revision 2, and not the stack's revision 1" in " ".join(result.output.split())
    assert prune().exit_code == 0
    assert (aws.active(), by_name(aws)) == ([1, 2, 3], "good")
    assert flags(aws, run) == [None] * 3
    assert "Nothing to prune" in prune().output
    aws.ok(retained("next", **DAYS))
    assert by_name(aws) == "next"


@pytest.mark.parametrize("behaviour", [{"rollback_obeys_deletion_policy": True}])
def test_a_rollback_that_retain_hid(aws, run, prune):
    aws.ok(retained("good", **DAYS))
    aws.rolled_back(retained("bad", **DAYS), fail_at_end=True)
    assert flags(aws, run) == [WRONG] * 3
    prune()
    assert (aws.active(), by_name(aws)) == ([1, 2, 3], "good")


def test_a_failed_revision_that_is_due_needs_no_copy(aws, prune):
    hide_a_rollback(aws)
    prune()
    assert aws.active() == [1]


@pytest.mark.parametrize(("is_held", "status", "active"), [(False, 0, [1]), (True, 1, [1, 2])])
def test_without_a_copy_the_failed_revision_goes_unless_it_is_held(aws, prune, is_held, status, active):
    hide_a_rollback(aws, **DAYS)
    HOLDERS["pipe"](aws, "report:2" if is_held else "other:2")
    aws.fail_calls("RegisterJobDefinition", DENIED)
    assert (prune().exit_code, aws.active()) == (status, active)


def test_the_events_tell_which_was_the_last_of_a_deleted_stack(aws, prune):
    hide_a_rollback(aws, **DAYS)
    aws.delete()
    prune()
    assert (aws.active(), by_name(aws)) == ([1, 2, 3], "good")


def test_a_copy_is_ours_whatever_number_it_gets(aws, run, prune):
    hide_a_rollback(aws, **DAYS)
    aws.batch.deregister_job_definition({"jobDefinition": aws.register_by_hand()})
    prune()
    assert json.loads(run("revisions", "report", "--json").output)[-1]["state"].startswith("rollback copy")


def test_a_copy_does_not_cover_what_was_registered_meanwhile(aws, prune):
    def overtake(call, proceed):
        if call.operation == "RegisterJobDefinition":
            aws.register_by_hand()
        return proceed()

    hide_a_rollback(aws, **DAYS)
    aws.network.interceptors.append(overtake)
    assert (prune().exit_code, by_name(aws)) == (1, "by-hand")


def test_nothing_is_copied_without_a_yes(aws, run):
    hide_a_rollback(aws, **DAYS)
    assert "If that is refused, to retire: 2." in run("revisions", "report", "--prune", input="n\n").output
    assert aws.active() == [1, 2]


def test_a_revision_of_another_stack_or_of_an_open_deploy_is_not_wrong(aws, run, prune):
    aws.ok(retained("good", **DAYS))
    aws.ok(job("theirs"), "other")
    assert flags(aws, run) == [None] * 3
    aws.deploy(retained("bad", **DAYS), fail_at_end=True, disable_rollback=True)
    prune("--all")
    assert (aws.active(), flags(aws, run)) == ([1, 2, 3], [None] * 3)


@pytest.mark.parametrize(
    "behaviour",
    [{"rollback_obeys_deletion_policy": True, "stack_reads_lag_for": 5, "stack_events_lag_for": 5}],
    ids=["lag"],
)
def test_pruning_takes_the_name_back_from_a_cancelled_create_that_retain_hid(aws, prune):
    aws.ok(job("a"))
    aws.functions.deliveries = lambda _: [3]
    aws.deploy(stack(Job=job_resource("b"), New=retained("b")["Resources"]["Job"]), cancel_after=2)
    aws.settle()
    assert by_name(aws) == "b"
    prune()
    assert by_name(aws) == "a"
