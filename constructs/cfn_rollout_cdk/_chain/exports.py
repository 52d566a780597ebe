"""Keeps a chain's exports when its timeout crosses one hour.

CDK names an export after the link that it reads. Up to an hour that is the first link, and above it the last.
An export that is imported cannot go, so each is made under both names.
"""

import json
from collections.abc import Sequence
from typing import cast

from aws_cdk import CfnOutput, CfnResource, Token
from constructs import Construct

from cfn_rollout.runtime.chain.layout import LAST_CONSTRUCT_LINK
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout_cdk._synth import validate

ATTRIBUTES = ("Version", "ReleaseVersion", "LaunchTemplateVersion", "Warnings")


def keep_both_names(chain: Construct, links: Sequence[CfnResource]) -> None:
    def add_twins() -> list[str]:
        has_exports = links[-1].stack.node.try_find_child("Exports")
        exported = [name for name in ATTRIBUTES if has_exports and _export(links[-1], name)]
        if not exported:
            return []
        other = links[0] if len(links) > 1 else CfnResource(chain, LAST_CONSTRUCT_LINK, type=NODEGROUP_UPDATE)
        for name in exported:
            other.stack.export_value(other.get_att(name))
            twin = cast(CfnOutput, _export(other, name))
            twin.value = Token.as_string(links[-1].get_att(name))
        if other not in links:
            chain.node.try_remove_child(LAST_CONSTRUCT_LINK)
        return []

    # CDK makes its exports after the last aspect, so only a validation sees them.
    validate(chain, add_twins)


def _export(link: CfnResource, attribute: str) -> CfnOutput | None:
    stack = link.stack
    value = json.dumps(stack.resolve(link.get_att(attribute)), separators=(",", ":"))
    return cast(CfnOutput | None, stack.node.find_child("Exports").node.try_find_child(f"Output{value}"))
