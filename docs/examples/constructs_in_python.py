"""The manual's Python examples. Each takes a stack, and what your app has in it already."""

from aws_cdk import Duration, Fn
from aws_cdk import aws_logs as logs

from cfn_rollout_cdk import JobDefinitionRevision, NodegroupUpdate, RolloutProvider


def both(stack, job_definition, nodegroup):
    # region both
    NodegroupUpdate(stack, "Rollout", nodegroup=nodegroup)
    JobDefinitionRevision(stack, "Revisions", job_definition=job_definition, keep_for=Duration.days(30))
    # endregion


def own_provider(stack, job_definition, vpc):
    # region own_provider
    RolloutProvider(stack, "Provider", log_retention=logs.RetentionDays.ONE_YEAR, vpc=vpc)
    # endregion
    JobDefinitionRevision(stack, "Revisions", job_definition=job_definition)


def shared_provider(stack, job_definition):
    # region shared_provider
    RolloutProvider.from_service_token(stack, "Provider", Fn.import_value("cfn-rollout-ServiceToken"))
    # endregion
    JobDefinitionRevision(stack, "Revisions", job_definition=job_definition)
