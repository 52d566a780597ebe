"""AWS lags, throttles or is down for a while. Each deploy must still end as it would have on a good day."""

import math
import random

import pytest
from botocore.exceptions import ReadTimeoutError

from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.functions import Crash
from support.account import THROTTLE, Account
from support.iam import CANNOT_LAUNCH
from support.templates import TEMPLATE_ID, guarded, job, on_template, own_group, stack, update

DOWN = ServiceError("InternalFailure", "Internal error", 500)
DENIED = ServiceError("AccessDeniedException", "Not authorized", 403)
NOT_LAUNCHABLE = ServiceError("InvalidRequestException", CANNOT_LAUNCH)


def outage(aws, is_hit, error, seconds):
    """Refuses the calls that `is_hit` picks, for `seconds` from the first of them. Returns when it refused each."""
    refused = []

    def interceptor(call, proceed):
        if not is_hit(call) or (refused and aws.clock.now() > refused[0] + seconds):
            return proceed()
        refused.append(aws.clock.now())
        raise error

    aws.network.interceptors.append(interceptor)
    return refused


def calls_to(operation):
    return lambda call: call.operation == operation


def statuses(aws, logical_id="Roll"):
    return [answer["Status"] for answer in aws.answers(logical_id)]


@pytest.fixture
def group(aws):
    aws.add_group()
    aws.add_template_version()


def roll(count=1, **more):
    return update(count, LaunchTemplate=on_template(2), **more)


def story(aws):
    """A Create, an Update, a rollback and a Delete of every type. Yields what each leaves behind."""
    aws.eks.roll_seconds = lambda _: 20
    for name, fails in (("a", False), ("b", False), ("c", True)):
        template = stack(**guarded(own_group(name, count=2))["Resources"], **job(name)["Resources"])
        status = aws.deploy(template, fail_at_end=fails).status
        images = [each.image for each in aws.batch.active("report")]
        yield {"status": status, "rolls": aws.rolls, "nodes": aws.node_data()["KeyName"], "images": images}
    yield {"status": aws.delete().status, "revisions": aws.active()}


@pytest.fixture(scope="module")
def clean_run():
    with Account() as aws:
        states = list(story(aws))
    assert states[2]["status"] == "UPDATE_ROLLBACK_COMPLETE"
    assert states[2]["nodes"] == "b"
    assert states[3] == {"status": "DELETE_COMPLETE", "revisions": []}
    return states


@pytest.mark.parametrize("behaviour", [{}, {"rollback_moves_last_updated": True}], ids=str)
@pytest.mark.parametrize("replies", [pytest.param(1, marks=pytest.mark.long), 3])
def test_stale_replies_to_every_request_change_nothing(clean_run, aws, replies):
    def deliver(_event):
        aws.cloudformation.stale_replies = replies
        return [0.05]

    aws.functions.deliveries = deliver
    assert list(story(aws)) == clean_run


@pytest.mark.parametrize(
    "behaviour",
    [
        {"stack_reads_lag_for": 5},
        {"stack_reads_lag_for": 30, "rollback_moves_last_updated": True},
    ],
    ids=str,
)
@pytest.mark.slow
def test_lagging_stack_reads_change_nothing(clean_run, aws):
    assert list(story(aws)) == clean_run


@pytest.mark.parametrize("deliveries", [[0.05], [0.05, 5], [0.05, 45]], ids=["once", "twice", "again later"])
@pytest.mark.parametrize("error", [DOWN, DENIED], ids=["down", "not yet allowed"])
def test_start_execution_is_waited_for(aws, group, error, deliveries):
    aws.functions.deliveries = lambda _: deliveries
    refused = outage(aws, calls_to("StartExecution"), error, seconds=30)
    aws.ok(roll())
    aws.settle()
    assert len(refused) > 5
    assert statuses(aws) == ["SUCCESS"]
    assert aws.rolls == 1


@pytest.mark.parametrize("error", [DOWN, DENIED], ids=["down", "denied"])
def test_a_duplicate_that_cannot_reach_the_waiter_does_not_fail_a_running_roll(aws, group, error):
    aws.eks.roll_seconds = lambda _: 900
    aws.functions.deliveries = lambda _: [0.05, 60]
    refused = outage(aws, lambda call: call.operation == "StartExecution" and aws.rolls, error, seconds=30)
    aws.ok(roll())
    assert refused
    assert statuses(aws) == ["SUCCESS"]


