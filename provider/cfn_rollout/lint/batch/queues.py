"""Jobs that their queue can never run, and queues that go while jobs run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import given, instance_types
from cfn_rollout.runtime.job_definition.constraints import platform_of, requirement
from cfn_rollout.runtime.problems import Path
from cfn_rollout.runtime.resource_types import COMPUTE_ENVIRONMENT, JOB_DEFINITIONS, STATE_MACHINE
from cfn_rollout.templates.expressions import as_given
from cfn_rollout.templates.model import Finding, Model, Resource

_QUEUE, _RULE = "AWS::Batch::JobQueue", "AWS::Events::Rule"
_SUBMITTERS = (_RULE, "AWS::Pipes::Pipe", "AWS::Scheduler::Schedule", STATE_MACHINE)


@dataclass(frozen=True)
class _Needs:
    vcpus: float
    mebibytes: float
    gpus: float

    def fit(self, instance_type: str) -> bool:
        """Or may. An instance keeps some of its memory for itself."""
        size = instance_types.size(instance_type)
        has_room = size is None or (self.vcpus <= size.vcpus and (not size.gib or self.mebibytes < size.gib * 1024))
        return has_room and (not self.gpus or instance_types.may_have_gpu(instance_type))

    def __str__(self) -> str:
        parts = {"vCPUs": self.vcpus, "MiB": self.mebibytes, "GPUs": self.gpus}
        return " and ".join(f"{value:g} {unit}" for unit, value in parts.items() if value)


@rule("E9169", "A job fits an instance of its queue")
def jobs_that_never_run(model: Model) -> Iterator[Finding]:
    return _misfits(model, certain=True)


@rule("W9169", "A job fits an instance of its queue, unless its submitter overrides its size")
def jobs_that_may_never_run(model: Model) -> Iterator[Finding]:
    return _misfits(model, certain=False)


def _misfits(model: Model, *, certain: bool) -> Iterator[Finding]:
    for path, submission in _submissions(model):
        queues = model.used_in(submission, _QUEUE)
        jobs = [job for kind in JOB_DEFINITIONS for job in model.used_in(submission, kind)]
        may_override = "overrides" in json.dumps(submission, default=str).lower()
        for job in jobs if len(queues) == 1 and may_override is not certain else ():
            if cause := _why_it_never_runs(model, job, queues[0]):
                yield (
                    path,
                    f"Jobs of {job.id} stay RUNNABLE in {queues[0].id}{', unless overridden' * may_override}. {cause}",
                )


def _submissions(model: Model) -> Iterator[tuple[Path, object]]:
    """Each part of the template that may pair a definition with a queue."""
    for each in model.of_type(*_SUBMITTERS):
        listed = each.get("Targets")
        if each.type != _RULE:
            yield each.at(), each.properties
        elif isinstance(listed, list):
            yield from ((each.at("Targets", index), target) for index, target in enumerate(listed))


def _why_it_never_runs(model: Model, job: Resource, queue: Resource) -> str | None:
    order, definition = queue.get("ComputeEnvironmentOrder"), as_given(job.properties)
    entries = order if isinstance(order, list) else []
    found = [model.target(given.member(each, "ComputeEnvironment"), COMPUTE_ENVIRONMENT) for each in entries]
    resources = [as_given(each.get("ComputeResources")) if each else None for each in found]
    kinds = {given.text(each, "Type").upper() for each in resources}
    if kinds and kinds <= {"FARGATE", "FARGATE_SPOT"} and platform_of(definition) == "EC2":
        return "The queue has only Fargate. Give the definition PlatformCapabilities: [FARGATE]."
    if not kinds or kinds - {"EC2", "SPOT"}:
        return None
    if platform_of(definition) == "FARGATE":
        return "The definition is for Fargate, and the queue has only EC2. Submit it to a Fargate queue."
    listed = [given.member(each, "InstanceTypes") for each in resources]
    if not all(isinstance(each, list) and all(isinstance(name, str) for name in each) for each in listed):
        return None
    container, names = given.member(definition, "ContainerProperties"), [name for each in listed for name in each]
    needs = _Needs(*(requirement(container, each) or 0 for each in ("VCPU", "MEMORY", "GPU")))
    if any(map(needs.fit, names)):
        return None
    return (
        f"Each needs {needs}, which no {' or '.join(names[:5])} has free. Add a larger instance type, or ask for less."
    )


@rule("W9170", "A queue outlasts its jobs")
def lost_queues(deploy: Difference) -> Iterator[Finding]:
    harm = "which is deleted with its waiting and running jobs"
    for old, new in deploy.kept(_QUEUE):
        causes = deploy.causes_of_replacement(old, new)
        if causes and new.body.get("UpdateReplacePolicy", "Delete") == "Delete":
            message = (
                f"A change of {', '.join(causes)} replaces the queue {new.id}, {harm}. "
                "Add the new queue beside it, and remove this one once it is empty."
            )
            yield new.at(causes[0]), message
    successors = [each for each in deploy.added() if each.type == _QUEUE]
    for old in deploy.removed(_QUEUE) if successors else ():
        is_taken = any(deploy.has_same_name(old, each) for each in successors)
        if old.body.get("DeletionPolicy", "Delete") == "Delete" and not is_taken:
            message = (
                f"This deploy removes the queue {old.id}, {harm}. Keep it beside {successors[0].id} until it is empty."
            )
            yield ("Resources", successors[0].id), message
