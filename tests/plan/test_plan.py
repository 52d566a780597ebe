"""`plan`, against a sandbox that stands for the live account."""

import base64
import copy
import json
from unittest import mock

import boto3
import pytest

from cfn_rollout.live.read_only import READS, WriteRefused, read_only
from cfn_rollout.sandbox.services.base import Place, ServiceError, located
from cfn_rollout.templates.reading import read_template
from support.planning import planned, run_plan
from support.templates import (
    CASES,
    GROUP,
    MIME,
    NODE_ROLE,
    ROOT,
    job,
    links,
    on_template,
    own_group,
    resource,
    stack,
    update,
)

DENIED = ServiceError("AccessDeniedException", "No", 403)
RECOMMENDED = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/release_version"


def adopted(key="a", metadata=None, **native):
    template = own_group(key, ours=False, **native)
    template["Resources"]["Nodes"]["Metadata"] = {"CfnRollout": {"Hours": 2, **(metadata or {})}}
    return {"Transform": "CfnRollout", **template}


def with_data(template, **data):
    template = copy.deepcopy(template)
    template["Resources"]["Template"]["Properties"]["LaunchTemplateData"] |= data
    return template


def test_a_tag_edit_that_rolls_two_groups_is_announced(aws):
    template = read_template(CASES / "two-groups.yaml")
    aws.ok(template)
    tagged = with_data(template, TagSpecifications=[{"ResourceType": "instance", "Tags": [{"Key": "a", "Value": "b"}]}])
    result = run_plan(aws, tagged, "--detailed-exitcode")
    assert result.output.startswith("2 node groups will roll (27 nodes).")
    assert "prod/web  will roll: 25 nodes, about 2 h 20 min" in result.output
    assert "launch template version 1 to 2 (TagSpecifications)" in result.output
    assert "link" not in result.output
    assert result.exit_code == 3


def test_a_label_edit_rolls_nothing_and_nothing_is_written(aws):
    aws.ok(adopted())
    first = len(aws.network.calls)
    result = run_plan(aws, adopted(Labels={"tier": "green"}), "--detailed-exitcode")
    assert result.output.startswith("No nodes will roll.")
    assert result.exit_code == 0
    assert [call for call in aws.network.calls[first:] if call.operation not in READS[call.service]] == []


def test_the_client_refuses_a_write(aws):
    with pytest.raises(WriteRefused):
        read_only(boto3.client)("eks").update_nodegroup_version(clusterName="prod", nodegroupName="web")
    assert aws.calls("UpdateNodegroupVersion") == []


@pytest.mark.slow
def test_too_few_links_replace_every_node_twice(aws):
    sizes = {"MinSize": 1, "MaxSize": 30, "DesiredSize": 20}
    aws.ok(own_group("a", ScalingConfig=sizes))
    report = planned(aws, own_group("b", ScalingConfig=sizes))
    group = report["nodegroups"][GROUP]
    assert report["verdict"].startswith("The deploy would fail.")
    assert group["rolls"] == 2
    assert group["minutes"] == 230
    assert group["links_suffice"] is False


def test_a_stack_that_does_not_exist_yet(aws):
    aws.add_group(None, nodegroupName="old")
    template = adopted()
    template["Resources"] |= {**job()["Resources"], **update(NodegroupName="prod/old", Version="1.33")["Resources"]}
    report = planned(aws, template)
    assert report["nodegroups"][GROUP]["verdict"] == "will be created"
    assert report["nodegroups"]["prod/old"]["reasons"][0].startswith("Kubernetes 1.32 to 1.33")
    assert report["job_definitions"]["report"]["new_revision"] is True


def test_a_replaced_group_and_a_removed_one(aws):
    aws.ok(adopted())
    assert planned(aws, adopted(NodegroupName="next"))["nodegroups"][GROUP]["verdict"] == "will be replaced"
    assert planned(aws, job())["nodegroups"][GROUP]["verdict"] == "will be deleted"


