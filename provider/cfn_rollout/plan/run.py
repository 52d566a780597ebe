"""`plan`, step by step."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cfn_rollout.live.account import LiveAccount
from cfn_rollout.live.stack import LiveStack
from cfn_rollout.plan import (
    clusters,
    holders,
    inputs,
    job_definitions,
    kept_revisions,
    nested,
    nodegroups,
    other_types,
    pods,
    simulate,
    unknowns,
)
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import Plan
from cfn_rollout.runtime.handler import RESOURCES
from cfn_rollout.runtime.intrinsics import targets
from cfn_rollout.runtime.protocol.history import is_cancellation
from cfn_rollout.runtime.transform.expand import DEFAULT_EXPORT, transform_names
from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Stack, StackEvent
from cfn_rollout.sandbox.cloudformation.types.nested import own_tags
from cfn_rollout.templates.nested import TemplateFile

# Without these there is nothing to rehearse on.
_ESSENTIAL = ("batch:", "ec2:", "eks:")
_WITHOUT = {
    "autoscaling:DescribeAutoScalingGroups": "each group's desired size stands in for its nodes",
    "cloudformation:DescribeStackEvents": "what earlier deploys left undone is not known",
    "cloudformation:DescribeStacks": "the provider's rights were not checked",
    "cloudwatch:DescribeAlarms": "alarms are taken to be quiet",
}


def plan(
    account: LiveAccount,
    name: str,
    stack: LiveStack | None,
    old_body: Mapping[str, Any],
    new_body: Mapping[str, Any],
    given: Mapping[str, str],
    tags: Mapping[str, str],
    files: Mapping[str, TemplateFile] | None = None,
    doubted: Mapping[str, str] | None = None,
) -> tuple[Plan, frozenset[str]]:
    """The plan, and the values that must not be shown. Raises TemplateError for a template that cannot be deployed.

    `files` has the templates of nested stacks, and `doubted` says why a parameter's value is not sure.
    """
    # 1. Read the stack, and all that either template names.
    read = inputs.read(account, name, stack, old_body, new_body, given)
    result = Plan(name, exists=stack is not None, unseen=list(_unseen(read)), not_checked=list(_not_checked(read)))
    missing = read.deployed.imports - account.exports().keys()
    is_blind = "cloudformation:ListExports" in account.unread
    essential = [each for each in account.unread if each.startswith(_ESSENTIAL)]
    if essential or (is_blind and missing - {DEFAULT_EXPORT}):
        cause = f"{', '.join(essential) or 'cloudformation:ListExports'} could not be called"
        result.nodegroups = nodegroups.unrehearsed(read, cause)
        result.job_definitions = job_definitions.unrehearsed(read, cause)
        result.unseen.append(f"The deploy was not rehearsed: {cause}.")
        return result, read.parameters.secrets
    if not is_blind:
        result.warnings += [
            f"No stack exports {export}, so CloudFormation will refuse its import." for export in sorted(missing)
        ]

    result.warnings += [
        f"Others have an attribute of {each} from a deploy that was rolled back. Read it with Ref, or give {each} a "
        "new ServiceTimeout, which makes it answer anew."
        for each in sorted(read.deployed.stale_attributes)
    ]

    children = nested.find(read, files or {})

    # 2. Deploy over a copy of them, with the real handler.
    start = max([time.time(), *(event["Timestamp"].timestamp() for event in read.events[:1])]) + 60
    tags, surveys = {**(stack.tags if stack else {}), **tags}, pods.Surveys()
    surveys.collect(read, tags, math.ceil(start))
    with Sandbox(start=math.ceil(start)) as box:
        box.agents.stand_in = surveys.reply
        try:
            result.warnings += simulate.run(box, read, tags).missing
        except TemplateError as refusal:
            result.status, result.failures = "REFUSED", [str(refusal)]
            return result, read.parameters.secrets
        events = [event for event in box.stack(name).events if event.at >= start]
        result.status = box.stack(name).status
        result.failures = _failures(events)

        # 3. Say what happened, and where a value that is not known could have changed it.
        unknown, updated = _unknown(box, read, events, doubted or {})
        steady = {name for name, child in children.items() if child.follows_parameters} - {*unknown, *updated}
        unknown |= _nested_outputs(each for each in nested.names(read) if each not in steady)
        in_doubt = unknowns.spread(read.new, unknown, updated)
        result.nodegroups = nodegroups.verdicts(box, read, events, in_doubt, _doubt_about_all(read, result, in_doubt))
        result.job_definitions = job_definitions.verdicts(box, read, in_doubt)
        result.control_planes = clusters.control_planes(box, read, in_doubt)
        result.compute_environments = clusters.compute_environments(box, events, in_doubt, read)
        result.minutes = math.ceil((events[-1].at - start) / 60) if events else 0

    surveys.add_to(result)
    for group, live in account.groups.items():
        if live and str(group) in result.nodegroups:
            result.nodegroups[str(group)].read_releases(account, live, start)
    job_definitions.flag_wrong_revisions(result, read)
    holders.add_to(result, read, box.stack(name), events)
    result.warnings += kept_revisions.losses(result, read, box.stack(name), events)

    # 4. Do the same for each nested stack.
    secrets = _plan_nested(read, result, box.stack(name), children, {**in_doubt, **unknown}, updated)
    return result, read.parameters.secrets | secrets


def _plan_nested(
    read: Inputs,
    result: Plan,
    rehearsed: Stack,
    children: Mapping[str, nested.Child],
    unknown: Mapping[str, str],
    updated: Mapping[str, str],
) -> frozenset[str]:
    """Adds to `result`, and returns the values that must not be shown."""
    has_failed = bool(result.failures)
    secrets = frozenset[str]()
    for name in nested.names(read):
        try:
            if has_failed or (child := children.get(name)) is None:
                raise nested.NotPlannable("the deploy fails" if has_failed else "its template is not on disk")
            resource = rehearsed.resources[name]
            given, doubted = nested.parameters(read, child, resource, unknown, updated)
            inner, hidden = plan(
                read.account,
                child.stack.name if child.stack else f"{read.name}-{name}",
                child.stack,
                child.old_body,
                child.new_body,
                given,
                {**rehearsed.tags, **own_tags(resource)},
                child.children,
                doubted,
            )
            secrets |= hidden
            if inner.nodegroups and not child.is_on_disk:
                raise nested.NotPlannable("it has node groups, and its template is not on disk")
            nested.merge(result, name, inner)
        except nested.NotPlannable as cause:
            result.unseen.append(nested.unseen(read, name, str(cause)))
        except (TemplateError, ResourceFailed):
            # The error could quote a value that the child hides.
            result.unseen.append(nested.unseen(read, name, "its template or its parameters are refused"))
    return secrets


def _nested_outputs(names: Iterable[str]) -> dict[str, str]:
    return {name: f"the outputs of the nested stack {name} are not known" for name in names}


def _unseen(read: Inputs) -> Iterator[str]:
    yield from nested.removed(read)
    yield from (f"The macro {macro} is not run, and may change any resource." for macro in _other_macros(read))


def _other_macros(read: Inputs) -> list[str]:
    return [
        name
        for name in transform_names(read.body)
        if not name.startswith(("AWS::Serverless", "AWS::LanguageExtensions"))
    ]


def _doubt_about_all(read: Inputs, result: Plan, in_doubt: Mapping[str, str]) -> str | None:
    if read.stack and read.stack.status.endswith("_FAILED"):
        return f"the stack is {read.stack.status}, and how far that deploy got is not known"
    if macros := _other_macros(read):
        return f"the macro {macros[0]} is not run"
    # A value that is not known may be why the rehearsal failed.
    return next(iter(in_doubt.values()), None) if result.failures else None


def _not_checked(read: Inputs) -> Iterator[str]:
    for action in read.account.unread:
        yield f"{action} could not be called" + (f", so {_WITHOUT[action]}." if action in _WITHOUT else ".")
    ours = [name for name, declared in read.new.resources.items() if declared["Type"] in RESOURCES]
    # A provider in the same stack gets its rights from the same template.
    outside = [name for name in ours if not targets(read.new.resources[name]["Properties"].get("ServiceToken"))]
    if any(read.resolved.get(name, {}).get("ServiceToken") not in read.providers for name in outside):
        yield "The provider's stack was not found by its export, so its rights were not checked."


def _failures(events: list[StackEvent]) -> list[str]:
    failed = [event for event in events if event.reason and not is_cancellation(event.reason)]
    return list(dict.fromkeys(f"{event.logical_id}: {event.reason}" for event in failed))


def _unknown(
    box: Sandbox, read: Inputs, events: list[StackEvent], doubted: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """As unknowns.spread takes them."""
    unknown = {name: f"the NoEcho parameter {name} may have changed" for name in read.parameters.maybe_changed}
    unknown |= {name: f"the SSM parameter behind {name} could not be read" for name in read.unread_parameters}
    unknown |= doubted
    unknown |= unknowns.conditions_on(read.body, unknown)
    unknown |= {name: f"which version of {name} the stack made is not known" for name in read.deployed.guessed}
    updated: dict[str, str] = {}
    for event in events:
        name, old = event.logical_id, read.deployed.resources.get(event.logical_id)
        if event.status.endswith("E_COMPLETE") and event.type not in box.types and event.properties is not None:
            cause = f"{name} changes, and only the deploy can tell its values"
            new = Deployed(name, old.type, event.properties) if old else None
            is_stable = old and new and not other_types.may_replace(old, new)
            (updated if is_stable else unknown)[name] = cause
    return unknown, updated
