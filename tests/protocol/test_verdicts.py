"""One verdict, before the deadline, whatever goes wrong."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfn_rollout.runtime.job_definition import properties as job_properties
from cfn_rollout.runtime.nodegroup.baseline import held_values
from cfn_rollout.runtime.nodegroup.update import properties as update_properties
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.phase import Phase, phase_of
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.functions import Crash
from support.templates import job, job_resource, links, stack, update

ALWAYS = 10_000


def test_a_passing_error_is_waited_out(aws):
    aws.fail_calls("DescribeJobDefinitions", ServiceError("TooManyRequestsException", "Slow down", 429), times=30)
    aws.ok(job())
    assert aws.active() == [1]


def test_an_update_that_fails_repeats_the_incoming_id(aws):
    first = aws.ok(job("a")).resources["Job"].physical_id
    aws.fail_calls("RegisterJobDefinition", times=ALWAYS)
    assert "Tried for 10 min" in aws.rolled_back(job("b"))
    assert [(each["Status"], each["PhysicalResourceId"]) for each in aws.answers("Job")[1:]] == [
        ("FAILED", first),
        ("SUCCESS", first),
    ]


def test_a_delete_never_guesses_the_phase(aws):
    aws.ok(job("a"))
    aws.guard.forbidden.add("cloudformation:DescribeStacks")
    assert aws.delete().status == "DELETE_FAILED"
    assert aws.active() == [1]
    assert "cloudformation:DescribeStacks" in aws.failures()[0]


def test_a_missing_permission_is_named_and_the_rollback_succeeds(aws):
    aws.install(JobDefinitionNames="etl-*,other", PassRoleArns="")
    aws.ok(job(JobDefinitionName="etl-daily"))
    assert "JobDefinitionNames" in aws.rolled_back(job())
    with_role = {"Image": "v2", "Vcpus": 1, "Memory": 512, "JobRoleArn": "arn:aws:iam::123456789012:role/admin"}
    assert "iam:PassRole" in aws.rolled_back(job(JobDefinitionName="etl-daily", ContainerProperties=with_role))
    assert {action for action, _ in aws.guard.denied} == {"batch:RegisterJobDefinition", "iam:PassRole"}
    aws.guard.denied.clear()


def test_a_255_character_logical_id(aws):
    aws.add_group(None)
    resources = {
        "J" * 255: job_resource(JobDefinitionName=None),
        **links(2, "R" * 254, Version="1.33", ServiceTimeout=80),
    }
    aws.ok(stack(**resources))
    assert aws.rolls == 1
    assert len(aws.attributes("J" * 255)["JobDefinitionName"]) == 128


@pytest.mark.parametrize("behaviour", [{}, {"timeout_among_properties": False}], ids=str)
def test_a_twelve_second_timeout_is_enough_to_work_and_to_fail_in_time(aws):
    aws.add_group(None)
    aws.eks.config_seconds = lambda: 4
    aws.ok(stack(Job=job_resource(ServiceTimeout=12), **links(1, Labels={"a": "b"}, ServiceTimeout=12)))
    assert aws.rolled_back(update(Version="1.33", ServiceTimeout=12), "second").startswith("Time ran out.")


def test_a_waiter_that_cannot_start_fails_the_request_unchanged(aws):
    aws.add_group(None)
    aws.fail_calls("StartExecution", times=ALWAYS)
    assert "The waiter could not be started" in aws.rolled_back(update(Version="1.33"))
    assert aws.rolls == 0


def test_a_function_that_keeps_crashing_is_answered_for_by_the_waiter(aws):
    aws.add_group(None)
    aws.fail_calls("DescribeUpdate", Crash(), times=ALWAYS)
    assert "The waiter gave up" in aws.rolled_back(update(Version="1.33"))


def test_a_bug_becomes_a_verdict_that_quotes_no_values(aws):
    aws.expects_bugs = True

    def quote_the_image(call, proceed):
        if call.operation == "RegisterJobDefinition":
            raise ValueError(f"cannot use {call.params['containerProperties']['image']}")
        return proceed()

    aws.network.interceptors.append(quote_the_image)
    reason = aws.rolled_back(job("hunter2"))
    assert "Unexpected ValueError in cfn-rollout" in reason
    assert "hunter2" not in reason
    assert "hunter2" not in aws.functions.log.getvalue()


def test_an_oversized_reason_keeps_its_start(aws):
    reason = aws.rolled_back(job(**{f"Größe{n}🙂": "x" for n in range(500)}))
    assert reason.startswith("500 problems. Größe0🙂: unknown property.")
    assert reason.endswith("the provider's log has it all)")


def test_logs_are_json_without_values(aws):
    aws.ok(
        job(
            ContainerProperties={
                "Vcpus": 1,
                "Memory": 512,
                "Image": "v1",
                "Environment": [{"Name": "TOKEN", "Value": "hunter2"}],
            }
        )
    )
    aws.rolled_back(job(ContainerProperties={"Image": "v1", "Environment": "TOKEN=hunter2"}))
    assert [line["message"] for line in aws.log_lines()] == ["Registered", *["Answered"] * 3]
    assert "hunter2" not in json.dumps(aws.log_lines())


@pytest.mark.parametrize(
    ("status", "root", "phase"),
    [
        ("UPDATE_IN_PROGRESS", None, Phase.FORWARD),
        ("DELETE_IN_PROGRESS", "DELETE_IN_PROGRESS", Phase.DELETION),
        ("DELETE_IN_PROGRESS", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", Phase.FORWARD),
        ("DELETE_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", Phase.ROLLBACK),
        ("UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS", Phase.IDLE),
        ("UPDATE_ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS", Phase.ROLLBACK),
        ("UPDATE_ROLLBACK_FAILED", None, Phase.IDLE),
    ],
)
def test_a_nested_stacks_phase_follows_its_root(status, root, phase):
    assert phase_of(status, root) is phase


def test_a_nested_stack_that_its_parent_removes_keeps_its_revisions_working(aws):
    root = aws.ok(stack(Other={"Type": "AWS::SNS::Topic"}), "root")
    aws.ok(job()).root_id = root.id
    root.updated = aws.clock.now()
    for status in ("UPDATE_IN_PROGRESS", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"):
        root.enter(aws.clock.now(), status)
    assert aws.delete().status == "DELETE_COMPLETE"
    assert aws.active() == [1]


WORDS = st.sampled_from(
    ["", "1", "-1", "1.3", "true", "prod/web", "container", "NO_SCHEDULE", "$Latest", "\ud800", "²"]
)


def values_for(shape, depth=0):
    """Near enough to `shape` to get past the first check, and wrong anywhere."""
    junk = WORDS | st.lists(WORDS, max_size=2) | st.dictionaries(WORDS, WORDS, max_size=2)
    if shape.type_name == "structure" and depth < 3:
        members = {name: values_for(member, depth + 1) for name, member in shape.members.items()}
        shaped = st.fixed_dictionaries({}, optional=members)
        return shaped if depth == 0 else st.one_of(shaped, shaped, junk)
    return st.lists(values_for(shape.member, depth), max_size=2) | junk if shape.type_name == "list" else junk


@pytest.mark.parametrize("module", [job_properties, update_properties, held_values], ids=["job", "update", "baseline"])
def test_any_properties_parse_or_are_refused_with_a_cause(module):
    @settings(max_examples=150, deadline=None, derandomize=True)
    @given(values_for(module.shape()))
    def parse(raw):
        try:
            outcome = [module.parse(raw)]
        except Invalid as refusal:
            outcome = [problem.message for problem in refusal.problems]
        assert outcome
        assert all(outcome)

    parse()
