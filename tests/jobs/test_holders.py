"""Retention.KeepWhileInUse: nothing that is held goes, and what is free and due does."""

import json
from unittest import mock

import pytest
from botocore.exceptions import ConnectTimeoutError, EndpointConnectionError

from cfn_rollout.live import holders as live_holders
from cfn_rollout.runtime import aws as runtime_aws
from cfn_rollout.runtime.job_definition.holders import mentions
from cfn_rollout.sandbox.services.base import ServiceError, arn
from support.holders import (
    HOLDERS,
    IN_USE,
    crowd,
    hold_to_quotas,
    machine,
    pipe_to,
    point,
    start,
    stop,
    subscriber_to,
    workflow,
)
from support.released import V0_2
from support.templates import job, job_resource, resource, stack

REPORT = arn("batch", "job-definition/report")
DENIED = ServiceError("AccessDeniedException", "not authorized", 403)


@pytest.fixture(autouse=True)
def rights(aws):
    aws.install(FindRevisionsInUse="true")


def deploy(aws, *images, **retention):
    for image in images:
        aws.wait(400)
        aws.ok(job(image, Retention={**IN_USE, **retention}))


def last_reason(aws):
    return aws.answers("Job")[-1].get("Reason", "")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (f"{REPORT}:10", [10]),
        ("report:1,report:07", [1, 7]),
        ("--job-definition=report:2.", [2]),
        ("submit:report:3", [3]),
        (json.dumps(json.dumps("a\nreport:4\n")), [4]),
        (r"report\u003a5", [5]),
        ("my-report:1 report_2:1 reports:1 Report:1", []),
        ("report:1.2.3 report:1a", []),
        ("report:" + "9" * 5000, []),
    ],
)
def test_how_a_text_names_a_revision(text, numbers):
    assert mentions(text, ["report"]) - {"report"} == {f"report:{number}" for number in numbers}


@pytest.mark.parametrize(("kind", "reference"), [*((kind, f"{REPORT}:1") for kind in HOLDERS), ("input", "report:1")])
def test_a_held_revision_stays_until_it_is_let_go(aws, kind, reference):
    deploy(aws, "a")
    holder, let_go = HOLDERS[kind](aws, reference)
    deploy(aws, "b", "c", "d")
    assert aws.active() in ([1, 4], [1, 3, 4])
    assert holder.split(":", 5)[5] in aws.functions.log.getvalue()
    let_go()
    deploy(aws, "e")
    assert aws.active() == [5]


def test_ten_does_not_hold_one(aws):
    deploy(aws, "a")
    HOLDERS["input"](aws, "report:10")
    deploy(aws, "b")
    assert aws.active() == [2]


def test_each_execution_holds_by_the_definition_that_it_started_with(aws):
    flow = machine(aws)
    for number, image in enumerate("abcd", 1):
        deploy(aws, image)
        point(aws, flow, f"report:{number}")
        for pause in (1, 60, 60) if number != 2 else ():
            aws.wait(pause)
            start(aws, flow)
    point(aws, flow, "none")
    deploy(aws, "e")
    assert aws.active() == [1, 3, 4, 5]


def test_an_execution_that_is_too_new_to_be_listed(aws):
    def template(image):
        return stack(Job=job_resource(image, Retention=IN_USE), Flow=workflow("${Job}"))

    aws.step_functions.listing_lag = 200
    running = start(aws, aws.ok(template("a")).resources["Flow"].physical_id)
    for image, pause, active in (("b", 1, [1, 2]), ("c", 400, [1, 2, 3]), ("d", 400, [1, 3, 4])):
        aws.wait(pause)
        aws.ok(template(image))
        assert aws.active() == active
    stop(aws, running)


def test_rules_and_schedules_of_a_stack(aws):
    deploy(aws, "a", "b", KeepLast=2)
    target = {"Id": "a", "Arn": arn("batch", "job-queue/main"), "BatchParameters": {"JobDefinition": "report:1"}}
    schedule = resource("AWS::Scheduler::Schedule", Target={"Input": '{"JobDefinition": "report:2"}'})
    aws.ok(stack(Rule=resource("AWS::Events::Rule", Targets=[target]), Schedule=schedule), "user")
    deploy(aws, "c")
    assert aws.active() == [1, 2, 3]
    aws.delete("user")
    deploy(aws, "d")
    assert aws.active() == [4]


