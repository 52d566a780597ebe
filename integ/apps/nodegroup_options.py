from aws_cdk import Duration
from aws_cdk import aws_eks as eks
from aws_cdk import aws_iam as iam

from cfn_rollout_cdk import ExistingNodegroupUpdate, RolloutProvider, RollStrategy
from integ.apps.base import GIVEN, STEP, finish, new_stack

with new_stack() as stack:
    roll = ExistingNodegroupUpdate(
        stack,
        "Roll",
        cluster_name=GIVEN["Cluster"],
        nodegroup_name=GIVEN["Group"],
        version=GIVEN["Version"],
        release_version=GIVEN["Release"],
        launch_template_spec=eks.LaunchTemplateSpec(id=GIVEN["LaunchTemplateId"], version=STEP),
        node_role=iam.Role.from_role_arn(stack, "NodeRole", GIVEN["NodeRole"]),
        labels={"step": STEP},
        taints=[eks.TaintSpec(key="step", value=STEP, effect=eks.TaintEffect.PREFER_NO_SCHEDULE)],
        min_size=1,
        max_size=3,
        desired_size=1,
        max_unavailable=2,
        force=True,
        timeout=Duration.hours(2),
        roll_strategy=RollStrategy.SINGLE_ROLL,
        allow_downgrade=False,
        triggers=[STEP],
        provider=RolloutProvider.from_service_token(stack, "Provider", GIVEN["Token"]),
    )
    finish(roll, LaunchTemplateVersion=roll.launch_template_version)
