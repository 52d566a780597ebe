"""What a client gets from the sandbox's own XML."""

import boto3
import pytest
from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws as clients
from cfn_rollout.sandbox.account import Sandbox
from support.templates import stack

DATA = {
    "KeyName": "<a & b>",
    "EbsOptimized": False,
    "SecurityGroupIds": ["sg-1", "sg-2"],
    "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 20, "Encrypted": True}}],
    "UserData": "aGk=",
}


def events(client):
    pages = client.get_paginator("describe_stack_events").paginate(StackName="app")
    return [{**page, "ResponseMetadata": None} for page in pages]


def test_the_handlers_client_gets_the_events_that_any_client_gets(aws):
    cached, plain = clients.client("cloudformation"), boto3.client("cloudformation")
    for count in (2, 60):
        aws.ok(stack(**{f"R{n}": {"Type": "A::B::C", "Properties": {"Text": "<member>"}} for n in range(count)}))
        events(cached)[0]["StackEvents"][0].clear()
        with Sandbox():
            pass
        assert events(cached) == events(plain)
    assert len(events(cached)) == 2


def test_every_version_of_a_launch_template_is_described_as_it_was_given(aws):
    template_id = aws.launch_templates.create("web", DATA)
    for _ in range(19):
        aws.launch_templates.add_version(template_id, DATA)
    listed = clients.client("ec2").describe_launch_template_versions(LaunchTemplateName="web")["LaunchTemplateVersions"]
    assert [each["LaunchTemplateData"] for each in listed] == [DATA] * 20
    assert [each["VersionNumber"] for each in listed if each["DefaultVersion"]] == [1]


@pytest.mark.parametrize("which", [{"LaunchTemplateId": "lt-0"}, {"LaunchTemplateName": "web", "Versions": ["2"]}])
def test_a_missing_launch_template_or_version_is_not_found(aws, which):
    aws.launch_templates.create("web", {})
    with pytest.raises(ClientError, match="NotFound"):
        clients.client("ec2").describe_launch_template_versions(**which)
