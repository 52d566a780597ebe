"""When a drain that nobody asked for gives way, when one is refused, and what it takes for a usable node."""

import base64

import pytest

from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.eks_state import Cluster
from support.capacity import group, in_service, scale, sizes_of
from support.released import V0_3
from support.templates import GROUP, LATEST, resource

NEW, FIFTY_TAGS = "prod/web-2", {f"tag{number}": "x" for number in range(50)}


def old(**more):
    return group(at_once=4, settings={"Hours": 2}, **more)


def new(sizes=(1, 3, 40), at_once=4, settings=(), **more):
    return group("web-2", sizes=sizes, at_once=at_once, settings={"Hours": 2, **dict(settings)}, **more)


def warnings(aws):
    return aws.attributes("NodesRollout")["Warnings"]


def refuse_updates_of_the_degraded_group(aws, code):
    def interceptor(call, proceed):
        if call.operation == "UpdateNodegroupConfig" and call.params["nodegroupName"] == "web":
            raise ServiceError(code, "Nodegroup cannot be updated", 409 if "InUse" in code else 400)
        return proceed()

    aws.eks.group(GROUP).degraded = True
    aws.network.interceptors.append(interceptor)


def with_policy(template, **policies):
    template["Resources"]["Nodes"] |= policies
    return template


def in_other_cluster(aws):
    aws.eks.clusters["next"] = Cluster("1.33")
    template = new()
    template["Resources"]["Nodes"]["Properties"]["ClusterName"] = "next"
    return template


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda aws: aws.live.update(tags=FIFTY_TAGS) or new(), "has 50 tags"),
        (lambda aws: refuse_updates_of_the_degraded_group(aws, "InvalidRequestException") or new(), "DEGRADED"),
        (lambda aws: new(at_once=1), "A drain would take about 2 h"),
        (lambda aws: with_policy(new(), UpdateReplacePolicy="Retain"), "does not delete it"),
        (in_other_cluster, "in another cluster"),
    ],
    ids=["tags", "degraded", "time", "retained", "cluster"],
)
def test_the_default_gives_way_where_it_could_do_worse(aws, prepare, words):
    aws.ok(old())
    since = scale(aws, 14)

    aws.ok(prepare(aws))

    assert "prod/web was not drained" in warnings(aws)
    assert words in warnings(aws)
    assert [each for each in aws.eks.updates if each.group == GROUP] == []
    assert (min(in_service(aws, since)), len(aws.eks.nodes(aws.eks.group_names[-1]))) == (14, 14)


@pytest.mark.parametrize("is_redeployed", [False, True])
def test_it_gives_way_until_the_stack_has_been_deployed_with_this_release(aws, is_redeployed):
    aws.install_released(V0_3)
    aws.ok(V0_3.expand(old()))
    aws.install()
    if is_redeployed:
        aws.ok(old())
    since = scale(aws, 14)

    aws.ok(new())

    assert ("those of 0.3.0" in warnings(aws), max(in_service(aws, since))) == (
        (False, 18) if is_redeployed else (True, 28)
    )


def test_a_drain_of_a_group_with_50_tags_is_refused_before_the_new_group_is_made(aws):
    aws.ok(old(Tags=FIFTY_TAGS))

    assert "has 50 tags" in aws.rolled_back(new(settings={"OnReplacement": "DRAIN"}))
    assert list(aws.eks.every_group_made) == [GROUP]


@pytest.mark.parametrize("code", ["InvalidRequestException", "ResourceInUseException"])
def test_a_drain_of_a_degraded_group_is_refused_at_once(aws, code):
    aws.ok(old())
    began = scale(aws, 14)
    refuse_updates_of_the_degraded_group(aws, code)

    assert "The group is DEGRADED: AsgInstanceLaunchFailures" in aws.rolled_back(
        new(settings={"OnReplacement": "DRAIN"})
    )

    failed = next(each.at for each in aws.last_events() if each.status == "UPDATE_FAILED")
    assert failed < began + 400
    assert min(in_service(aws, began)) == 14


