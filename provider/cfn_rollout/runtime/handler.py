"""The Lambda entry point: resource type to resource. Each is imported on first use, to keep cold starts short."""

import functools
import importlib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, cast

from cfn_rollout.runtime.protocol import upkeep
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.helper import serve
from cfn_rollout.runtime.protocol.invocation import LambdaContext, Registry
from cfn_rollout.runtime.protocol.resource import Resource
from cfn_rollout.runtime.protocol.waiter import SEARCH_KEY
from cfn_rollout.runtime.resource_types import (
    JOB_DEFINITION_REVISION,
    NODEGROUP_BASELINE,
    NODEGROUP_GUARD,
    NODEGROUP_PREFLIGHT,
    NODEGROUP_UPDATE,
)

# Each has a module `resource` with a DESCRIPTOR.
_PACKAGES = {
    JOB_DEFINITION_REVISION: "job_definition",
    NODEGROUP_UPDATE: "nodegroup.update",
    NODEGROUP_BASELINE: "nodegroup.baseline",
    NODEGROUP_GUARD: "nodegroup.guard",
    NODEGROUP_PREFLIGHT: "nodegroup.cluster_check",
}


def descriptor(resource_type: str) -> Descriptor:
    module = importlib.import_module(f"cfn_rollout.runtime.{_PACKAGES[resource_type]}.resource")
    return cast(Descriptor, module.DESCRIPTOR)


def _make(resource_type: str) -> Resource[Any, Any]:
    return descriptor(resource_type).make()


RESOURCES: Registry = {name: functools.partial(_make, name) for name in _PACKAGES}


def misspelt_type(resource_type: str) -> str | None:
    """The type of ours that a name is too close to for it to be another provider's."""
    by_lower = {name.lower(): name for name in RESOURCES}
    close = [] if resource_type in RESOURCES else get_close_matches(resource_type.lower(), by_lower, 1, cutoff=0.92)
    return by_lower[close[0]] if close else None


def handler(event: Mapping[str, Any], context: LambdaContext) -> Mapping[str, Any]:
    if "fragment" in event:
        from cfn_rollout.runtime.transform import macro

        return macro.serve(event, context.invoked_function_arn)
    if upkeep.SCHEDULE_KEY in event:
        return upkeep.serve()
    if SEARCH_KEY in event:
        from cfn_rollout.runtime.job_definition import shared_search

        return shared_search.serve(event)
    return serve(event, context, RESOURCES)
