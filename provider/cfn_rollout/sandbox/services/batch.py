"""Batch job definitions and jobs. moto's accept jobs on INACTIVE revisions, carry properties over, and never page."""

import copy
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime.job_definition.images import first_image
from cfn_rollout.sandbox.services.base import ServiceError, World, arn, page, scrambled

_BODIES = {"container": ("containerProperties", "ecsProperties", "eksProperties"), "multinode": ("nodeProperties",)}
_CONTAINER_DEFAULTS = ("command", "environment", "mountPoints", "secrets", "ulimits", "volumes")
_PAGE = 100
_MOST_NODE_RANGES = 5


def _refuse(message: str) -> ServiceError:
    return ServiceError("ClientException", message)


@dataclass
class Revision:
    name: str
    number: int
    definition: dict[str, Any]
    tags: dict[str, str]
    registered: float
    active: bool = True

    def __post_init__(self) -> None:
        self.arn = arn("batch", f"job-definition/{self.name}:{self.number}")
        self.order = scrambled(self.arn)

    @property
    def image(self) -> str:
        return first_image(self.definition)

    def described(self) -> dict[str, Any]:
        body = copy.deepcopy(self.definition)
        if container := body.get("containerProperties"):
            variables = [variable for variable in container.get("environment", []) if variable.get("value")]
            container["environment"] = sorted(variables, key=lambda variable: scrambled(variable.get("name", "")))
            body["containerProperties"] = {**{key: [] for key in _CONTAINER_DEFAULTS}, **container}
        return {
            "parameters": {},
            **body,
            "containerOrchestrationType": "EKS" if "eksProperties" in body else "ECS",
            "jobDefinitionName": self.name,
            "jobDefinitionArn": self.arn,
            "revision": self.number,
            "status": "ACTIVE" if self.active else "INACTIVE",
            "tags": dict(self.tags),
        }