def test_which_revisions_are_retired(aws):
    for image in "abc":
        aws.ok(job(image, Retention={"KeepForDays": 3}))
        aws.wait(2 * 86400)
    assert planned(aws, job("c", Retention={"KeepLast": 1}))["job_definitions"]["report"]["new_revision"] is False
    result = run_plan(aws, job("d", Retention={"KeepForDays": 3}), "--detailed-exitcode")
    assert "report  new revision; retires revision 1\n" in result.output
    assert result.exit_code == 3


def test_a_tag_edit_makes_no_revision_in_another_account_with_a_role_from_the_stack(aws):
    def template(**more):
        body = job(**more)
        container = {
            "JobRoleArn": {"Fn::GetAtt": ["Role", "Arn"]},
            "Image": {"Fn::Sub": "${AWS::AccountId}/${AWS::Region}"},
        }
        body["Resources"]["Job"]["Properties"]["ContainerProperties"] |= container
        return stack(Role=resource("AWS::IAM::Role", Path="/jobs/"), **body["Resources"])

    with located(Place("aws", "eu-west-1", "999999999999")):
        aws.install(PassRoleArns="*")
        aws.network.interceptors.clear()
        aws.functions.handler = aws.guard._handler
        aws.ok(template())
    assert planned(aws, template(Tags={"team": "data"}))["job_definitions"]["report"]["new_revision"] is False


def test_changes_by_hand_and_the_autoscalers_size(aws):
    def template(key, size, other):
        return adopted(
            key,
            Labels={"tier": "blue", "other": other},
            ScalingConfig={"MinSize": 1, "MaxSize": 9, "DesiredSize": size},
        )

    aws.ok(template("a", 2, "1"))
    template_id = aws.live["launchTemplate"]["id"]
    aws.roll_by_hand(
        launchTemplate={"id": template_id, "version": aws.launch_templates.add_version(template_id, {"KeyName": "fix"})}
    )
    aws.wait(100)
    aws.configure_by_hand(labels={"addOrUpdateLabels": {"tier": "red"}}, scalingConfig={"desiredSize": 7})
    assert planned(aws, template("a", 2, "1"))["nodegroups"][GROUP]["warnings"] == []
    raised = planned(aws, template("a", 3, "1"))["nodegroups"][GROUP]
    assert raised["nodes_after"] == 7
    assert "size" not in " ".join(raised["warnings"])
    warnings = " ".join(planned(aws, template("b", 1, "2"))["nodegroups"][GROUP]["warnings"])
    assert "resets the group's size from 7" in warnings
    assert "undoes a change of Labels.tier" in warnings
    assert "undoes a change of LaunchTemplateVersion" in warnings


def test_what_the_installed_provider_is_not_allowed(aws):
    aws.add_group()
    aws.add_template_version()
    aws.install(JobDefinitionNames="other-*", ClusterNames="staging", PassRoleArns="arn:aws:iam::123456789012:role/x")
    template = stack(**job()["Resources"], **update(LaunchTemplate=on_template(2))["Resources"])
    warnings = " ".join(planned(aws, template)["warnings"])
    assert "job definition report" in warnings
    assert "cluster prod" in warnings
    assert f"role {NODE_ROLE}" in warnings


@pytest.mark.parametrize(("macro", "is_checked"), [("CfnRollout", True), ("CfnRolloutOther", False)])
def test_a_transformed_group_is_held_to_the_provider_that_serves_the_macro(aws, macro, is_checked):
    aws.install(ClusterNames="staging", TransformName=macro)
    report = planned(aws, adopted())
    assert ("cluster prod" in " ".join(report["warnings"])) == is_checked
    assert ("rights were not checked" in " ".join(report["not_checked"])) != is_checked


