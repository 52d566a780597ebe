"""`rehearse` neither fails on what it made up, nor passes what AWS would refuse."""

import json
import re

import pytest

from support.templates import CASES, NODE_ROLE, guarded, job, own_group, resource, stack, update

IMPORT = {"Fn::ImportValue": "shared"}
WEB = {"ClusterName": "prod", "NodegroupName": "web", "Version": "1.32", "LaunchTemplate": {"Name": "web"}}
SOURCES = {
    "import": IMPORT,
    "dynamic reference": "{{resolve:ssm:/team/value}}",
    "parameter": {"Ref": "Stored"},
    "attribute": {"Fn::GetAtt": ["Lookup", "Value"]},
    "Sub": {"Fn::Sub": "${Lookup.Value}"},
}


def rehearse(run, *templates, options=(), existing=None):
    files = {f"v{number}.json": each for number, each in enumerate(templates)}
    described = ["--existing", "existing"] if existing else []
    return run("rehearse", *files, *described, *options, files={**files, "existing": existing or ""})


def report_of(run, *templates, options=(), existing=None):
    return json.loads(rehearse(run, *templates, options=[*options, "--json"], existing=existing).stdout)


def native_group(**more):
    given = {"ClusterName": "prod", "NodegroupName": "web", "NodeRole": NODE_ROLE, "Subnets": ["subnet-0aaaaaaa"]}
    return stack(Nodes=resource("AWS::EKS::Nodegroup", **{**given, **more}))


@pytest.mark.parametrize("name", ["ssm-release.yaml", "ssm-release-param.yaml"])
def test_a_release_from_a_public_parameter(run, name):
    result = run("rehearse", CASES / name, "--existing", CASES / "ssm-release-existing.yaml")
    assert result.exit_code == 0
    assert "release_version is taken to hold 1.32." in result.output


@pytest.mark.parametrize("source", SOURCES)
def test_a_made_up_release_fits_the_group(run, source):
    template = update(ReleaseVersion=SOURCES[source])
    template["Resources"]["Lookup"] = {"Type": "Custom::Lookup"}
    template["Parameters"] = {"Stored": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/team/value"}}
    report = report_of(run, template, existing={"Nodegroups": [WEB]})
    assert report["succeeded"]
    assert "is used as release for 1.32" in " ".join(report["assumptions"])


@pytest.mark.parametrize("existing", [None, {"Nodegroups": [WEB]}], ids=["assumed", "described"])
def test_a_link_of_which_nothing_is_known(run, existing):
    names = ("ClusterName", "NodegroupName", "Version", "ReleaseVersion", "ForceUpdateEnabled", "ServiceTimeout")
    imports = {name: {"Fn::ImportValue": name} for name in (*names, "Id", "Number", "Least")}
    template = update(
        **{name: imports[name] for name in names},
        LaunchTemplate={"Id": imports["Id"], "Version": imports["Number"]},
        ScalingConfig={"MinSize": imports["Least"], "MaxSize": 4},
    )
    report = report_of(run, template, template, existing=existing)
    assert [each["causes"] for each in report["deploys"]] == [[], []]
    assert {each["logical_id"] for each in report["deploys"][1]["events"]} == {"app"}
    assert (list(report["nodegroups"]) == ["prod/web"]) == bool(existing)


@pytest.mark.parametrize(
    "template",
    [
        own_group(version=IMPORT),
        native_group(ReleaseVersion="1.31.7-20250101"),
        native_group(AmiType="AL2_x86_64"),
        native_group(AmiType="BOTTLEROCKET_x86_64", ReleaseVersion=IMPORT, DiskSize=IMPORT, CapacityType=IMPORT),
        native_group(ScalingConfig={"MinSize": 3, "DesiredSize": IMPORT, "MaxSize": 5}),
        job(JobDefinitionName="report-{{resolve:ssm:/team/env}}", Retention={"KeepForDays": IMPORT}),
    ],
)
def test_made_up_values_and_the_assumed_cluster_fit(run, template):
    assert report_of(run, template)["deploys"][0]["causes"] == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("native-effect.yaml", "Taints.0.Effect: 'NoSchedule' is not one of"),
        ("no-vcpu.yaml", "needs an entry of the Type VCPU"),
    ],
)
def test_the_summary_names_what_aws_refuses(run, name, cause):
    result = run("rehearse", CASES / name)
    assert result.exit_code == 1
    assert cause in result.output.splitlines()[2]


