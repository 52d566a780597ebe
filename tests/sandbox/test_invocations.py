"""How Lambda and Step Functions call the function: throttling, time limits and retry rules."""

import json
import time
from itertools import pairwise

import pytest

from cfn_rollout.deploy import template, waiter
from cfn_rollout.sandbox.services.functions import Throttled
from support.templates import resource, stack


@pytest.fixture
def runs(box):
    """When the function ran. It raises if its payload says so."""
    began, times = box.clock.now(), []

    def handler(event, _context):
        times.append(round(time.time() - began))
        if event.get("Raise"):
            raise RuntimeError
        return {"Done": True}

    box.functions.handler = handler
    return times


def execute(box, retriers=None, **payload):
    """Runs a deployed waiter to its end. With `retriers` it has those rules, and catches nothing."""
    definition = waiter.definition("aws")
    if retriers is not None:
        definition["States"]["Poll"] |= {"Retry": retriers, "Catch": []}
    machine = resource("AWS::StepFunctions::StateMachine", DefinitionString=json.dumps(definition))
    machine_arn = box.deploy(stack(Waiter=machine)).resources["Waiter"].physical_id
    request = {"stateMachineArn": machine_arn, "name": "run", "input": json.dumps({"Function": "f", **payload})}
    box.step_functions.start_execution(request)
    box.settle()
    return box.step_functions.executions["run"].status


def test_a_throttled_function_does_not_run(box, runs):
    box.functions.throttle(10)
    assert isinstance(box.functions.invoke_now("f", {})[0], Throttled)
    box.wait(10)
    assert box.functions.invoke_now("f", {})[0] == {"Done": True}
    assert runs == [10]


def test_throttling_uses_up_none_of_an_events_two_retries(box, runs):
    box.functions.throttle(600)
    box.functions.invoke_async("f", {"Raise": True})
    box.settle()
    assert 600 <= runs[0] <= 900
    assert [later - earlier for earlier, later in pairwise(runs)] == [60, 120]


def test_a_function_is_killed_at_its_timeout(box):
    box.functions.handler = lambda *_: time.sleep(template.TIMEOUT + 100)
    began = box.clock.now()
    error, ended = box.functions.invoke_now("f", {})
    assert str(error) == "Sandbox.Timedout"
    assert ended - began == template.TIMEOUT


def test_retries_back_off_up_to_the_longest_delay(box, runs):
    rule = {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 10, "BackoffRate": 3, "MaxDelaySeconds": 100}
    assert execute(box, [{**rule, "MaxAttempts": 4}], Raise=True) == "FAILED"
    assert [later - earlier for earlier, later in pairwise(runs)] == pytest.approx([10, 30, 90, 100], abs=1)


@pytest.mark.parametrize(("error", "tries"), [("RuntimeError", 2), ("OtherError", 4)])
def test_only_the_first_matching_retrier_counts(box, runs, error, tries):
    execute(box, [{"ErrorEquals": [error], "MaxAttempts": 1}, {"ErrorEquals": ["States.ALL"]}], Raise=True)
    assert len(runs) == tries


def test_an_execution_times_out_between_retries(box, runs):
    rule = {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 3000}
    assert execute(box, [rule], Raise=True) == "TIMED_OUT"
    assert len(runs) == 2


def test_the_real_waiter_outlasts_an_hour_of_throttling(box, runs):
    box.functions.throttle(3600)
    assert execute(box) == "SUCCEEDED"
    assert runs == pytest.approx([3605], abs=6)
