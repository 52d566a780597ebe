"""The provider stack's template."""

import json
from typing import Any

import yaml

from cfn_rollout import __version__
from cfn_rollout.deploy import bundle, permissions, schedule, waiter
from cfn_rollout.runtime.agent.names import EVICT, FUNCTION_PREFIX, READ
from cfn_rollout.runtime.intrinsics import NO_VALUE
from cfn_rollout.runtime.protocol import url_secrets
from cfn_rollout.runtime.protocol.waiter import ARN_VARIABLE
from cfn_rollout.runtime.transform.expand import DEFAULT_EXPORT

# Every release of `install` knows the provider's stack by this start of its description.
DESCRIPTION_PREFIX = "cfn-rollout:"
DESCRIPTION = f"{DESCRIPTION_PREFIX} provider of Custom::JobDefinitionRevision and the Custom::Nodegroup types"
# RolloutProviderStack writes the values into the template, and shows those that grant rights in this output.
SETTINGS_OUTPUT = "Settings"
RUNTIME = "python3.14"
TIMEOUT = 300
MEMORY = 256
LOG_RETENTION = 90

_RETENTION_DAYS = [
    1,
    3,
    5,
    7,
    14,
    30,
    60,
    90,
    120,
    150,
    180,
    365,
    400,
    545,
    731,
    1096,
    1827,
    2192,
    2557,
    2922,
    3288,
    3653,
]

PARAMETERS: dict[str, dict[str, Any]] = {
    "CodeBucket": {"Type": "String", "Description": "The bucket that holds provider.zip, in this region."},
    "CodeKey": {"Type": "String", "Description": "The key of provider.zip. Use a new key for each release."},
    "JobDefinitionNames": {
        "Type": "CommaDelimitedList",
        "Default": "*",
        "Description": "Job definition names that the provider may manage. * is a wildcard; empty means none.",
    },
    "ClusterNames": {
        "Type": "CommaDelimitedList",
        "Default": "*",
        "Description": "EKS clusters whose node groups the provider may update. * is a wildcard; empty means none.",
    },
    "PassRoleArns": {
        "Type": "CommaDelimitedList",
        "Default": "",
        "Description": "Job, execution and node roles that the provider may pass. * is a wildcard; empty means none.",
    },
    "FindRevisionsInUse": {
        "Type": "String",
        "Default": "false",
        "AllowedValues": ["true", "false"],
        "Description": "For KeepWhileInUse: it may read jobs, workflows, rules, subscribers, pipes and schedules.",
    },
    "LogRetentionDays": {
        "Type": "Number",
        "Default": LOG_RETENTION,
        "AllowedValues": _RETENTION_DAYS,
        "Description": "How long the provider's log is kept.",
    },
    "PermissionsBoundaryArn": {"Type": "String", "Default": "", "Description": "A boundary policy for both roles."},
    "ExportName": {"Type": "String", "Default": DEFAULT_EXPORT, "Description": "The name of the ServiceToken export."},
    "TransformName": {
        "Type": "String",
        "Default": "",
        "Description": "The macro's name, usually CfnRollout. It is unique in an account and region; empty means none.",
    },
}


def build() -> dict[str, Any]:
    lists = ("JobDefinitionNames", "ClusterNames", "PassRoleArns")
    conditions = {f"Has{name}": is_set({"Fn::Join": ["", {"Ref": name}]}) for name in lists}
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": f"{DESCRIPTION} (version {__version__})",
        "Parameters": PARAMETERS,
        "Conditions": {
            **conditions,
            "FindsRevisionsInUse": {"Fn::Equals": [{"Ref": "FindRevisionsInUse"}, "true"]},
            "HasBoundary": is_set({"Ref": "PermissionsBoundaryArn"}),
            "HasTransformName": is_set({"Ref": "TransformName"}),
        },
        "Resources": _resources(),
        "Outputs": {
            "ServiceToken": {
                "Description": "The ServiceToken of every cfn-rollout resource.",
                "Value": arn_of("Function"),
                "Export": {"Name": {"Ref": "ExportName"}},
            },
            "Version": {"Description": "The release of cfn-rollout.", "Value": __version__},
        },
    }


def as_yaml(body: object = None) -> str:
    """Of the provider's template, unless another is given."""
    # Through JSON, so that shared objects do not become YAML anchors, which CloudFormation refuses.
    return yaml.safe_dump(json.loads(json.dumps(body or build())), sort_keys=False, width=120)


