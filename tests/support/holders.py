"""Things that hold a revision, made as a user would make them."""

import json

import boto3

from cfn_rollout.sandbox.services.base import ServiceError, arn
from support.templates import NODE_ROLE, resource

IN_USE = {"KeepLast": 1, "KeepWhileInUse": True}
# Step Functions' default quotas, as the size of a bucket and its refill per second.
QUOTAS = {
    "DescribeExecution": (250, 10),
    "DescribeStateMachine": (200, 20),
    "DescribeStateMachineForExecution": (200, 1),
    "ListExecutions": (100, 2),
    "ListStateMachines": (100, 5),
    "ListStateMachineVersions": (100, 1),
    "StartExecution": (800, 150),
}


def submitting(reference):
    task = {"Type": "Task", "Resource": "arn:aws:states:::batch:submitJob.sync", "End": True}
    return json.dumps({"StartAt": "Submit", "States": {"Submit": {**task, "Parameters": {"JobDefinition": reference}}}})


def workflow(reference):
    """A template's state machine. `reference` is as Fn::Sub takes it."""
    definition = {"Fn::Sub": submitting(reference)}
    return resource("AWS::StepFunctions::StateMachine", RoleArn=NODE_ROLE, DefinitionString=definition)


def machine(aws, reference="none", name="flow", **more):
    request = {"name": name, "definition": submitting(reference), **more}
    return aws.step_functions.create_state_machine(request)["stateMachineArn"]


def point(aws, machine_arn, reference):
    aws.step_functions.update_state_machine({"stateMachineArn": machine_arn, "definition": submitting(reference)})


def start(aws, machine_arn, data=None):
    request = {"stateMachineArn": machine_arn, "name": aws.world.new_id(), "input": json.dumps(data or {})}
    return aws.step_functions.start_execution(request)["executionArn"]


def stop(aws, execution_arn):
    aws.step_functions.stop_execution({"executionArn": execution_arn})


def _job(aws, reference):
    made = aws.batch.submit_job({"jobName": "a", "jobQueue": "main", "jobDefinition": reference})
    aws.batch.jobs[made["jobId"]]["status"] = "RUNNABLE"
    return made["jobArn"], lambda: aws.batch.jobs[made["jobId"]].update(status="SUCCEEDED")


def _machine(aws, reference, **more):
    made = machine(aws, reference, aws.world.new_id(), **more)
    return made, lambda: aws.step_functions.delete_state_machine({"stateMachineArn": made})


def _version(aws, reference):
    made, delete = _machine(aws, reference)
    version = aws.step_functions.publish_state_machine_version({"stateMachineArn": made})["stateMachineVersionArn"]
    point(aws, made, "none")
    return version, delete


def _execution(aws, reference):
    made, _ = _machine(aws, reference)
    started = start(aws, made)
    point(aws, made, "none")
    return started, lambda: stop(aws, started)


def _input(aws, reference):
    started = start(aws, _machine(aws, "none")[0], {"nested": json.dumps({"lines": f"first\n{reference}"})})
    return started, lambda: stop(aws, started)


def _rule(aws, reference):
    events, name = boto3.client("events"), aws.world.new_id()
    events.create_event_bus(Name=name)
    made = events.put_rule(Name=name, EventBusName=name, EventPattern='{"source": ["a"]}')["RuleArn"]
    job = {"JobDefinition": reference, "JobName": "a"}
    target = {"Id": "a", "Arn": arn("batch", "job-queue/main"), "BatchParameters": job}
    events.put_targets(Rule=name, EventBusName=name, Targets=[target])
    return made, lambda: events.remove_targets(Rule=name, EventBusName=name, Ids=["a"])


def _schedule(aws, reference):
    scheduler, name = boto3.client("scheduler"), aws.world.new_id()
    target = {"Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "RoleArn": NODE_ROLE}
    made = scheduler.create_schedule(
        Name=name,
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={**target, "Input": json.dumps({"JobDefinition": reference})},
    )
    return made["ScheduleArn"], lambda: scheduler.delete_schedule(Name=name)


def pipe_to(reference):
    job = {"BatchJobParameters": {"JobDefinition": reference, "JobName": "a"}}
    ends = {"Source": arn("sqs", "work"), "Target": arn("batch", "job-queue/main")}
    return {**ends, "RoleArn": NODE_ROLE, "TargetParameters": job}


def _pipe(aws, reference):
    made = aws.pipes.create_pipe({"Name": aws.world.new_id(), **pipe_to(reference)})
    return made["Arn"], lambda: aws.pipes.delete_pipe(made)


def subscriber_to(reference):
    target = {"TargetArn": "arn:aws:events:::aws-sdk:batch:submitJob", "RoleArn": NODE_ROLE}
    parameters = {"UniversalTargetParameters": {"Input": json.dumps({"JobDefinition": reference})}}
    return {"EventBusArn": arn("events", "event-busv2/main/" + "0" * 25), "InvokeConfiguration": target | parameters}


def _subscriber(aws, reference):
    made = aws.subscribers.create_subscriber({"Name": aws.world.new_id(), **subscriber_to(reference)})
    return made["SubscriberArn"], lambda: aws.subscribers.delete_subscriber(made)


# Each returns the holder's ARN, and a function that makes it let go.
HOLDERS = {
    "job": _job,
    "state machine": _machine,
    "express machine": lambda aws, reference: _machine(aws, reference, type="EXPRESS"),
    "version": _version,
    "execution": _execution,
    "input": _input,
    "rule": _rule,
    "schedule": _schedule,
    "pipe": _pipe,
    "subscriber": _subscriber,
}


def crowd(aws, machines, executions, queues=0):
    """Work that holds nothing of ours."""
    made = [machine(aws, name=f"other-{number}") for number in range(machines)]
    aws.wait(60)
    for number in range(executions):
        start(aws, made[number % machines], {"run": number})
    for number in range(queues * 20):
        reference = "other" if aws.batch.active("other") else aws.register_by_hand("other")
        aws.batch.submit_job({"jobName": "a", "jobQueue": f"queue-{number % queues}", "jobDefinition": reference})


def hold_to_quotas(aws):
    """Returns the list of refused calls. The services that are not in QUOTAS get 10 calls a second."""
    refused, buckets = [], {}

    def interceptor(call, proceed):
        if call.service in ("states", "events", "pipes", "scheduler") or call.operation in ("ListJobs", "DescribeJobs"):
            size, rate = QUOTAS.get(call.operation, (50, 10))
            tokens, at = buckets.get(call.operation, (size, 0))
            now = max(aws.clock.now(), at)
            tokens = min(tokens + (now - at) * rate, size)
            buckets[call.operation] = tokens - (tokens >= 1), now
            if tokens < 1:
                refused.append(call)
                raise ServiceError("ThrottlingException", "Rate exceeded")
        return proceed()

    aws.network.interceptors.append(interceptor)
    return refused
