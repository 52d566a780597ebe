"""A stack's own provider at size. The `aws` fixture holds every policy to IAM's limits as it is deployed."""

import functools
import json

import aws_cdk as cdk
import pytest
from aws_cdk import assertions
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_eks as eks
from aws_cdk import aws_iam as iam
from cdk_nag import AwsSolutionsChecks
from constructs import Construct

import cfn_rollout_cdk
from cfn_rollout_cdk import RolloutProvider
from cfn_rollout_cdk._iam import limits
from support.cdk import of_type, only, synth, synth_all
from support.iam import MANAGED, listed
from support.released import V0_1

TRUST = {"Statement": []}


def role(scope, id):
    return iam.CfnRole(scope, id, assume_role_policy_document=TRUST).attr_arn


def jobs(stack, count, library=cfn_rollout_cdk, name="report-{}", *, ordered=False):
    previous = []
    for number in range(count):
        scope = Construct(stack, f"Job{number}")
        scope.node.add_dependency(*previous)
        container = {"image": "v1", "jobRoleArn": role(scope, "Role"), "executionRoleArn": role(scope, "Execution")}
        container |= {"vcpus": 1, "memory": 512}
        definition = batch.CfnJobDefinition(
            scope, "Job", type="container", job_definition_name=name.format(number), container_properties=container
        )
        library.JobDefinitionRevision(scope, "Revisions", job_definition=definition)
        previous = [scope] if ordered else []


def groups(stack, count, library=cfn_rollout_cdk, *, named=True, hours=4):
    """All of a group waits for the roll before it, its role too."""
    previous = []
    for number in range(count):
        scope = Construct(stack, f"Group{number}")
        scope.node.add_dependency(*previous)
        template = ec2.CfnLaunchTemplate(scope, "Template", launch_template_data={"keyName": "a"})
        nodes = eks.CfnNodegroup(
            scope,
            "Nodes",
            cluster_name="prod",
            nodegroup_name=f"web-{number}" if named else None,
            node_role=role(scope, "Role"),
            subnets=["subnet-0aaaaaaa"],
            launch_template={"id": template.ref, "version": template.attr_latest_version_number},
        )
        previous = [library.NodegroupUpdate(scope, "Roll", nodegroup=nodes, timeout=cdk.Duration.hours(hours))]


@functools.cache
def app(build, count, *, is_released=False, **options):
    library = V0_1.module("cfn_rollout_cdk") if is_released else cfn_rollout_cdk
    return synth(lambda stack: build(stack, count, library, **options))


@functools.cache
def with_findings(build, count, **options):
    stack = cdk.Stack(cdk.App(), "app")
    build(stack, count, **options)
    template = assertions.Template.from_stack(stack).to_json()
    return template, [each.rule_name for each in AwsSolutionsChecks().validate_scope(stack).violations]


def changed(template, old, new):
    """Spares a synth."""
    return json.loads(json.dumps(template).replace(f'"{old}"', f'"{new}"'))


def granted(aws, action):
    statements = aws.guard.statements(aws.stack().resources["CfnRolloutRole"].physical_id)
    return {arn for each in statements if action in each["Action"] for arn in listed(each["Resource"])}


def names(arns):
    return {arn.partition("/")[2] for arn in arns}


def roles(aws):
    deployed = aws.stack().resources.items()
    return {each.attributes["Arn"] for name, each in deployed if each.type == "AWS::IAM::Role" and "Cfn" not in name}


@pytest.mark.long
def test_100_definitions_keep_exact_grants_and_leave_room(aws):
    template, findings = with_findings(jobs, 100)
    assert findings == []
    assert len(of_type(template, MANAGED)) <= 7
    aws.ok(template)
    assert names(granted(aws, "batch:RegisterJobDefinition")) == {
        f"report-{number}{end}" for number in range(100) for end in ("", ":*")
    }
    assert granted(aws, "iam:PassRole") == roles(aws)
    aws.ok(app(jobs, 1))
    assert of_type(app(jobs, 1), MANAGED) == {}


@pytest.mark.parametrize("hours", [1, 4])
@pytest.mark.long
def test_40_groups_in_a_row_keep_exact_grants(aws, hours):
    template, findings = with_findings(groups, 40, hours=hours)
    assert findings == []
    assert len(template["Resources"]) <= 500
    aws.ok(template)
    assert names(granted(aws, "eks:UpdateNodegroupVersion")) == {f"prod/web-{number}/*" for number in range(40)}
    assert granted(aws, "iam:PassRole") == roles(aws)
    aws.ok(app(groups, 1, hours=hours))
    assert aws.rolls == 0


@pytest.mark.slow
def test_unnamed_groups_in_a_long_row_are_granted_by_cluster(aws):
    def build(stack):
        RolloutProvider(stack, "P", max_managed_policies=1)
        groups(stack, 15, named=False, hours=1)

    aws.ok(synth(build))
    assert names(granted(aws, "eks:UpdateNodegroupVersion")) == {"prod/*"}
    assert granted(aws, "iam:PassRole") == roles(aws)


@pytest.mark.parametrize(("count", "pattern"), [(12, "{:x<128}*"), (15, "{:x<16}*")])
def test_names_are_widened_step_by_step_and_roles_never(aws, count, pattern):
    def build(stack):
        RolloutProvider(stack, "P", max_managed_policies=0)
        jobs(stack, count, name="{:x<128}")

    aws.ok(synth(build))
    assert names(granted(aws, "batch:RegisterJobDefinition")) == {pattern.format(each) for each in range(count)}
    assert granted(aws, "iam:PassRole") == roles(aws)


