"""The transform, as CloudFormation invokes a macro."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.transform.expand import NAME, expand
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.values import text


def serve(event: Mapping[str, Any], function_arn: str) -> dict[str, Any]:
    fragment = event["fragment"]
    reply = {"requestId": event.get("requestId"), "status": "failure", "fragment": fragment}
    if not (isinstance(fragment, Mapping) and "Resources" in fragment):
        return {**reply, "errorMessage": f"{NAME} works on a whole template. Name it under Transform, at the top."}
    try:
        expansion = expand(fragment, function_arn, Options(parameters=_parameters(event)))
    except Invalid as invalid:
        return {**reply, "errorMessage": " ".join(map(str, invalid.problems))}
    for warning in expansion.warnings:
        log(str(warning))
    return {**reply, "status": "success", "fragment": expansion.template}


def _parameters(event: Mapping[str, Any]) -> dict[str, str | None]:
    """As text, which is how a deploy gives them. CloudFormation has split the lists."""
    return {
        name: ",".join(map(text, value)) if isinstance(value, list) else None if value is None else text(value)
        for name, value in (event.get("templateParameterValues") or {}).items()
    }