def test_a_canary_by_its_parameter_and_a_firing_alarm(aws):
    template = read_template(ROOT / "docs/examples/canary.yaml")
    aws.ok(template)
    aws.parameters.values[RECOMMENDED] = "1.33.9-20270101"
    assert planned(aws, template)["verdict"] == "No nodes will roll."
    groups = planned(aws, template, "-p", "Patch=next")["nodegroups"]
    assert [group["reasons"] for group in groups.values()] == [["release 1.33.9-20261201 to 1.33.9-20270101"]] * 3
    aws.cloudwatch.fire("shop-errors")
    assert "shop-errors is firing" in planned(aws, template, "-p", "Patch=next")["failures"][0]


@pytest.mark.parametrize("output_format", ["text", "markdown", "json"])
def test_no_secret_is_printed(aws, output_format):
    def template(word):
        body = with_data(
            adopted(metadata={"Version": {"Ref": "Minor"}}), UserData={"Fn::Base64": MIME.replace("hello", word)}
        )
        body["Resources"] |= job()["Resources"]
        body["Resources"]["Job"]["Properties"]["ContainerProperties"]["Environment"] = [{"Name": "A", "Value": word}]
        return {**body, "Parameters": {"Minor": {"Type": "String", "NoEcho": True, "Default": "1.33"}}}

    aws.ok(template("hunter1"))
    good = run_plan(aws, template("hunter2"), "--format", output_format).output
    bad = run_plan(aws, template("hunter2"), "--format", output_format, "-p", "Minor=hunter3").output
    assert "UserData" in good
    assert "hunter" not in good + bad
    assert base64.b64encode(b"MIME-Version").decode() not in good


def unknown_by_no_echo(aws):
    template = {
        **with_data(adopted(), KeyName={"Ref": "Key"}),
        "Parameters": {"Key": {"Type": "String", "NoEcho": True}},
    }
    aws.ok(template, parameters={"Key": "secret-1"})
    assert planned(aws, template)["verdict"] == "No nodes will roll."
    return template, "-p", "Key=secret-2"


def unknown_by_a_custom_resource(aws):
    def template(month):
        body = with_data(adopted(), KeyName={"Fn::GetAtt": ["Lookup", "Key"]})
        body["Resources"]["Lookup"] = {"Type": "Custom::Lookup", "Properties": {"ServiceToken": "f", "Month": month}}
        return body

    aws.ok(template("march"))
    assert planned(aws, template("march"))["verdict"] == "No nodes will roll."
    return (template("april"),)


def unknown_by_a_dynamic_reference(aws):
    template = with_data(adopted(), KeyName="{{resolve:ssm:/key}}")
    aws.parameters.values["/key"] = "a"
    aws.ok(template)
    aws.parameters.values["/key"] = "b"
    return (template,)


def unknown_by_a_macro(aws):
    aws.ok(adopted())
    return ({**adopted(), "Transform": ["Theirs", "CfnRollout"]},)


def unknown_by_a_denial(operation, **metadata):
    def story(aws):
        aws.ok(adopted(metadata=metadata))
        aws.fail_calls(operation, DENIED, times=10)
        return (adopted(metadata={**metadata, "Triggers": 2}),)

    return pytest.param(story, id=operation)


@pytest.mark.parametrize(
    "story",
    [
        unknown_by_no_echo,
        unknown_by_a_custom_resource,
        unknown_by_a_dynamic_reference,
        unknown_by_a_macro,
        unknown_by_a_denial("DescribeNodegroup"),
        unknown_by_a_denial("DescribeLaunchTemplateVersions"),
        unknown_by_a_denial("GetParameter", ReleaseVersion="LATEST"),
    ],
)
@pytest.mark.sampled
def test_what_is_not_known_may_roll(aws, story):
    result = run_plan(aws, *story(aws), "--detailed-exitcode")
    assert result.output.startswith("1 node group may roll")
    assert "will not roll" not in result.output
    assert result.exit_code == 3


