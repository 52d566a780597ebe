"""A move to AL2023 can cut pods off from the instance metadata, and so from the node role's credentials."""

from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups.images import image_of
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.resource_types import NODEGROUP
from cfn_rollout.runtime.transform import sources
from cfn_rollout.templates.expressions import whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


@rule("W9166", "Pods keep the node's credentials")
def lost_credentials(deploy: Difference) -> Iterator[Finding]:
    for old, new in _successions(deploy):
        image = image_of(deploy.after, new)
        is_cut_off = image and image.ami_type.startswith("AL2023") and new.get("LaunchTemplate") is None
        if is_cut_off and _lets_pods_reach_metadata(deploy.before, old):
            message = (
                f"Pods on {new.id} lose the node role's credentials: without a launch template, AL2023 allows one hop "
                "to the instance metadata, where the old nodes allowed two. Give those pods roles of their own first, "
                "or give the group a launch template with MetadataOptions.HttpPutResponseHopLimit: 2."
            )
            yield new.at("AmiType"), message


def _successions(deploy: Difference) -> Iterator[tuple[Resource, Resource]]:
    """Each group with one that takes its place: by a replacement, by Replaces, or as a new one beside its removal."""
    yield from deploy.kept(NODEGROUP)
    for new in (each for each in deploy.added() if each.type == NODEGROUP):
        link = deploy.after.first_link_of(new)
        named = sources.named_by(link.properties, deploy.before.members) if link and link.get("Replaces") else None
        gone = deploy.removed(NODEGROUP)
        yield from ((old, new) for old in deploy.before.of_type(NODEGROUP) if old.id == named or old in gone)


def _lets_pods_reach_metadata(model: Model, group: Resource) -> bool:
    image, template = image_of(model, group), model.launch_template_of(group)
    options = plain_map(template.nested("LaunchTemplateData/MetadataOptions")) if template else {}
    if options:
        return (whole_number(options.get("HttpPutResponseHopLimit")) or 0) > 1
    is_known = template is not None or group.get("LaunchTemplate") is None
    return bool(is_known and image and image.ami_type.startswith(("AL2_", "BOTTLEROCKET")))
