"""The transform, as CloudFormation invokes a macro."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.transform.expand import NAME, expand


def serve(event: Mapping[str, Any], function_arn: str) -> dict[str, Any]:
    fragment = event["fragment"]
    reply = {"requestId": event.get("requestId"), "status": "failure", "fragment": fragment}
    if not (isinstance(fragment, Mapping) and "Resources" in fragment):
        return {**reply, "errorMessage": f"{NAME} works on a whole template. Name it under Transform, at the top."}
    try:
        expansion = expand(fragment, function_arn)
    except Invalid as invalid:
        return {**reply, "errorMessage": " ".join(map(str, invalid.problems))}
    for warning in expansion.warnings:
        log(str(warning))
    return {**reply, "status": "success", "fragment": expansion.template}