def test_pipes_and_subscribers_of_a_stack(aws):
    deploy(aws, "a", "b", KeepLast=2)
    subscriber = resource("AWS::EventsV2::Subscriber", Name="a", **subscriber_to("report:2"))
    aws.ok(stack(Pipe=resource("AWS::Pipes::Pipe", **pipe_to("report:1")), Subscriber=subscriber), "user")
    deploy(aws, "c")
    assert aws.active() == [1, 2, 3]
    aws.delete("user")
    deploy(aws, "d")
    assert aws.active() == [4]


def test_a_revoked_subscriber_holds_nothing(aws):
    deploy(aws, "a")
    aws.subscribers.revoke(HOLDERS["subscriber"](aws, "report:1")[0])
    deploy(aws, "b")
    assert aws.active() == [2]


@pytest.mark.parametrize("kind", ["pipe", "subscriber"])
def test_every_page_is_read(aws, kind):
    made = {HOLDERS[kind](aws, "report:1")[0] for _ in range(101)}
    with mock.patch("time.sleep"):
        assert set(live_holders.find(runtime_aws.client, ["report"]).by_revision["report:1"]) == made


@pytest.mark.parametrize("operation", ["ListPipes", "ListSubscribers"])
@pytest.mark.parametrize(
    ("region", "error", "fails"),
    [
        ("mx-central-1", EndpointConnectionError, False),
        ("mx-central-1", ConnectTimeoutError, True),
        ("us-east-1", EndpointConnectionError, True),
    ],
)
@pytest.mark.sampled
def test_a_service_that_the_region_lacks_is_passed_over(aws, monkeypatch, operation, region, error, fails):
    holder, _ = HOLDERS["input"](aws, "report:1")
    monkeypatch.setenv("AWS_REGION", region)
    aws.fail_calls(operation, error(endpoint_url="https://nowhere.invalid"), times=5)
    holds = live_holders.find(runtime_aws.client, ["report"])
    assert (bool(holds.failure), holds.by_revision) == (fails, {} if fails else {"report:1": [holder]})


def test_a_reply_that_cannot_be_parsed_keeps_all_and_fails_no_deploy(aws):
    refusal = 403, {}, b"no"
    aws.network.interceptors.append(lambda call, proceed: refusal if call.is_events_v2 else proceed())
    deploy(aws, "a", "b")
    assert aws.active() == [1, 2]
    assert "Nothing was retired" in last_reason(aws)


def test_nothing_due_means_no_search(aws):
    deploy(aws, "a", KeepLast=3)
    calls = len(aws.network.calls)
    deploy(aws, "b", "c", KeepLast=3)
    assert {call.service for call in aws.network.calls[calls:]} == {"batch", "cloudformation"}


def test_a_stacks_deletion_spares_what_is_held(aws):
    deploy(aws, "a", "b", "c", KeepLast=3)
    for number in (1, 3):
        HOLDERS["job"](aws, f"report:{number}")
    assert aws.delete().status == "DELETE_COMPLETE"
    assert aws.active() == [1, 3]
    assert "is=released" in aws.batch.find("report:3").tags["cfn-rollout:state"]


@pytest.mark.parametrize(("held", "active"), [("report:2", [1, 2, 3]), ("report:9", [1])])
def test_a_failed_deploys_revision_goes_only_if_it_is_free(aws, held, active):
    deploy(aws, "a", OnRollback="DEREGISTER")
    HOLDERS["input"](aws, held)
    aws.rolled_back(job("bad", Retention={**IN_USE, "OnRollback": "DEREGISTER"}), fail_at_end=True)
    assert aws.active() == active
    assert aws.batch.resolve("report").image == "a"


@pytest.mark.parametrize("crowded", [False, True])
def test_a_failed_search_keeps_all_and_warns(aws, crowded):
    crowd(aws, 60 if crowded else 1, 1)
    deploy(aws, "a")
    aws.fail_calls("DescribeJobQueues", DENIED)
    deploy(aws, "b")
    assert aws.active() == [1, 2]
    assert "Nothing was retired" in last_reason(aws)
    assert any("not authorized" in line.get("warnings", "") for line in aws.log_lines())
    deploy(aws, "c")
    assert aws.active() == [3]


