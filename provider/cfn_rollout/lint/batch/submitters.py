"""Checks of the grants of those who submit jobs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cfn_rollout.lint.batch import arns
from cfn_rollout.lint.batch.arns import ArnRenderer, When
from cfn_rollout.lint.batch.job_definitions import keeps_earlier_revisions, values_of
from cfn_rollout.lint.batch.policies import Grant, Policies
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import reference, targets
from cfn_rollout.runtime.problems import Path
from cfn_rollout.runtime.resource_types import JOB_DEFINITION_REVISION
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Model, Resource

SUBMIT = "batch:SubmitJob"
_FEW = 3
_GRANT_IN_CDK = "Call `revisions.grantSubmitJob(role, queue)`."
ARN_START = "arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:"


def any_revision(renderer: ArnRenderer, job: Resource) -> str:
    """An ARN that only a grant on all of the definition's revisions matches."""
    return f"{renderer.attribute(job, 'UnversionedArn')}:{arns.closed('earlier')}"


@rule("W9130", "SubmitJob is granted on kept revisions too")
def pinned_grants(model: Model) -> Iterator[Finding]:
    jobs = {job.id: job for job in model.of_type(JOB_DEFINITION_REVISION)}
    if not jobs:
        return
    policies = Policies(model)
    revisions = {name: any_revision(policies.renderer, job) for name, job in jobs.items()}
    # By policy, then by definition.
    found: dict[Path, dict[str, Finding]] = defaultdict(dict)
    for holder in policies.grants:
        grants = policies.allowing(holder, SUBMIT)
        wide = [each for each in grants if each.pattern.endswith("*") and not arns.revisions_in(each.pattern)]
        # One that is plainly for a definition of this template is not taken for another's.
        doubtful = [each for each in wide if not any(map(each.covers, revisions.values()))]
        for grant in grants:
            for job in (jobs[name] for name in arns.revisions_in(grant.pattern) if name in jobs):
                covering = [each for each in wide if each.covers(revisions[job.id])]
                covering += [each for each in doubtful if each.may_cover(revisions[job.id])]
                if keeps_earlier_revisions(job) and _has_gap(grant.when | arns.condition_of(job), covering):
                    message = (
                        f"{SUBMIT} is granted on the current revision of {job.id} only. After the next deploy, a "
                        "workflow that holds an earlier one is denied, although it is kept. "
                    ) + advise(model, f'Grant it on !Sub "${{{job.id}.UnversionedArn}}:*".', _GRANT_IN_CDK)
                    if not policies.shows_all_of(holder) and (missing := _missing(policies.renderer, job, grants)):
                        message += f" Its submitter also needs it on the consumable resources: {missing}."
                    found[grant.path[:2]].setdefault(job.id, (grant.path, message))
    for by_job in found.values():
        yield from by_job.values() if len(by_job) <= _FEW else [_for_many(model, by_job, jobs)]


def _for_many(model: Model, by_job: Mapping[str, Finding], jobs: Mapping[str, Resource]) -> Finding:
    """With advice that fits into a managed policy."""
    first, *others = by_job
    fix = f'on one ARN each, as !Sub "${{{first}.UnversionedArn}}*"'
    if all(jobs[name].get("JobDefinitionName") is None for name in by_job):
        fix = f'on !Sub "{ARN_START}job-definition/${{AWS::StackName}}-*", as their names all start so'
    return by_job[first][0], (
        f"{SUBMIT} is granted on the current revisions only of {first} and {len(others)} more. After the next deploy, "
        "a workflow that holds an earlier one is denied, although it is kept. "
    ) + advise(model, f"Grant it {fix}.", _GRANT_IN_CDK)


def _has_gap(when: When, covering: Sequence[Grant]) -> bool:
    """Whether some deploy has none of the covering grants. Two conditions may be tied, so only one is varied."""
    opposites = [frozenset({(name, not value)}) for each in covering for name, value in each.when]
    cases = [when] if when or not covering else opposites
    return any(
        arns.is_possible(case) and not any(arns.is_possible(case | each.when) for each in covering) for case in cases
    )


