"""CDK constructs for safe deploys of Batch job definitions and EKS node groups."""

from importlib.util import find_spec

if find_spec("aws_cdk") is None:
    raise ImportError("cfn_rollout_cdk needs the 'cdk' extra. Install it with: pip install 'cfn-rollout[cdk]'")

from cfn_rollout_cdk.cluster_agent import ClusterAgent
from cfn_rollout_cdk.compute_environment import attach_launch_template
from cfn_rollout_cdk.enums import OnReplacement, OnRollback, RollStrategy
from cfn_rollout_cdk.existing_nodegroup import ExistingNodegroupUpdate
from cfn_rollout_cdk.job_definition import JobDefinitionRevision
from cfn_rollout_cdk.logical_ids import pin_logical_id
from cfn_rollout_cdk.nodegroup import NodegroupUpdate
from cfn_rollout_cdk.provider import IRolloutProvider, RolloutProvider
from cfn_rollout_cdk.user_data import multipart_user_data

__all__ = [
    "ClusterAgent",
    "ExistingNodegroupUpdate",
    "IRolloutProvider",
    "JobDefinitionRevision",
    "NodegroupUpdate",
    "OnReplacement",
    "OnRollback",
    "RollStrategy",
    "RolloutProvider",
    "attach_launch_template",
    "multipart_user_data",
    "pin_logical_id",
]
