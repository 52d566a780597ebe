"""Checks of Metadata.CfnRollout, in the template as the user wrote it."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.difference import same
from cfn_rollout.lint.expanded import Expanded
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map, references
from cfn_rollout.runtime.problems import Problem, did_you_mean
from cfn_rollout.runtime.resource_types import NODEGROUP_BASELINE
from cfn_rollout.runtime.transform import chains, order
from cfn_rollout.runtime.transform.expand import NAME, NOTHING_TO_DO, declared_names, transform_names
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.templates import native_group
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding

_ADD_NO_GROUP = ("AWS::LanguageExtensions", "AWS::Serverless-2016-10-31")


@rule("E9125", "The transform takes the template")
def refusals(template: Expanded) -> Iterator[Finding]:
    return map(_finding, template.problems)


@rule("W9125", "The stack has room for all guards")
def warnings(template: Expanded) -> Iterator[Finding]:
    return (_finding(each) for each in template.warnings if each != NOTHING_TO_DO)


@rule("W9126", "The transform has something to do")
def nothing_to_do(template: Expanded) -> Iterator[Finding]:
    # Another macro may make the groups.
    is_alone = set(transform_names(template.written.template)[:1]) <= {
        *declared_names(template.written.template),
        *_ADD_NO_GROUP,
    }
    return (_finding(each) for each in template.warnings if each == NOTHING_TO_DO and is_alone)


@rule("E9126", "Metadata.CfnRollout has its Transform")
def ignored_keys(template: Expanded) -> Iterator[Finding]:
    for owner in () if template.is_declared else chains.owners(template.written.template):
        message = f"CloudFormation will ignore the Metadata.{KEY} of {owner}. Add Transform: {NAME} to the template."
        yield ("Resources", owner, "Metadata", KEY), message


@rule("E9148", "A resource exists after the transform")
def missing_resources(template: Expanded) -> Iterator[Finding]:
    """cfn-lint does not know the generated ids, so its own rules for this get silenced, and a typo would pass."""
    if not template.model.origins or len(transform_names(template.written.template)) > 1:
        return
    known = {*template.model.resources, *plain_map(template.written.template.get("Resources"))}
    used = [(path, name) for path, name, attribute in references(template.written.template) if attribute]
    for each in template.written.resources.values():
        used += [
            (("Resources", each.id, "DependsOn"), name) for name in order.listed(each.body) if isinstance(name, str)
        ]
    for path, name in used:
        if name not in known and path[0] in ("Resources", "Outputs"):
            yield path, f"There is no resource {name}, even after the transform.{did_you_mean(name, sorted(known))}"


@rule("E9127", "A group that leaves the transform keeps its versions")
def dropped_overrides(deploy: tuple[Expanded, Expanded]) -> Iterator[Finding]:
    """The nodes run the overrides, and the resource's own values may be stale."""
    before, after = deploy
    for owner in dict.fromkeys(before.model.origins.values()):
        resource = after.written.resources.get(owner)
        if resource is None or owner in after.model.origins.values():
            continue
        settings = before.written.resources[owner].body["Metadata"][KEY]
        for place in native_group.VERSION_FIELDS.values():
            override, own = _at(settings, place), _at(resource.properties, place)
            if None in (override, own) or same(override, own) or after.model.used_in(own, NODEGROUP_BASELINE):
                continue
            message = (
                f"{owner} loses its Metadata.{KEY}, where {'.'.join(place)} was {_shown(override)}, and its own is "
                f"{_shown(own)}. The nodes would be rolled to that. First deploy the value that they run "
            ) + advise(
                after.model,
                f"in Metadata.{KEY}. Then remove the key, and give that value among the Properties.",
                "on its NodegroupUpdate. Then remove the construct, and give that value to the group.",
            )
            yield resource.at(*place), message


def _at(value: Any, place: tuple[str, ...]) -> Any:
    for name in place:
        members: Mapping[str, Any] = {str(key): each for key, each in plain_map(value).items()}
        value = shapes.lookup(members, name)
    return None if value == "" else value


def _shown(value: object) -> str:
    return literal(value) or "an expression"


def _finding(problem: Problem) -> Finding:
    """The message starts at the resource, since a finding's path is not printed."""
    return problem.path, str(Problem(problem.path[1:] or problem.path, problem.message))
