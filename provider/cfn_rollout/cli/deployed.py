"""What `check --stack` reads from the account."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import click
from botocore.exceptions import ClientError

from cfn_rollout.lint.stacks import Previous
from cfn_rollout.live import stack as live_stack
from cfn_rollout.runtime import aws, parameters
from cfn_rollout.runtime.problems import printable
from cfn_rollout.runtime.resource_types import JOB_DEFINITION
from cfn_rollout.templates import nested
from cfn_rollout.templates.model import Model


def read(cloudformation: Any, name: str) -> Previous | None:
    """None if the next deploy is the first. A role that may only call GetTemplate gets less, and is told so."""
    try:
        stack = live_stack.describe(cloudformation, name)
        if stack is None or not stack.is_deployed:
            return None
        described: Mapping[str, str] = stack.parameters
    except ClientError as error:
        if not aws.is_denied(error):
            raise
        click.echo("The deployed parameters are not known without cloudformation:DescribeStacks.", err=True)
        described = {}
    try:
        template = live_stack.template(cloudformation, name)
    except ClientError as error:
        if "does not exist" in str(error):
            return None
        raise
    model = Model(template)
    physical_id = partial(_physical_id, cloudformation, name)

    def child(logical_id: str) -> Previous | None:
        is_stack = any(each.id == logical_id for each in model.of_type(*nested.TYPES))
        return read(cloudformation, arn) if is_stack and (arn := physical_id(logical_id)) else None

    def leaving_definitions(new: Mapping[str, Any]) -> dict[str, str]:
        """They only make the advice exact."""
        leaving = {each.id for each in model.of_type(JOB_DEFINITION)} - Model(new).resources.keys()
        return {each: arn for each in sorted(leaving) if (arn := physical_id(each))}

    return Previous(template, parameters.shown(template, described), child, leaving_definitions)


def _physical_id(cloudformation: Any, stack: str, name: str) -> str | None:
    try:
        reply = cloudformation.describe_stack_resource(StackName=stack, LogicalResourceId=name)
    except ClientError as error:
        click.echo(printable(f"The deployed name of {name} was not checked: {aws.error_code(error)}."), err=True)
        return None
    return str(reply["StackResourceDetail"].get("PhysicalResourceId", ""))
