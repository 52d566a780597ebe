"""Node roles that others share. A cluster knows a role once, and EKS adds and removes that entry for its groups."""

import itertools
from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference, same
from cfn_rollout.lint.nodegroups import images, limits
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.resource_types import COMPUTE_ENVIRONMENT, LAUNCH_TEMPLATE, NODEGROUP, ROLE
from cfn_rollout.templates.expressions import literal, partial_text
from cfn_rollout.templates.model import Finding, Model, Resource

_ACCESS_ENTRY, _PROFILE = "AWS::EKS::AccessEntry", "AWS::IAM::InstanceProfile"
_LAUNCHERS = (LAUNCH_TEMPLATE, "AWS::AutoScaling::LaunchConfiguration")


@rule("E9167", "Linux and Windows nodes have a role each")
def mixed_systems(model: Model) -> Iterator[Finding]:
    return _mixed_systems(model, certain=True)


@rule("W9167", "Linux and Windows nodes have a role each, in any authentication mode")
def doubtful_mixed_systems(model: Model) -> Iterator[Finding]:
    return _mixed_systems(model, certain=False)


def _mixed_systems(model: Model, *, certain: bool) -> Iterator[Finding]:
    known = [(each, image) for each in model.of_type(NODEGROUP) if (image := images.image_of(model, each))]
    windows = [group for group, image in known if image.ami_type.startswith("WINDOWS")]
    linux = [group for group, _ in known if group not in windows]
    for group in windows:
        other = next((each for each in linux if _share_role(group, each) and _are_deployed_together(group, each)), None)
        mode = _authentication_mode(model, group)
        if other and mode != "CONFIG_MAP" and (mode is not None) is certain:
            unless = "" if certain else ", unless the cluster has only aws-auth"
            message = (
                f"{group.id} has the node role of {other.id}. A role has one access entry, for Linux or for Windows, "
                f"so the nodes of one group will not work{unless}. Give {group.id} a role of its own."
            )
            yield group.at("NodeRole"), message


def _share_role(one: Resource, other: Resource) -> bool:
    return all(same(one.get(name), other.get(name)) for name in ("NodeRole", "ClusterName"))


def _are_deployed_together(*groups: Resource) -> bool:
    return len({str(each.body["Condition"]) for each in groups if "Condition" in each.body}) < 2


def _authentication_mode(model: Model, group: Resource) -> str | None:
    """None if the template does not tell."""
    if (cluster := limits.cluster_of(model, group)) is None:
        return None
    access = cluster.get("AccessConfig") or cluster.nested("Config/accessConfig") or {}
    modes = [value for key, value in plain_map(access).items() if str(key).lower() == "authenticationmode"]
    return literal(modes[0]) if modes else "CONFIG_MAP" if access == plain_map(access) else None


@rule("W9168", "A deleted group's role serves no other nodes")
def unmapped_roles(deploy: Difference) -> Iterator[Finding]:
    after = deploy.after
    replaced = (old for old, new in deploy.kept(NODEGROUP) if deploy.causes_of_replacement(old, new))
    for group, policy in itertools.chain(
        zip(deploy.removed(NODEGROUP), itertools.repeat("DeletionPolicy")),
        zip(replaced, itertools.repeat("UpdateReplacePolicy")),
    ):
        role = group.get("NodeRole")
        is_kept = any(_share_role(group, each) for each in after.of_type(NODEGROUP)) or any(
            same(role, each.get("PrincipalArn")) for each in after.of_type(_ACCESS_ENTRY)
        )
        if is_kept or group.body.get(policy, "Delete") != "Delete":
            continue
        for user in itertools.islice(_other_nodes(after, role), 1):
            message = (
                f"This deploy deletes the last managed group with the node role of {group.id}, and EKS then takes that "
                f"role out of the cluster. The nodes of {user.id} have it too, and would become NotReady. "
                "Give them a role of their own first."
            )
            yield ("Resources", user.id), message


def _other_nodes(model: Model, role: object) -> Iterator[Resource]:
    """What launches instances with a profile that has this role."""
    declared, name = model.target(role, ROLE), partial_text(role).rpartition("/")[2]
    for profile in model.of_type(_PROFILE):
        listed = profile.get("Roles")
        has_role = any(
            (declared is not None and model.target(each, ROLE) is declared) or literal(each) == name
            for each in (listed if isinstance(listed, list) else ())
        )
        users = model.of_type(*_LAUNCHERS, COMPUTE_ENVIRONMENT) if has_role else ()
        for user in (each for each in users if profile.id in {name for name, _ in targets(each.properties)}):
            if user.type != COMPUTE_ENVIRONMENT or user.get("EksConfiguration"):
                yield user
