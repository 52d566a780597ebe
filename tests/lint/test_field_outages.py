"""Outages that the template foretold. Each is found, and the nearest sound template is left in peace."""

import copy
import gzip
import json
from importlib.resources import files

import pytest

from cfn_rollout.runtime import instance_types
from cfn_rollout.templates.reading import read_template
from support import capacity
from support.linting import edited, findings, rules
from support.templates import CASES, update

SSM = "{{{{resolve:ssm:/aws/service/{}}}}}"
AL2023 = "eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/image_id"
AL2 = "eks/optimized-ami/1.32/amazon-linux-2/recommended/image_id"
BOTTLEROCKET = "bottlerocket/aws-k8s-1.33/x86_64/latest/image_id"
WINDOWS = "ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.33/image_id"
SCRIPT = "#!/bin/bash\n/etc/eks/bootstrap.sh prod\n"
NODE_CONFIG = """apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: prod
    apiServerEndpoint: ${AWS::URLSuffix}
    certificateAuthority: abc
    cidr: 10.100.0.0/16
"""
SETTINGS = '[settings.kubernetes]\ncluster-name = "prod"\napi-server = "https://x"\ncluster-certificate = "abc"\n'


def case(name):
    return json.loads(json.dumps(read_template(CASES / f"{name}.yaml")))


def with_data(template, **fields):
    data = {**template["Resources"]["Lt"]["Properties"]["LaunchTemplateData"], **fields}
    return edited(template, "Lt", LaunchTemplateData={key: value for key, value in data.items() if value is not None})


def custom(path, user_data=None, **fields):
    text = user_data and {"Fn::Base64": {"Fn::Sub": user_data}}
    return with_data(case("al2023-image-old-script"), ImageId=SSM.format(path), UserData=text, **fields)


def disks(**sizes):
    return [{"DeviceName": f"/dev/{name}", "Ebs": {"VolumeSize": size}} for name, size in sizes.items()]


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("al2023-image-old-script", "E9108", "calls bootstrap.sh, which Amazon Linux 2023 does not have"),
        ("bottlerocket-disk", "W9144", "keeps images and pods on /dev/xvdb"),
        ("warm-pool", "E9128", "Bottlerocket"),
        ("windows-role", "W9167", "A role has one access entry"),
        ("empty-label", "E9128", "a label's value is 1 to 63"),
        ("job-too-large", "E9169", "4 vCPUs and 16000 MiB, which no c5.xlarge has free"),
    ],
)
def test_a_template(name, rule, words):
    found = findings(case(name))
    assert found
    assert all(each.startswith(rule) and words in each for each in found)


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("native-types", "W9158", "drains all of the old group's nodes at once"),
        ("hop-limit", "W9166", "HttpPutResponseHopLimit: 2"),
        ("shared-role", "W9168", "would become NotReady"),
        ("queue-name", "W9170", "deleted with its waiting and running jobs"),
        ("fargate-edit", "E9147", "With Fargate, Batch refuses a change of Type"),
    ],
)
def test_a_deploy(name, rule, words):
    before, after = case(f"{name}-1"), case(f"{name}-2")
    assert [words in each for each in findings(after, before) if each.startswith(rule)] == [True]
    assert findings(before, before) == findings(after, after) == []


@pytest.mark.parametrize(
    ("path", "user_data", "expected"),
    [
        (AL2023, NODE_CONFIG, []),
        (AL2023, None, ["E9108"]),
        (AL2023, NODE_CONFIG.replace("cidr", "range"), ["E9108"]),
        (AL2023, "#!/bin/bash\n# no /etc/eks/bootstrap.sh here\nnodeadm init -c s3://config\n", []),
        (AL2023, "#!/bin/bash\n/opt/join\n", ["W9108"]),
        (AL2023, "#!/bin/bash\n${AWS::StackName}\n", []),
        (AL2, SCRIPT, []),
        (AL2, NODE_CONFIG, ["E9108"]),
        (BOTTLEROCKET, SETTINGS, []),
        (BOTTLEROCKET, SCRIPT, ["E9108"]),
        (BOTTLEROCKET, SETTINGS.replace("api-server", "max-pods"), ["E9108"]),
        (WINDOWS, "<powershell>& Start-EKSBootstrap.ps1 -EKSClusterName prod</powershell>", []),
        (WINDOWS, "<powershell>echo</powershell>", ["W9108"]),
        ("ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64", SCRIPT, []),
    ],
    ids=range(14),
)
def test_a_custom_ami_must_join_by_itself(path, user_data, expected):
    assert rules(custom(path, user_data)) == expected


