import json
import os
import subprocess
import sys
import zipfile

import aws_cdk as cdk
import pytest
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from cdk_nag import AwsSolutionsChecks
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.deploy import bundle
from cfn_rollout.runtime.values import stringified
from cfn_rollout_cdk import ExistingNodegroupUpdate, JobDefinitionRevision, NodegroupUpdate, RolloutProvider
from support.cdk import ecs_job, l1_group, l2_group, network, of_type, only, synth, synth_all
from support.templates import NODE_ROLE, ROOT, TOKEN

FUNCTION = "AWS::Lambda::Function"
PINNED = {
    "JobB9D00F9FRevision",
    "NodesRolloutBaseline1D468122",
    "NodesRolloutGuardsGuard1952C0446",
    "NodesRolloutGuardsGuard22A0A6D7E",
    "NodesRolloutGuardsGuard3605AE179",
    "NodesRolloutGuardsGuard4AEAEF1B9",
    "RollLink11788A8F7",
    "RollLink29797770E",
    "RollLink3E9E95B2F",
    "RollLastLinkAE785558",
}


def both(stack, image="v1"):
    JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack, image))
    NodegroupUpdate(stack, "Roll", nodegroup=l2_group(stack))


def test_it_deploys_what_the_provider_template_does(aws):
    aws.install(JobDefinitionNames="", ClusterNames="", PassRoleArns="")
    aws.ok(synth(lambda stack: RolloutProvider(stack, "P")))

    def comparable(name, prefix):
        resources = aws.stack(name).resources
        text = json.dumps({key.removeprefix(prefix): [each.type, each.properties] for key, each in resources.items()})
        for key, each in sorted(resources.items(), key=lambda item: -len(item[1].physical_id)):
            text = text.replace(each.physical_id, key.removeprefix(prefix))
        text = text.replace(resources[f"{prefix}Waiter"].attributes["Name"], "Waiter")
        found = stringified(json.loads(text))
        found["Waiter"][1]["DefinitionString"] = json.loads(found["Waiter"][1]["DefinitionString"])
        return {
            key: (kind, {k: v for k, v in given.items() if k not in ("Code", "PolicyName")})
            for key, (kind, given) in found.items()
        }

    assert comparable("app", "CfnRollout") == comparable("provider", "")
    assert len(aws.stack().resources) == 9


def test_the_logical_ids_are_fixed_for_good():
    def explicit(stack):
        RolloutProvider(
            cdk.CfnWaitConditionHandle(stack, "Anywhere"), "Mine", log_retention=logs.RetentionDays.ONE_WEEK
        )
        both(stack)

    for template in (synth(both), synth(explicit)):
        assert only(template, FUNCTION)[0] == "CfnRolloutFunction"
        assert {name for name, each in template["Resources"].items() if each["Type"].startswith("Custom::")} == PINNED


def test_the_form_of_reset_on_is_fixed_for_good():
    def reset_on(**properties):
        template = synth(lambda stack: NodegroupUpdate(stack, "Roll", nodegroup=l1_group(stack, **properties)))
        return only(template, "Custom::NodegroupBaseline")[1]["ResetOn"]

    always = {"ClusterName": "prod", "NodeRole": NODE_ROLE, "NodegroupName": "web", "Subnets": ["subnet-0aaaaaaa"]}
    access, template = {"ec2SshKey": "key"}, {"id": "lt-0aaaaaaaa", "version": "1"}
    assert reset_on(disk_size=50, remote_access=access) == {**always, "DiskSize": 50, "RemoteAccess": access}
    assert reset_on(launch_template=template) == {**always, "LaunchTemplateId": "lt-0aaaaaaaa"}


def test_a_shared_provider_adds_nothing(aws):
    def build(stack):
        RolloutProvider.from_service_token(stack, "Shared", cdk.Fn.import_value(TOKEN["Fn::ImportValue"]))
        both(stack)

    template = synth(build)
    aws.ok(template)
    assert [
        name for name in template["Resources"] if "CfnRollout" in name or name.startswith(("Revisions", "RollPolicy"))
    ] == []


