"""What becomes of a pod on its node. Nothing runs, so the pod's own annotations say it.

fake/state is a State. fake/crash-on is a label, KEY=VALUE, of the nodes on which it crashes. fake/start, fake/stop and
fake/run are the seconds that it takes to start, to stop and to finish.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

Json = Mapping[str, Any]

STATE = "fake/state"


class State(StrEnum):
    STARTING = "starting"
    READY = "ready"
    UNREADY = "unready"
    CRASH = "crash"
    # Its image cannot be pulled.
    PENDING = "pending"
    SUCCEEDED = "succeeded"


_PHASES = {State.STARTING: "Pending", State.PENDING: "Pending", State.SUCCEEDED: "Succeeded"}
_WAITING = {State.STARTING: "ContainerCreating", State.PENDING: "ImagePullBackOff", State.CRASH: "CrashLoopBackOff"}


def state_once_started(metadata: Json, node_labels: Mapping[str, str]) -> State:
    annotations = metadata.get("annotations", {})
    key, _, value = annotations.get("fake/crash-on", "").partition("=")
    return State.CRASH if node_labels.get(key) == value else State(annotations.get(STATE, State.READY))


def seconds(metadata: Json, step: str, default: float) -> float:
    return float(metadata.get("annotations", {}).get(f"fake/{step}", default))


def phase(state: State) -> str:
    return _PHASES.get(state, "Running")


def status(state: State, since: float) -> dict[str, Any]:
    is_ready, at = state == State.READY, timestamp(since)
    detail: Json = (
        {"waiting": {"reason": _WAITING[state]}}
        if state in _WAITING
        else {"terminated": {"exitCode": 0, "reason": "Completed"}}
        if state == State.SUCCEEDED
        else {"running": {"startedAt": at}}
    )
    container = {"name": "main", "image": "none", "imageID": "", "ready": is_ready, "state": detail}
    return {
        "phase": phase(state),
        "conditions": [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": at},
            {"type": "Ready", "status": str(is_ready), "lastTransitionTime": at},
        ],
        "containerStatuses": [{**container, "restartCount": 5 if state == State.CRASH else 0}],
    }


def timestamp(seconds_since_epoch: float) -> str:
    return datetime.fromtimestamp(seconds_since_epoch, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
