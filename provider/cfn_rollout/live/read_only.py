"""Clients that cannot write. The refusal is in the client, so it holds whatever the caller's role allows."""

import functools
from collections.abc import Callable
from typing import Any

from cfn_rollout.runtime.job_definition import holder_search

Clients = Callable[[str], Any]

READS = {
    "autoscaling": ("DescribeAutoScalingGroups",),
    **holder_search.OPERATIONS,
    "batch": ("DescribeJobDefinitions", *holder_search.OPERATIONS["batch"]),
    "cloudformation": ("DescribeStackEvents", "DescribeStacks", "GetTemplate", "ListExports", "ListStackResources"),
    "cloudwatch": ("DescribeAlarms",),
    "ec2": ("DescribeLaunchTemplateVersions",),
    "eks": ("DescribeCluster", "DescribeNodegroup", "DescribeUpdate", "ListUpdates"),
    "lambda": ("GetFunctionConfiguration",),
    "logs": ("FilterLogEvents",),
    "ssm": ("GetParameter",),
    "sts": ("GetCallerIdentity",),
}


class WriteRefused(Exception):
    """A fault of ours: nothing was sent."""


def read_only(make: Clients) -> Clients:
    """One client for each service, which makes only the calls in READS."""

    @functools.cache
    def client(service: str) -> Any:
        def refuse_others(model: Any, **_: object) -> None:
            if model.name not in READS.get(service, ()):
                raise WriteRefused(f"{service}:{model.name} is not among the calls that this command may make.")

        made = make(service)
        made.meta.events.register("before-parameter-build", refuse_others)
        return made

    return client
