"""A policy of the provider's role, with a reason for each wildcard in it."""

import functools
import json
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, cast

from aws_cdk import IResolvable, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.intrinsics import function
from cfn_rollout_cdk._iam import packing
from cfn_rollout_cdk._synth import Resolve, late, tree_node

#: How much of a job definition's name the broadest grant keeps.
SHORT_PREFIX = 16


class Definitions(IntEnum):
    EXACT = 0
    NAME_AS_PREFIX = 1
    START_OF_NAME = 2


class Groups(IntEnum):
    EXACT = 0
    WHOLE_CLUSTER = 1


class Breadth(NamedTuple):
    """How far grants are widened to fit. The roles that the provider may pass never are."""

    definitions: Definitions = Definitions.EXACT
    groups: Groups = Groups.EXACT

    def describe(self) -> str:
        start = f"the first {SHORT_PREFIX} characters of " if self.definitions is Definitions.START_OF_NAME else ""
        definitions = [f"job definitions whose name starts with {start}one of this stack's"] if self.definitions else []
        return " and ".join([*definitions, *(["every group of this stack's clusters"] if self.groups else [])])


Statements = Callable[[Resolve, Breadth], list[permissions.Statement]]
Document = Callable[[Resolve], list[Any]]

# By the first action of a statement.
_WILDCARD_REASONS = {
    "autoscaling:DescribeAutoScalingGroups": "Read-only. Auto Scaling has no resource-level permission for it.",
    "batch:DescribeJobDefinitions": "Batch has no resource-level permission for DescribeJobDefinitions.",
    "batch:DescribeJobQueues": "Read-only. Any job, state machine or event target may hold a revision.",
    "batch:RegisterJobDefinition": "The wildcard stands for a name's revisions, or in a full role for its end.",
    "batch:DeregisterJobDefinition": "Limited by tag to this stack's revisions, whose name may have changed since.",
    "cloudformation:DescribeStackEvents": "Read-only. The status of a nested stack's root is needed too.",
    "cloudwatch:DescribeAlarmHistory": "Read-only. CloudWatch shows composite alarms only to a grant on all alarms.",
    "ec2:CreateNetworkInterface": "Lambda requires these on all resources for a function in a VPC.",
    "ec2:CreateTags": "EKS checks that the caller could launch from the template. The provider launches nothing.",
    "ec2:DescribeLaunchTemplateVersions": "Read-only. EC2 has no resource-level permission for it.",
    "eks:DescribeCluster": "Read-only. The pre-flight is deployed before its cluster, whose name is not known.",
    "eks:DescribeNodegroup": "Read-only. A group's ARN ends in a random id, and its baseline is deployed before it.",
    "eks:DescribeUpdate": "Read-only. The pre-flight is deployed before its cluster, whose name is not known.",
    "eks:TagResource": "A group's ARN ends in a random id. A full role covers the cluster's groups.",
    "eks:UpdateNodegroupVersion": "A group's ARN ends in a random id. A full role covers the cluster's groups.",
    "lambda:InvokeFunction": "Only the aliases of cluster agents, whose names are not known before the deploy.",
    "secretsmanager:CreateSecret": "Only under this provider's own prefix. Each wait has a secret of its own.",
    "secretsmanager:ListSecrets": "It shows no value, and Secrets Manager has no resource-level permission for it.",
    "ssm:GetParameter": "Read-only, and only AWS's public parameters, whose names hold the minor and the AMI type.",
}


def attach(scope: Construct, id: str, role: iam.IRole, statements: Document) -> iam.Policy:
    # CDK drops a policy without statements. This one is never rendered: the real ones are known only at synth.
    stand_in = iam.PolicyStatement(actions=["sts:GetCallerIdentity"], resources=["*"])
    # A role of the user's may serve several stacks, and names must be unique within a role.
    policy = iam.Policy(scope, id, statements=[stand_in], policy_name=f"cfn-rollout-{id}-{scope.node.addr[2:18]}")
    role.attach_inline_policy(policy)
    set_document(policy, statements)
    return policy


def attach_managed(stack: Stack, id: str, role: iam.IRole, statements: Document) -> iam.CfnManagedPolicy:
    """It has no name or description: a change of either would replace it, and the role would hold both."""
    policy = iam.CfnManagedPolicy(stack, id, policy_document={}, roles=[role.role_name])
    policy.policy_document = _document(policy, statements)
    return policy


def set_document(policy: iam.Policy, statements: Document) -> None:
    l1(policy).policy_document = _document(policy, statements)


def exact(statements: Statements) -> Document:
    return lambda resolve: packing.merge(packing.split(resolve(statements(resolve, Breadth()))))


@functools.cache
def l1(policy: iam.Policy) -> iam.CfnPolicy:
    return cast(iam.CfnPolicy, policy.node.default_child)


def _document(policy: Construct, statements: Document) -> IResolvable:
    acknowledged: set[str] = set()

    def document(resolve: Resolve) -> object:
        resolved = resolve(statements(resolve))
        # cdk-nag names a finding by the resolved ARN, which is final only now.
        for grant in packing.split(each["Fn::If"][1] if "Fn::If" in each else each for each in resolved):
            finding = as_nag_prints(grant.statement["Resource"])
            reason = _WILDCARD_REASONS.get(grant.statement["Action"][0])
            if reason and "*" in finding and finding not in acknowledged:
                acknowledged.add(finding)
                acknowledge(policy, f"IAM5[Resource::{finding}]", reason)
        return permissions.document(resolved)

    return late(document)


def acknowledge(construct: Construct, rule: str, reason: str) -> None:
    """Not through Validations.acknowledge, which in an older CDK refuses the :: in cdk-nag's ids."""
    tree_node(construct).add_metadata(
        Validations.ACKNOWLEDGED_RULES_METADATA_KEY, {f"Annotation::AwsSolutions-{rule}": reason}
    )


def arn(scope: Construct, service: str, resource: str) -> str:
    partition, region, account = place_of(scope)
    return f"arn:{partition}:{service}:{region}:{account}:{resource}"


@functools.cache
def place_of(scope: Construct) -> tuple[str, str, str]:
    stack = Stack.of(scope)
    return stack.partition, stack.region, stack.account


def as_nag_prints(value: Any) -> str:
    match function(value):
        case "Fn::Join", [delimiter, list(parts)]:
            return str(delimiter).join(map(as_nag_prints, parts))
        case "Fn::Sub" | "Fn::ImportValue", inner:
            return as_nag_prints(inner)
        case "Fn::GetAtt", list(parts):
            return f"<{'.'.join(map(as_nag_prints, parts))}>"
        case "Ref", name:
            return f"<{name}>"
    if isinstance(value, str):
        return value.replace("${", "<").replace("}", ">")
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
