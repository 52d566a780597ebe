"""Batch and EKS are as strict as AWS's, seen through real boto3 clients."""

import socket

import boto3
import pytest
from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws as clients
from cfn_rollout.sandbox.account import Sandbox
from support.templates import RELEASE, TEMPLATE_ID

NAMES = {"clusterName": "prod", "nodegroupName": "web"}


@pytest.mark.parametrize("service", ["batch", "sqs"])
def test_no_credentials_or_endpoint_lead_out(monkeypatch, service):
    with socket.create_server(("127.0.0.1", 0)) as account:
        account.setblocking(False)
        monkeypatch.setenv("AWS_PROFILE", "production")
        with Sandbox():
            client = boto3.client(service, endpoint_url=f"http://127.0.0.1:{account.getsockname()[1]}")
            with pytest.raises(ClientError, match="The sandbox has no"):
                client.list_queues() if service == "sqs" else client.describe_compute_environments()
        with pytest.raises(BlockingIOError):
            account.accept()


def test_batch_pages_in_no_order_and_refuses_jobs_on_inactive_revisions(aws):
    batch = boto3.client("batch")
    for _ in range(150):
        aws.register_by_hand()
    pages = list(batch.get_paginator("describe_job_definitions").paginate(jobDefinitionName="report"))
    numbers = [each["revision"] for page in pages for each in page["jobDefinitions"]]
    assert len(pages) == 2
    assert sorted(numbers) == list(range(1, 151))
    assert numbers != sorted(numbers)
    assert batch.describe_job_definitions(jobDefinitions=["report"])["jobDefinitions"] == []
    batch.deregister_job_definition(jobDefinition="report:1")
    with pytest.raises(ClientError, match="not in ACTIVE status"):
        batch.submit_job(jobName="j", jobQueue="q", jobDefinition="report:1")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"version": "1.34"}, "should be equal to Cluster kubernetes version 1.33"),
        ({"version": "1.33", "releaseVersion": RELEASE}, "not valid for kubernetes version 1.33"),
        ({"launchTemplate": {"id": TEMPLATE_ID, "name": "web"}}, "Either provide launch template ID"),
        ({"clientRequestToken": "short"}, "between 33 and 126"),
        ({"labels": {}}, "empty request"),
        ({"taints": {"addOrUpdateTaints": [{"key": "a"}]}}, "needs a key and an effect"),
        ({"scalingConfig": {"minSize": 4}}, "Minimum capacity 4 can't be greater than desired size 3"),
        ({"updateConfig": {"maxUnavailable": 11}}, "max-unavailable must be within"),
        ({"labels": {"addOrUpdateLabels": {"k8s.io/a": "b"}}}, "reserved prefixes"),
    ],
)
def test_eks_refusals(aws, request_, message):
    aws.add_group()
    eks = clients.client("eks")
    is_config = request_.keys() & {"labels", "taints", "scalingConfig", "updateConfig"}
    with pytest.raises(ClientError, match=message):
        (eks.update_nodegroup_config if is_config else eks.update_nodegroup_version)(**NAMES, **request_)


def test_a_roll_is_slow_fails_late_and_leaves_the_old_values(aws):
    aws.add_group()
    eks, template = (
        clients.client("eks"),
        {"id": TEMPLATE_ID, "version": aws.add_template_version(UserData="#!/bin/sh")},
    )
    update_id = eks.update_nodegroup_version(**NAMES, launchTemplate=template)["update"]["id"]
    with pytest.raises(ClientError, match="not in Active State"):
        eks.update_nodegroup_version(**NAMES)
    aws.wait(100)
    update = eks.describe_update(name="prod", nodegroupName="web", updateId=update_id)["update"]
    group = eks.describe_nodegroup(**NAMES)["nodegroup"]
    assert update["status"] == "Failed"
    assert group["status"] == "ACTIVE"
    assert group["launchTemplate"]["version"] == "1"