def test_nodes_that_an_autoscaler_adds_to_the_new_group_are_demand(aws):
    aws.ok(old())
    scale(aws, 20)
    aws.later(1000, lambda: aws.eks.autoscale(NEW, sizes_of(aws, "web-2")[1] + 15))

    aws.ok(new())

    assert len(aws.eks.nodes(NEW)) == 35


def test_nodes_that_it_was_born_with_count_only_while_they_are_there(aws):
    aws.ok(old(sizes=(1, 10, 20)))
    since = scale(aws, 14)
    aws.later(400, lambda: aws.eks.autoscale(NEW, 4))

    aws.ok(new(sizes=(1, 10, 20)))

    assert (min(in_service(aws, since)), len(aws.eks.nodes(NEW))) == (14, 14)


def test_a_size_that_eks_does_not_show_yet_is_not_lowered(aws):
    aws.eks.size_copied_after = 3000
    aws.ok(old())
    aws.eks.autoscale(GROUP, 8)
    aws.wait(200)
    since = aws.clock.now()
    aws.later(500, lambda: aws.eks.autoscale(NEW, 20))

    aws.ok(new())

    assert (min(in_service(aws, since)), len(aws.eks.nodes(NEW))) == (8, 24)


def test_no_batch_is_emptied_before_its_new_nodes_have_had_time_to_join(aws):
    aws.ok(old())
    scale(aws, 8)

    aws.ok(new())

    ready = sorted({node.ready for node in aws.eks.nodes(NEW)})[1:]
    taken = [each.started for each in aws.eks.updates if each.group == GROUP and "DesiredSize" in each.params]
    assert [round((end - start) / 10) for start, end in zip(ready, taken, strict=True)] == [12, 12]


@pytest.mark.parametrize("behaviour", [{}, {"unjoined_nodes_degrade_group": False}], ids=str)
def test_nodes_of_a_group_born_empty_that_never_join(aws, behaviour):
    aws.ok(old(sizes=(0, 0, 20)))
    since = scale(aws, 8)
    template = new(sizes=(0, 0, 20), LaunchTemplate={"Id": {"Ref": "Template"}, "Version": LATEST})
    data = {"UserData": base64.b64encode(b"#!/bin/bash").decode()}
    template["Resources"]["Template"] = resource("AWS::EC2::LaunchTemplate", LaunchTemplateData=data)

    if behaviour:
        aws.ok(template)
        assert "has not checked that its nodes join" in warnings(aws)
    else:
        assert "may not take pods" in aws.rolled_back(template)
        assert len(aws.eks.nodes(GROUP)) == min(in_service(aws, since)) == 8


@pytest.mark.parametrize("moved", ["web", "web-2"])
def test_delete_looks_at_both_sizes_again_in_the_last_link(aws, moved):
    def move_once_the_first_link_has_answered(call, proceed):
        payload = aws.functions.running[-1][1] if aws.functions.running else {}
        if (
            payload.get("LogicalResourceId") == "NodesRollout"
            and payload["RequestType"] == "Update"
            and NEW in aws.eks.group_names
        ):
            aws.eks.autoscale(f"prod/{moved}", 18 if moved == "web" else 1)
        return proceed()

    aws.ok(old())
    scale(aws, 14)
    aws.network.interceptors.append(move_once_the_first_link_has_answered)

    aws.ok(new(settings={"OnReplacement": "DELETE"}))

    assert len(aws.eks.nodes(NEW)) == (18 if moved == "web" else 14)


@pytest.mark.slow
def test_forty_nodes_with_no_settings_and_their_paced_rollback(aws):
    def template(name):
        return group(name, sizes=(1, 3, 40), settings={})

    aws.ok(template("web"))
    since = scale(aws, 40)

    aws.rolled_back(template("web-2"), fail_at_end=True)

    counts = in_service(aws, since)
    assert min(counts) == counts[-1] == 40
    assert counts[counts.index(80) :] == list(range(80, 39, -1))
