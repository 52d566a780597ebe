"""Types that the sandbox does not model. Their schemas tell when a change replaces them, and so changes their ids."""

from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.sandbox.cloudformation.types import schema
from cfn_rollout.sandbox.cloudformation.types.base import changed
from cfn_rollout.templates import resource_schemas


def replaces(old: Deployed, new: Deployed) -> bool:
    return bool(changed(old, new) & _properties(new.type, "createOnlyProperties", whole=True))


def may_replace(old: Deployed, new: Deployed) -> bool:
    """A custom resource may answer with any id."""
    doubtful = _properties(new.type, "conditionalCreateOnlyProperties") | _properties(new.type, "createOnlyProperties")
    return not schema.of(new.type) or bool(changed(old, new) & doubtful)


def _properties(kind: str, section: str, *, whole: bool = False) -> set[str]:
    """With `whole`, only those that are listed themselves, and not just for one of their parts."""
    listed = resource_schemas.listed(kind, section) if schema.of(kind) else []
    return {each.partition("/")[0] for each in listed if "/" not in each or not whole}
