"""The logical ids that the transform makes. They are a stored format."""

import json
from dataclasses import dataclass

from cfn_rollout.runtime.records import digest


@dataclass
class TransformIds:
    owner: str
    owner_is_link: bool
    # Time enough for a late delivery, in a link that is there only to be the last.
    shortest_link: int = 300

    def baseline(self) -> str:
        return f"{self.owner}RolloutBaseline"

    def guard(self, number: int) -> str:
        return f"{self.owner}RolloutGuard{number}"

    def link(self, number: int) -> str:
        return self.owner if self.owner_is_link and number == 1 else f"{self.owner}RolloutLink{number}"

    def last_link(self) -> str:
        return f"{self.owner}Rollout"

    def preflight(self, cluster: str, service_token: object) -> str:
        return preflight_id(cluster, service_token)


def preflight_id(cluster: str, service_token: object) -> str:
    return f"{cluster}RolloutPreflight{template_digest(service_token) if service_token else ''}"


def template_digest(value: object) -> str:
    """The same for the macro, which gets numbers as text, and for `expand`."""
    return digest(json.loads(json.dumps(value, default=str), parse_int=str, parse_float=str), 8)