class Batch:
    def __init__(self, world: World) -> None:
        self._world = world
        self.revisions: dict[str, list[Revision]] = {}
        # By id. A job stays in its status until someone sets another.
        self.jobs: dict[str, dict[str, str]] = {}

    def active(self, name: str) -> list[Revision]:
        return [revision for revision in self.revisions.get(name, []) if revision.active]

    def find(self, reference: str) -> Revision | None:
        """By ARN or name:revision. A bare name finds nothing."""
        name, _, number = reference.rpartition("/")[2].partition(":")
        listed = self.revisions.get(name, [])
        return listed[int(number) - 1] if number.isdigit() and 0 < int(number) <= len(listed) else None

    def register_job_definition(self, request: dict[str, Any]) -> dict[str, Any]:
        definition = copy.deepcopy(request)
        name, tags = definition.pop("jobDefinitionName"), definition.pop("tags", {})
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", name):
            raise _refuse("Job definition name should match a valid pattern.")
        if len(json.dumps(definition, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")) > 24 * 1024:
            raise _refuse("Job definition size must be less than 24KiB.")
        bodies = _BODIES.get(definition.get("type", ""), ())
        if sum(body in definition for body in bodies) != 1:
            raise _refuse(f"A job definition of type {definition.get('type')} needs exactly one of {list(bodies)}.")
        _check_containers(definition)
        _check_tags(tags, tags)
        listed = self.revisions.setdefault(name, [])
        listed.append(revision := Revision(name, len(listed) + 1, definition, tags, self._world.now()))
        self._record("register", revision, revision.image)
        return {"jobDefinitionName": name, "jobDefinitionArn": revision.arn, "revision": revision.number}

    def describe_job_definitions(self, request: dict[str, Any]) -> dict[str, Any]:
        size, name, references = (
            request.get("maxResults", _PAGE),
            request.get("jobDefinitionName"),
            request.get("jobDefinitions"),
        )
        if not 0 < size <= _PAGE or len(references or []) > _PAGE:
            raise _refuse(f"At most {_PAGE} job definitions can be described at a time.")
        if references:
            found = [revision for reference in references if (revision := self.find(reference))]
        else:
            found = (
                self.revisions.get(name, [])
                if name
                else [each for listed in self.revisions.values() for each in listed]
            )
        status = request.get("status")
        shown = [r for r in found if self._is_visible(r) and (not status or r.active == (status == "ACTIVE"))]
        listed, more = page(shown, lambda revision: revision.order, size, request.get("nextToken"))
        return {"jobDefinitions": [revision.described() for revision in listed], **more}

    def deregister_job_definition(self, request: dict[str, Any]) -> dict[str, Any]:
        revision = self._existing(request["jobDefinition"])
        if revision.active:
            revision.active = False
            self._record("deregister", revision)
        return {}

    def tag_resource(self, request: dict[str, Any]) -> dict[str, Any]:
        revision = self._existing(request["resourceArn"])
        _check_tags(request["tags"], {**revision.tags, **request["tags"]})
        revision.tags.update(request["tags"])
        self._record(
            "tag", revision, ", ".join(f"{key}={value}" for key, value in request["tags"].items()), request["tags"]
        )
        return {}

    def untag_resource(self, request: dict[str, Any]) -> dict[str, Any]:
        revision = self._existing(request["resourceArn"])
        revision.tags = {key: value for key, value in revision.tags.items() if key not in request["tagKeys"]}
        self._record("untag", revision, ", ".join(request["tagKeys"]), dict.fromkeys(request["tagKeys"]))
        return {}

    def submit_job(self, request: dict[str, Any]) -> dict[str, Any]:
        revision, job_id = self.resolve(request["jobDefinition"]), self._world.new_id()
        job = {"jobName": request["jobName"], "jobId": job_id, "jobArn": arn("batch", f"job/{job_id}")}
        queue = request.get("jobQueue", "").rpartition("/")[2]
        self.jobs[job_id] = {**job, "jobQueue": queue, "jobDefinition": revision.arn, "status": "SUBMITTED"}
        return {**job, "jobDefinition": revision.arn}

    def terminate_job(self, request: dict[str, Any]) -> dict[str, Any]:
        self.jobs[request["jobId"]]["status"] = "FAILED"
        return {}

    def describe_job_queues(self, request: dict[str, Any]) -> dict[str, Any]:
        """A queue exists once it has had a job."""
        listed, more = page([*{job["jobQueue"] for job in self.jobs.values()}], str, _PAGE, request.get("nextToken"))
        return {"jobQueues": [{"jobQueueName": name, "status": "VALID"} for name in listed], **more}

    def list_jobs(self, request: dict[str, Any]) -> dict[str, Any]:
        wanted = request["jobQueue"].rpartition("/")[2], request.get("jobStatus", "RUNNING")
        ids = [job["jobId"] for job in self.jobs.values() if (job["jobQueue"], job["status"]) == wanted]
        listed, more = page(ids, str, request.get("maxResults", _PAGE), request.get("nextToken"))
        return {"jobSummaryList": [{"jobId": each} for each in listed], **more}

    def describe_jobs(self, request: dict[str, Any]) -> dict[str, Any]:
        if len(request["jobs"]) > _PAGE:
            raise _refuse(f"At most {_PAGE} jobs can be described at a time.")
        return {"jobs": [self.jobs[each] for each in request["jobs"] if each in self.jobs]}

    def resolve(self, reference: str) -> Revision:
        """The revision that a job submitted with `reference` would run."""
        name = reference.rpartition("/")[2]
        revision = self.find(reference) if ":" in name else next(reversed(self.active(name)), None)
        if revision is None:
            raise _refuse(f"JobDefinition {reference} not found")
        if not revision.active:
            raise _refuse(f"JobDefinition {revision.arn} is not in ACTIVE status")
        return revision

    def _existing(self, reference: str) -> Revision:
        if revision := self.find(reference):
            return revision
        raise _refuse(f"JobDefinition {reference} not found")

    def _is_visible(self, revision: Revision) -> bool:
        hidden_for = self._world.behaviour.fresh_revision_hidden_for
        return not hidden_for or self._world.now() >= revision.registered + hidden_for

    def _record(
        self, action: str, revision: Revision, detail: str = "", tags: Mapping[str, str | None] | None = None
    ) -> None:
        self._world.record("batch", action, f"{revision.name}:{revision.number}", detail, tags)


def _check_containers(definition: dict[str, Any]) -> None:
    ranges = definition.get("nodeProperties", {}).get("nodeRangeProperties", [])
    if len(ranges) > _MOST_NODE_RANGES:
        raise _refuse(f"A job definition can have at most {_MOST_NODE_RANGES} node ranges.")
    platforms = definition.get("platformCapabilities", ["EC2"])
    if not 1 <= definition.get("retryStrategy", {}).get("attempts", 1) <= 10:
        raise _refuse("RetryAttempts must be between 1 and 10.")
    if definition.get("timeout", {}).get("attemptDurationSeconds", 60) < 60:
        raise _refuse("AttemptDurationSeconds in Timeout must be at least 60 seconds.")
    if ranges and "FARGATE" in platforms:
        raise _refuse("Fargate does not support MULTINODE jobs")
    for container in (definition.get("containerProperties"), *(each.get("container") for each in ranges)):
        if container is None:
            continue
        if not container.get("image"):
            raise _refuse("Container.image should not be null or empty.")
        if "FARGATE" in platforms and "executionRoleArn" not in container:
            raise _refuse("executionRoleArn cannot be empty for Fargate jobs.")
        for each in container.get("resourceRequirements", []) if "EC2" in platforms else ():
            if each.get("type") == "VCPU" and re.fullmatch(r"0|\d*\.\d+", each.get("value", "")):
                raise _refuse(f"Value {each['value']} for type VCPU in resourceRequirement is not valid.")
        required = {each.get("type", "").upper() for each in container.get("resourceRequirements", [])}
        for kind, older_name in (("VCPU", "vcpus"), ("MEMORY", "memory")):
            if kind not in required and older_name not in container:
                raise _refuse(f"A container needs a {kind} entry in resourceRequirements.")


def _check_tags(given: dict[str, str], resulting: dict[str, str]) -> None:
    if len(resulting) > 50:
        raise _refuse("A resource can have at most 50 tags.")
    for key, value in given.items():
        if not 0 < len(key) <= 128 or len(value) > 256 or key.lower().startswith("aws:"):
            raise _refuse(
                f"Tag {key[:128]} is not valid: keys have up to 128 characters and no aws: prefix, values 256."
            )
