"""The verdict on each job definition."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.lint.batch.job_definitions import retires_revisions
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import JobDefinitionPlan, Plan
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition import properties as job_properties
from cfn_rollout.runtime.resource_types import JOB_DEFINITIONS
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.templates.model import Resource


def verdicts(box: Sandbox, read: Inputs, in_doubt: Mapping[str, str]) -> dict[str, JobDefinitionPlan]:
    owners = {
        revision.name: name
        for name, resource in read.deployed.resources.items()
        if resource.type in JOB_DEFINITIONS and (revision := ownership.from_arn(resource.physical_id))
    }
    for name, given in read.resolved.items():
        if read.new.resources[name]["Type"] in JOB_DEFINITIONS:
            now = box.stack(read.name).resources.get(name)
            revision = ownership.from_arn(now.physical_id if now else None)
            owners[revision.name if revision else _job_name(read, name, given)] = name
    found = {}
    for job_name, name in sorted(owners.items()):
        were_active = {each["revision"] for each in read.account.revisions.get(job_name, [])}
        now_listed = box.batch.revisions.get(job_name, [])
        is_new = len(now_listed) > max(were_active, default=0)
        retired = sorted(were_active - {each.number for each in now_listed if each.active})
        doubt = None if is_new else in_doubt.get(name)
        may_retire = bool(doubt and were_active) and retires_revisions(
            Resource(name, read.new.resources[name]["Type"], read.new.resources[name])
        )
        found[job_name] = JobDefinitionPlan(
            name, None if doubt else is_new, retired, may_retire, reasons=[doubt] if doubt else []
        )
    return found


def flag_wrong_revisions(plan: Plan, read: Inputs) -> None:
    held = {name: each.physical_id for name, each in read.deployed.resources.items() if each.type in JOB_DEFINITIONS}
    for name, wrong in (read.account.wrong_revisions(read.stack, held) if read.stack else {}).items():
        plan.job_definitions[name].wrong_revision = wrong
        plan.warnings.append(wrong.in_words(name))


def unrehearsed(read: Inputs, cause: str) -> dict[str, JobDefinitionPlan]:
    return {
        _job_name(read, name, given): JobDefinitionPlan(name, None, reasons=[cause])
        for name, given in read.resolved.items()
        if read.new.resources[name]["Type"] in JOB_DEFINITIONS
    }


def _job_name(read: Inputs, logical_id: str, given: Mapping[str, Any]) -> str:
    return job_properties.name_in(given, read.stack_id, logical_id) or logical_id
