"""Every test that uses the `aws` fixture holds each call to the deployed policy. These hold the policy to the calls."""

from unittest import mock

import pytest

from cfn_rollout.deploy import bundle
from cfn_rollout.deploy.permissions import IMPLICIT_ACTIONS
from cfn_rollout.sandbox.services.autoscaling import NO_CAPACITY
from cfn_rollout.sandbox.services.cloudwatch import Alarm
from cfn_rollout_cdk import JobDefinitionRevision, NodegroupUpdate
from support import capacity
from support.account import Account
from support.cdk import ecs_job, l2_group, synth
from support.holders import HOLDERS
from support.templates import NODE_ROLE, job, job_resource, own_group, stack, update

SIZES = {"MinSize": 1, "DesiredSize": 1, "MaxSize": 3}


def as_template(image, key, version, tags, name="web"):
    container = {"Vcpus": 1, "Memory": 512, "Image": image, "JobRoleArn": NODE_ROLE}
    resources = own_group(key, version=version, NodegroupName=name, ScalingConfig=SIZES)["Resources"]
    resources["Roll"]["Properties"] |= {"Labels": {"key": key}, "ReleaseVersion": "LATEST", "Alarms": ["errors"]}
    return stack(
        **resources, Job=job_resource(ContainerProperties=container, Tags=tags, Retention={"KeepWhileInUse": True})
    )


def as_app(image, key, version, tags, name="web"):
    def build(scope):
        definition = ecs_job(scope, image)
        for tag in tags.items():
            definition.node.default_child.tags.set_tag(*tag)
        JobDefinitionRevision(scope, "Revisions", job_definition=definition, keep_while_in_use=True)
        nodes = l2_group(scope, key, nodegroup_name=name, min_size=1, desired_size=1, max_size=3)
        NodegroupUpdate(scope, "Roll", nodegroup=nodes, version=version, release_version="LATEST", alarms=["errors"])

    return synth(build)


def lack_data_during_a_roll(aws, proceed):
    """An alarm's history is read only if its state has changed between two polls."""
    if aws.eks.rolls[-1].ends > aws.clock.now():
        aws.cloudwatch.alarms["errors"].state = "INSUFFICIENT_DATA"
    return proceed()


def remove_a_group_that_took_over(aws, form):
    """Only then is the stack's template read."""
    blue = capacity.group("blue", logical_id="Blue", sizes=(1, 1, 2), settings={"Hours": 1})
    green = capacity.group("green", logical_id="Green", sizes=(1, 1, 2), settings={"Hours": 1, "Replaces": "blue"})
    alone = form(blue)
    for template in (alone, form({**blue, "Resources": blue["Resources"] | green["Resources"]}), alone):
        aws.ok(template, "colours")


@pytest.mark.parametrize("form", [as_template, as_app])
@pytest.mark.slow
def test_no_granted_action_is_unused(aws, form):
    aws.install(FindRevisionsInUse="true")
    for make in HOLDERS.values():
        make(aws, aws.register_by_hand("other"))
    aws.eks.clusters["prod"].version = "1.32"
    aws.cloudwatch.alarms["errors"] = Alarm()
    aws.ok(form("a", "a", "1.32", {"old": "1"}))
    aws.eks.clusters["prod"].version = "1.33"
    aws.ok(form("a", "b", "1.33", {}))
    aws.network.interceptors.append(lambda call, proceed: lack_data_during_a_roll(aws, proceed))
    aws.rolled_back(form("b", "c", "1.33", {}), fail_at_end=True)
    aws.eks.autoscale(aws.eks.group_names[0], 2, at_once=True)
    aws.eks.launch_limits["prod/next"] = 1
    assert NO_CAPACITY in aws.rolled_back(form("a", "b", "1.33", {}, name="next"))
    remove_a_group_that_took_over(aws, dict if form is as_template else capacity.as_app)
    aws.wait(4 * 86400)
    granted = aws.guard.granted(aws.stack("provider" if form is as_template else "app"))
    aws.delete()
    assert granted - aws.guard.used == set()
    called = {f"{call.service}:{call.operation}" for call in aws.network.calls}
    assert {action for action in granted - called if not action.startswith(("logs:", "lambda:"))} == set(
        IMPLICIT_ACTIONS
    )


def test_a_template_without_the_fleets_properties_needs_none_of_their_rights(aws):
    aws.add_group(None)
    aws.ok(update(Version="1.33", DrainRetries=1, BakeMinutes=1, OnRollback="KEEP"))
    assert aws.rolls == 1
    assert {call.service for call in aws.network.calls} & {"cloudwatch", "ssm"} == set()


def test_the_check_fails_on_a_missing_permission():
    def deploy_without_it():
        with Account() as aws:
            aws.install(JobDefinitionNames="other")
            aws.deploy(job())

    with pytest.raises(AssertionError, match="batch:"):
        deploy_without_it()


def test_the_check_fails_on_a_call_that_the_zips_model_lacks():
    def deploy_without_it():
        with mock.patch.dict(bundle.MODELLED_OPERATIONS, batch=["DescribeJobDefinitions"]), Account() as aws:
            aws.deploy(job())

    with pytest.raises(AssertionError, match="RegisterJobDefinition"):
        deploy_without_it()
