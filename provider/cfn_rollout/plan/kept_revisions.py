"""What a deploy takes from the revisions that stay: their roles, those roles' policies, and their secrets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.batch import kept_revisions
from cfn_rollout.lint.batch.policies import POLICY_TYPES, Policies
from cfn_rollout.live.revision_needs import needs_of, noun
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import Plan
from cfn_rollout.runtime.intrinsics import walk
from cfn_rollout.runtime.resource_types import PARAMETER, ROLE
from cfn_rollout.sandbox.cloudformation.stack import Deployed, Stack, StackEvent
from cfn_rollout.templates.advice import advise, in_both_languages
from cfn_rollout.templates.model import Model


def losses(plan: Plan, read: Inputs, rehearsed: Stack, events: list[StackEvent]) -> Iterator[str]:
    """One warning for each loss, with every revision that it concerns."""
    deleted_ids = {event.physical_id for event in events if event.status == "DELETE_COMPLETE"}
    before = read.deployed.resources
    deleted = {name: each for name, each in before.items() if each.physical_id in deleted_ids}
    present = {each.physical_id: each for each in rehearsed.resources.values()}
    after = {name: present.get(each.physical_id, each) for name, each in before.items() if name not in deleted}
    after |= {f"{each.logical_id}New": each for each in present.values() if each not in after.values()}
    still_used = {value for each in present.values() if "Job" in each.type for _, value in _roles_in(each.properties)}
    grants = _policies(before), _policies(after)
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, job in plan.job_definitions.items():
        for body in sorted(read.account.revisions.get(name, []), key=lambda each: each["revision"]):
            if body["revision"] not in job.retires:
                lost = [*_lost_resources(read.written, body, deleted, still_used)] or _lost_grants(body, *grants)
                for loss in dict.fromkeys(lost):
                    found[loss].append(f"{name}:{body['revision']}")
    for (what, fix), revisions in found.items():
        yield f"Jobs would fail on the kept revisions {', '.join(revisions)}: this deploy {what}. {fix}"


def _roles_in(properties: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    found = ((str(path[-1]).lower(), value) for path, value in walk(properties) if path and isinstance(value, str))
    return ((key, value) for key, value in found if key.endswith("rolearn"))


def _lost_resources(
    written: Model, body: Mapping[str, Any], deleted: Mapping[str, Deployed], still_used: set[str]
) -> Iterator[tuple[str, str]]:
    for need in needs_of(body):
        own = [name for name, each in deleted.items() if _is(each, need)]
        role = need.rpartition("/")[2] if noun(need) == "role" and need not in still_used else None
        policies = [name for name, each in deleted.items() if role and role in _attached_to(each)]
        if own or policies:
            what = f"{own[0]}, their {noun(need)}" if own else f"{', '.join(policies)} from their role {role}"
            names = ", ".join([*own, *policies])
            fix = advise(
                written,
                f"First deploy DeletionPolicy: Retain and UpdateReplacePolicy: Retain on {names}.",
                f"First deploy {kept_revisions.RETAIN_IN_CDK} on the construct that has {names}.",
            )
            yield f"deletes {what}", fix


def _is(resource: Deployed, need: str) -> bool:
    own = resource.physical_id
    if noun(need) == "role":
        return resource.type == ROLE and need.endswith(f"/{own}")
    if resource.type == "AWS::SecretsManager::Secret":
        # The suffix may be left out, and a JSON key may follow.
        return ":".join(need.split(":")[:7]) in (own, own.rpartition("-")[0])
    return resource.type == PARAMETER and (need.partition(":parameter")[2] or need).lstrip("/") == own.lstrip("/")


def _attached_to(policy: Deployed) -> list[Any]:
    is_policy = policy.type in POLICY_TYPES
    return [*policy.properties.get("Roles", []), policy.properties.get("RoleName")] if is_policy else []


def _policies(resources: Mapping[str, Deployed]) -> Policies:
    """The deployed values, as a template without references."""
    declared = {
        name: {
            "Type": each.type,
            "Properties": {
                **each.properties,
                **({"RoleName": each.physical_id} if each.type == ROLE else {}),
            },
        }
        for name, each in resources.items()
        if each.type.startswith("AWS::IAM::")
    }
    return Policies(Model({"Resources": declared}))


def _lost_grants(body: Mapping[str, Any], before: Policies, after: Policies) -> Iterator[tuple[str, str]]:
    roles = [value.rpartition("/")[2] for key, value in _roles_in(body) if key == "executionrolearn"]
    for secret in (each for each in needs_of(body) if noun(each) == "secret"):
        actions, forms = kept_revisions.reading(before.renderer.texts(secret)[0][0])
        for role in roles:
            had, has = (
                any(grant.covers(arn) for grant in each.allowing(("Role", role), *actions) for arn in forms)
                for each in (before, after)
            )
            if had and not has:
                yield (
                    f"takes {actions[0]} on {secret} from their execution role {role}",
                    in_both_languages("Keep that grant until they are retired: in CDK, `secret.grantRead(role)`."),
                )
