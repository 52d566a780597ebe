"""On a cdk.out, a finding names the construct and the call to write."""

import json
import re

import aws_cdk as cdk
import pytest
from aws_cdk import aws_batch as batch
from aws_cdk import aws_eks as eks
from aws_cdk.assertions import Annotations, Match

import cfn_rollout_cdk
from cfn_rollout.templates.advice import in_both_languages
from cfn_rollout_cdk import JobDefinitionRevision, NodegroupUpdate, OnReplacement, attach_launch_template
from support.cdk import ecs_job, l1_group, launch_template, synth_all

YAML = re.compile(r"!(Ref|GetAtt|Sub)|Transform:|Metadata|Policy: |Hours")


def combined(stack, key, follows):
    template = launch_template(stack, key)
    spec = {"id": template.launch_template_id, "version": template.latest_version_number}
    nodegroup = l1_group(stack, launch_template=spec, labels={"tier": key})
    return follows and NodegroupUpdate(stack, "Rollout", nodegroup=nodegroup)


def floating(stack, key, follows):
    template = launch_template(stack, key)
    version = template.latest_version_number if follows else None
    l1_group(stack, launch_template={"id": template.launch_template_id, "version": version})


def replaced(stack, key, follows):
    subnets = {"a": ["subnet-0aaaaaaa"], "b": ["subnet-0bbbbbbb"]}[key]
    nodegroup = eks.CfnNodegroup(stack, "Nodes", cluster_name="prod", node_role="arn:role", subnets=subnets)
    NodegroupUpdate(
        stack, "Roll", nodegroup=nodegroup, on_replacement=OnReplacement.DRAIN if follows else OnReplacement.DELETE
    )


def short(stack, key, follows):
    nodegroup = l1_group(stack, version="1.33", scaling_config={"minSize": 1, "maxSize": 30, "desiredSize": 30})
    NodegroupUpdate(stack, "Roll", nodegroup=nodegroup, timeout=cdk.Duration.hours(3 if follows else 2))


def new_image(stack, key, follows):
    job = ecs_job(stack, key)
    return follows and JobDefinitionRevision(stack, "Revisions", job_definition=job, retain_native=True)


def environment(stack, key, follows):
    template = launch_template(stack, key)
    resources = {"type": "EC2", "maxvCpus": 4, "subnets": ["subnet-0aaaaaaa"], "instanceRole": "ecs"}
    resources |= {"launchTemplate": {"launchTemplateId": template.launch_template_id, "version": "$Latest"}}
    resources |= {"allocationStrategy": "BEST_FIT_PROGRESSIVE", "instanceTypes": ["m5"], "securityGroupIds": ["sg-1"]}
    made = batch.CfnComputeEnvironment(stack, "Environment", type="MANAGED", compute_resources=resources)
    return follows and attach_launch_template(made, template)


CASES = {
    "E9112": (combined, "new NodegroupUpdate(this, 'Rollout', { nodegroup })"),
    "W9129": (floating, "version=launch_template.latest_version_number"),
    "W9158": (replaced, "on_replacement=OnReplacement.DRAIN"),
    "W9150": (short, "timeout: Duration.hours(3)"),
    "E9113": (new_image, "JobDefinitionRevision(self, 'Revisions', job_definition=job, retain_native=True)"),
    "E9109": (environment, "attachLaunchTemplate(computeEnvironment, launchTemplate)"),
}


@pytest.mark.parametrize("rule", CASES)
@pytest.mark.sampled
@pytest.mark.slow
def test_the_call_that_a_finding_names_ends_it(run, tmp_path, rule):
    build, call = CASES[rule]

    def found(follows):
        synth_all(lambda stack: build(stack, "b", follows), tmp_path / f"new{follows}")
        report = run("check", tmp_path / f"new{follows}", "--previous", tmp_path / "old", "--format", "json")
        return [each["Message"] for each in json.loads(report.stdout or "[]") if each["Rule"]["Id"] == rule]

    synth_all(lambda stack: build(stack, "a", False), tmp_path / "old")
    (message,) = found(follows=False)
    assert call in message
    assert ", at app/" in message
    assert not YAML.search(message)
    assert found(follows=True) == []


def test_a_call_is_spelt_for_python_too():
    assert in_both_languages("Add `new NodegroupUpdate(this, 'myId', { nodegroup })`.").endswith(
        "(Python: NodegroupUpdate(self, 'myId', nodegroup=nodegroup))."
    )
    assert in_both_languages("`RemovalPolicies.of(construct).retain()`") == "RemovalPolicies.of(construct).retain()"
    assert cfn_rollout_cdk.pin_logical_id.__name__ in in_both_languages("`pinLogicalId(parameter)`")


def test_synth_warns_of_a_launch_template_that_floats(tmp_path):
    def build(stack):
        spec = {"id": launch_template(stack).launch_template_id}
        NodegroupUpdate(stack, "Roll", nodegroup=l1_group(stack, launch_template=spec))

    synth_all(build, tmp_path)
    assert "latest_version_number" in (tmp_path / "validation-report.json").read_text()


def test_synth_warns_of_a_definition_that_batch_refuses():
    stack = cdk.Stack(cdk.App(), "app")
    job = batch.CfnJobDefinition(stack, "Job", type="container", container_properties={"image": "a"})
    JobDefinitionRevision(stack, "Revisions", job_definition=job)
    Annotations.from_stack(stack).has_warning("/app/Revisions", Match.string_like_regexp("VCPU"))
