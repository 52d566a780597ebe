"""What AWS refuses: `check` finds it, its advice deploys, and the sandbox refuses nothing that `check` passes."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.services.eks_state import Cluster
from cfn_rollout.templates.reading import read_template
from support.histories import effort
from support.linting import findings
from support.templates import CASES, LATEST, MIME, NODE_ROLE, job, own_group, resource, stack


def case(name):
    return read_template(CASES / f"{name}.yaml")


def found(template, previous=None):
    return sorted({each.split()[0] for each in findings(template, previous, ignored=["W9151"])})


def merged(base, patch):
    """None removes a key."""
    if not (isinstance(base, dict) and isinstance(patch, dict)) or {"Ref", "Fn::Base64", "Fn::GetAtt"} & patch.keys():
        return copy.deepcopy(patch)
    result = {**base, **{key: merged(base.get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in result.items() if value is not None}


def patched(template, **resources):
    return merged(template, {"Resources": {name: {"Properties": each} for name, each in resources.items()}})


def data(**fields):
    return {"LaunchTemplateData": fields}


def disk(size, **more):
    return data(BlockDeviceMappings=[{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": size, **more}}])


def group(template_data=None, **native):
    return patched(own_group(ours=False, **native), Template=template_data or {})


def sized(vcpus, memory="2048", **more):
    sizes = [{"Type": "VCPU", "Value": vcpus}, {"Type": "MEMORY", "Value": memory}]
    return {"ContainerProperties": {"ResourceRequirements": sizes, **more}}


def nodes(count, **more):
    container = {"Image": "a", "Vcpus": 1, "Memory": 512}
    ranges = [{"TargetNodes": f"{n}:{n}", "Container": container} for n in range(count)]
    return {"NodeProperties": {"NumNodes": count, "MainNode": 0, "NodeRangeProperties": ranges, **more}}


def computing(**fields):
    return {"ComputeResources": fields}


AMI, FARGATE = data(ImageId="ami-0aaaaaaaaaaaaaaaa"), {"PlatformCapabilities": ["FARGATE"]}
FOLLOWING = {"LaunchTemplate": {"Version": {"Fn::GetAtt": ["Lt", "LatestVersionNumber"]}}}
ENVIRONMENT = patched(case("environment-subnet-1"), Compute={"ServiceRole": None})
BY_NAME = copy.deepcopy(case("submit-by-name")["Resources"]["Caller"]["Properties"])
BY_NAME["Policies"][0]["PolicyDocument"]["Statement"][0]["Resource"].append({"Fn::GetAtt": ["Job", "UnversionedArn"]})
# The template, its rules, whether the sandbox refuses it, and the edit that the advice asks for.
TEMPLATES = {
    "disk size": (case("disk-size-with-template"), "E9128", True, {"Nodes": {"DiskSize": None}, "Lt": disk(80)}),
    "Graviton": (case("graviton-on-x86"), "E9144", True, {"Nodes": {"AmiType": "AL2023_ARM_64_STANDARD"}}),
    "root disk": (case("small-root-disk"), "E9144", True, {"Lt": disk(20)}),
    "tag": (case("metadata-tag-slash"), "E9144", True, {"Lt": data(MetadataOptions=None)}),
    "bootstrap": (case("bootstrap-on-al2023"), "W9108", False, {"Lt": data(UserData={"Fn::Base64": MIME})}),
    "skew": (case("version-skew"), "W9162", True, {"Nodes": {"Version": "1.34"}}),
    "cluster": (case("cluster-not-awaited"), "W9162", True, {"Nodes": {"ClusterName": {"Ref": "Cluster"}}}),
    "unversioned": (
        case("unversioned-template"),
        "W9129",
        False,
        {"Nodes": {"LaunchTemplate": {"Version": {"Fn::GetAtt": ["LT", "LatestVersionNumber"]}}}},
    ),
    "custom AMI": (group(AMI, version="1.33"), "E9128", True, {"Nodes": {"Version": None}}),
    "AMI type": (group(AMI, AmiType="AL2023_x86_64_STANDARD"), "E9128", True, {"Nodes": {"AmiType": None}}),
    "no AMI": (group(AmiType="CUSTOM"), "E9128", True, {"Template": AMI}),
    "label": (
        group(Labels={"kubernetes.io/a": "b"}),
        "E9128",
        True,
        {"Nodes": {"Labels": {"kubernetes.io/a": None, "a": "b"}}},
    ),
    "two sizes": (
        group(ScalingConfig={"MinSize": 1, "MaxSize": 3}),
        "W9162",
        True,
        {"Nodes": {"ScalingConfig": {"DesiredSize": 1}}},
    ),
    "two paces": (
        group(UpdateConfig={"MaxUnavailable": 1, "MaxUnavailablePercentage": 5}),
        "E9128",
        True,
        {"Nodes": {"UpdateConfig": {"MaxUnavailable": None}}},
    ),
    "release": (
        group(version="1.33", ReleaseVersion="1.32.3-20260101"),
        "E9122",
        True,
        {"Nodes": {"ReleaseVersion": None}},
    ),
    "Iops": (
        group(disk(20, VolumeType="gp2", Iops=3000)),
        "W9144",
        False,
        {"Template": disk(20, VolumeType="gp3", Iops=3000)},
    ),
    "a small AL2 disk": (
        patched(group(AmiType="AL2_x86_64", version="1.32", DiskSize=10), Nodes={"LaunchTemplate": None}),
        "W9128",
        False,
        {"Nodes": {"DiskSize": 20}},
    ),
    "no vCPUs": (case("no-vcpu"), "E9136", True, {"Job": sized("1")}),
    "a fraction": (case("fractional-vcpu"), "E9136", True, {"Job": sized("1")}),
    "six ranges": (job(Type="multinode", ContainerProperties=None, **nodes(6)), "E9136", True, {"Job": nodes(5)}),
    "Fargate's role": (job(**FARGATE), "E9136", True, {"Job": sized("1", ExecutionRoleArn=NODE_ROLE)}),
    "Fargate's size": (
        patched(job(**FARGATE), Job=sized("0.25", "4096", ExecutionRoleArn=NODE_ROLE)),
        "W9136",
        False,
        {"Job": sized("0.25")},
    ),
    "attempts": (job(RetryStrategy={"Attempts": 11}), "E9136", True, {"Job": {"RetryStrategy": {"Attempts": 10}}}),
    "by name": (case("submit-by-name"), "W9137", False, {"Caller": BY_NAME}),
    "AL2": (
        case("environment-al2"),
        "E9109 W9139",
        True,
        {"Compute": computing(Ec2Configuration=[{"ImageType": "ECS_AL2023"}], **FOLLOWING)},
    ),
    "nodeadm": (
        case("environment-nodeadm"),
        "E9139",
        False,
        {"Compute": computing(LaunchTemplate={"UserdataType": "EKS_NODEADM"})},
    ),
    "Spot": (
        patched(ENVIRONMENT, Compute=computing(Type="SPOT", AllocationStrategy=None)),
        "E9139",
        True,
        {"Compute": computing(AllocationStrategy="SPOT_PRICE_CAPACITY_OPTIMIZED")},
    ),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_is_flagged_and_the_advice_deploys(aws, name):
    template, rules, is_refused, advice = TEMPLATES[name]
    aws.eks.clusters = {} if "Cluster" in template["Resources"] else dict.fromkeys(("prod", "shop"), Cluster("1.33"))
    assert found(template) == rules.split()
    if is_refused:
        assert aws.deploy(template).status == "ROLLBACK_COMPLETE"
    mended = patched(template, **advice)
    assert found(mended) == []
    aws.ok(mended)


@pytest.mark.parametrize("name", ["disk size", "skew", "two sizes"])
def test_what_only_a_new_group_is_refused_is_an_error_where_it_is_new(name):
    template, rules, *_ = TEMPLATES[name]
    assert found(template, stack(Topic=resource("AWS::SNS::Topic"))) == [rules.replace("W", "E")]
    assert "E9162" not in found(template, template)


@pytest.mark.parametrize(("fields", "words"), [(data(InstanceType="m7g.large"), "Arm"), (disk(10), "root disk")])
def test_the_handler_refuses_the_same_before_any_change(aws, fields, words):
    aws.ok(own_group())
    assert words in aws.rolled_back(patched(own_group(), Template=fields))
    assert aws.calls("UpdateNodegroupVersion") == []


def test_the_handler_refuses_a_definition_before_it_registers(aws):
    assert 'Write "1"' in aws.rolled_back(case("fractional-vcpu"))
    assert aws.calls("RegisterJobDefinition") == []


@pytest.mark.parametrize("first", ["unversioned-template", "dollar-latest-1", "dollar-latest-2"])
def test_an_edit_reaches_the_nodes_once_the_advice_is_followed(aws, first):
    template = case(first)
    aws.ok(template)
    aws.ok(template, parameters={"Disk": "80"})
    assert (aws.rolls, found(template)) == (0, ["W9129"])
    version = {"Version": {"Fn::GetAtt": ["LT", "LatestVersionNumber"]}}
    aws.ok(patched(template, Nodes={"LaunchTemplate": version}), parameters={"Disk": "80"})
    assert aws.node_data()["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 80


def test_a_transform_with_nothing_to_do(run):
    path = str(CASES / "metadata-twice.yaml")
    assert [
        command for command in ("check", "expand", "rehearse") if "no group is adopted" not in run(command, path).output
    ] == []


def test_a_secure_reference_behind_a_mapping():
    def template(value):
        variables = [{"Name": "A", "Value": {"Fn::FindInMap": ["Stages", {"Ref": "Stage"}, "Password"]}}]
        mappings = {
            "Stages": {"dev": {"Password": "plain"}, "prod": {"Password": value, "Other": "{{resolve:ssm-secure:a}}"}}
        }
        return {"Mappings": mappings, **patched(job(), Job={"ContainerProperties": {"Environment": variables}})}

    assert (found(template("{{resolve:secretsmanager:db}}")), found(template("plain"))) == (["E9101"], [])


@pytest.mark.parametrize(
    ("text", "ami_type", "rules"),
    [
        (MIME.replace("--B", "--C").replace("hello", "${Name}"), "AL2023_x86_64_STANDARD", ["E9108"]),
        (MIME.replace("--B\n", "${Parts}\n--C\n"), "AL2023_x86_64_STANDARD", []),
        ('name = "${Name}"\npods = ${Pods}\nnot TOML', "BOTTLEROCKET_x86_64", ["E9108"]),
        ('name = "${Name}\n', "BOTTLEROCKET_x86_64", ["W9108"]),
        ("a = 1\n${Header}\na = ${Pods}\n", "BOTTLEROCKET_x86_64", []),
    ],
)
def test_user_data_beside_an_unknown_variable(text, ami_type, rules):
    assert found(group(data(UserData={"Fn::Base64": {"Fn::Sub": text}}), AmiType=ami_type)) == rules


SUBNETS = computing(Subnets=["subnet-0aaaaaaa", "subnet-0bbbbbbb"])
NAMED = {"ComputeEnvironmentName": "main", "ReplaceComputeEnvironment": None}
# Both templates, the rules, what becomes of the environment, and the edit that the advice asks for.
EDITS = {
    "a tag": (
        case("environment-tag-1"),
        case("environment-tag-2"),
        "E9147",
        "refused",
        {"ComputeEnvironmentName": "next"},
    ),
    "its own role": (
        case("environment-subnet-1"),
        case("environment-subnet-2"),
        "E9147",
        "refused",
        {"ReplaceComputeEnvironment": True},
    ),
    "a fixed name": (
        patched(ENVIRONMENT, Compute=NAMED),
        patched(ENVIRONMENT, Compute=NAMED | SUBNETS),
        "E9147",
        "refused",
        {"ComputeEnvironmentName": None},
    ),
    "from BEST_FIT": (
        patched(ENVIRONMENT, Compute=computing(AllocationStrategy=None)),
        ENVIRONMENT,
        "E9147",
        "refused",
        {"ReplaceComputeEnvironment": True},
    ),
    "30 minutes": (
        ENVIRONMENT,
        patched(ENVIRONMENT, Compute=SUBNETS),
        "W9138",
        "in place",
        {"UpdatePolicy": {"JobExecutionTimeoutMinutes": 7200}},
    ),
    "a size": (ENVIRONMENT, patched(ENVIRONMENT, Compute=computing(MaxvCpus=128)), "", "in place", {}),
    "a tag, unnamed": (ENVIRONMENT, patched(ENVIRONMENT, Compute={"Tags": {"a": "b"}}), "", "replaced", {}),
    "Fargate's subnets": (
        case("environment-tag-1"),
        patched(case("environment-tag-1"), Compute=SUBNETS),
        "",
        "in place",
        {},
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_of_a_compute_environment(aws, name):
    before, after, rules, outcome, advice = EDITS[name]
    assert found(after, before) == rules.split()
    earlier = aws.ok(before).resources["Compute"].physical_id
    deployed = aws.deploy(after)
    is_same = deployed.resources["Compute"].physical_id == earlier
    assert ("refused" if "ROLLBACK" in deployed.status else "in place" if is_same else "replaced") == outcome
    assert bool(aws.compute_environments.warnings) == (rules == "W9138")
    mended = patched(after, Compute=advice)
    assert found(mended, before) == []
    aws.ok(mended)


def some(**choices):
    """One or two fields, so that one fault does not hide the rest."""
    pairs = [(name, value) for name, values in choices.items() for value in values]
    return st.lists(st.sampled_from(pairs), max_size=2).map(dict)


TAGGED = [{"ResourceType": "instance", "Tags": [{"Key": "a/b", "Value": "c"}]}]
TEMPLATE_DATA = some(
    ImageId=["ami-0aaaaaaaaaaaaaaaa"],
    InstanceType=["m7g.large", "m6i.large", "g4dn.xlarge", "a1.large"],
    IamInstanceProfile=[{"Name": "a"}],
    NetworkInterfaces=[[{"SubnetId": "subnet-0aaaaaaa"}], [{"DeviceIndex": 0}]],
    InstanceMarketOptions=[{"MarketType": "spot"}],
    HibernationOptions=[{"Configured": True}, {"Configured": "false"}],
    BlockDeviceMappings=[disk(size)["LaunchTemplateData"]["BlockDeviceMappings"] for size in (19, "20")],
    MetadataOptions=[{"InstanceMetadataTags": "enabled"}],
    TagSpecifications=[TAGGED],
    UserData=[
        {"Fn::Base64": each} for each in (MIME, "#!/bin/bash", "a = 1", '["a"]', "  " + MIME.replace("\n", "\n  "))
    ],
)
GROUPS = some(
    AmiType=["AL2_x86_64", "AL2023_ARM_64_STANDARD", "BOTTLEROCKET_x86_64", "CUSTOM"],
    Version=["1.29", "1.32", "1.33", "1.34"],
    ReleaseVersion=["1.32.3-20260101", "1.33.3-20260101", "1.30.0-ca9b9399"],
    DiskSize=[10, 80],
    RemoteAccess=[{"Ec2SshKey": "a"}],
    InstanceTypes=[["m7g.large"], ["m6i.large"]],
    Labels=[{"k8s.io/a": "b"}, {"node-role.kubernetes.io/a": "b"}, {"a": "b"}],
    Taints=[[{"Key": "a", "Effect": "NoSchedule"}], [{"Key": "a"}], [{"Key": "a", "Effect": "NO_SCHEDULE"}]],
    ScalingConfig=[
        {"MinSize": 1},
        {"MinSize": 3, "DesiredSize": 2, "MaxSize": 4},
        {"MinSize": 0, "DesiredSize": 1, "MaxSize": 1},
    ],
    UpdateConfig=[{"MaxUnavailable": 3}, {"MaxUnavailable": 1, "MaxUnavailablePercentage": 1}],
    LaunchTemplate=[None, {"Name": "a"}],
    ClusterName=["prod"],
)
JOBS = some(
    ContainerProperties=[sized(each)["ContainerProperties"] for each in ("1.0", "0.5", "2")]
    + [{"Image": None}, {"ResourceRequirements": None}],
    PlatformCapabilities=[["FARGATE"], ["EC2"]],
    RetryStrategy=[{"Attempts": 0}, {"Attempts": 3}],
    Timeout=[{"AttemptDurationSeconds": 59}, {"AttemptDurationSeconds": 60}],
)
ENVIRONMENTS = some(
    Type=["SPOT", "FARGATE"],
    AllocationStrategy=[None],
    InstanceRole=[None],
    Ec2Configuration=[[{"ImageType": "ECS_AL2"}], [{"ImageType": "ECS_AL2023"}]],
)


def with_cluster(fields, native, is_adopted):
    network = {"SubnetIds": ["subnet-0aaaaaaa", "subnet-0bbbbbbb"]}
    cluster = resource("AWS::EKS::Cluster", Name="prod", Version="1.33", RoleArn=NODE_ROLE, ResourcesVpcConfig=network)
    template = patched(group(data(**fields)), Nodes={"ClusterName": {"Ref": "Cluster"}, **native})
    adoption = {"Transform": "CfnRollout", "Resources": {"Nodes": {"Metadata": {"CfnRollout": {}}}}}
    return merged(merged(template, stack(Cluster=cluster)), adoption if is_adopted else {})


def with_environment(fields, resources):
    template = {"LaunchTemplate": {"LaunchTemplateId": {"Ref": "Template"}, "Version": LATEST}}
    own = resource("AWS::EC2::LaunchTemplate", **data(KeyName="a", **fields))
    return merged(patched(ENVIRONMENT, Compute=computing(**template, **resources)), stack(Template=own))


@pytest.mark.parametrize(
    "templates",
    [
        st.builds(with_cluster, TEMPLATE_DATA, GROUPS, st.booleans()),
        st.builds(
            lambda kind, fields: patched(job(kind=kind), Job=fields),
            st.sampled_from(["Custom::JobDefinitionRevision", "AWS::Batch::JobDefinition"]),
            JOBS,
        ),
        st.builds(with_environment, TEMPLATE_DATA, ENVIRONMENTS),
    ],
    ids=["node groups", "job definitions", "compute environments"],
)
def test_whatever_the_sandbox_refuses_check_has_flagged(request, templates):
    outcomes = set()

    @effort(request, 40)
    @given(templates)
    def compare(template):
        with Sandbox() as box:
            try:
                events = box.deploy(template).events
                refusals = [each.reason for each in events if each.status == "CREATE_FAILED"]
            except TemplateError as error:
                refusals = [str(error)]
        flagged = findings(template, ignored=["W9150"])
        outcomes.add(bool(refusals))
        assert flagged or not refusals, refusals

    compare()
    assert outcomes == {True, False}