def test_the_family_is_read_from_a_substitution_and_from_a_parameters_default():
    template = case("al2023-image-old-script")
    path = f"/aws/service/{AL2023}"
    substituted = {"Fn::Sub": "{{resolve:ssm:" + path.replace("1.33", "${AWS::StackName}") + "}}"}
    assert rules(with_data(template, ImageId=substituted)) == ["E9108"]
    declared = {"Image": {"Type": "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", "Default": path}}
    by_parameter = {**with_data(template, ImageId={"Ref": "Image"}, InstanceType="m7g.large"), "Parameters": declared}
    assert sorted(rules(by_parameter)) == ["W9108", "W9144"]
    assert rules(with_data(template, ImageId="ami-0123456789abcdef0")) == []


@pytest.mark.parametrize(
    ("ami_type", "fields", "expected"),
    [
        ("BOTTLEROCKET_x86_64", {"BlockDeviceMappings": disks(xvdb=100)}, []),
        ("BOTTLEROCKET_x86_64", {"BlockDeviceMappings": disks(xvda=30, xvdb=100)}, []),
        ("BOTTLEROCKET_x86_64", {"BlockDeviceMappings": disks(xvda=4)}, []),
        ("AL2023_x86_64_STANDARD", {"BlockDeviceMappings": disks(xvda=100)}, []),
        ("AL2023_x86_64_STANDARD", {"BlockDeviceMappings": disks(xvdb=100)}, []),
        ("AL2023_x86_64_STANDARD", {"BlockDeviceMappings": disks(sda1=100)}, ["W9144"]),
        ("WINDOWS_CORE_2022_x86_64", {"BlockDeviceMappings": disks(xvda=100)}, ["W9144"]),
        ("WINDOWS_CORE_2022_x86_64", {"BlockDeviceMappings": disks(sda1=100), "InstanceType": "c4.large"}, ["E9144"]),
    ],
    ids=range(8),
)
def test_each_family_has_its_own_disk_and_types(ami_type, fields, expected):
    assert rules(edited(with_data(case("bottlerocket-disk"), **fields), "Nodes", AmiType=ami_type)) == expected


def test_a_family_from_a_path_has_them_too():
    assert rules(custom(BOTTLEROCKET, SETTINGS, BlockDeviceMappings=disks(xvda=100))) == ["W9144"]
    assert rules(custom(AL2023, NODE_CONFIG, InstanceType="m7g.large")) == ["E9144"]


def test_warm_pools():
    template, plain = case("warm-pool"), {"Enabled": True, "PoolState": "STOPPED"}
    assert rules(edited(template, "Nodes", WarmPoolConfig=plain)) == []
    assert rules(edited(template, "Nodes", AmiType="AL2023_x86_64_STANDARD")) == []
    assert rules(edited(template, "Nodes", WarmPoolConfig={"Enabled": False, "PoolState": "HIBERNATED"})) == []
    assert rules(edited(custom(AL2023, NODE_CONFIG), "Nodes", WarmPoolConfig=plain)) == ["E9128"]


