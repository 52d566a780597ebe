"""The provider's IAM statements. ARNs are passed in, as template expressions or as CDK tokens."""

from collections.abc import Sequence
from typing import Any

from cfn_rollout.runtime.agent.names import FUNCTION_PREFIX
from cfn_rollout.runtime.job_definition import holder_search
from cfn_rollout.runtime.job_definition.ownership import ORIGIN_TAG
from cfn_rollout.runtime.protocol.descriptor import PROTOCOL_OPERATIONS

Statement = dict[str, Any]

# The provider never calls these. Batch and EKS check that it could.
IMPLICIT_ACTIONS = ("ec2:CreateTags", "ec2:RunInstances", "iam:GetRole", "iam:PassRole")
# On an agent's function, with its cluster's whole name.
CLUSTER_TAG = "cfn-rollout:cluster"
_BOOKKEEPING = ["batch:DeregisterJobDefinition", "batch:TagResource", "batch:UntagResource"]


def _allow(actions: list[str], resources: object, **more: object) -> Statement:
    return {"Effect": "Allow", "Action": actions, "Resource": resources, **more}


def document(statements: list[Any]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": statements}


def trust(service: str) -> dict[str, Any]:
    return document([{"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}])


def for_logging(log_group: object) -> list[Statement]:
    return [_allow(["logs:CreateLogStream", "logs:PutLogEvents"], log_group)]


def for_protocol(log_group: object, waiter: object, stacks: object) -> list[Statement]:
    reads = PROTOCOL_OPERATIONS["cloudformation"]
    return [
        *for_logging(log_group),
        _allow(["states:StartExecution"], waiter),
        _allow([f"cloudformation:{read}" for read in reads], stacks),
    ]


def for_url_secrets(own_secrets: object) -> list[Statement]:
    """ListSecrets takes no resource, and shows no value."""
    return [
        _allow([f"secretsmanager:{each}" for each in ("CreateSecret", "DeleteSecret", "GetSecretValue")], own_secrets),
        _allow(["secretsmanager:ListSecrets"], "*"),
    ]


def for_vpc() -> list[Statement]:
    interfaces = [f"ec2:{verb}NetworkInterface" for verb in ("Create", "Delete")]
    addresses = [f"ec2:{verb}PrivateIpAddresses" for verb in ("Assign", "Unassign")]
    return [_allow([*interfaces, *addresses, "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"], "*")]


def for_waiter(function: object) -> list[Statement]:
    return [_allow(["lambda:InvokeFunction"], function)]


def for_registering(job_definitions: object) -> list[Statement]:
    """Register's tags may be checked against the name or the revision, so tagging must be granted on both."""
    return [_allow(["batch:RegisterJobDefinition", *_BOOKKEEPING], job_definitions)]


def for_consumable_resources(consumable_resources: object) -> list[Statement]:
    """Register is also checked against each consumable resource that the definition lists."""
    return [_allow(["batch:RegisterJobDefinition"], consumable_resources)]


def for_bookkeeping(revisions: object, stack_uuid: str | None = None) -> list[Statement]:
    """With `stack_uuid`, the grant follows the ownership tag, and so outlasts a change of name."""
    owned = (
        {"Condition": {"StringLike": {f"aws:ResourceTag/{ORIGIN_TAG}": f"* stack={stack_uuid} *"}}}
        if stack_uuid
        else {}
    )
    return [
        _allow(["batch:DescribeJobDefinitions"], "*"),
        _allow(_BOOKKEEPING, revisions, **owned),
    ]


def for_finding_holders() -> list[Statement]:
    """Whatever is in the account may hold a revision, and most of these calls take no resource."""
    names = {"eventbridgev2": "events", "stepfunctions": "states"}
    listed = holder_search.OPERATIONS.items()
    return [_allow(sorted(f"{names.get(service, service)}:{each}" for service, calls in listed for each in calls), "*")]


def for_watching_nodegroups(clusters: object, nodegroups: object) -> list[Statement]:
    """AWS lists the cluster as the resource of a group's updates, so they are granted on both."""
    updates = ["eks:DescribeUpdate", "eks:ListUpdates"]
    return [_allow(["eks:DescribeNodegroup", *updates], nodegroups), _allow(updates, clusters)]


def for_updating_nodegroups(clusters: object, nodegroups: object) -> list[Statement]:
    return [
        _allow(["eks:UpdateNodegroupVersion", "eks:UpdateNodegroupConfig"], nodegroups),
        *for_reading_clusters(clusters),
    ]


def for_guard_checks(clusters: object) -> list[Statement]:
    """What a first guard reads beside the group."""
    return [*for_reading_clusters(clusters), _allow(["ec2:DescribeLaunchTemplateVersions"], "*")]


def for_recording(nodegroups: object) -> list[Statement]:
    """What has passed a gate is kept in a tag on the group."""
    return [_allow(["eks:TagResource"], nodegroups)]


def for_draining(clusters: object, nodegroups: object) -> list[Statement]:
    """Of the groups that may give or take nodes."""
    updates = ["eks:DescribeUpdate", "eks:ListUpdates"]
    changes = ["eks:TagResource", "eks:UpdateNodegroupConfig"]
    return [_allow([*changes, "eks:DescribeNodegroup", *updates], nodegroups), _allow(updates, clusters)]


def for_asking_agents(aliases: object) -> list[Statement]:
    return [_allow(["lambda:InvokeFunction"], aliases)]


def for_asking_agents_by_tag(arn_start: str, cluster_names: object, aliases: Sequence[str]) -> list[Statement]:
    """The agent of a cluster with a long name has a shortened one, which no template can work out."""
    condition = {"StringLike": {f"aws:ResourceTag/{CLUSTER_TAG}": cluster_names}}
    agents = [f"{arn_start}{FUNCTION_PREFIX}*:{alias}" for alias in aliases]
    return [_allow(["lambda:InvokeFunction"], agents, Condition=condition)]


def for_reading_clusters(clusters: object) -> list[Statement]:
    """Each question to an agent carries its cluster's current CA."""
    return [_allow(["eks:DescribeCluster"], clusters)]


def for_finding_removed_groups(stacks: object) -> list[Statement]:
    """To tell a group that an update deletes from one that only leaves cfn-rollout."""
    return [_allow(["cloudformation:GetTemplate"], stacks)]


def for_counting_nodes() -> list[Statement]:
    return [_allow(["autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeScalingActivities"], "*")]


def for_watching_alarms() -> list[Statement]:
    """CloudWatch shows composite alarms only to a grant on every alarm."""
    return [_allow(["cloudwatch:DescribeAlarmHistory", "cloudwatch:DescribeAlarms"], "*")]


def for_recommended_releases(partition: str, region: str) -> list[Statement]:
    """A public parameter's ARN has no account."""
    folders = ("eks/optimized-ami/*", "bottlerocket/*", "ami-windows-latest/*")
    return [
        _allow(
            ["ssm:GetParameter"], [f"arn:{partition}:ssm:{region}::parameter/aws/service/{each}" for each in folders]
        )
    ]


def for_launch_templates() -> list[Statement]:
    return [_allow(["ec2:CreateTags", "ec2:DescribeLaunchTemplateVersions", "ec2:RunInstances"], "*")]


def for_passing_roles(roles: object, *, to_eks: bool) -> list[Statement]:
    return [_allow(["iam:GetRole", "iam:PassRole"] if to_eks else ["iam:PassRole"], roles)]