@pytest.mark.slow
def test_what_cannot_fit_fails_with_the_figure_and_the_way_out():
    def build(stack):
        own = iam.Role(stack, "Own", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        for number in range(10):
            own.add_managed_policy(iam.ManagedPolicy.from_aws_managed_policy_name(f"Other{number}"))
        RolloutProvider(stack, "P", role=own)
        jobs(stack, 20)

    with pytest.raises(RuntimeError, match=r"needs 1\d,\d{3} characters .* beside 0 managed .* another stack"):
        synth(build)


@pytest.mark.slow
def test_rollbacks_and_cleanups_keep_their_rights_across_a_step(aws):
    small, large, renamed = app(jobs, 1), app(jobs, 14), app(jobs, 14, name="other-{}")
    aws.ok(small)
    aws.rolled_back(changed(large, "v1", "v2"), fail_at_end=True)
    aws.ok(large)
    aws.rolled_back(changed(small, "v1", "v2"), fail_at_end=True)
    aws.rolled_back(renamed, fail_at_end=True)
    aws.ok(renamed)
    aws.ok(small)
    aws.ok(large)
    aws.delete()
    assert aws.stack().status == "DELETE_COMPLETE"


@pytest.mark.parametrize(
    ("build", "count", "options"), [(groups, 7, {"hours": 1}), (jobs, 14, {}), (jobs, 14, {"ordered": True})]
)
@pytest.mark.sampled
@pytest.mark.slow
def test_a_full_role_of_the_release_upgrades_in_one_deploy(aws, build, count, options):
    before, after = app(build, count, is_released=True, **options), app(build, count, **options)
    aws.guard.other_code[only(before, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_1.handler
    aws.ok(before)
    registered = len(aws.calls("RegisterJobDefinition"))
    aws.rolled_back(after, fail_at_end=True)
    aws.ok(after)
    assert of_type(after, MANAGED)
    assert aws.eks.updates == []
    assert len(aws.calls("RegisterJobDefinition")) == registered


def test_the_check_refuses_what_iam_would(aws):
    too_many = app(jobs, 20, is_released=True)
    aws.guard.other_code[only(too_many, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_1.handler
    assert "Maximum policy size" in aws.rolled_back(too_many)


@pytest.mark.parametrize(("count", "length", "refusal"), [(11, 1, "PoliciesPerRole"), (1, 6144, "PolicySize")])
def test_the_check_limits_managed_policies(aws, count, length, refusal):
    policy = {"Type": MANAGED, "Properties": {"Roles": ["any"], "PolicyDocument": {"Id": "x" * length}}}
    assert refusal in aws.rolled_back({"Resources": {f"Policy{number}": policy for number in range(count)}})


def test_shared_policies_follow_conditions_and_other_stacks(aws):
    def build(stack):
        far = role(cdk.Stack(stack.node.scope, "roles"), "Far")
        off = cdk.CfnCondition(stack, "Off", expression=cdk.Fn.condition_equals("a", "b"))
        jobs(stack, 9)
        for each in stack.node.find_child("Job0").node.find_all():
            if isinstance(each, cdk.CfnResource):
                each.cfn_options.condition = off
        container = {"image": "v1", "jobRoleArn": far, "vcpus": 1, "memory": 512}
        stack.node.find_child("Job1").node.find_child("Job").container_properties = container

    templates = synth_all(build)
    far = aws.ok(templates["roles"], "roles").resources["Far"].attributes["Arn"]
    aws.ok(templates["app"])
    assert far in granted(aws, "iam:PassRole")


def test_in_a_vpc_our_resources_go_before_endpoints_and_routes():
    def build(stack):
        vpc = ec2.Vpc(stack, "Vpc", max_azs=1)
        RolloutProvider(stack, "P", vpc=vpc)
        jobs(stack, 1)
        vpc.add_gateway_endpoint("S3", service=ec2.GatewayVpcEndpointAwsService.S3)
        vpc.add_interface_endpoint("Batch", service=ec2.InterfaceVpcEndpointAwsService.BATCH)
        late = vpc.add_gateway_endpoint("Late", service=ec2.GatewayVpcEndpointAwsService.DYNAMODB)
        late.node.add_dependency(stack.node.find_child("Job0"))

    template = synth(build)
    paths = {*of_type(template, "AWS::EC2::VPCEndpoint"), *of_type(template, "AWS::EC2::Route")}
    (definition,) = of_type(template, "Custom::JobDefinitionRevision").values()
    assert [name[:7] for name in paths - set(definition["DependsOn"])] == ["VpcLate"]
    assert len(paths) == 5
    associations = of_type(template, "AWS::EC2::SubnetRouteTableAssociation")
    assert associations.keys() <= set(template["Resources"]["CfnRolloutWaiterPolicy"]["DependsOn"])


@pytest.mark.parametrize(
    ("start", "end", "length"),
    [("job-definition/a-", ":*", 15 + 128 + 2), ("cluster/", "", 8 + 100), ("nodegroup/prod/", "/*", 15 + 63 + 2)],
)
def test_a_token_counts_at_its_longest(start, end, length):
    arn = {"Fn::Join": ["", [f"arn:{start}", {"Ref": "Parameter"}, end]]}
    assert len(limits.at_longest(arn, lambda _: None)) == len("arn:") + length
