"""`plan` on the cluster that most CDK apps have."""

import json

import aws_cdk as cdk
import pytest
from aws_cdk import aws_eks as eks
from aws_cdk import aws_lambda as lambda_

from cfn_rollout.rehearse import sources
from cfn_rollout_cdk import NodegroupUpdate
from support.cdk import network


@pytest.mark.slow
def test_an_app_with_cdks_own_nested_stacks(aws, run, tmp_path):
    def synth(version):
        app = cdk.App(outdir=str(tmp_path / version), context={"aws:cdk:enable-asset-metadata": True})
        stack = cdk.Stack(app, "app")
        layer = lambda_.LayerVersion.from_layer_version_arn(
            stack, "Kubectl", "arn:aws:lambda:us-east-1:123456789012:layer:k:1"
        )
        settings = {"version": eks.KubernetesVersion.of(version), "vpc": network(stack), "default_capacity": 0}
        subnets = [{"subnet_type": cdk.aws_ec2.SubnetType.PRIVATE_WITH_EGRESS}]
        cluster = eks.Cluster(stack, "Cluster", kubectl_layer=layer, vpc_subnets=subnets, **settings)
        NodegroupUpdate(stack, "Roll", nodegroup=cluster.add_nodegroup_capacity("Nodes"))
        return app.synth().directory

    def plan(folder):
        return json.loads(run("plan", folder, "--stack", "app", "--json").stdout)

    (source,) = sources.read(tmp_path / synth("1.33"))
    aws.ok(source.template, children=source.children)
    assert plan(str(tmp_path / "1.33"))["verdict"] == "No nodes will roll."
    assert plan(synth("1.34"))["disturbs"] == ["upgrade"]
