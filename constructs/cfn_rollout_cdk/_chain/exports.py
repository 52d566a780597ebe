"""Keeps a chain's exports when its timeout crosses one hour.

CDK names an export after the link that it reads. Up to an hour that is the first link, and above it the last.
An export that is imported cannot go, so each is made under both names.
"""

import json
from typing import cast

from aws_cdk import CfnOutput, CfnResource, Token
from constructs import Construct

from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout_cdk._chain.resources import LAST_LINK
from cfn_rollout_cdk._synth import validate

ATTRIBUTES = ("Version", "ReleaseVersion", "LaunchTemplateVersion", "Warnings")


def keep_both_names(chain: Construct, first: CfnResource, last: CfnResource) -> None:
    def add_twins() -> list[str]:
        has_exports = last.stack.node.try_find_child("Exports")
        exported = [name for name in ATTRIBUTES if has_exports and _export(last, name)]
        if not exported:
            return []
        other = first if first is not last else CfnResource(chain, LAST_LINK, type=NODEGROUP_UPDATE)
        for name in exported:
            other.stack.export_value(other.get_att(name))
            twin = cast(CfnOutput, _export(other, name))
            twin.value = Token.as_string(last.get_att(name))
        if first is last:
            chain.node.try_remove_child(LAST_LINK)
        return []

    # CDK makes its exports after the last aspect, so only a validation sees them.
    validate(chain, add_twins)


def _export(link: CfnResource, attribute: str) -> CfnOutput | None:
    stack = link.stack
    value = json.dumps(stack.resolve(link.get_att(attribute)), separators=(",", ":"))
    return cast(CfnOutput | None, stack.node.find_child("Exports").node.try_find_child(f"Output{value}"))
