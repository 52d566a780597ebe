"""The services that links and guards call."""

from dataclasses import dataclass

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.nodegroup.aws.agent import Agent
from cfn_rollout.runtime.nodegroup.aws.autoscaling import AutoScaling
from cfn_rollout.runtime.nodegroup.aws.cloudwatch import CloudWatch
from cfn_rollout.runtime.nodegroup.aws.ec2 import LaunchTemplates
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.aws.ssm import PublicParameters

OPERATIONS = {
    "autoscaling": AutoScaling.OPERATIONS,
    "cloudformation": ("GetTemplate",),
    "cloudwatch": CloudWatch.OPERATIONS,
    "ec2": LaunchTemplates.OPERATIONS,
    "eks": (*Eks.READS, *Eks.WRITES),
    "lambda": Agent.OPERATIONS,
    "ssm": PublicParameters.OPERATIONS,
}


@dataclass(frozen=True)
class Services:
    eks: Eks
    templates: LaunchTemplates
    auto_scaling: AutoScaling
    cloudwatch: CloudWatch
    parameters: PublicParameters
    agent: Agent

    @classmethod
    def connect(cls) -> "Services":
        return cls(
            Eks(aws.client("eks")),
            LaunchTemplates(aws.client("ec2")),
            # A poll that follows a roll can do without the count, and must not be held up by it.
            AutoScaling(aws.client("autoscaling", retries=False)),
            CloudWatch(aws.client("cloudwatch")),
            PublicParameters(aws.client("ssm")),
            # A call can be long, so it is a later poll that repeats it.
            Agent(aws.client("lambda", retries=False, read_timeout=names.TIMEOUT + 10), aws.client("eks")),
        )