def test_role_vpc_and_boundary(aws):
    def build(stack):
        role = iam.Role(stack, "Mine", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        boundary = iam.ManagedPolicy.from_managed_policy_name(stack, "Boundary", "limit")
        RolloutProvider(stack, "P", role=role, vpc=network(stack), permissions_boundary=boundary)
        both(stack)

    deployed = aws.ok(synth(build)).resources
    function = deployed["CfnRolloutFunction"].properties
    assert "Mine" in function["Role"]
    assert function["VpcConfig"]["SubnetIds"] == ["subnet-0aaaaaaa"]
    assert deployed["CfnRolloutWaiterRole"].properties["PermissionsBoundary"].endswith("policy/limit")
    assert "ec2:CreateNetworkInterface" in str(deployed["CfnRolloutPolicy"].properties)


def test_an_immutable_role_gets_no_policies():
    def build(stack):
        RolloutProvider(stack, "P", role=iam.Role.from_role_name(stack, "Mine", "locked", mutable=False))
        NodegroupUpdate(stack, "Roll", nodegroup=l1_group(stack))

    template = synth(build)
    assert list(of_type(template, "AWS::IAM::Policy")) == ["CfnRolloutWaiterPolicy"]
    assert {name for each in template["Resources"].values() for name in each.get("DependsOn", [])} <= template[
        "Resources"
    ].keys()


def test_a_provider_that_comes_too_late_is_refused():
    stack = cdk.Stack()
    both(stack)
    with pytest.raises(ValueError, match="before any construct that uses it"):
        RolloutProvider(stack, "Late")


@pytest.mark.slow
def test_nested_stacks_and_stages_get_their_own(tmp_path):
    def build(stack):
        both(cdk.NestedStack(stack, "Inner"))
        both(cdk.Stack(cdk.Stage(stack.node.scope, "Prod"), "Staged"))

    synth_all(build, tmp_path)
    assert sum("CfnRolloutFunction" in path.read_text() for path in tmp_path.rglob("*.template.json")) == 2


@pytest.mark.slow
def test_cdk_nag_finds_nothing():
    app = cdk.App()
    stack, other = cdk.Stack(app, "app"), cdk.Stack(app, "other")
    RolloutProvider(stack, "P", vpc=network(stack))
    JobDefinitionRevision(
        stack, "Revisions", job_definition=cdk.aws_batch.CfnJobDefinition(stack, "Job", type="container")
    )
    NodegroupUpdate(stack, "Roll", nodegroup=l1_group(stack, launch_template={"id": "lt-0aaaaaaaa", "version": "1"}))
    ExistingNodegroupUpdate(stack, "Far", nodegroup_name="web", cluster_name=l1_group(other).attr_cluster_name)
    app.synth()
    assert [each.rule_name for each in AwsSolutionsChecks().validate_scope(stack).violations] == []
    iam.Role(stack, "Careless", assumed_by=iam.AccountRootPrincipal()).add_to_policy(
        iam.PolicyStatement(actions=["s3:GetObject"], resources=["*"])
    )
    assert len(AwsSolutionsChecks().validate_scope(stack).violations) == 1


@pytest.mark.slow
def test_rehearse_takes_cdk_out_folders_and_templates(tmp_path):
    for image in ("v1", "v2"):
        synth_all(lambda stack, image=image: both(stack, image), tmp_path / image)
    result = CliRunner().invoke(
        main, ["rehearse", str(tmp_path / "v1"), str(tmp_path / "v2/app.template.json"), "--json"]
    )
    assert result.exit_code == 0
    assert [each["status"] for each in json.loads(result.stdout)["job_definitions"]] == ["ACTIVE"] * 2


@pytest.mark.slow
def test_a_wheel_holds_all_and_builds_the_same_zip(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    script = "from cfn_rollout import cli; assert '/site/' in cli.__file__; cli.main(['package', '--out', '.'])"
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        check=True,
    )
    assert (tmp_path / "provider.zip").read_bytes() == bundle.build()
    assert {"cfn_rollout_cdk/py.typed", "cfn_rollout/rehearse/stories/job-native.yaml"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )
