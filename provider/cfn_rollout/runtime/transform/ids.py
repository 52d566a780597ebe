"""The logical ids that the transform makes. They are a stored format."""

import json

from cfn_rollout.runtime.chain.layout import Ids
from cfn_rollout.runtime.codec import digest

# Time enough for a late delivery, in a link that is there only to be the last.
_SHORTEST_LINK = 300


def transform_ids(owner: str, *, owner_is_link: bool) -> Ids:
    return Ids(
        baseline=f"{owner}RolloutBaseline",
        guard=lambda number: f"{owner}RolloutGuard{number}",
        link=lambda number: owner if owner_is_link and number == 1 else f"{owner}RolloutLink{number}",
        last_link=f"{owner}Rollout",
        preflight=preflight_id,
        shortest_link=_SHORTEST_LINK,
    )


def preflight_id(cluster: str, service_token: object) -> str:
    """A ServiceToken cannot change, so each token gets its own."""
    return f"{cluster}RolloutPreflight{template_digest(service_token) if service_token else ''}"


def template_digest(value: object) -> str:
    """The same for the macro, which gets numbers as text, and for `expand`."""
    return digest(json.loads(json.dumps(value, default=str), parse_int=str, parse_float=str), 8)
