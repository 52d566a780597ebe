"""What must hold of the installed provider once the stories have run."""

import json
import time

import boto3

from cfn_rollout.runtime.protocol import url_secrets, waiter
from cfn_rollout.runtime.protocol.event import Event
from integ.stories import same

# A fifth of this is the 20 seconds that storing a URL may take.
SHORT_TIMEOUT = 100


def check(function):
    functions = boto3.client("lambda")
    machine = functions.get_function_configuration(FunctionName=function)["Environment"]["Variables"][
        waiter.ARN_VARIABLE
    ]
    _check_no_url_shows(machine)
    _check_no_secret_is_left(machine)
    events = boto3.client("events")
    (rule,) = events.list_rule_names_by_target(TargetArn=function)["RuleNames"]
    (target,) = events.list_targets_by_rule(Rule=rule)["Targets"]
    same(json.load(functions.invoke(FunctionName=function, Payload=target["Input"])["Payload"]), {})


def _check_no_url_shows(machine):
    """A link of a few seconds gives Secrets Manager too little time for a busy emulator, and may then show its URL."""
    workflows = boto3.client("stepfunctions")
    executions = workflows.get_paginator("list_executions").paginate(stateMachineArn=machine).search("executions")
    payloads = (
        json.loads(workflows.describe_execution(executionArn=each["executionArn"])["input"]) for each in executions
    )
    requests = [Event.read(each["Request"]) for each in payloads if waiter.is_payload(each)]
    showing = [each for each in requests if "/withheld?" not in each.response_url]
    same([(each.stack_id, each.logical_id) for each in showing if each.timeout >= SHORT_TIMEOUT], [])


def _check_no_secret_is_left(machine):
    """A secret is deleted just after its answer, and listings lag."""
    own = [{"Key": "name", "Values": [url_secrets.name_prefix(machine.rpartition(":")[2])]}]
    ends = time.time() + 60
    while (left := boto3.client("secretsmanager").list_secrets(Filters=own)["SecretList"]) and time.time() < ends:
        time.sleep(2)
    same([each["Name"] for each in left], [])
