"""Why a replacement would not be drained."""

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups import gates, nodes
from cfn_rollout.lint.nodegroups.drains import asks_for_delete, asks_for_drain, bake_seconds_of, more_time, watches_pods
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import choice
from cfn_rollout.runtime.nodegroup.snapshot import TemplateFacts
from cfn_rollout.runtime.resource_types import NODEGROUP_GUARD
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.model import Model, Resource

ALL_AT_ONCE = "CloudFormation then drains all of the old group's nodes at once."


def without_drain(deploy: Difference, old: Resource, new: Resource) -> str | None:
    """Why a replacement of this group would not be drained, what happens instead, and what to do."""
    link = deploy.after.first_link_of(new)
    why: tuple[str, str] | None
    if link is None:
        why = "It is not adopted.", "Adopt it in an earlier deploy, and it is emptied a batch at a time."
    elif asks_for_delete(link):
        why = "Its OnReplacement is DELETE.", _ask_for_drain(deploy.after)
    elif asks_for_drain(link) or gates.awaits_transform(link) or (why := _giving_way(deploy, old, new, link)) is None:
        return None
    elif watches_pods(link):
        return " ".join(filter(None, (why[0], "With WatchPods the deploy is then refused.", why[1])))
    return " ".join(filter(None, (why[0], ALL_AT_ONCE * is_deleted_when_replaced(new), why[1])))


def is_deleted_when_replaced(group: Resource) -> bool:
    return bool(group.body.get("UpdateReplacePolicy", "Delete") == "Delete")


def _giving_way(deploy: Difference, old: Resource, new: Resource, link: Resource) -> tuple[str, str] | None:
    """The handler's reason, with the declared size for the live one, and the fix."""
    old_link = deploy.before.first_link_of(old)
    facts, completed = _facts(deploy.after, new), _facts(deploy.before, old)
    is_same_cluster = "ClusterName" not in deploy.causes_of_replacement(old, new)
    batches, bake = nodes.batches(nodes.size(old_link or old, old), link, new), bake_seconds_of(link)
    # It goes by its logical id, without a cluster.
    source = Group.read(GroupName("", old.id), {"tags": {str(key): "" for key in plain_map(old.get("Tags"))}})
    obstacle = choice.obstacle_to_draining(source, None, lambda _: None)
    cause = choice.reason_to_give_way(
        facts,
        completed,
        is_same_cluster=is_same_cluster,
        batches=batches,
        bake_seconds=bake,
        obstacle=obstacle and obstacle.removeprefix("/"),
    )
    if cause is None:
        return None
    # The fix is whatever would end the reason.
    if choice.reason_to_give_way(facts, facts, is_same_cluster=is_same_cluster, obstacle=obstacle):
        return cause, ""
    if choice.reason_to_give_way(facts, completed):
        return cause, "First deploy the group with its guards, and without this change."
    return cause, more_time(deploy.after, link, estimates.drain_seconds(batches) + bake)


def _facts(model: Model, group: Resource) -> TemplateFacts:
    """Only the first guard's Triggers are a map with them."""
    guards = (each for each in model.of_type(NODEGROUP_GUARD) if model.group_of(each) is group)
    told = (TemplateFacts.in_triggers(plain_map(each.get("Triggers"))) for each in guards)
    return next((each for each in told if each.seconds_allowed), TemplateFacts())


def _ask_for_drain(model: Model) -> str:
    fix = advise(model, "Set OnReplacement: DRAIN", "Give its NodegroupUpdate `onReplacement: OnReplacement.DRAIN`")
    return f"{fix} to empty it a batch at a time."
