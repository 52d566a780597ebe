"""Clients that cannot write. The refusal is in the client, so it holds whatever the caller's role allows."""

import functools
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from cfn_rollout.runtime.agent import names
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
    "lambda": ("GetFunctionConfiguration", "Invoke"),
    "logs": ("FilterLogEvents",),
    "ssm": ("GetParameter",),
    "sts": ("GetCallerIdentity",),
}
_READING_AGENTS = f"{names.FUNCTION_PREFIX}*:{names.READ}"


class WriteRefused(Exception):
    """A fault of ours: nothing was sent."""


def read_only(make: Clients) -> Clients:
    """One client for each service, which makes only the calls in READS."""

    @functools.cache
    def client(service: str) -> Any:
        def refuse_others(model: Any, params: Mapping[str, Any], **_: object) -> None:
            is_other_function = model.name == "Invoke" and not fnmatchcase(params["FunctionName"], _READING_AGENTS)
            if model.name not in READS.get(service, ()) or is_other_function:
                raise WriteRefused(f"{service}:{model.name} is not among the calls that this command may make.")

        made = make(service)
        made.meta.events.register("before-parameter-build", refuse_others)
        return made

    return client
