"""A custom resource that keeps each request, with what it saw at that moment, and answers as its properties say.

This file is the whole code of a Lambda function, so it imports nothing of ours.
"""

import json
import os
import time
import urllib.request
import uuid

import boto3
from botocore.exceptions import ClientError


def handler(event, _context):
    given, arrived = event["ResourceProperties"], time.time()
    is_delete = event["RequestType"] == "Delete"
    answer = {
        **{key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")},
        "Status": "FAILED" if given.get("Fails") and not is_delete else "SUCCESS",
        "Reason": "The probe was told to answer so.",
        "PhysicalResourceId": event["PhysicalResourceId"] if is_delete else given.get("Id", "probe"),
        "Data": {"Answer": str(uuid.uuid4())},
    }
    try:
        save({"arrived": arrived, "event": event, "answer": answer, "saw": _look(event, given)})
    finally:
        body = json.dumps(answer).encode()
        urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], body, {"Content-Type": ""}, method="PUT"))


def save(record):
    key = f"requests/{record['event']['StackId'].split('/')[1]}/{uuid.uuid4()}"
    boto3.client("s3").put_object(Bucket=os.environ["BUCKET"], Key=key, Body=json.dumps(record, default=str))


def _look(event, given):
    stacks, stack = boto3.client("cloudformation"), {"StackName": event["StackId"]}
    resource = {**stack, "LogicalResourceId": event["LogicalResourceId"]}
    reads = {
        "stack": lambda: stacks.describe_stacks(**stack)["Stacks"][0],
        "resource": lambda: stacks.describe_stack_resource(**resource)["StackResourceDetail"],
        "events": lambda: [
            each["ResourceStatus"]
            for each in stacks.describe_stack_events(**stack)["StackEvents"]
            if each.get("PhysicalResourceId") == event["StackId"]
        ],
    }
    if "ListsUpdatesOf" in given:
        reads["updates"] = lambda: boto3.client("eks").list_updates(**given["ListsUpdatesOf"])
    saw = {}
    for name, read in reads.items():
        try:
            saw[name] = read()
        except ClientError as error:
            saw[name] = {"Error": error.response["Error"]["Code"]}
    return saw
