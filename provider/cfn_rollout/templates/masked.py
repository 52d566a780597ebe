"""GetTemplate gives a question mark for each character outside ASCII. This puts them back, as far as it can. Pure."""

from collections.abc import Collection, Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import plain_map, walk


def unmasked(deployed: Mapping[str, Any], new: Mapping[str, Any], changed: Collection[str] = ()) -> Mapping[str, Any]:
    """A text that differs from one of the new template's only by its question marks is taken to be that one.

    `changed` are the resources for which that is known to be wrong.
    """
    texts = (each for path, node in walk(new) for each in (node, *path[-1:]) if isinstance(each, str))
    originals = {each.encode("ascii", "replace").decode(): each for each in texts if not each.isascii()}
    if not originals:
        return deployed

    def restored(node: Any) -> Any:
        if isinstance(node, Mapping):
            return {restored(key): restored(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(restored, node))
        return originals.get(node, node) if isinstance(node, str) else node

    whole = restored(deployed)
    kept = {name: body for name, body in plain_map(deployed.get("Resources")).items() if name in changed}
    return {**whole, "Resources": {**whole["Resources"], **kept}} if kept else dict(whole)


def beyond_ascii(value: object) -> set[str]:
    return {each for _, node in walk(value) if isinstance(node, str) for each in node if not each.isascii()}
