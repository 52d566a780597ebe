from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_eks as eks

from cfn_rollout_cdk import NodegroupUpdate
from integ.apps.base import GIVEN, STEP, finish, new_stack

with new_stack() as stack:
    data = {"metadataOptions": {"httpPutResponseHopLimit": int(STEP)}}
    template = ec2.CfnLaunchTemplate(stack, "LaunchTemplate", launch_template_data=data)
    nodes = eks.CfnNodegroup(
        stack,
        "Nodes",
        cluster_name=GIVEN["Cluster"],
        nodegroup_name=stack.stack_name,
        node_role=GIVEN["NodeRole"],
        subnets=[GIVEN["Subnet"]],
        instance_types=["t3.small"],
        scaling_config={"minSize": 1, "maxSize": 2, "desiredSize": 1},
        labels={"step": STEP},
        launch_template={"id": template.ref, "version": template.attr_latest_version_number},
    )
    roll = NodegroupUpdate(stack, "Roll", nodegroup=nodes)
    finish(roll, LaunchTemplateVersion=roll.launch_template_version)