def test_a_security_group_rolls_nodes_only_when_it_is_replaced(aws):
    def template(**properties):
        body = with_data(adopted(), SecurityGroupIds=[{"Fn::GetAtt": ["Firewall", "GroupId"]}])
        body["Resources"]["Firewall"] = resource("AWS::EC2::SecurityGroup", **{"GroupDescription": "a", **properties})
        return body

    aws.ok(template())
    assert planned(aws, template(SecurityGroupIngress=[{"IpProtocol": "tcp"}]))["verdict"] == "No nodes will roll."
    assert planned(aws, template(GroupDescription="b"))["nodegroups"][GROUP]["rolls"] == 1


def test_a_changed_ssm_parameter_rolls_with_the_same_template(aws):
    declared = {"Key": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/key"}}
    template = {**with_data(adopted(), KeyName={"Ref": "Key"}), "Parameters": declared}
    aws.parameters.values["/key"] = "a"
    aws.ok(template)
    assert planned(aws, template)["nodegroups"][GROUP]["rolls"] == 0
    aws.parameters.values["/key"] = "b"
    assert planned(aws, template)["nodegroups"][GROUP]["rolls"] == 1


def test_it_holds_the_findings_of_check(aws):
    aws.ok(own_group("a", ours=False))
    result = run_plan(aws, own_group("b", ours=False, Labels={"a": "b"}), "--format", "markdown")
    assert "cannot be combined" in result.output
    assert "- E9112 " in result.output
    assert result.exit_code == 1


def test_names_stay_text_in_markdown(aws):
    aws.add_group(None)
    output = run_plan(aws, update(Version="1.33", Alarms=["<b>|@team\n# x"]), "--format", "markdown").output
    assert r"\<b\>\|@&#8203;team\\n\# x" in output


def test_a_stack_that_is_being_deployed_is_not_planned(aws):
    aws.start(adopted())
    aws.wait(30)
    result = run_plan(aws, adopted())
    assert "cfn-rollout status app" in result.output
    assert result.exit_code == 1


def test_the_documented_policy_is_what_the_client_allows():
    text = (ROOT / "docs/examples/read-only-policy.json").read_text()
    granted = {action for statement in json.loads(text)["Statement"] for action in statement["Action"]}
    reads = {f"{service}:{name}" for service, names in READS.items() for name in names}
    reads = {each.replace("lambda:Invoke", "lambda:InvokeFunction") for each in reads}
    assert granted == {each.replace("stepfunctions:", "states:").replace("eventbridgev2:", "events:") for each in reads}


@pytest.mark.parametrize("count", [1, pytest.param(3, marks=pytest.mark.long)])
def test_sleeping_through_a_roll_changes_nothing_in_the_plan(aws, count):
    sizes = {"MinSize": 1, "MaxSize": 30, "DesiredSize": 20}
    aws.ok(own_group("a", count=count, ScalingConfig=sizes))
    quick = planned(aws, own_group("b", count=count, ScalingConfig=sizes))
    with mock.patch("cfn_rollout.sandbox.long_pauses.allow"):
        polled = planned(aws, own_group("b", count=count, ScalingConfig=sizes))
    for part in ("verdict", "status", "failures", "nodegroups"):
        assert quick[part] == polled[part]


@pytest.mark.slow
def test_a_new_canary_promotes_the_recommended_release(aws):
    aws.add_group(version="1.33", releaseVersion="1.33.9-20261201")
    aws.parameters.values[RECOMMENDED] = "1.33.9-20270301"
    template = own_group(NodegroupName="canary")
    template["Resources"] |= links(1, "Follower", ReleaseVersion={"Fn::GetAtt": ["Roll", "ReleaseVersion"]})
    groups = planned(aws, template)["nodegroups"]
    assert groups[GROUP]["reasons"] == ["release 1.33.9-20261201 to 1.33.9-20270301"]
    assert groups["prod/canary"]["rolls"] == 0
