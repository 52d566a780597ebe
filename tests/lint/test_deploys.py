"""The checks of one template against the previous one."""

import pytest

from support.linting import edited, findings
from support.templates import LATEST, NODE_ROLE, job, job_resource, own_group, resource, stack

NATIVE = "AWS::Batch::JobDefinition"
NAME = {"Fn::Sub": "${AWS::StackName}-x"}


def rules(template, previous):
    return [finding.split()[0] for finding in findings(template, previous)]


def test_a_lost_revision_and_each_advice():
    before = job("0.0.0", kind=NATIVE)
    assert rules(job("0.0.1", kind=NATIVE), before) == ["E9113"]
    assert rules(job("0.0.1", kind=NATIVE, ResourceRetentionPolicy={"SkipDeregisterOnUpdate": True}), before) == []
    assert rules(job("0.0.1"), before) == ["E9114"]
    moved, retained = (
        stack(New=job_resource("0.0.1")),
        stack(Job={**job_resource("0.0.0", NATIVE), "DeletionPolicy": "Retain"}),
    )
    assert rules(moved, before) == ["E9115"]
    assert rules(retained, before) == []
    assert rules(moved, retained) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"Fn::Sub": "${Repo}:1"}, {"Fn::Sub": "${Repo}:2"}, ["E9113"]),
        ({"Fn::Sub": "${Repo}:1"}, {"Fn::Join": [":", [{"Ref": "Repo"}, 1]]}, []),
        ("v1", {"Ref": "Image"}, []),
        ({"Fn::FindInMap": ["Images", "a", "b"]}, "v1", []),
        ({"Fn::FindInMap": ["Images", "a", "b"]}, "v2", ["E9113"]),
    ],
)
def test_only_a_sure_change_counts(old, new, expected):
    mappings = {"Mappings": {"Images": {"a": {"b": "v1"}}}}
    assert rules(job(new, kind=NATIVE), job(old, kind=NATIVE) | mappings) == expected


def test_a_change_of_tags_loses_nothing():
    assert rules(job(kind=NATIVE, Tags={"a": "b"}), job(kind=NATIVE)) == []


def test_a_combined_update_through_the_latest_version_and_each_advice():
    before, labels = own_group("a", ours=False), {"Labels": {"tier": "green"}}
    (finding,) = findings(own_group("b", ours=False, **labels), before)
    assert finding.startswith("E9112 LaunchTemplate and Labels change together")
    steps = [before, own_group("b", ours=False), own_group("b", ours=False, **labels)]
    assert rules(steps[1], steps[0]) == rules(steps[2], steps[1]) == []
    assert rules(own_group("b", **labels), before) == rules(own_group("c"), own_group("b", **labels)) == []


def test_a_replacement_is_no_combined_update():
    assert rules(own_group("b", ours=False, NodegroupName="next", Labels={"a": "b"}), own_group("a", ours=False)) == [
        "W9158"
    ]


def test_a_replacement_through_a_mapping_is_no_combined_update():
    def version(key, size):
        sizes = [{"Fn::FindInMap": ["Sizes", "a", "b"]}]
        return own_group(key, ours=False, InstanceTypes=sizes) | {"Mappings": {"Sizes": {"a": {"b": size}}}}

    assert rules(version("b", "m5.xlarge"), version("a", "m5.large")) == ["E9140"]


@pytest.mark.parametrize(
    ("kind", "properties"),
    [
        ("SSM::Parameter", {"Name": "/app/image"}),
        ("S3::Bucket", {"BucketName": NAME}),
        ("SQS::Queue", {"QueueName": "q"}),
        ("SNS::Topic", {"TopicName": NAME}),
        ("IAM::Role", {"RoleName": "r"}),
        ("IAM::ManagedPolicy", {"ManagedPolicyName": "p"}),
        ("SecretsManager::Secret", {"Name": "s"}),
        ("Events::Rule", {"Name": "r"}),
        ("EC2::LaunchTemplate", {"LaunchTemplateName": "t"}),
        ("EKS::Nodegroup", {"NodegroupName": "web", "ClusterName": "prod"}),
        ("RDS::DBCluster", {"DBClusterIdentifier": "db"}),
        ("Route53::RecordSet", {"Name": "a.example.", "Type": "A", "HostedZoneId": "Z1"}),
    ],
)
def test_a_renamed_logical_id_with_the_same_name(kind, properties):
    before, same = (
        stack(Old=resource(f"AWS::{kind}", **properties)),
        resource(f"AWS::{kind}", **properties, Description="new"),
    )
    (finding,) = findings(stack(New=same), before)
    assert finding[:5] == "E9111"
    assert "Keep the logical id Old" in finding
    assert findings(stack(Old=same), before) == []


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("AWS::SSM::Parameter", {}, {}),
        ("AWS::SSM::Parameter", {"Name": "a"}, {"Name": "b"}),
        ("AWS::SSM::Parameter", {"Name": {"Ref": "A"}}, {"Name": {"Ref": "B"}}),
        (
            "AWS::EKS::Nodegroup",
            {"NodegroupName": "web", "ClusterName": "a"},
            {"NodegroupName": "web", "ClusterName": "b"},
        ),
        ("AWS::Events::Rule", {"Name": "r", "EventBusName": "a"}, {"Name": "r", "EventBusName": "b"}),
        ("AWS::EC2::SecurityGroup", {"GroupName": "g", "VpcId": "a"}, {"GroupName": "g", "VpcId": "b"}),
        ("AWS::Route53::RecordSet", {"Name": "a.", "Type": "A"}, {"Name": "a.", "Type": "TXT"}),
        *(
            (kind, same, same)
            for kind, same in [
                ("AWS::Route53::HostedZone", {"Name": "example."}),
                ("AWS::Lambda::Permission", {"FunctionName": "f"}),
                ("AWS::Lambda::LayerVersion", {"LayerName": "l"}),
                ("AWS::EC2::Instance", {"KeyName": "k"}),
                ("Unknown::Kind::Of", {"Name": "n"}),
            ]
        ),
    ],
)
def test_names_that_do_not_collide(kind, old, new):
    removal = ["W9158"] * (kind == "AWS::EKS::Nodegroup")
    assert rules(stack(New=resource(kind, **new)), stack(Old=resource(kind, **old))) == removal


