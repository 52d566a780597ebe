"""A deployed stack, as CloudFormation shows it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws

# Nothing is deployed in these: the next deploy makes the stack anew.
_EMPTY = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_COMPLETE")


@dataclass(frozen=True)
class StackResource:
    type: str
    physical_id: str
    status: str


@dataclass(frozen=True)
class LiveStack:
    id: str
    name: str
    status: str
    # A NoEcho parameter's value is a row of asterisks.
    parameters: Mapping[str, str]
    # What each parameter that names an SSM parameter came to.
    resolved: Mapping[str, str]
    tags: Mapping[str, str]
    outputs: Mapping[str, str]
    # The name of a nested stack's root.
    root: str | None
    is_express: bool = False

    @property
    def is_deployed(self) -> bool:
        return self.status not in _EMPTY


def describe(cloudformation: Any, name: str) -> LiveStack | None:
    try:
        (found,) = cloudformation.describe_stacks(StackName=name)["Stacks"]
    except ClientError as error:
        if aws.error_code(error) == "ValidationError" and "does not exist" in str(error):
            return None
        raise
    parameters = found.get("Parameters", [])
    return LiveStack(
        id=found["StackId"],
        name=found["StackName"],
        status=found["StackStatus"],
        parameters={each["ParameterKey"]: each.get("ParameterValue", "") for each in parameters},
        resolved={each["ParameterKey"]: each["ResolvedValue"] for each in parameters if "ResolvedValue" in each},
        tags={each["Key"]: each["Value"] for each in found.get("Tags", [])},
        outputs={each["OutputKey"]: each.get("OutputValue", "") for each in found.get("Outputs", [])},
        root=found["RootId"].split("/")[1] if found.get("RootId") else None,
        is_express=found.get("DeploymentConfig", {}).get("Mode") == "EXPRESS",
    )


def template(cloudformation: Any, stack: str, stage: str = "Original") -> dict[str, Any]:
    """As it was submitted, or at the stage "Processed" as the transforms left it."""
    from cfn_rollout.templates.reading import decode_template

    body = cloudformation.get_template(StackName=stack, TemplateStage=stage)["TemplateBody"]
    # boto3 parses a JSON template by itself.
    return decode_template(body if isinstance(body, str) else json.dumps(body), f"The template of {stack}")


def resources(cloudformation: Any, stack: LiveStack) -> dict[str, StackResource]:
    return {
        each["LogicalResourceId"]: StackResource(
            each["ResourceType"], each["PhysicalResourceId"], each["ResourceStatus"]
        )
        for page in cloudformation.get_paginator("list_stack_resources").paginate(StackName=stack.id)
        for each in page["StackResourceSummaries"]
        if each.get("PhysicalResourceId") and each["ResourceStatus"] not in ("DELETE_COMPLETE", "CREATE_FAILED")
    }


def events(cloudformation: Any, stack: LiveStack) -> Iterator[Mapping[str, Any]]:
    """Newest first. A page is read when it is reached."""
    for page in cloudformation.get_paginator("describe_stack_events").paginate(StackName=stack.id):
        yield from page["StackEvents"]


def properties_in(event: Mapping[str, Any]) -> dict[str, Any] | None:
    """None where the event has none, or CloudFormation has cut them short."""
    try:
        properties = json.loads(event.get("ResourceProperties") or "")
    except ValueError:
        return None
    return properties if isinstance(properties, dict) else None