@rule("W9131", "SubmitJob is granted on consumable resources")
def consumable_resources(model: Model) -> Iterator[Finding]:
    jobs = [
        job for job in model.of_type(JOB_DEFINITION_REVISION) if any(values_of(job.properties, "ConsumableResource"))
    ]
    if not jobs:
        return
    policies = Policies(model)
    for holder in filter(policies.shows_all_of, policies.grants):
        grants = policies.allowing(holder, SUBMIT)
        for job in jobs:
            grant = next((each for each in grants if _names(each, policies.renderer, job)), None)
            if grant and (missing := _missing(policies.renderer, job, grants)):
                message = (
                    f"{job.id} has ConsumableResourceProperties, and Batch checks {SUBMIT} against each consumable "
                    f"resource too, so {policies.declared[holder].id} would be denied. Also grant it on {missing}."
                )
                yield grant.path, message


@rule("W9137", "SubmitJob is granted on the name that a caller uses")
def grants_without_name(model: Model) -> Iterator[Finding]:
    jobs = {job.id: job for job in model.of_type(JOB_DEFINITION_REVISION)}
    callers = [each for each in model.resources.values() if not each.type.startswith("AWS::IAM::")] if jobs else []
    by_name = [(caller, jobs[name]) for caller in callers for name in _submitted_by_name(caller, jobs)]
    if not by_name:
        return
    policies = Policies(model)
    for caller, job in by_name:
        bare, revision = policies.renderer.attribute(job, "UnversionedArn"), any_revision(policies.renderer, job)
        for holder in (each for each, role in policies.declared.items() if role.id in caller.names_used):
            grants = policies.allowing(holder, SUBMIT)
            narrow = next((each for each in grants if each.covers(revision)), None)
            if narrow and policies.shows_all_of(holder) and not any(each.may_cover(bare) for each in grants):
                message = (
                    f"{caller.id} submits {job.id} by name, and {SUBMIT} is granted only with a revision, so Batch may "
                    "deny it. "
                ) + advise(model, f"Also grant it on !GetAtt {job.id}.UnversionedArn.", _GRANT_IN_CDK)
                yield narrow.path, message


def _submitted_by_name(caller: Resource, jobs: Mapping[str, Resource]) -> set[str]:
    used = {
        name for name, attribute in targets(caller.properties) if attribute in ("UnversionedArn", "JobDefinitionName")
    }
    written = {literal(value) for _, value in values_of(caller.properties, "JobDefinition")} - {None}
    named = {name for name, job in jobs.items() if written and literal(job.get("JobDefinitionName")) in written}
    return (used & jobs.keys()) | named


def _names(grant: Grant, renderer: ArnRenderer, job: Resource) -> bool:
    """A grant on many definitions does not show that its holder submits this one."""
    start = f"job-definition/{renderer.name(job)}"
    _, found, rest = grant.pattern.partition(start)
    return bool(found) and rest[:1] in ("", ":", "*")


def _missing(renderer: ArnRenderer, job: Resource, grants: Sequence[Grant]) -> str:
    """The consumable resources that no grant covers, as one would write them."""
    missing = [
        _written(renderer.model, item)
        for _, value in values_of(job.properties, "ConsumableResource")
        for item, *_ in arns.choices(value)
        for text, _ in renderer.texts(item)
        if not any(grant.may_cover(arn) for grant in grants for arn in _consumable_arns(text))
    ]
    return ", ".join(dict.fromkeys(missing))


def _consumable_arns(name_or_arn: str) -> list[str]:
    by_name = f"arn::batch:::consumable-resource/{name_or_arn}"
    return [name_or_arn] if name_or_arn.startswith("arn:") else [by_name, *filter(arns.is_open, [name_or_arn])]


def _written(model: Model, value: object) -> str:
    if model.target(value, arns.CONSUMABLE):
        return advise(model, f"!Ref {reference(value)[0]}", f"the ARN of {reference(value)[0]}")
    text = literal(value) or "*"
    by_name = advise(model, f'!Sub "{ARN_START}consumable-resource/{text}"', f"the ARN of consumable-resource/{text}")
    return text if text.startswith("arn:") else by_name
