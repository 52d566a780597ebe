"""An autoscaled group, and the nodes in service as the sandbox counted them."""

import functools
import itertools
import json

from support.templates import NODE_ROLE, resource

AL2, AL2023 = "AL2_x86_64", "AL2023_x86_64_STANDARD"


def group(name="web", *, sizes=(1, 3, 20), at_once=None, logical_id="Nodes", settings=None, **properties):
    """`sizes` are the least, the desired and the most. `settings` go into its metadata; without, it is native."""
    scaling = sizes and {
        key: each for key, each in zip(("MinSize", "DesiredSize", "MaxSize"), sizes, strict=True) if each is not None
    }
    given = {"ClusterName": "prod", "NodegroupName": name, "NodeRole": NODE_ROLE, "Subnets": ["subnet-0aaaaaaa"]}
    pace = at_once and {"MaxUnavailable": at_once}
    body = resource("AWS::EKS::Nodegroup", **given, ScalingConfig=scaling, UpdateConfig=pace, **properties)
    if settings is None:
        return {"Resources": {logical_id: body}}
    return {"Transform": "CfnRollout", "Resources": {logical_id: {**body, "Metadata": {"CfnRollout": settings}}}}


def together(*templates):
    resources = {name: body for each in templates for name, body in each["Resources"].items()}
    return {"Transform": "CfnRollout", "Resources": resources}


def as_app(template, **options):
    """The same through the Python constructs."""
    return json.loads(_synthesised(json.dumps(template), **options))


@functools.cache
def _synthesised(text, **options):
    import aws_cdk as cdk

    from cfn_rollout_cdk import NodegroupUpdate
    from support.cdk import included, synth

    template = json.loads(text)

    def build(stack):
        plain = {
            name: {"Type": each["Type"], "Properties": each["Properties"]}
            for name, each in template["Resources"].items()
        }
        resources = included(stack, {"Resources": plain})
        for name, each in template["Resources"].items():
            given = each["Metadata"]["CfnRollout"]
            settings = {"on_replacement": given.get("OnReplacement"), "replaces": given.get("Replaces"), **options}
            timeout = cdk.Duration.hours(given.get("Hours", 2))
            NodegroupUpdate(stack, f"{name}Roll", nodegroup=resources.get_resource(name), timeout=timeout, **settings)

    return json.dumps(synth(build))


def in_service(aws, since):
    """Each number of nodes in service that all groups together have had since then."""
    for name in aws.eks.group_names:
        aws.eks.fleet(name)
    steps = [fleet.in_service() for fleets in aws.eks.fleets.values() for fleet in fleets]
    moments = sorted({since, *(at for each in steps for at, _ in each if since < at <= aws.clock.now())})
    totals = (
        sum(next((count for at, count in reversed(each) if at <= moment), 0) for each in steps) for moment in moments
    )
    return [count for count, _ in itertools.groupby(totals)]


def sizes_of(aws, name="web"):
    sizes = aws.eks.group(f"prod/{name}").values["scalingConfig"]
    return sizes["minSize"], sizes["desiredSize"], sizes["maxSize"]


def scale(aws, size, name="web"):
    """Returns the time, for `in_service`."""
    assert aws.eks.autoscale(f"prod/{name}", size, at_once=True) == size
    return aws.clock.now()
