"""Failed, cancelled and repeated deploys of a job definition."""

import pytest

from cfn_rollout.sandbox.services.functions import Crash
from support.templates import job, job_resource, stack

pytestmark = pytest.mark.parametrize(
    "behaviour",
    [
        {},
        {"reverse_update_after_new_id": True},
        {"fresh_revision_hidden_for": 5},
        {"rollback_moves_last_updated": True},
    ],
    ids=str,
)


def test_a_workflow_on_the_rolled_back_revision_goes_on_and_callers_by_name_get_the_restored_one(aws):
    aws.ok(job("good", Tags={"team": "data"}))
    aws.rolled_back(job("bad"), fail_at_end=True)
    assert aws.attributes("Job")["Revision"] == "1"
    assert aws.batch.resolve("report:2").image == "bad"
    assert aws.batch.resolve("report").image == "good"
    assert aws.active() == [1, 2, 3]
    assert aws.user_tags("report:3") == {"team": "data"}


def test_on_rollback_deregister(aws):
    aws.ok(job("good"))
    aws.rolled_back(job("bad", Retention={"OnRollback": "DEREGISTER"}), fail_at_end=True)
    assert aws.active() == [1]


def test_a_first_create_that_rolls_back_leaves_nothing(aws):
    aws.rolled_back(job(), fail_at_end=True)
    assert aws.active() == []


def test_rolled_back_revisions_do_not_push_good_ones_out(aws):
    two = {"KeepLast": 2}
    aws.ok(job("a", Retention=two))
    aws.rolled_back(job("bad", Retention=two), fail_at_end=True)
    aws.ok(job("b", Retention=two))
    assert aws.active() == [1, 2, 3, 4]
    aws.ok(job("c", Retention=two))
    assert aws.active() == [4, 5]


def test_the_same_change_can_be_deployed_after_its_rollback(aws):
    aws.ok(job("a"))
    aws.rolled_back(job("b"), fail_at_end=True)
    aws.ok(job("b"))
    assert aws.batch.resolve("report").arn == aws.attributes("Job")["JobDefinitionArn"]
    assert aws.batch.resolve("report").image == "b"


def test_tags_are_restored(aws):
    aws.ok(job(Tags={"team": "data"}))
    aws.rolled_back(job(Tags={"owner": "ml"}), fail_at_end=True)
    assert aws.active() == [1]
    assert aws.user_tags("report:1") == {"team": "data"}


def test_a_rolled_back_change_of_name(aws):
    aws.ok(job())
    aws.rolled_back(job(JobDefinitionName="renamed"), fail_at_end=True)
    assert aws.active() == [1]
    assert aws.active("renamed") == []


def test_a_rolled_back_change_of_logical_id(aws):
    aws.ok(stack(Old=job_resource("good")))
    aws.rolled_back(stack(New=job_resource("bad")), fail_at_end=True)
    assert aws.active() == [1, 2, 3]
    assert aws.batch.resolve("report").image == "good"


@pytest.mark.parametrize("error", [None, Crash()], ids=["lost reply", "crash"])
def test_a_register_whose_result_is_lost_is_found_again(aws, error):
    aws.ok(job("a"))
    aws.fail_calls("RegisterJobDefinition", error, after=True)
    aws.ok(job("b"))
    assert aws.active() == [1, 2]
    assert aws.attributes("Job")["Revision"] == "2"


@pytest.mark.parametrize("delay", [0.05, 1, 30])
def test_duplicate_deliveries_make_one_revision(aws, delay):
    aws.functions.deliveries = lambda _: [0.05, delay]
    for image in "ab":
        aws.ok(job(image))
    aws.settle()
    assert [revision.image for revision in aws.batch.active("report")] == ["a", "b"]


def test_of_two_deliveries_that_both_register_the_lowest_wins(aws):
    rivals = []

    def race(call, proceed):
        if call.operation == "RegisterJobDefinition" and not rivals:
            rivals.append(call)
            aws.functions.invoke_now(*aws.functions.running[-1])
        return proceed()

    aws.network.interceptors.append(race)
    aws.ok(job())
    aws.settle()
    assert len(aws.batch.revisions["report"]) == 2
    assert aws.active() == [1]
    assert {answer["Data"]["Revision"] for answer in aws.answers("Job")} == {"1"}


@pytest.mark.parametrize("first", [[], ["a"]], ids=["create", "update"])
def test_what_a_failed_operation_registered_but_never_reported_is_deregistered(aws, first):
    for image in first:
        aws.ok(job(image))
    aws.fail_calls("RegisterJobDefinition", Crash(), after=True)
    aws.rolled_back(job("b"), cancel_after=20)
    aws.settle()
    assert [revision.image for revision in aws.batch.active("report")] == first


@pytest.mark.parametrize("delay", [3, 6, 10, 100])
def test_a_delete_that_overtakes_its_create_leaves_nothing(aws, delay):
    aws.functions.deliveries = lambda event: [delay if event["RequestType"] == "Create" else 0.05]
    aws.rolled_back(job(), cancel_after=2)
    aws.settle()
    assert aws.active() == []


@pytest.mark.parametrize("delay", [2, 3, 4])
def test_a_duplicate_update_that_arrives_in_the_rollback_spares_what_was_handed_out(aws, delay):
    aws.ok(job("good"))
    aws.functions.deliveries = lambda _: [0.05, delay]
    aws.rolled_back(job("bad"), fail_at_end=True)
    aws.settle()
    assert [revision.image for revision in aws.batch.active("report")] == ["good", "bad", "good"]
