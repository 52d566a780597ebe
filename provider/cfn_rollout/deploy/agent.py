"""A cluster agent's template, and its role in Kubernetes. `connect` and both ClusterAgent constructs deploy these."""

from collections import defaultdict
from typing import Any

from cfn_rollout import __version__
from cfn_rollout.deploy import permissions, schedule, template
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.intrinsics import NO_VALUE

# Every release of `connect` knows an agent's stack by this start of its description.
DESCRIPTION_PREFIX = "cfn-rollout agent:"
DESCRIPTION = f"{DESCRIPTION_PREFIX} reads a cluster's pods and budgets, and evicts pods in a drain"
HANDLER = "cfn_rollout.runtime.agent.handler.handler"
# For the CPU: parsing takes one core, and Lambda gives a whole one at this size.
MEMORY = 1769
MOST_SUBNETS = 16
# In the template's Metadata, which is how the TypeScript construct gets rbac().
MANIFESTS_KEY = "KubernetesManifests"
_RBAC = "rbac.authorization.k8s.io"


def _switch(default: str, description: str) -> dict[str, Any]:
    return {"Type": "String", "Default": default, "AllowedValues": ["true", "false"], "Description": description}


PARAMETERS: dict[str, dict[str, Any]] = {
    **{name: template.PARAMETERS[name] for name in ("CodeBucket", "CodeKey", "LogRetentionDays")},
    "PermissionsBoundaryArn": {"Type": "String", "Default": "", "Description": "A boundary policy for the role."},
    "ClusterName": {"Type": "String", "Description": "The cluster's name."},
    "FunctionName": {
        "Type": "String",
        "MaxLength": names.LONGEST_FUNCTION_NAME,
        "Description": f"{names.FUNCTION_PREFIX} and the cluster's name. If that is too long, see connect --dry-run.",
    },
    "Endpoint": {"Type": "String", "Description": "The URL of the cluster's Kubernetes API."},
    "SubnetIds": {
        "Type": "CommaDelimitedList",
        "Default": "",
        "Description": "For a private endpoint, the cluster's subnets. Empty means outside any VPC.",
    },
    "SecurityGroupIds": {
        "Type": "CommaDelimitedList",
        "Default": "",
        "Description": "With SubnetIds, the cluster's security group.",
    },
    "KeepNetworkRights": _switch("false", "True once it has been in a VPC, so that Lambda can delete its interfaces."),
    "CreateAccessEntry": _switch("true", "False for a cluster whose authentication mode is CONFIG_MAP."),
}


def build() -> dict[str, Any]:
    in_vpc = template.is_set({"Fn::Join": ["", {"Ref": "SubnetIds"}]})
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": f"{DESCRIPTION} (version {__version__})",
        "Metadata": {MANIFESTS_KEY: rbac()},
        "Parameters": PARAMETERS,
        "Conditions": {
            "InVpc": in_vpc,
            "HasNetworkRights": {"Fn::Or": [in_vpc, {"Fn::Equals": [{"Ref": "KeepNetworkRights"}, "true"]}]},
            "HasAccessEntry": {"Fn::Equals": [{"Ref": "CreateAccessEntry"}, "true"]},
            "HasBoundary": template.is_set({"Ref": "PermissionsBoundaryArn"}),
        },
        "Resources": _resources(),
        "Outputs": {
            "RoleArn": {"Description": "Who the agent is to the cluster.", "Value": template.arn_of("Role")},
            "Version": {"Description": "The release of cfn-rollout.", "Value": __version__},
        },
    }


def rbac() -> list[dict[str, Any]]:
    """The ClusterRole, and its binding to the agent's group."""
    name = names.KUBERNETES_GROUP
    resources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for verb, group, resource in names.RIGHTS:
        resources[verb, group].append(resource)
    rules = [{"apiGroups": [group], "resources": own, "verbs": [verb]} for (verb, group), own in resources.items()]
    return [
        {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": name}],
        },
    ]


def _resources() -> dict[str, Any]:
    statements = [
        *permissions.for_logging(template.arn_of("Logs")),
        *({"Fn::If": ["HasNetworkRights", each, NO_VALUE]} for each in permissions.for_vpc()),
    ]
    # Within the role, so that the rights outlast the function: Lambda deletes its network interfaces with them.
    policies = [{"PolicyName": "cfn-rollout", "PolicyDocument": permissions.document(statements)}]
    network = {"SubnetIds": {"Ref": "SubnetIds"}, "SecurityGroupIds": {"Ref": "SecurityGroupIds"}}
    variables = {
        names.CLUSTER_VARIABLE: {"Ref": "ClusterName"},
        names.ENDPOINT_VARIABLE: {"Ref": "Endpoint"},
        names.STS_HOST_VARIABLE: {"Fn::Sub": "sts.${AWS::Region}.${AWS::URLSuffix}"},
    }
    return {
        "Logs": {"Type": "AWS::Logs::LogGroup", "Properties": {"RetentionInDays": {"Ref": "LogRetentionDays"}}},
        "Role": template.role("lambda.amazonaws.com", Policies=policies),
        "Function": {
            "Type": "AWS::Lambda::Function",
            "Properties": {
                "FunctionName": {"Ref": "FunctionName"},
                "Description": DESCRIPTION,
                "Code": {"S3Bucket": {"Ref": "CodeBucket"}, "S3Key": {"Ref": "CodeKey"}},
                "Handler": HANDLER,
                "Runtime": template.RUNTIME,
                "Timeout": names.TIMEOUT,
                "MemorySize": MEMORY,
                "Role": template.arn_of("Role"),
                "Environment": {"Variables": variables},
                "LoggingConfig": {"LogGroup": {"Ref": "Logs"}},
                "VpcConfig": {"Fn::If": ["InVpc", network, NO_VALUE]},
                "Tags": [{"Key": permissions.CLUSTER_TAG, "Value": {"Ref": "ClusterName"}}],
            },
        },
        **{f"{alias.title()}Alias": _alias(alias) for alias in (names.READ, names.EVICT)},
        "AccessEntry": {
            "Type": "AWS::EKS::AccessEntry",
            "Condition": "HasAccessEntry",
            "Properties": {
                "ClusterName": {"Ref": "ClusterName"},
                "PrincipalArn": template.arn_of("Role"),
                "KubernetesGroups": [names.KUBERNETES_GROUP],
            },
        },
        **schedule.resources(template.arn_of("Function")),
    }


def _alias(name: str) -> dict[str, Any]:
    """Not of a published version, which would go Inactive by itself."""
    properties = {"Name": name, "FunctionName": {"Ref": "Function"}, "FunctionVersion": "$LATEST"}
    return {"Type": "AWS::Lambda::Alias", "Properties": properties}
