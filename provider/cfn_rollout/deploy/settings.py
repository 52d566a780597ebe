"""What `install` and `connect` set on a stack: what is refused, what stays from earlier, and what that leaves out."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.deploy import DEFAULT_STACK, template
from cfn_rollout.runtime.problems import did_you_mean
from cfn_rollout.runtime.transform.expand import NAME as TRANSFORM

_MOST_TAGS = 50


@dataclass(frozen=True)
class Settings:
    parameters: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    role_arn: str | None = None

    @classmethod
    def read(cls, stack: Mapping[str, Any]) -> "Settings":
        """From DescribeStacks. AWS's own tags cannot be sent back."""
        parameters = {each["ParameterKey"]: each.get("ParameterValue", "") for each in stack.get("Parameters", [])}
        tags = {each["Key"]: each["Value"] for each in stack.get("Tags", []) if not each["Key"].startswith("aws:")}
        return cls(parameters, tags, stack.get("RoleARN"))


def problems(given: Settings, removed_tags: Collection[str], settable: Collection[str]) -> Iterator[str]:
    """What AWS would refuse only after the upload, and a dry run would miss."""
    for key, value in given.parameters.items():
        allowed = [str(each) for each in template.PARAMETERS.get(key, {}).get("AllowedValues", [])]
        if key not in settable:
            yield f"--parameter: {key!r} cannot be set.{did_you_mean(key, settable)}"
        elif allowed and value not in allowed:
            yield f"--parameter: {key} is one of {', '.join(allowed)}, not {value!r}."
    roles = given.parameters.get("PassRoleArns", "").strip()
    for role in map(str.strip, roles.split(",")) if roles else ():
        if role != "*" and not role.startswith("arn:"):
            yield f"--parameter: PassRoleArns takes ARNs, such as arn:aws:iam::123456789012:role/nodes, not {role!r}."
    for key, value in given.tags.items():
        if key.lower().startswith("aws:"):
            yield f"--tag: {key!r} starts with aws:, which AWS keeps for itself."
        elif len(key) > 128 or not 0 < len(value) <= 256:
            yield f"--tag: {key!r} needs a key of at most 128 characters, and a value of 1 to 256."
        elif key in removed_tags:
            yield f"--tag: {key!r} is also given to --remove-tag."
    if len(given.tags) > _MOST_TAGS:
        yield f"--tag: a stack takes {_MOST_TAGS} tags, not {len(given.tags)}."
    if given.role_arn is not None and not re.fullmatch(r"arn:[\w-]+:iam::\d{12}:role/\S+", given.role_arn):
        yield f"--role-arn: expected a role's ARN, not {given.role_arn!r}."


def merge(
    stack_name: str, declared: Mapping[str, Any], earlier: Settings, given: Settings, removed_tags: Collection[str]
) -> Settings:
    """What the stack will have: the given value, else the earlier one, else the default."""
    defaults = {key: str(each.get("Default", "")) for key, each in declared.items()}
    # A macro's name is unique in an account and region, so only one stack can have it by default.
    defaults["TransformName"] = TRANSFORM if stack_name == DEFAULT_STACK else ""
    known = {**defaults, **earlier.parameters, **given.parameters}
    tags = {key: value for key, value in {**earlier.tags, **given.tags}.items() if key not in removed_tags}
    return Settings({key: known[key] for key in declared}, tags, given.role_arn or earlier.role_arn)


def changes(earlier: Settings, wanted: Settings) -> list[str]:
    before, after = _by_label(earlier), _by_label(wanted)
    return [
        f"{label}: {f'{before[label]} -> ' if label in before else ''}{after.get(label, '(removed)')}"
        for label in {**after, **before}
        if before.get(label) != after.get(label)
    ]


def _by_label(settings: Settings) -> dict[str, str]:
    return {
        **{key: value or "(empty)" for key, value in settings.parameters.items()},
        **{f"Tag {key}": value for key, value in settings.tags.items()},
        **({"Service role": settings.role_arn} if settings.role_arn else {}),
    }


def limits(parameters: Mapping[str, str]) -> Iterator[str]:
    """What a provider with these parameters cannot do, each with the way to change it."""
    jobs, clusters, roles, transform = (
        parameters.get(key, "").strip()
        for key in ("JobDefinitionNames", "ClusterNames", "PassRoleArns", "TransformName")
    )
    if not jobs:
        yield "It has no Batch rights. To manage job definitions, repeat with -p JobDefinitionNames=NAME,NAME."
    if not clusters:
        yield "It has no EKS rights. To update node groups, repeat with -p ClusterNames=NAME,NAME."
    work = ["register a job definition that names a role"] if jobs else []
    work += ["roll a node group that has a launch template"] if clusters else []
    if work and not roles:
        yield f"It may pass no role yet, so it cannot {', or '.join(work)}. Repeat with -p PassRoleArns=ARN,ARN."
    elif work and roles != "*":
        yield f"It may pass only {roles}. To {', or '.join(work)}, PassRoleArns must cover that role or node role."
    if not transform:
        yield f"It serves no transform. For one, repeat with -p TransformName={TRANSFORM}, or a name that starts so."
    elif not transform.startswith(TRANSFORM):
        yield f"check, rehearse and expand know only transforms whose name starts with {TRANSFORM}."
