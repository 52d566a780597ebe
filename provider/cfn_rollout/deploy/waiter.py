"""The waiter's state machine: poll, then end or wait as long as the poll says."""

from typing import Any

from cfn_rollout.runtime.protocol.event import URL_LIFETIME
from cfn_rollout.runtime.protocol.waiter import COMMENT

# The function is named in the payload. A reference here would be a cycle, since the function names the waiter.
_CALL = {"FunctionName.$": "$.Function", "Payload.$": "$"}
_LAMBDA_IS_DOWN = [
    "Lambda.TooManyRequestsException",
    "Lambda.ServiceException",
    "Lambda.AWSLambdaException",
    "Lambda.SdkClientException",
]
# Short delays, so that a try falls into the time that is kept for the answer.
_BACKOFF = {"IntervalSeconds": 1, "BackoffRate": 2, "MaxDelaySeconds": 10}
# For an outage, more than the longest ServiceTimeout. For a function that keeps crashing, ten minutes.
_RETRY = [
    {"ErrorEquals": _LAMBDA_IS_DOWN, **_BACKOFF, "MaxAttempts": 400},
    {"ErrorEquals": ["States.ALL"], **_BACKOFF, "MaxAttempts": 60},
]


def definition(partition: str) -> dict[str, Any]:
    invoke = {
        "Type": "Task",
        "Resource": f"arn:{partition}:states:::lambda:invoke",
        "Parameters": _CALL,
        "Retry": _RETRY,
    }
    return {
        "Comment": COMMENT,
        "StartAt": "Poll",
        "TimeoutSeconds": URL_LIFETIME,
        "States": {
            "Poll": {
                **invoke,
                "OutputPath": "$.Payload",
                "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.Error", "Next": "AnswerFailed"}],
                "Next": "IsAnswered",
            },
            "IsAnswered": {
                "Type": "Choice",
                "Choices": [{"Variable": "$.Done", "BooleanEquals": True, "Next": "Answered"}],
                "Default": "Pause",
            },
            "Pause": {"Type": "Wait", "SecondsPath": "$.WaitSeconds", "Next": "Poll"},
            "Answered": {"Type": "Succeed"},
            "AnswerFailed": {**invoke, "Next": "GaveUp"},
            "GaveUp": {"Type": "Fail", "Error": "PollFailed", "Cause": "The provider function kept failing."},
        },
    }