def test_the_handler_refuses_such_a_pool_and_an_empty_label_before_any_change(aws):
    aws.add_group(None, amiType="BOTTLEROCKET_x86_64", releaseVersion="1.52.0-5c1e7a90")
    pool = {"Enabled": True, "PoolState": "HIBERNATED"}
    assert "Bottlerocket cannot hibernate" in aws.rolled_back(update(WarmPoolConfig=pool, Labels={"a": "b"}))
    assert "Labels.spot" in aws.rolled_back(update(Labels={"a": "b", "spot": ""}))
    assert aws.eks.updates == []
    aws.ok(update(WarmPoolConfig={**pool, "PoolState": "STOPPED"}))


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({"Labels": {"spot": "yes"}, "Taints": [{"Key": "a", "Value": "", "Effect": "NO_SCHEDULE"}]}, []),
        ({"Labels": {"example.com/" + "a" * 60: "b"}}, ["E9128"]),
        ({"Labels": None, "Taints": [{"Key": "a", "Value": "b" * 64, "Effect": "NO_SCHEDULE"}]}, ["E9128"]),
        ({"Labels": None, "Tags": {str(number): "x" for number in range(51)}}, ["E9128"]),
        ({"Labels": None, "UpdateConfig": {"MaxUnavailablePercentage": 0}}, ["E9128"]),
    ],
    ids=range(5),
)
def test_the_limits_of_ekss_model(properties, expected):
    assert rules(edited(case("empty-label"), "Web", **properties)) == expected


def test_the_hop_limit():
    before, after = case("hop-limit-1"), case("hop-limit-2")
    two_hops = {
        "Type": "AWS::EC2::LaunchTemplate",
        "Properties": {"LaunchTemplateData": {"MetadataOptions": {"HttpPutResponseHopLimit": 2}}},
    }
    used = {"Id": {"Ref": "Lt"}, "Version": {"Fn::GetAtt": ["Lt", "LatestVersionNumber"]}}
    sound = edited({**after, "Resources": {**after["Resources"], "Lt": two_hops}}, "Nodes", LaunchTemplate=used)
    assert rules(sound, before) == rules(edited(after, "Nodes", AmiType="BOTTLEROCKET_x86_64"), before) == []
    assert rules(edited(after, "Nodes", InstanceTypes=["m7i.large"]), after) == []
    blue = capacity.group("blue", logical_id="Blue", AmiType=capacity.AL2, Version="1.32", settings={})
    green = capacity.group("green", logical_id="Green", settings={"Replaces": "blue"})
    assert rules(capacity.together(blue, green), blue) == ["W9166"]


