"""Refuses the move from a native definition that the deploy's cleanup would deregister. Pure.

No call shows a resource's DeletionPolicy, so the constructs put a tag on the definition that they retain.
"""

from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition.ownership import Revision

RETAINED_TAG = ownership.TAG_PREFIX + "retained"


def refusal(logical_id: str, deployed: Revision, new_name: str) -> str | None:
    """`deployed` is what the stack holds under the native definition's logical id."""
    if RETAINED_TAG in deployed.tags or ownership.ORIGIN_TAG in deployed.tags:
        return None
    naming = f" In both, pass '{deployed.name}' as jobDefinitionName." if deployed.name != new_name else ""
    return (
        f"Moving {logical_id} over takes two deploys, or its removal may deregister {deployed.name}:{deployed.number}. "
        "First deploy JobDefinitionRevision with retainNative: true (Python: retain_native=True), then without."
        f"{naming} The first is needed even if it is retained already, since it adds the tag {RETAINED_TAG}."
    )
