"""Types that the sandbox does not model. Their schemas tell when a change replaces them, and so changes their ids."""

import functools
from collections.abc import Mapping
from typing import Any

from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.sandbox.cloudformation.types.base import changed
from cfn_rollout.sandbox.services.base import REGION


def replaces(old: Deployed, new: Deployed) -> bool:
    return bool(changed(old, new) & _properties(new.type, "createOnlyProperties", whole=True))


def may_replace(old: Deployed, new: Deployed) -> bool:
    """A custom resource may answer with any id."""
    doubtful = _properties(new.type, "conditionalCreateOnlyProperties") | _properties(new.type, "createOnlyProperties")
    return not _schema(new.type) or bool(changed(old, new) & doubtful)


def _properties(kind: str, section: str, *, whole: bool = False) -> set[str]:
    """With `whole`, only those that are listed themselves, and not just for one of their parts."""
    paths = [str(pointer).split("/")[2:] for pointer in _schema(kind).get(section, [])]
    return {path[0] for path in paths if path and (len(path) == 1 or not whole)}


@functools.cache
def _schema(kind: str) -> Mapping[str, Any]:
    from cfnlint.schema import PROVIDER_SCHEMA_MANAGER, ResourceNotFoundError

    if not kind.startswith("AWS::") or kind.startswith("AWS::CloudFormation::"):
        return {}
    try:
        return dict(PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, kind).schema)
    except ResourceNotFoundError:
        return {}