def test_our_type_may_change_its_logical_id_but_not_its_token():
    assert rules(stack(Renamed=job_resource()), job()) == []
    assert rules(job(ServiceToken={"Fn::ImportValue": "other"}), job()) == ["E9114"]


@pytest.mark.parametrize(
    ("key", "cluster", "expected"), [("b", "prod", ["W9116"]), ("a", "prod", []), ("b", "other", [])]
)
def test_a_control_plane_upgrade_beside_a_roll(key, cluster, expected):
    def version(key, minor):
        return stack(**own_group(key)["Resources"], Cluster=resource("AWS::EKS::Cluster", Name=cluster, Version=minor))

    assert rules(version(key, "1.33"), version("a", "1.32")) == expected


def test_a_baseline_removed_with_other_changes():
    left = own_group(ours=False)
    assert rules(left, own_group(count=3)) == []
    assert rules(edited(left, "Nodes", Labels={"a": "b"}), own_group()) == ["W9117"]


RESET_ON = own_group()["Resources"]["Baseline"]["Properties"]["ResetOn"]
WITHOUT_SUBNETS = {name: value for name, value in RESET_ON.items() if name != "Subnets"}
AS_SUB = {"Fn::Sub": f"prod/web/{NODE_ROLE}/subnet-0aaaaaaa/${{Template}}"}


def joined(delimiter):
    return {"Fn::Join": [delimiter, ["prod", "web", NODE_ROLE, "subnet-0aaaaaaa", {"Ref": "Template"}]]}


@pytest.mark.parametrize(
    ("old", "new", "logical_id", "advice"),
    [
        ({**RESET_ON, "Again": "one"}, {**RESET_ON, "Again": "two"}, "Nodes", "Leave ResetOn as it is"),
        ({**RESET_ON, "Note": "extra"}, RESET_ON, "Nodes", "Leave ResetOn as it is"),
        (RESET_ON, {**RESET_ON, "Note": "extra"}, "Nodes", "Leave ResetOn as it is"),
        (WITHOUT_SUBNETS, RESET_ON, None, "Add NodegroupLogicalId: Nodes"),
        (WITHOUT_SUBNETS, RESET_ON, "Nodes", None),
        (RESET_ON, ["prod", "web", f"{NODE_ROLE}, subnet-0aaaaaaa", {"Ref": "Template"}], "Nodes", None),
        (joined("/"), RESET_ON, "Nodes", None),
        (RESET_ON, joined("|"), "Nodes", None),
        (AS_SUB, RESET_ON, "Nodes", None),
        (joined("/"), RESET_ON, None, "Add NodegroupLogicalId: Nodes"),
        (joined("-"), RESET_ON, "Nodes", "Leave ResetOn as it is"),
        (joined("."), RESET_ON, "Nodes", "Leave ResetOn as it is"),
        (RESET_ON, {**RESET_ON, "Version": LATEST}, "Nodes", "Leave ResetOn as it is"),
    ],
    ids=[
        *("changed", "removed", "added", "completed unseen", "completed", "reworded"),
        *("Join on a slash to a map", "map to a Join", "Sub to a map", "Join to a map unseen"),
        *("Join on a hyphen to a map", "Join on a dot to a map", "a version added"),
    ],
)
def test_the_warning_of_a_reset_comes_just_when_a_rollback_would_go_stale(aws, old, new, logical_id, advice):
    def version(key, reset_on, logical_id):
        return edited(own_group(key), "Baseline", ResetOn=reset_on, NodegroupLogicalId=logical_id)

    aws.ok(version("a", old, None))
    before, after = version("b", old, None), version("b", new, logical_id)
    aws.ok(before)
    aws.rolled_back(after, fail_at_end=True)
    assert aws.live["launchTemplate"]["version"] == ("1" if advice else "2")
    assert [(each[:5], advice in each) for each in findings(after, before)] == ([("W9118", True)] if advice else [])


def test_a_reset_with_a_replacement_is_only_told_to_drain():
    assert rules(own_group("b", NodegroupName="next"), own_group("a")) == ["W9158"]