def test_any_group_that_goes_is_named_unless_it_is_retained():
    before, after = case("native-types-1"), case("native-types-2")
    without = {"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}
    assert rules(without, before) == ["W9158"]
    for each in (before, after):
        each["Resources"]["Nodes"] |= {"DeletionPolicy": "Retain", "UpdateReplacePolicy": "Retain"}
    assert rules(after, before) == rules(without, before) == []


def test_a_shared_role():
    before, after = case("shared-role-1"), case("shared-role-2")
    group = before["Resources"]["Nodes"]
    entry = {"Type": "AWS::EKS::AccessEntry", "Properties": {"PrincipalArn": group["Properties"]["NodeRole"]}}
    for keeper in (group, entry):
        assert "W9168" not in rules({"Resources": {**after["Resources"], "Keeper": keeper}}, before)
    assert "W9168" not in rules(edited(before, "Nodes", InstanceTypes=["m7i.large"]), before)
    with_new_role = {"Resources": {**before["Resources"], "NewRole": before["Resources"]["Role"]}}
    assert "W9168" in rules(edited(with_new_role, "Nodes", NodeRole={"Fn::GetAtt": ["NewRole", "Arn"]}), before)


@pytest.mark.parametrize(("mode", "expected"), [("API", ["E9167"]), ("CONFIG_MAP", []), (None, [])])
def test_a_declared_cluster_decides_about_a_windows_role(mode, expected):
    template = case("windows-role")
    access = {"AccessConfig": {"AuthenticationMode": mode}} if mode else {}
    template["Resources"]["Cluster"] = {"Type": "AWS::EKS::Cluster", "Properties": {"Name": "prod", **access}}
    for name in ("Nodes", "Win"):
        template = edited(template, name, ClusterName={"Ref": "Cluster"})
    assert rules(template) == expected
    assert rules(edited(template, "Win", NodeRole="arn:aws:iam::123456789012:role/windows")) == []


@pytest.mark.parametrize(
    ("types", "needs", "expected"),
    [
        (["m5.xlarge"], {"VCPU": 4, "MEMORY": 15000}, []),
        (["m5.xlarge"], {"VCPU": 4, "MEMORY": 16384}, ["E9169"]),
        (["c5.xlarge", "r6i.large"], {"VCPU": 4, "MEMORY": 15000}, ["E9169"]),
        (["c5.xlarge", "c5"], {"VCPU": 8, "MEMORY": 16000}, []),
        (["optimal"], {"VCPU": 64, "MEMORY": 16000}, []),
        (["m6i"], {"VCPU": 1, "MEMORY": 512, "GPU": 1}, ["E9169"]),
        (["g5.xlarge"], {"VCPU": 1, "MEMORY": 512, "GPU": 1}, []),
    ],
    ids=range(7),
)
def test_a_job_must_fit_one_instance(types, needs, expected):
    template = case("job-too-large")
    template["Resources"]["Env"]["Properties"]["ComputeResources"]["InstanceTypes"] = types
    asked = [{"Type": kind, "Value": str(value)} for kind, value in needs.items()]
    assert rules(edited(template, "Job", ContainerProperties={"Image": "a", "ResourceRequirements": asked})) == expected


def test_a_submitter_that_overrides_sizes_gets_only_a_warning():
    template = case("job-too-large")
    template["Resources"]["Daily"]["Properties"]["Targets"][0]["Input"] = '{"ContainerOverrides": {}}'
    assert rules(template) == ["W9169"]


def test_each_size_that_a_name_tells_is_ec2s():
    known = json.loads(gzip.decompress((files("moto") / "ec2/resources/instance_types.json.gz").read_bytes()))
    told = {name: size for name in known if (size := instance_types.size(name))}
    real = {
        name: (each["VCpuInfo"]["DefaultVCpus"], each["MemoryInfo"]["SizeInMiB"] / 1024) for name, each in known.items()
    }
    assert len(told) > 600
    assert {
        name: real[name] for name, each in told.items() if (each.vcpus, each.gib or real[name][1]) != real[name]
    } == {}
    assert [name for name, each in known.items() if "GpuInfo" in each and not instance_types.may_have_gpu(name)] == []


def test_a_queue():
    before = case("queue-name-1")
    assert rules(edited(before, "Queue", Priority=2), before) == []
    moved = copy.deepcopy(case("queue-name-2"))
    moved["Resources"]["Other"] = moved["Resources"].pop("Queue")
    assert rules(moved, before) == ["W9170"]
    assert rules({"Resources": {**before["Resources"], **moved["Resources"]}}, before) == []


def test_fargate():
    before, after = case("fargate-edit-1"), case("fargate-edit-2")
    resources = before["Resources"]["Env"]["Properties"]["ComputeResources"]
    assert rules(edited(before, "Env", ComputeResources={**resources, "MaxvCpus": 64, "Subnets": ["b"]}), before) == []
    assert rules(edited(after, "Env", ComputeEnvironmentName="fg-spot"), before) == []
    assert rules(edited(after, "Env", ReplaceComputeEnvironment=None), before) == ["E9147"]
    assert rules(edited(before, "Env", UpdatePolicy={"TerminateJobsOnUpdate": True}), before) == ["W9147"]


@pytest.mark.parametrize("key", ["CfnRollout", "CFNROLLOUT"])
def test_expand_refuses_a_transform_in_another_case(run, key):
    template = {**capacity.group(), "Transform": "CFNROLLOUT"}
    template["Resources"]["Nodes"]["Metadata"] = {key: {}}
    result = run("expand", "t.json", files={"t.json": template})
    assert (result.exit_code, result.stdout) == (2, "")
    assert "CFNROLLOUT is not our macro, so no group would be adopted. Write CfnRollout." in result.stderr
