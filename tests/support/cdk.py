"""Ordinary CDK apps, synthesised in this process."""

import json
import re
import tempfile
from pathlib import Path

import aws_cdk as cdk
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_eks as eks
from aws_cdk import cloudformation_include

from support.templates import NODE_ROLE

# What a stack's own provider has had since 0.4.0.
SCHEDULE = {"CfnRolloutSchedule", "CfnRolloutSchedulePermission"}
# 0.3.0 made it only for a drain that was asked for.
DRAIN_POLICY = "CfnRolloutDrainPolicy2CEAF006"


def synth_all(build, outdir=None):
    """Each stack's template. `build` gets the first stack, which is named app."""
    with tempfile.TemporaryDirectory() as scratch:
        app = cdk.App(outdir=str(outdir or scratch))
        build(cdk.Stack(app, "app"))
        return {each.stack_name: json.loads(Path(each.template_full_path).read_text()) for each in app.synth().stacks}


def synth(build):
    return synth_all(build)["app"]


def of_type(template, kind):
    return {name: each for name, each in template["Resources"].items() if each["Type"] == kind}


def only(template, kind):
    ((name, found),) = of_type(template, kind).items()
    return name, found["Properties"]


def container(scope, image="v1", kind=batch.EcsEc2ContainerDefinition, **more):
    registry_image = ecs.ContainerImage.from_registry(image)
    return kind(scope, "Container", image=registry_image, cpu=1, memory=cdk.Size.mebibytes(2048), **more)


def ecs_job(scope, image="v1", name="report", **more):
    return batch.EcsJobDefinition(scope, "Job", job_definition_name=name, container=container(scope, image, **more))


def network(scope):
    zones, subnets = ["us-east-1a"], ["subnet-0aaaaaaa"]
    return ec2.Vpc.from_vpc_attributes(
        scope,
        f"Vpc{len(scope.node.children)}",
        vpc_id="vpc-0aaaaaaaa",
        availability_zones=zones,
        private_subnet_ids=subnets,
        private_subnet_route_table_ids=["rtb-1"],
    )


def launch_template(scope, key="a"):
    return ec2.LaunchTemplate(scope, "Template", key_pair=ec2.KeyPair.from_key_pair_name(scope, "Key", key))


def l2_group(scope, key="a", id="Nodes", module=eks, **more):
    cluster = module.Cluster.from_cluster_attributes(scope, "Cluster", cluster_name="prod", vpc=network(scope))
    template = launch_template(scope, key)
    spec = module.LaunchTemplateSpec(id=template.launch_template_id, version=template.latest_version_number)
    return module.Nodegroup(scope, id, cluster=cluster, launch_template_spec=spec, **{"nodegroup_name": "web", **more})


def l1_group(scope, **more):
    return eks.CfnNodegroup(
        scope,
        "Nodes",
        cluster_name="prod",
        nodegroup_name="web",
        node_role=NODE_ROLE,
        subnets=["subnet-0aaaaaaa"],
        **more,
    )


def fill(stack, total, *, middle_links, has_drain_policy=True):
    """Adds idle resources until the stack has `total`, not counting guards. Synth makes the other two kinds."""
    resources = [each for each in stack.node.find_all() if isinstance(each, cdk.CfnResource) and each.stack is stack]
    counted = [each for each in resources if not re.fullmatch(r"Guard\d+|Link(?!1$)\d+", each.node.id)]
    for number in range(total - middle_links - has_drain_policy - len(counted)):
        cdk.CfnWaitConditionHandle(stack, f"Filler{number}")


def included(scope, template):
    """A plain template's resources as L1 constructs, under their own logical ids."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(template, file)
        file.flush()
        return cloudformation_include.CfnInclude(scope, "Included", template_file=file.name)
