"""The Lambda entry point: resource type to resource. Each is imported on first use, to keep cold starts short."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.protocol.helper import serve
from cfn_rollout.runtime.protocol.invocation import LambdaContext, Registry
from cfn_rollout.runtime.protocol.resource import Resource

JOB_DEFINITION_REVISION = "Custom::JobDefinitionRevision"
NODEGROUP_UPDATE = "Custom::NodegroupUpdate"
NODEGROUP_BASELINE = "Custom::NodegroupBaseline"


def _job_definition_revision() -> Resource[Any, Any]:
    from cfn_rollout.runtime.job_definition.batch import Batch
    from cfn_rollout.runtime.job_definition.resource import JobDefinitionRevision

    return JobDefinitionRevision(Batch(aws.client("batch"), aws.client("batch", retries=False)))


def _nodegroup_update() -> Resource[Any, Any]:
    from cfn_rollout.runtime.nodegroup.eks import Eks
    from cfn_rollout.runtime.nodegroup.launch_templates import LaunchTemplates
    from cfn_rollout.runtime.nodegroup.resource import NodegroupUpdate

    return NodegroupUpdate(Eks(aws.client("eks")), LaunchTemplates(aws.client("ec2")))


def _nodegroup_baseline() -> Resource[Any, Any]:
    from cfn_rollout.runtime.nodegroup.baseline import NodegroupBaseline
    from cfn_rollout.runtime.nodegroup.eks import Eks

    return NodegroupBaseline(Eks(aws.client("eks")))


RESOURCES: Registry = {
    JOB_DEFINITION_REVISION: _job_definition_revision,
    NODEGROUP_UPDATE: _nodegroup_update,
    NODEGROUP_BASELINE: _nodegroup_baseline,
}


def misspelt_type(resource_type: str) -> str | None:
    """The type of ours that a name is too close to for it to be another provider's."""
    by_lower = {name.lower(): name for name in RESOURCES}
    close = [] if resource_type in RESOURCES else get_close_matches(resource_type.lower(), by_lower, 1, cutoff=0.92)
    return by_lower[close[0]] if close else None


def handler(event: Mapping[str, Any], context: LambdaContext) -> Mapping[str, Any]:
    return serve(event, context, RESOURCES)
