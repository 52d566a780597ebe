"""EKS updates, and which of them does the work of a step. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update.steps import Kind, Step
from cfn_rollout.runtime.shapes import template_name


@dataclass(frozen=True)
class Update:
    id: str
    status: str
    is_config: bool
    created: float
    params: Mapping[str, str]
    errors: str

    @classmethod
    def read(cls, described: Mapping[str, Any]) -> "Update":
        errors = [
            f"{error.get('errorCode', 'Unknown')}: {error.get('errorMessage', '').rstrip('. ')}"
            + (f" ({', '.join(error['resourceIds'][:10])})" if error.get("resourceIds") else "")
            for error in described.get("errors", [])
        ]
        return cls(
            id=described["id"],
            status=described["status"],
            is_config=described.get("type") == "ConfigUpdate",
            created=described["createdAt"].timestamp(),
            params={param["type"]: param.get("value", "") for param in described.get("params", [])},
            errors="; ".join(errors),
        )

    @property
    def is_running(self) -> bool:
        return self.status == "InProgress"

    @property
    def succeeded(self) -> bool:
        return self.status == "Successful"

    def outcome_for(self, live: Group) -> Group:
        """The group as this update will leave it, if it succeeds."""
        return replace(
            live,
            minor=self.params.get("Version", live.minor),
            release=self.params.get("ReleaseVersion", live.release),
            template_version=self.params.get("LaunchTemplateVersion", live.template_version),
        )


def to_adopt(step: Step, recent: Sequence[Update]) -> Update | None:
    """The newest update that does this step's work, even a failed one: a crash may have lost its id.

    A config change that succeeded is not adopted. The group's values tell better whether anything is left.
    """
    matching = [update for update in recent if _matches(step, update) and not (update.is_config and update.succeeded)]
    return max(matching, key=lambda update: update.created, default=None)


def _matches(step: Step, update: Update) -> bool:
    if step.kind is not Kind.CONFIG:
        return not update.is_config and all(update.params.get(name) == value for name, value in step.moves.items())
    if not update.is_config:
        return False
    expected = _config_params(step.request)
    shared = [name for name in expected if name in update.params]
    agree = all(word in update.params[name].lower() for name in shared for word in expected[name])
    return bool(shared) and agree


def _config_params(request: Mapping[str, Any]) -> dict[str, list[str]]:
    """Words that each param of a config update holds. The params' own format is not documented."""
    labels, taints = request.get("labels", {}), request.get("taints", {})
    plain = {**request.get("scalingConfig", {}), **request.get("updateConfig", {})}
    words = {
        "LabelsToAdd": [word for label in labels.get("addOrUpdateLabels", {}).items() for word in label],
        "LabelsToRemove": labels.get("removeLabels", []),
        "TaintsToAdd": [taint["key"] for taint in taints.get("addOrUpdateTaints", [])],
        "TaintsToRemove": [taint["key"] for taint in taints.get("removeTaints", [])],
        **{template_name(name): [value] for name, value in plain.items()},
        **{f"NodeRepair{template_name(name)}": [value] for name, value in request.get("nodeRepairConfig", {}).items()},
        **{f"WarmPool{template_name(name)}": [value] for name, value in request.get("warmPoolConfig", {}).items()},
    }
    return {name: [str(word).lower() for word in listed] for name, listed in words.items() if listed}
