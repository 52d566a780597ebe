"""The agent's own limits, and what is said when it has no answer."""

import json
from http import HTTPStatus

import boto3
import pytest

from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.agent.objects import Pod
from cfn_rollout.runtime.agent.questions import FORMAT_KEY, CheckHealth, Evict, Survey
from cfn_rollout.runtime.nodegroup.aws.agent import Agent
from cfn_rollout.sandbox.kubernetes.api import status_reply
from cfn_rollout.sandbox.services.base import ServiceError
from support import pods
from support.capacity import group
from support.pods import budget, deployment

SECRET = "hunter2"
EVICT_ALL = Evict("web", CheckHealth("other"), 1, 9, "", "z", 9e9, True, False, 0)


def web(release="1.33.9-20261201"):
    return group(settings={"Hours": 1, "WatchPods": True, "ReleaseVersion": release})


PATCHED = web("1.33.9-20300101")


@pytest.fixture
def cluster(aws):
    aws.ok(web())
    app = deployment("api", 5)
    app["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
    return pods.connect(aws, [app, budget("api", maxUnavailable=1)])


def ask(question):
    return Agent(boto3.client("lambda"), boto3.client("eks")).ask("prod", question)


def invoke(payload, alias="read"):
    return json.load(
        boto3.client("lambda").invoke(FunctionName=f"cfn-rollout-prod:{alias}", Payload=json.dumps(payload))["Payload"]
    )


def refuse(cluster, reply, times, applies=lambda _: True):
    replies = [reply] * times
    cluster.api.intercept = lambda request: replies.pop() if replies and applies(request) else None
    return replies


def test_it_evicts_from_no_node_that_lacks_our_taint(cluster):
    assert ask(EVICT_ALL).not_ready.untainted_nodes == 3
    assert cluster.model.endings == []


def test_the_alias_for_reading_does_not_evict(aws, cluster):
    aws.configure_by_hand(taints={"addOrUpdateTaints": [{"key": names.TAINT_KEY, "effect": "NO_SCHEDULE"}]})
    assert invoke(EVICT_ALL.request(""))["Fault"] == "wrong alias"
    assert cluster.model.endings == []
    assert invoke(EVICT_ALL.request(""), "evict")["Answer"]["evicted_at"]
    assert len(cluster.model.endings) == 1


@pytest.mark.parametrize("payload", [{FORMAT_KEY: 2, "Question": "Survey"}, {FORMAT_KEY: 1, "Question": "Proxy"}])
def test_it_answers_only_the_questions_of_its_own_format(cluster, payload):
    assert invoke(payload)["Fault"] == "other format"
    assert cluster.api.requests == []


def test_another_format_says_to_connect_again(aws, cluster):
    aws.agents.stand_in = lambda *_: {"Fault": "other format"}
    assert "another release of cfn-rollout. Run: cfn-rollout connect prod" in aws.rolled_back(PATCHED)


def test_the_schedules_call_does_nothing(cluster):
    assert (invoke({"source": "schedule"}), cluster.api.requests) == ({}, [])


def test_nothing_of_a_pods_spec_leaves_it(aws, cluster, capsys):
    reply = json.dumps(invoke(Survey("web", drained=("web",)).request("")))
    aws.ok(PATCHED)
    assert SECRET not in reply + aws.functions.log.getvalue() + "".join(capsys.readouterr())
    assert "k8s-aws-v1" not in reply + aws.functions.log.getvalue()


def test_without_its_role_the_deploy_says_how_to_apply_it(aws, cluster):
    cluster.api.grant([])
    reason = aws.rolled_back(PATCHED)
    assert "has no role in Kubernetes that allows GET /api/v1/nodes" in reason
    assert "cfn-rollout connect prod --print-rbac | kubectl apply -f -" in reason
    assert aws.rolls == 0


def test_without_an_access_entry_the_deploy_says_so(aws, cluster):
    aws.agents.connect("prod").is_known = False
    assert "is not known to Kubernetes. Run cfn-rollout connect prod" in aws.rolled_back(PATCHED)
    assert aws.rolls == 0


def test_an_endpoint_that_cannot_be_reached_is_named(aws, cluster):
    agent = aws.agents.connect("prod")
    agent.variables = {**agent.variables, names.ENDPOINT_VARIABLE: "https://gone.invalid"}
    assert "cannot reach the Kubernetes API (ConnectTimeoutError from https://gone.invalid)" in aws.rolled_back(PATCHED)
    assert aws.rolls == 0


def test_an_agent_that_is_waking_is_waited_for(aws, cluster):
    aws.fail_calls("Invoke", ServiceError("ResourceNotReadyException", "The function is inactive", 502), times=8)
    aws.ok(PATCHED)
    assert aws.rolls == 1


@pytest.mark.parametrize("times", [2, 10])
def test_a_busy_server_is_asked_again(aws, cluster, times):
    left = refuse(cluster, status_reply(HTTPStatus.TOO_MANY_REQUESTS, Retry_After="1"), times)
    aws.ok(PATCHED)
    assert (left, aws.rolls) == ([], 1)


def test_a_server_that_stays_busy_is_named(aws, cluster):
    refuse(cluster, status_reply(HTTPStatus.TOO_MANY_REQUESTS), 10_000)
    assert "HTTP 429 for GET /api/v1/nodes). Try again later." in aws.rolled_back(PATCHED)


def test_a_list_that_expires_between_pages_is_read_anew_and_counts_no_pod_twice(cluster):
    cluster.api.largest_page = 2
    left = refuse(
        cluster, status_reply(HTTPStatus.GONE), 2, lambda each: "continue" in each.query and "pods" in each.path
    )
    assert (list(ask(Survey("web")).ready.values()), left) == ([5], [])


def test_a_crash_of_the_agent_names_its_log(cluster):
    refuse(cluster, (200, {}, b"<html>"), 1)
    assert "failed (JSONDecodeError). See the log of its function cfn-rollout-prod:read." in ask(Survey("web")).message


def test_a_long_cluster_name_gets_a_function_name_of_its_own():
    first, second = (names.function_name("a" * 99 + each) for each in "bc")
    assert first != second
    assert len(first) == names.LONGEST_FUNCTION_NAME


def test_the_workloads_of_a_large_cluster_are_told_apart():
    owners = [{"kind": "ReplicaSet", "name": f"app-{number}", "controller": True} for number in range(10_000)]
    listed = [Pod({"metadata": {"name": "a", "namespace": "default", "ownerReferences": [each]}}) for each in owners]
    assert len({each.workload for each in listed}) == len(owners)