@pytest.mark.parametrize("after", [0, 30], ids=["before the request", "during the roll"])
@pytest.mark.every_poll
def test_a_roll_is_followed_through_nine_minutes_of_lambda_throttling(aws, group, after):
    began = aws.clock.now()
    aws.later(after, lambda: aws.functions.throttle(9 * 60))
    aws.ok(roll())
    assert aws.clock.now() - began > 9 * 60
    assert aws.attributes("Roll")["LaunchTemplateVersion"] == "2"
    assert aws.rolls == 1


@pytest.mark.slow
def test_a_rollback_gets_through_700_past_updates_while_eks_throttles(aws):
    aws.ok(own_group("a"))
    for number in range(700):
        aws.configure_by_hand(labels={"addOrUpdateLabels": {"n": str(number)}})
    draw, refused = random.Random(1), []

    def throttle(call, proceed):
        if call.service == "eks" and draw.random() < 0.4:
            refused.append(call)
            raise THROTTLE
        return proceed()

    aws.network.interceptors.append(throttle)
    assert aws.rolled_back(own_group("b"), fail_at_end=True) == ""
    assert len(refused) > 400
    assert aws.rolls == 2
    assert aws.node_data()["KeyName"] == "a"


@pytest.mark.parametrize("behaviour", [{"list_updates_needs_cluster_arn": each} for each in (True, False)], ids=str)
def test_list_updates_is_allowed_whichever_arn_is_checked(aws):
    aws.install(ClusterNames="prod")
    aws.ok(own_group("a"))
    assert aws.rolled_back(own_group("b"), fail_at_end=True) == ""
    assert "eks:ListUpdates" in aws.guard.used
    assert aws.node_data()["KeyName"] == "a"


def test_a_right_to_launch_that_arrives_late_is_waited_for(aws, group):
    refused = outage(aws, calls_to("UpdateNodegroupVersion"), NOT_LAUNCHABLE, seconds=20)
    aws.ok(roll())
    assert refused
    assert aws.rolls == 1


def test_a_right_to_launch_that_never_arrives_is_reported_as_a_denial(aws, group):
    aws.guard.forbidden.add("ec2:RunInstances")
    reason = aws.rolled_back(roll())
    assert CANNOT_LAUNCH in reason
    assert "Allow this in the provider's role" in reason
    assert aws.rolls == 0


@pytest.mark.parametrize(
    ("error", "minutes"),
    [(DOWN, 25), (THROTTLE, 25), (ReadTimeoutError(endpoint_url="sandbox"), 25), (DENIED, 8), (Crash(), 8)],
    ids=["down", "throttled", "no reply", "denied", "crash"],
)
@pytest.mark.parametrize(
    "lasts", [pytest.param(120, marks=pytest.mark.long), 1800], ids=["the roll ends meanwhile", "the roll outlasts it"]
)
@pytest.mark.every_poll
def test_no_passing_error_ends_the_watch_over_a_healthy_roll(aws, group, error, minutes, lasts):
    aws.eks.roll_seconds = lambda _: lasts
    refused = outage(aws, lambda _: aws.rolls, error, minutes * 60)
    aws.ok(roll())
    assert refused[-1] - refused[0] > (minutes - 1) * 60
    assert aws.attributes("Roll")["LaunchTemplateVersion"] == "2"
    assert aws.rolls == 1


def test_a_waiter_that_never_starts_still_ends_in_an_answer(aws, group):
    aws.eks.roll_seconds = lambda _: 3000
    aws.roll_by_hand(launchTemplate={"id": TEMPLATE_ID, "version": "2"})
    refused = outage(aws, calls_to("StartExecution"), DOWN, math.inf)
    assert "The waiter could not be started" in aws.rolled_back(roll())
    assert refused[-1] - refused[0] > 15 * 60
    assert statuses(aws) == ["FAILED", "SUCCESS"]


@pytest.mark.parametrize("service", ["eks", "cloudformation", "states"])
@pytest.mark.every_poll
def test_an_outage_across_the_end_of_a_link_does_not_end_the_watch(aws, group, service):
    aws.eks.roll_seconds = lambda _: 1500
    handover = aws.clock.now() + 1100
    refused = outage(aws, lambda call: call.service == service and aws.clock.now() > handover, DOWN, 15 * 60)
    aws.ok(roll(2, ServiceTimeout=1200))
    assert refused
    assert aws.attributes("Roll2")["LaunchTemplateVersion"] == "2"
    assert aws.rolls == 1
