"""What a group, a cluster or a name cannot do. Where the sandbox has the type, the error and its advice are tried."""

import pytest

from cfn_rollout.templates.reading import read_template
from support.linting import edited, findings
from support.templates import CASES, LATEST, job, own_group, resource, stack

NATIVE = own_group(ours=False)
BARE = edited(NATIVE, "Nodes", LaunchTemplate=None)
IMAGE = {"ImageId": "ami-0123456789abcdef0"}


def case(name):
    return read_template(CASES / f"{name}.yaml")


def rules(template, previous=None):
    return [finding.split()[0] for finding in findings(template, previous)]


def with_data(template, **data):
    return edited(template, "Template", LaunchTemplateData={"KeyName": "a", **data})


def transformed(template, **settings):
    nodes = {**template["Resources"]["Nodes"], "Metadata": {"CfnRollout": {"Hours": 2, **settings}}}
    return {"Transform": "CfnRollout", "Resources": {**template["Resources"], "Nodes": nodes}}


def with_other_template(template):
    more = stack(**template["Resources"], Other=NATIVE["Resources"]["Template"])
    version = {"Fn::GetAtt": ["Other", "LatestVersionNumber"]}
    return edited(more, "Nodes", LaunchTemplate={"Id": {"Ref": "Other"}, "Version": version})


def cluster(version, template=None, **more):
    return stack(
        **(template or stack())["Resources"],
        Cluster=resource("AWS::EKS::Cluster", Name="prod", Version=version, **more),
    )


NEEDS_A_NEW_NAME = {
    "instance type": ("E9140", NATIVE, edited(NATIVE, "Nodes", InstanceTypes=["m6i.xlarge"])),
    "gains a template": ("E9141", BARE, NATIVE),
    "another template": ("E9141", NATIVE, with_other_template(NATIVE)),
    "to a custom AMI": ("E9141", NATIVE, with_data(NATIVE, **IMAGE)),
    "from a custom AMI": ("E9141", with_data(NATIVE, **IMAGE), NATIVE),
}


@pytest.mark.parametrize("form", [dict, transformed])
@pytest.mark.parametrize("name", NEEDS_A_NEW_NAME)
def test_a_refused_change_deploys_under_a_new_name(aws, name, form):
    rule, *templates = NEEDS_A_NEW_NAME[name]
    before, after = map(form, templates)
    (finding,) = findings(after, before)
    assert finding.startswith(rule)
    assert "new NodegroupName" in finding
    advised = edited(after, "Nodes", NodegroupName="next")
    if form is transformed:
        advised["Resources"]["Nodes"]["Metadata"]["CfnRollout"]["OnReplacement"] = "DRAIN"
    assert rules(advised, before) == ([] if form is transformed else ["W9158"])
    aws.ok(before)
    aws.rolled_back(after)
    aws.ok(advised)


@pytest.mark.parametrize(
    ("before", "after", "advised"),
    [
        (NATIVE, edited(NATIVE, "Nodes", Version="1.32"), transformed(NATIVE, Version="1.32")),
        (edited(NATIVE, "Nodes", Version="1.33"), NATIVE, transformed(edited(NATIVE, "Nodes", Version="1.33"))),
    ],
    ids=["gains", "loses"],
)
def test_a_version_field_under_the_transform(aws, before, after, advised):
    (finding,) = findings(transformed(after), transformed(before))
    assert finding.startswith("W9146 Nodes")
    assert "under Metadata.CfnRollout" in finding
    assert findings(advised, transformed(before)) == []
    for key in "za":
        aws.ok(transformed(edited(before, "Template", LaunchTemplateData={"KeyName": key})))
    aws.rolled_back(transformed(after))
    aws.ok(advised)


def test_a_version_field_beside_a_baseline_by_hand():
    assert rules(own_group(version="1.33"), own_group()) == ["W9146"]


def test_a_named_group_changes_its_instance_type():
    assert rules(case("resize-2"), case("resize-1")) == ["E9140"]


def test_a_renamed_role_replaces_the_group():
    def version(name):
        resources = stack(**NATIVE["Resources"], Role=resource("AWS::IAM::Role", RoleName=name))
        return edited(resources, "Nodes", NodeRole={"Fn::GetAtt": "Role.Arn"})

    assert rules(version("b"), version("a")) == ["E9140"]


def subnets(*names):
    return edited(NATIVE, "Nodes", Subnets=list(names))


def unnamed_cluster(role, instance_type):
    resources = stack(**BARE["Resources"], Cluster=resource("AWS::EKS::Cluster", RoleArn=role))
    return edited(resources, "Nodes", ClusterName={"Ref": "Cluster"}, InstanceTypes=[instance_type])


def pinned(template):
    return edited(template, "Nodes", LaunchTemplate={"Id": {"Ref": "Template"}, "Version": "2"})


DEPLOYS = {
    "subnets in another order": (subnets("a", "b"), subnets("b", "a"), []),
    "a subnet from a parameter": (subnets("a"), subnets({"Ref": "Subnet"}), []),
    "a group that moves with its cluster": (
        unnamed_cluster("a", "m5.large"),
        unnamed_cluster("b", "m6i.large"),
        ["W9158"],
    ),
    "an ImageId that the group does not get": (pinned(NATIVE), pinned(with_data(NATIVE, **IMAGE)), []),
    "a conditional ImageId": (NATIVE, with_data(NATIVE, ImageId={"Fn::If": ["C", "a", {"Ref": "AWS::NoValue"}]}), []),
    "a named cluster's role": (cluster("1.32", RoleArn="a"), cluster("1.32", RoleArn="b"), ["E9140"]),
    "one minor up": (cluster("1.32"), cluster("1.33"), []),
    "one minor down": (cluster("1.33"), cluster("1.32"), []),
    "two minors": (cluster("1.31"), cluster("1.33"), ["E9142"]),
}


