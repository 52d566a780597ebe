"""What the expander tells a chain of its template, since the handler cannot read it anywhere."""

from collections.abc import Collection, Mapping
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.intrinsics import properties_of, targets
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES
from cfn_rollout.runtime.nodegroup.settings import GATE_SETTINGS
from cfn_rollout.runtime.nodegroup.snapshot import TemplateFacts
from cfn_rollout.runtime.transform import native
from cfn_rollout.runtime.transform.chains import Chain


def read_for_versions(template: Mapping[str, Any]) -> set[str]:
    """The resources whose version attributes something in the template reads."""
    readers = [template.get("Resources"), template.get("Outputs")]
    return {name for name, attribute in targets(readers) if attribute in LIVE_ATTRIBUTES}


def of_chain(chain: Chain, declared: Mapping[str, Any], read: Collection[str], *, has_guards: bool) -> TemplateFacts:
    own, group = properties_of(declared[chain.owner]), declared[chain.group] if chain.group else None
    may_be_gated = any(shapes.lookup({**own, **chain.settings.overrides}, name) for name in GATE_SETTINGS)
    return TemplateFacts(
        holds_sizes=chain.is_native and bool(native.held_sections(own)),
        is_read=may_be_gated and any(link in read for link in chain.layout.links),
        seconds_allowed=round(timing.working_seconds(chain.layout.timeouts.values())) if has_guards else 0,
        # A policy that only the deploy can tell counts as the one that leaves more nodes running.
        deletes_replaced=has_guards and group is not None and group.get("UpdateReplacePolicy", "Delete") == "Delete",
        retains_removed=group is not None and group.get("DeletionPolicy") in ("Retain", "RetainExceptOnCreate"),
    )
