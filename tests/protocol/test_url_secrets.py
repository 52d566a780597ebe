"""Read-only rights reveal no response URL, and keeping it secret costs no verdict."""

import json
import math

import pytest
from botocore.exceptions import ConnectTimeoutError

import cfn_rollout_cdk
from cfn_rollout.runtime.protocol import url_secrets
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.functions import Crash
from support.cdk import l2_group, only, synth
from support.released import V0_3
from support.templates import guarded, job, own_group, stack, update

SIGNATURE = "X-Amz-Signature"
DOWN = ServiceError("InternalServiceError", "Internal error", 500)
ROLL = update(Version="1.33")


@pytest.fixture
def group(aws):
    aws.add_group(None)


@pytest.fixture
def history(aws):
    """Each invocation runs in a new process. Returns what the waiter's history shows: each poll's input and output."""
    shown, handler = [], aws.functions.handler

    def cold(event, context):
        url_secrets._stored_here.clear()
        if "Function" not in event:
            return handler(event, context)
        shown.append(event)
        shown.append(handler(event, context))
        return shown[-1]

    aws.functions.handler = cold
    return shown


def refuse(aws, error, *, since=0, until=math.inf):
    """Secrets Manager fails in this span of seconds from now. Returns the operations that it refused."""
    began, refused = aws.clock.now(), []

    def interceptor(call, proceed):
        if call.service != "secretsmanager" or not since <= aws.clock.now() - began < until:
            return proceed()
        refused.append(call.operation)
        aws.clock.spend(3 if isinstance(error, ConnectTimeoutError) else 0)
        raise error

    aws.network.interceptors.append(interceptor)
    return refused


def statuses(aws):
    return [answer["Status"] for answer in aws.answers("Roll")]


def endings(aws):
    aws.settle()
    return [each.status for each in aws.step_functions.executions.values()]


@pytest.mark.parametrize("behaviour", [{}, {"retry_reuses_request_id": True}], ids=str)
def test_no_input_history_or_log_holds_a_signature(aws, history):
    for key, fails in (("a", False), ("b", True), ("b", False)):
        template = stack(**guarded(own_group(key, count=2))["Resources"], **job(key)["Resources"])
        aws.deploy(template, fail_at_end=fails)
    assert aws.node_data()["KeyName"] == "b"
    assert aws.delete().status == "DELETE_COMPLETE"
    assert set(endings(aws)) == {"SUCCEEDED"}
    executions = [(each.input, each.output) for each in aws.step_functions.executions.values()]
    assert len(executions) >= 3
    assert SIGNATURE not in json.dumps([executions, history, aws.functions.log.getvalue()])
    assert all(
        SIGNATURE in each.pop("SecretString") and SIGNATURE not in str(each) for each in aws.calls("CreateSecret")
    )
    assert aws.secrets.stored == aws.secrets.recoverable == {}


@pytest.mark.every_poll
def test_a_poll_is_the_same_request_and_reads_the_secret_only_to_answer(aws, group, history):
    aws.ok(ROLL)
    sent, polled = Event.read(aws.custom.exchanges[0].event), Event.read(history[-2]["Request"])
    assert (polled.key, polled.signed_at) == (sent.key, sent.signed_at)
    assert len(history) > 10
    called = [call.operation for call in aws.network.calls if call.service == "secretsmanager"]
    assert called == ["CreateSecret", "GetSecretValue", "GetSecretValue", "DeleteSecret"]


def test_a_request_without_a_wait_makes_no_secret(aws):
    aws.ok(job())
    assert {call.service for call in aws.network.calls} == {"batch", "cloudformation"}


@pytest.mark.parametrize("error", [DOWN, ConnectTimeoutError(endpoint_url="sandbox")], ids=["down", "no endpoint"])
def test_without_secrets_manager_the_waiter_carries_the_url(aws, group, history, error):
    refuse(aws, error)
    aws.ok(ROLL)
    assert SIGNATURE in history[0]["Request"]["ResponseURL"]
    assert "the waiter's history shows it" in aws.functions.log.getvalue()
    assert aws.eks.rolls[0].ends - 90 < aws.custom.exchanges[0].sent + 30


