"""A policy of the provider's role, with a reason for each wildcard in it."""

import json
from collections.abc import Callable
from typing import Any, cast

from aws_cdk import Acknowledgment, CfnCondition, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.intrinsics import function
from cfn_rollout_cdk._synth import Resolve, late

Statements = Callable[[Resolve], list[permissions.Statement]]

# By the first action of a statement.
_WILDCARD_REASONS = {
    "autoscaling:DescribeAutoScalingGroups": "Read-only. Auto Scaling has no resource-level permission for it.",
    "batch:DescribeJobDefinitions": "Batch has no resource-level permission for DescribeJobDefinitions.",
    "batch:RegisterJobDefinition": "The wildcard stands for the revision numbers of one name.",
    "batch:DeregisterJobDefinition": "Limited by tag to this stack's revisions, whose name may have changed since.",
    "cloudformation:DescribeStackEvents": "Read-only. The status of a nested stack's root is needed too.",
    "cloudwatch:DescribeAlarms": "Read-only. CloudWatch shows composite alarms only to a grant on all alarms.",
    "ec2:CreateNetworkInterface": "Lambda requires these on all resources for a function in a VPC.",
    "ec2:CreateTags": "EKS checks that the caller could launch from the template. The provider launches nothing.",
    "eks:DescribeNodegroup": "Read-only. A group's ARN ends in a random id, and its baseline is deployed before it.",
    "eks:UpdateNodegroupVersion": "A group's ARN ends in a random id.",
    "ssm:GetParameter": "Read-only, and only AWS's public parameters, whose names hold the minor and the AMI type.",
}


def attach(
    scope: Construct, id: str, role: iam.IRole, statements: Statements, condition: CfnCondition | None = None
) -> iam.Policy:
    # CDK drops a policy without statements. This one is never rendered: the real ones are known only at synth.
    stand_in = iam.PolicyStatement(actions=["sts:GetCallerIdentity"], resources=["*"])
    # A role of the user's may serve several stacks, and names must be unique within a role.
    policy = iam.Policy(scope, id, statements=[stand_in], policy_name=f"cfn-rollout-{id}-{scope.node.addr[2:18]}")
    role.attach_inline_policy(policy)
    acknowledged: set[str] = set()

    def document(resolve: Resolve) -> object:
        resolved = resolve(statements(resolve))
        # cdk-nag names a finding by the resolved ARN, which is final only now.
        for statement in resolved:
            resources = statement["Resource"]
            for finding in map(_as_nag_prints, resources if isinstance(resources, list) else [resources]):
                reason = _WILDCARD_REASONS.get(statement["Action"][0])
                if reason and "*" in finding and finding not in acknowledged:
                    acknowledged.add(finding)
                    acknowledge(policy, f"IAM5[Resource::{finding}]", reason)
        return permissions.document(resolved)

    resource = cast(iam.CfnPolicy, policy.node.default_child)
    resource.policy_document, resource.cfn_options.condition = late(document), condition
    return policy


def acknowledge(construct: Construct, rule: str, reason: str) -> None:
    Validations.of(construct).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def arn(scope: Construct, service: str, resource: str) -> str:
    stack = Stack.of(scope)
    return f"arn:{stack.partition}:{service}:{stack.region}:{stack.account}:{resource}"


def _as_nag_prints(value: Any) -> str:
    match function(value):
        case "Fn::Join", [delimiter, list(parts)]:
            return str(delimiter).join(map(_as_nag_prints, parts))
        case "Fn::Sub" | "Fn::ImportValue", inner:
            return _as_nag_prints(inner)
        case "Fn::GetAtt", list(parts):
            return f"<{'.'.join(map(_as_nag_prints, parts))}>"
        case "Ref", name:
            return f"<{name}>"
    if isinstance(value, str):
        return value.replace("${", "<").replace("}", ">")
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
