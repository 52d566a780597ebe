"""The schedule that keeps a function of the zip from going Inactive, which would fail its next call."""

import json
from typing import Any

from cfn_rollout.runtime.protocol.upkeep import SCHEDULE_KEY

# A function in a VPC lasts 14 days, so three calls in a row may be lost.
EXPRESSION = "rate(3 days)"
DESCRIPTION = "Keeps a cfn-rollout function from going Inactive."
TARGET_ID = "Function"
INPUT = json.dumps({SCHEDULE_KEY: 1})
PRINCIPAL = "events.amazonaws.com"


def resources(function_arn: object) -> dict[str, Any]:
    """For a template, by logical id."""
    rule = {
        "Description": DESCRIPTION,
        "ScheduleExpression": EXPRESSION,
        "Targets": [{"Id": TARGET_ID, "Arn": function_arn, "Input": INPUT}],
    }
    permission = {
        "Action": "lambda:InvokeFunction",
        "FunctionName": function_arn,
        "Principal": PRINCIPAL,
        "SourceArn": {"Fn::GetAtt": ["Schedule", "Arn"]},
    }
    return {
        "Schedule": {"Type": "AWS::Events::Rule", "Properties": rule},
        "SchedulePermission": {"Type": "AWS::Lambda::Permission", "Properties": permission},
    }
