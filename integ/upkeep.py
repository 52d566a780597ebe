"""What must hold of the installed provider once the stories have run."""

import json
import time

import boto3

from cfn_rollout.runtime.protocol import url_secrets, waiter
from integ.stories import same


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
    workflows = boto3.client("stepfunctions")
    for page in workflows.get_paginator("list_executions").paginate(stateMachineArn=machine):
        for each in page["executions"]:
            payload = json.loads(workflows.describe_execution(executionArn=each["executionArn"])["input"])
            assert not waiter.is_payload(payload) or "/withheld?" in payload["Request"]["ResponseURL"], each["name"]


def _check_no_secret_is_left(machine):
    """A secret is deleted just after its answer, and listings lag."""
    own = [{"Key": "name", "Values": [url_secrets.name_prefix(machine.rpartition(":")[2])]}]
    ends = time.time() + 60
    while (left := boto3.client("secretsmanager").list_secrets(Filters=own)["SecretList"]) and time.time() < ends:
        time.sleep(2)
    same([each["Name"] for each in left], [])