def _resources() -> dict[str, Any]:
    secrets = _arn_here("secretsmanager", f"secret:{url_secrets.name_prefix('${Waiter.Name}')}*")
    protocol = [
        *permissions.for_protocol(arn_of("Logs"), {"Ref": "Waiter"}, _arn_here("cloudformation", "stack/*")),
        *permissions.for_url_secrets(secrets),
    ]
    return {
        "Logs": {"Type": "AWS::Logs::LogGroup", "Properties": {"RetentionInDays": {"Ref": "LogRetentionDays"}}},
        "WaiterRole": role("states.amazonaws.com"),
        "Waiter": {
            "Type": "AWS::StepFunctions::StateMachine",
            "Properties": {
                "RoleArn": arn_of("WaiterRole"),
                "DefinitionString": {"Fn::Sub": json.dumps(waiter.definition("${AWS::Partition}"))},
            },
        },
        "Role": role("lambda.amazonaws.com"),
        "Policy": _policy("Role", [*protocol, *_work_statements()]),
        # A ServiceToken can never change, so neither can this logical id.
        "Function": {
            "Type": "AWS::Lambda::Function",
            "DependsOn": ["Policy"],
            "Properties": {
                "Description": DESCRIPTION,
                "Code": {"S3Bucket": {"Ref": "CodeBucket"}, "S3Key": {"Ref": "CodeKey"}},
                "Handler": bundle.HANDLER,
                "Runtime": RUNTIME,
                "Timeout": TIMEOUT,
                "MemorySize": MEMORY,
                "Role": arn_of("Role"),
                "Environment": {"Variables": {ARN_VARIABLE: {"Ref": "Waiter"}}},
                "LoggingConfig": {"LogGroup": {"Ref": "Logs"}},
            },
        },
        "WaiterPolicy": _policy("WaiterRole", permissions.for_waiter(arn_of("Function"))),
        **schedule.resources(arn_of("Function")),
        "Macro": {
            "Type": "AWS::CloudFormation::Macro",
            "Condition": "HasTransformName",
            "Properties": {
                "Name": {"Ref": "TransformName"},
                "Description": "Gives each node group with Metadata.CfnRollout its baseline, guards and links.",
                "FunctionName": arn_of("Function"),
            },
        },
    }


def _work_statements() -> list[dict[str, Any]]:
    names, revisions = (_each("JobDefinitionNames", "batch", "job-definition/", end) for end in ("", ":*"))
    clusters, groups = _each("ClusterNames", "eks", "cluster/", ""), _each("ClusterNames", "eks", "nodegroup/", "/*")
    agents = [_each("ClusterNames", "lambda", f"function:{FUNCTION_PREFIX}", f":{alias}") for alias in (READ, EVICT)]
    by_condition = {
        "HasJobDefinitionNames": [
            *permissions.for_registering(names),
            *permissions.for_consumable_resources("arn:*:batch:*:*:consumable-resource/*"),
            *permissions.for_bookkeeping(revisions),
        ],
        "HasClusterNames": [
            *permissions.for_watching_nodegroups(clusters, groups),
            *permissions.for_updating_nodegroups(clusters, groups),
            *permissions.for_recording(groups),
            *permissions.for_counting_nodes(),
            *permissions.for_finding_removed_groups("arn:*:cloudformation:*:*:stack/*"),
            *permissions.for_watching_alarms(),
            *permissions.for_recommended_releases("*", "*"),
            *permissions.for_launch_templates(),
            *(statement for each in agents for statement in permissions.for_asking_agents(each)),
            *permissions.for_asking_agents_by_tag("arn:*:lambda:*:*:function:", {"Ref": "ClusterNames"}, (READ, EVICT)),
        ],
        "FindsRevisionsInUse": permissions.for_finding_holders(),
        "HasPassRoleArns": permissions.for_passing_roles({"Ref": "PassRoleArns"}, to_eks=True),
    }
    return [{"Fn::If": [name, statement, NO_VALUE]} for name, listed in by_condition.items() for statement in listed]


def _each(parameter: str, service: str, before: str, after: str) -> dict[str, Any]:
    """One ARN for each name in a list. Join takes only a literal delimiter, hence the wildcards.

    They widen nothing that the function can reach: it calls only its own account and region.
    """
    start = f"arn:*:{service}:*:*:{before}"
    joined = {"Fn::Join": [f"{after},{start}", {"Ref": parameter}]}
    return {"Fn::Split": [",", {"Fn::Join": ["", [start, joined, after]]}]}


def role(service: str, **more: object) -> dict[str, Any]:
    boundary = {"Fn::If": ["HasBoundary", {"Ref": "PermissionsBoundaryArn"}, NO_VALUE]}
    properties = {"AssumeRolePolicyDocument": permissions.trust(service), "PermissionsBoundary": boundary, **more}
    return {"Type": "AWS::IAM::Role", "Properties": properties}


def _policy(role_id: str, statements: list[dict[str, Any]]) -> dict[str, Any]:
    properties = {
        "PolicyName": "cfn-rollout",
        "Roles": [{"Ref": role_id}],
        "PolicyDocument": permissions.document(statements),
    }
    return {"Type": "AWS::IAM::Policy", "Properties": properties}


def arn_of(logical_id: str) -> dict[str, Any]:
    return {"Fn::GetAtt": [logical_id, "Arn"]}


def _arn_here(service: str, resource: str) -> dict[str, Any]:
    return {"Fn::Sub": f"arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}:{resource}"}


def is_set(value: object) -> dict[str, Any]:
    return {"Fn::Not": [{"Fn::Equals": [value, ""]}]}