def test_a_holder_that_goes_during_the_search_is_passed_over(aws):
    crowd(aws, 1, 1)
    deploy(aws, "a")
    aws.fail_calls("DescribeStateMachine", ServiceError("StateMachineDoesNotExist", "gone"), times=2)
    deploy(aws, "b")
    assert aws.active() == [2]


def test_a_search_that_runs_out_of_time_keeps_all(aws):
    crowd(aws, 120, 0)
    for image in "ab":
        aws.ok(job(image, Retention=IN_USE, ServiceTimeout=90))
    assert aws.active() == [1, 2]
    assert "Time ran out" in last_reason(aws)


def test_a_stacks_definitions_share_one_search_within_the_quotas(aws):
    def template(image):
        return stack(**{f"J{n}": job_resource(image, JobDefinitionName=f"j{n}", Retention=IN_USE) for n in range(4)})

    crowd(aws, 40, 300)
    aws.ok(template("a"))
    HOLDERS["input"](aws, "j2:1")
    refused = hold_to_quotas(aws)
    aws.fail_calls("ListJobs", times=7)
    aws.ok(template("b"))
    assert [aws.active(f"j{n}") for n in range(4)] == [[2], [2], [1, 2], [2]]
    assert refused == []
    others = [each for each in aws.calls("DescribeExecution") if ":other-" in each["executionArn"]]
    assert 300 <= len(others) <= 301


def test_a_search_that_has_ended_serves_no_later_delete(aws):
    def template(image):
        first = job_resource(image, JobDefinitionName="first", Retention=IN_USE)
        later = {name: job_resource(image, JobDefinitionName=name, Retention=IN_USE) for name in ("held", "free")}
        # Cleanup goes against the order of dependencies.
        return stack(First={**first, "DependsOn": list(later)}, **later)

    def hold_after_the_first_search(call, proceed):
        if call.operation == "DeregisterJobDefinition" and "/first:" in call.params["jobDefinition"]:
            HOLDERS["pipe"](aws, "held:1")
        return proceed()

    crowd(aws, 40, 0)
    aws.ok(template("a"))
    aws.network.interceptors.append(hold_after_the_first_search)
    aws.ok(template("b"))
    assert [aws.active(name) for name in ("first", "held", "free")] == [[2], [1, 2], [2]]
    assert sum(name.startswith("holders-") for name in aws.step_functions.executions) == 2


def test_neither_the_log_nor_a_payload_holds_what_was_read(aws):
    crowd(aws, 60, 0)
    deploy(aws, "a")
    start(aws, machine(aws, "report:1 private-definition"), {"token": "private-input", "job": "report:1"})
    deploy(aws, "b")
    outputs = [each.output for each in aws.step_functions.executions.values()]
    assert any("report:1" in each for each in outputs)
    assert "private-" not in aws.functions.log.getvalue() + "".join(outputs)


def test_without_the_rights_the_deploy_that_sets_it_fails(aws):
    aws.install(FindRevisionsInUse="false")
    aws.ok(job("a"))
    assert "FindRevisionsInUse=true" in aws.rolled_back(job("b", Retention=IN_USE))
    assert aws.active() == [1]
    aws.guard.denied.clear()


def test_the_released_provider_can_still_read_the_tags(aws):
    deploy(aws, "a")
    aws.install_released(V0_2)
    aws.ok(job("b", Retention={"KeepLast": 1}))
    assert aws.active() == [2]


def test_deleting_a_stack_does_not_uncover_anothers_failed_revision(aws):
    aws.ok(job("good"), "other")
    aws.start(job("bad"), "other", fail_at_end=True)
    aws.wait(2)
    aws.start(job("mine"))
    aws.settle()
    assert [each.image for each in aws.batch.active("report")] == ["good", "bad", "mine"]
    assert aws.delete().status == "DELETE_COMPLETE"
    assert aws.batch.resolve("report").image == "good"