@pytest.mark.parametrize(("action", "left"), [("CreateSecret", 0), ("GetSecretValue", 0), ("DeleteSecret", 1)])
def test_a_boundary_that_lacks_one_right_costs_no_answer(aws, group, history, action, left):
    aws.guard.forbidden.add(f"secretsmanager:{action}")
    aws.ok(ROLL)
    assert statuses(aws) == ["SUCCESS"]
    assert len(aws.secrets.stored) == left


def test_an_outage_at_the_end_of_a_wait_is_waited_out(aws, group, history):
    refused = refuse(aws, DOWN, since=30, until=900)
    aws.ok(ROLL)
    assert set(refused) == {"GetSecretValue"}
    assert statuses(aws) == ["SUCCESS"]
    assert SIGNATURE not in json.dumps(history)


def test_the_process_that_stored_the_url_answers_through_any_outage(aws, group):
    refused = refuse(aws, DOWN, since=30)
    aws.ok(ROLL)
    assert "GetSecretValue" in refused
    assert statuses(aws) == ["SUCCESS"]


def test_a_secret_that_shows_late_is_waited_for(aws, group, history):
    aws.secrets.read_lag = 200
    aws.ok(ROLL)
    assert aws.custom.exchanges[0].answers[0][0] > aws.custom.exchanges[0].sent + 200
    assert SIGNATURE not in json.dumps(history)


def test_a_duplicate_deletes_its_own_secret_and_no_other(aws, group, history):
    aws.functions.deliveries = lambda _: [0.05, 0.05, 45]
    aws.ok(ROLL)
    assert endings(aws) == ["SUCCEEDED"]
    assert len(aws.calls("CreateSecret")) == 3
    assert (statuses(aws), aws.secrets.stored) == (["SUCCESS"], {})


def test_a_start_whose_reply_is_lost_keeps_its_secret(aws, group, history):
    aws.fail_calls("StartExecution", times=6, after=True)
    aws.ok(ROLL)
    assert (statuses(aws), aws.secrets.stored) == (["SUCCESS"], {})


def test_a_poll_that_is_retried_after_its_secret_has_gone_ends_quietly(aws, group, history):
    aws.fail_calls("DeleteSecret", Crash(), after=True)
    aws.ok(ROLL)
    assert endings(aws) == ["SUCCEEDED"]
    assert statuses(aws) == ["SUCCESS"]
    assert aws.functions.written[-1].at < aws.custom.exchanges[0].sent + 600


def test_a_crash_before_the_waiter_starts_leaves_a_secret_for_the_schedule(aws, group, history):
    aws.fail_calls("StartExecution", Crash())
    aws.ok(ROLL)
    assert len(aws.secrets.stored) == 1
    aws.wait(4 * 86400)
    assert aws.secrets.stored == {}


def test_a_wait_that_the_last_release_began_is_answered(aws, group):
    aws.install_released(V0_3)
    deploy = aws.start(ROLL)
    aws.wait(20)
    aws.install()
    assert statuses(aws) == []
    aws.clock.env.run(deploy)
    assert statuses(aws) == ["SUCCESS"]
    assert aws.calls("GetSecretValue") == []


def test_a_python_stacks_upgrade_is_rolled_back_in_the_midst_of_a_wait(aws):
    def app(library, key):
        return synth(lambda scope: library.NodegroupUpdate(scope, "Roll", nodegroup=l2_group(scope, key)))

    released = app(V0_3.module("cfn_rollout_cdk"), "a")
    aws.guard.other_code[only(released, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_3.handler
    aws.ok(released)
    aws.eks.roll_seconds = lambda _: 600
    aws.rolled_back(app(cfn_rollout_cdk, "b"), cancel_after=200)
    assert set(endings(aws)) == {"SUCCEEDED"}
    assert (aws.rolls, aws.node_data()["KeyName"]) == (2, "a")
    # Only the cancelled request, to which nobody listens, has no answer.
    (unanswered,) = [each for each in aws.custom.exchanges if not each.answers]
    assert unanswered.stack_status == "UPDATE_IN_PROGRESS"
    aws.custom.exchanges.remove(unanswered)
    assert len(aws.secrets.stored) == 1