@pytest.mark.parametrize("name", DEPLOYS)
def test_a_deploy(name):
    before, after, expected = DEPLOYS[name]
    assert rules(after, before) == expected


def test_the_minor_to_deploy_first():
    assert findings(cluster("1.34"), cluster("1.31"))[0].endswith('Deploy "1.32" first. (in Cluster)')


TEMPLATES = {
    "nodes ahead": (cluster("1.32", own_group(ours=False, version="1.33")), ["E9143"]),
    "a release ahead": (
        cluster("1.32", transformed(NATIVE, ReleaseVersion="1.33.0-20260101")) | {"Transform": "CfnRollout"},
        ["E9143"],
    ),
    "nodes behind": (cluster("1.33", own_group(version="1.32")), []),
    "a profile": (with_data(NATIVE, IamInstanceProfile={"Arn": {"Ref": "Profile"}}), ["E9144"]),
    "a subnet": (with_data(own_group(), NetworkInterfaces=[{"SubnetId": "a"}]), ["E9144"]),
    "Spot": (transformed(with_data(NATIVE, InstanceMarketOptions={"MarketType": "spot"})), ["E9144"]),
    "a Capacity Block": (with_data(NATIVE, InstanceMarketOptions={"MarketType": "capacity-block"}), []),
    "hibernation off": (with_data(NATIVE, HibernationOptions={"Configured": "false"}), []),
    "a profile left out": (with_data(NATIVE, IamInstanceProfile={"Arn": {"Ref": "AWS::NoValue"}}), []),
    "two instance types": (with_data(own_group(ours=False, InstanceTypes=["a"]), InstanceType="b"), ["E9144"]),
    "sizes": (edited(NATIVE, "Nodes", ScalingConfig={"MinSize": 3, "DesiredSize": "2", "MaxSize": 5}), ["E9145"]),
    "unknown sizes": (edited(NATIVE, "Nodes", ScalingConfig={"MinSize": 3, "MaxSize": {"Ref": "Most"}}), []),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template(name):
    template, expected = TEMPLATES[name]
    assert rules(template) == expected


def test_a_named_environment_is_not_told_to_update_in_place_on_best_fit():
    before, after = case("named-environment-1"), case("named-environment-2")
    assert rules(before) == ["W9109"]
    (error,) = [each for each in findings(after, before) if each.startswith("E9147")]
    assert error.endswith("Drop the name. (in Compute)")
    assert findings(edited(after, "Compute", ComputeEnvironmentName=None), before) == []
    assert "E9147" in rules(edited(after, "Compute", ReplaceComputeEnvironment=False), before)


def test_an_environment_whose_name_follows_the_template():
    name = {"Fn::Sub": "crunch-${Template.LatestVersionNumber}"}
    before, after = (edited(case(f"named-environment-{n}"), "Compute", ComputeEnvironmentName=name) for n in (1, 2))
    assert findings(after, before) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"Fn::GetAtt": "Provider.Arn"}, {"Fn::ImportValue": "token"}, ["E9114"]),
        ({"Fn::GetAtt": "Nested.Outputs.Token"}, {"Fn::ImportValue": "token"}, []),
        ({"Fn::Sub": "arn:${A}:function:old"}, {"Fn::Sub": "arn:${B}:function:new"}, ["E9114"]),
        ({"Fn::Sub": "arn:${A}:function:one"}, "arn:aws:function:one", []),
        ({"Ref": "Token"}, {"Fn::ImportValue": "token"}, []),
    ],
)
def test_a_token_that_is_partly_known(old, new, expected):
    others = {"Provider": resource("AWS::Lambda::Function"), "Nested": resource("AWS::CloudFormation::Stack")}
    before, after = (stack(**job(ServiceToken=token)["Resources"], **others) for token in (old, new))
    assert rules(after, before) == expected


def parameter(name):
    return resource("AWS::SSM::Parameter", Name=name, Type="String", Value="a")


def test_a_name_that_is_only_spelt_differently_is_taken():
    before, joined = stack(Old=parameter({"Fn::Sub": "/app/${Stage}"})), {"Fn::Join": ["/", ["/app", {"Ref": "Stage"}]]}
    (finding,) = findings(stack(New=parameter(joined)), before)
    assert (
        "pinLogicalId(parameter, { deployedId: 'Old' }) (Python: pin_logical_id(parameter, deployed_id='Old'))"
        in finding
    )


def test_a_name_whose_holder_stays(aws):
    before, after = case("same-name-1"), case("same-name-2")
    (finding,) = findings(after, before)
    assert finding.endswith("Give Second another name, or remove it and edit First. (in Second)")
    aws.ok(before)
    aws.rolled_back(after)
    aws.ok(edited(after, "Second", Name="/app/y"))


def test_a_name_is_freed_one_deploy_before_it_is_taken(aws):
    before, freed = stack(A=parameter("/x")), stack(A=parameter("/y"))
    after = stack(A=parameter("/y"), B=parameter("/x"))
    (finding,) = findings(after, before)
    assert "Free the name first" in finding
    aws.ok(before)
    aws.rolled_back(after)
    aws.ok(freed)
    aws.ok(after)


def test_a_user_of_the_transform_is_not_told_to_edit_reset_on():
    named = edited(NATIVE, "Template", LaunchTemplateName="nodes")
    by_name = edited(named, "Nodes", LaunchTemplate={"Name": "nodes", "Version": LATEST})
    (finding,) = findings(transformed(by_name), transformed(named))
    assert finding.startswith("W9118 LaunchTemplate changes")
    assert "ResetOn" not in finding
