"""A custom resource that answers as its properties say, for testing the sandbox without the real handler."""

import json

import urllib3

from support.templates import resource

CLEANUP, ROLLBACK = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"
ROLLBACK_CLEANUP = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"


def scripted(event, _context):
    """Answers with the id in Id. Fail and Ignore name the request type that fails, or gets no answer."""
    action, given = event["RequestType"], event["ResourceProperties"]
    if given.get("Ignore") != action:
        answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
        answer["PhysicalResourceId"] = event["PhysicalResourceId"] if action == "Delete" else given["Id"]
        answer |= {
            "Status": "FAILED" if given.get("Fail") == action else "SUCCESS",
            "Reason": given.get("Reason", "no"),
        }
        urllib3.request("PUT", event["ResponseURL"], body=json.dumps(answer).encode())


def thing(physical_id="P1", **more):
    return resource("Custom::NodegroupUpdate", Id=physical_id, **more)


def sent(box, first=0):
    return [
        (
            each.event["RequestType"],
            each.event.get("PhysicalResourceId"),
            each.event["ResourceProperties"].get("N"),
            each.stack_status,
        )
        for each in box.custom.exchanges[first:]
    ]
