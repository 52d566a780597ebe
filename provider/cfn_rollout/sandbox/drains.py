"""The drains that a sandbox has seen, for `plan` and `rehearse` to report."""

from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import tags
from cfn_rollout.sandbox.account import Sandbox


def drained(box: Sandbox) -> dict[str, str | None]:
    """Each group that is drained now, and into which."""
    groups = (Group.read(GroupName(*name.split("/")), box.eks.group(name).values) for name in box.eks.group_names)
    targets = {str(each.name): tags.target_of(each) for each in groups if tags.is_drained(each)}
    return {name: str(target) if target else None for name, target in targets.items()}


def tainted_since(box: Sandbox, began: float) -> set[str]:
    """The groups of which a drain has begun. They may be gone by now."""
    updates = (each for each in box.eks.updates if each.started >= began and not each.error)
    return {
        update.group
        for update in updates
        for taint in update.request.get("taints", {}).get("addOrUpdateTaints", ())
        if taint["key"] == tags.TAINT["key"]
    }