def with_user_data(data):
    template = native_group(LaunchTemplate={"Id": {"Ref": "Template"}})
    template["Resources"]["Template"] = resource("AWS::EC2::LaunchTemplate", LaunchTemplateData=data)
    return template


RANGES = [{"TargetNodes": str(n), "Container": {"Image": "a", "Vcpus": 1, "Memory": 512}} for n in range(6)]
REFUSED = {
    "NodeRole: required": native_group(NodeRole=None),
    "labels: unknown property": native_group(labels={"a": "b"}),
    "Tags: expected a map": native_group(Tags=[{"Key": "a", "Value": "b"}]),
    "MaxSize: must be at least 1": native_group(ScalingConfig={"MaxSize": 0}),
    "DiskSize: expected a whole number": native_group(DiskSize="big"),
    "ImageID: unknown property": with_user_data({"ImageID": "ami-1"}),
    "MIME multipart": with_user_data({"UserData": {"Fn::Base64": "#!/bin/sh"}}),
    "Type: required": stack(Name=resource("AWS::SSM::Parameter", Value="a")),
    "needs a MEMORY": job(kind="AWS::Batch::JobDefinition", ContainerProperties={"Image": "a", "Vcpus": 1}),
    "at most 5 node ranges": job(
        Type="multinode",
        ContainerProperties=None,
        NodeProperties={"NumNodes": 6, "MainNode": 0, "NodeRangeProperties": RANGES},
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_create_is_as_strict_as_on_aws(run, cause):
    assert cause in report_of(run, REFUSED[cause])["deploys"][0]["causes"][0]


def test_a_native_group_cannot_take_a_described_groups_name(run):
    assert "already exists" in report_of(run, native_group(), existing={"Nodegroups": [WEB]})["deploys"][0]["causes"][0]


def test_an_import_from_a_stack_that_failed_fails(run, tmp_path):
    outputs = {"Image": {"Value": "a", "Export": {"Name": {"Fn::Sub": "${AWS::StackName}-image"}}}}
    stacks = {
        "base": {**native_group(NodeRole=None), "Outputs": outputs},
        "user": job({"Fn::ImportValue": "base-image"}),
    }
    artifacts = {name: {"type": "aws:cloudformation:stack", "properties": {"templateFile": name}} for name in stacks}
    artifacts["user"]["dependencies"] = ["base"]
    result = run("rehearse", tmp_path, "--json", files={**stacks, "manifest.json": {"artifacts": artifacts}})
    assert "No export named base-image found" in json.loads(result.stdout)["deploys"][1]["causes"][0]


@pytest.mark.parametrize(
    ("more", "code", "text"),
    [
        ({"Clusters": [{"Name": "prd", "Version": "1.32"}]}, 2, "nothing used the cluster prd"),
        ({"Nodegroups": [WEB, {**WEB, "NodegroupName": "api"}]}, 0, "nothing used the node group prod/api"),
    ],
)
def test_an_unused_description(run, more, code, text):
    result = rehearse(run, update(), existing={"Nodegroups": [WEB], **more})
    assert result.exit_code == code
    assert text in result.output


def test_a_description_that_is_not_used_at_all(run):
    assert rehearse(run, job(), existing={"Nodegroups": [WEB]}).exit_code == 2


def test_a_parameter_that_comes_after_its_last_template(run):
    first = {**job(), "Parameters": {"Tag": {"Type": "String"}}}
    assert "-p 2:Tag: no template" in rehearse(run, first, job(), options=["-p", "Tag=1", "-p", "2:Tag=2"]).output


def test_a_rollback_that_was_never_reached_is_pointed_out(run):
    assert "No effect: --rollback" in rehearse(run, native_group(NodeRole=None), options=["--rollback", 1]).output


def fleet(key, count):
    resources = {}
    for number in range(count):
        own = guarded(own_group(key, count=2, NodegroupName=f"g{number}"), 2)["Resources"]
        resources |= json.loads(re.sub(f'"({"|".join(own)})"', rf'"G{number}\1"', json.dumps(own)))
    return stack(**resources)


def test_each_further_group_adds_two_lines(run):
    one, four = (rehearse(run, fleet("a", count), fleet("b", count)).output for count in (1, 4))
    assert len(four.splitlines()) - len(one.splitlines()) == 2 * 3
    assert "4 rolls (prod/g" in four.splitlines()[2]
    assert "Guard1" not in four


@pytest.mark.parametrize("value", ["a, cfn-rollout:state", "a, cfn-rollout:state=is=held", "\x1b[2J\nb"])
def test_a_tag_stays_text(run, value):
    result = rehearse(run, job(), job(Tags={"note": value}))
    assert result.exit_code == 0
    assert f"note={value.encode('unicode_escape').decode()}" in result.output


def test_control_characters_in_a_name_and_a_reason_are_escaped(run):
    output = run("rehearse", "\x1b[2J.json", files={"\x1b[2J.json": native_group(**{"\x07": 1})}, color=True).output
    assert "Deploy \\x1b[2J.json" in output
    assert "\\x07: unknown property" in output
    assert "\x07" not in output


def test_a_cluster_without_a_version_runs_what_its_nodes_need(run):
    result = run("rehearse", str(CASES / "al2-unversioned-cluster.yaml"))
    assert (result.exit_code, "taken to run 1.32" in result.output) == (0, True)


def test_a_default_that_is_a_list_is_named_with_its_line(run):
    path = str(CASES / "list-default.yaml")
    assert "Parameters.K8s.Default, at line 3" in run("rehearse", path).output
    assert "E9149" in run("check", path).output


def test_a_group_that_does_not_wait_for_its_cluster_fails(run):
    assert "No cluster found" in run("rehearse", str(CASES / "cluster-not-awaited.yaml")).output


def test_a_changed_default_is_said_to_be_assumed(run, tmp_path):
    first, second = CASES / "dollar-latest-1.yaml", tmp_path / "second.yaml"
    second.write_text(first.read_text().replace("Default: 20", "Default: 80"))
    assert "The new Default of Disk" in run("rehearse", str(first), str(second)).output
    assert "The new Default" not in run("rehearse", str(first), str(second), "-p2:Disk=80").output


def test_two_accounts_are_said_to_be_taken_for_one(run, tmp_path):
    artifacts = {
        name: {
            "type": "aws:cloudformation:stack",
            "environment": f"aws://{digit * 12}/us-east-1",
            "properties": {"templateFile": str(CASES / "environment-subnet-1.yaml")},
        }
        for name, digit in (("Dev", "1"), ("Prod", "2"))
    }
    (tmp_path / "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
    assert "taken to share one account" in run("rehearse", str(tmp_path)).output


def test_compute_environments_are_rehearsed(run, tmp_path):
    al2, later = CASES / "environment-al2.yaml", tmp_path / "later.yaml"
    later.write_text(al2.read_text().replace("ECS_AL2", "ECS_AL2023"))
    assert [run("rehearse", *map(str, each)).exit_code for each in ([al2], [al2, later])] == [1, 0]
    assert "never join" in run("rehearse", str(CASES / "environment-nodeadm.yaml")).output
    indented = later.read_text().replace(
        "        BlockDev", "        UserData: !Base64 '  MIME-Version: 1.0'\n        BlockDev"
    )
    later.write_text(indented)
    assert "not MIME Multipart" in run("rehearse", str(later)).output
