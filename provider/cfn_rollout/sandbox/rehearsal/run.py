"""Deploys templates in turn, and reports what happened as plain data. Times are seconds from the start."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.transform.expand import Expansion
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START
from cfn_rollout.sandbox.cloudformation import macro
from cfn_rollout.sandbox.cloudformation.stack import Deployed, StackEvent
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.cloudformation.types.custom import Exchange
from cfn_rollout.sandbox.cloudformation.values import TemplateError
from cfn_rollout.sandbox.rehearsal.bakes import Bakes
from cfn_rollout.sandbox.rehearsal.existing import Surroundings
from cfn_rollout.sandbox.rehearsal.sources import Source
from cfn_rollout.sandbox.services.batch import Revision
from cfn_rollout.sandbox.services.eks import Eks, Update
from cfn_rollout.templates.reading import Unreadable

SUCCESSES = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "DELETE_COMPLETE")
_BETWEEN_DEPLOYS = 60


@dataclass(frozen=True)
class Deploy:
    source: Source
    parameters: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    is_made_to_fail: bool = False
    disables_rollback: bool = False
    cancel_after: float | None = None
    # SSM parameters that get these values just before it.
    ssm: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Script:
    deploys: Sequence[Deploy]
    existing: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    node_count: int | None = None
    # The nth roll, and how many seconds in it fails. None leaves that to the sandbox.
    failing_rolls: Mapping[int, float | None] = field(default_factory=dict)
    deletes_at_end: bool = False
    # By cluster/name, or by the bare name.
    node_counts: Mapping[str, int] = field(default_factory=dict)
    continues_rollback: bool = False
    alarm_after_roll: int | None = None


def rehearse(script: Script) -> dict[str, Any]:
    for deploy in script.deploys:
        try:
            Template(_expansion(deploy).template, deploy.parameters, deploy.source.stack)
        except (TemplateError, RecursionError) as error:
            raise Unreadable(f"{deploy.source.path}: {error}") from error
    with Sandbox() as box:
        box.eks.node_count = script.node_count
        box.eks.failing_rolls = dict.fromkeys(script.failing_rolls, "PodEvictionFailure")
        box.eks.fail_roll_after = {n: after for n, after in script.failing_rolls.items() if after is not None}
        box.eks.node_counts = dict(script.node_counts)
        surroundings, seen = Surroundings(box, script.existing), set()

        def prepare(resource: Deployed) -> None:
            seen.add(resource.type)
            surroundings.prepare(resource)

        box.prepare = prepare
        if script.alarm_after_roll:
            surroundings.alarms.fire_after_roll(script.alarm_after_roll)
        bakes, deploys = Bakes(box), []
        for deploy in script.deploys:
            box.parameters.values.update(deploy.ssm)
            surroundings.publisher.begin_deploy()
            deploys.append(_run(box, deploy.source.stack, deploy, continues_rollback=script.continues_rollback))
        if script.deletes_at_end:
            names = dict.fromkeys(stack.name for stack in reversed(box.stacks) if not stack.parent_id)
            deploys += [_run(box, name, None) for name in names]
        box.settle()
        succeeded = all(deploy["status"] in SUCCESSES for deploy in deploys)
        idle = list(_options_without_effect(script, box, surroundings, deploys))
        if idle and succeeded:
            raise Unreadable(" ".join(idle))
        # A failed deploy may be why, and its report says more. --fail-roll has always been allowed to miss.
        missed = [f"--fail-roll {n}: {_roll_count(box)}" for n in script.failing_rolls if n > len(box.eks.rolls)]
        for message in (*idle, *missed):
            box.assume(message)
        return {
            "succeeded": succeeded,
            "deploys": deploys,
            "rolls": [_roll(update) for update in box.eks.rolls],
            "bakes": list(bakes.report()),
            "job_definitions": [_revision(each) for listed in box.batch.revisions.values() for each in listed],
            "nodegroups": {name: _group(box.eks, name) for name in box.eks.group_names},
            "outputs": {stack.name: stack.outputs for stack in box.stacks if stack.outputs and not stack.deleted},
            "placeholders": sorted(
                seen - box.types.keys() - {each.event["ResourceType"] for each in box.custom.exchanges}
            ),
            "assumptions": list(box.assumptions),
        }


def _options_without_effect(
    script: Script, box: Sandbox, surroundings: Surroundings, reports: Sequence[Mapping[str, Any]]
) -> Iterator[str]:
    groups = box.eks.every_group_made
    known = {name for each in groups for name in (each, each.partition("/")[2])}
    if unknown := sorted(script.node_counts.keys() - known):
        yield f"--nodes: the rehearsal has no node group {', '.join(unknown)}. It has {', '.join(groups) or 'none'}."
    if unread := sorted({name for deploy in script.deploys for name in deploy.ssm} - box.parameters.asked):
        read = ", ".join(sorted(box.parameters.asked)) or "none"
        yield f"--ssm: nothing read {', '.join(unread)}. The rehearsal read {read}."
    if (number := script.alarm_after_roll) and not surroundings.alarms.was_seen_firing:
        cause = _roll_count(box) if number > len(box.eks.rolls) else "no link read an alarm after that roll."
        yield f"--alarm-after-roll {number}: {cause}"
    for deploy, report in zip(script.deploys, reports, strict=False):
        if deploy.cancel_after is not None and report["status"] in SUCCESSES:
            yield f"--cancel: the deploy of {report['template']} was over after {in_words(report['seconds'])}."


def _roll_count(box: Sandbox) -> str:
    count = len(box.eks.rolls)
    return f"the rehearsal has {count} roll{'s' * (count != 1)}."


def _run(box: Sandbox, name: str, deploy: Deploy | None, *, continues_rollback: bool = False) -> dict[str, Any]:
    """Without `deploy`, deletes the stack."""
    began, first_change, refusal = box.clock.now(), len(box.world.changes), None
    first_exchange = len(box.custom.exchanges)
    try:
        if deploy is None:
            box.delete(name)
        else:
            tags = {**deploy.source.tags, **deploy.tags}
            box.deploy(
                deploy.source.template,
                name,
                deploy.parameters,
                tags=tags,
                children=deploy.source.children,
                fail_at_end=deploy.is_made_to_fail,
                disable_rollback=deploy.disables_rollback,
                cancel_after=deploy.cancel_after,
            )
            if continues_rollback and box.stack(name).status == "UPDATE_ROLLBACK_FAILED":
                box.continue_rollback(name)
    except TemplateError as error:
        refusal = str(error)
    events = _events(box, name, began)
    report = {
        "template": str(deploy.source.path) if deploy else None,
        "stack": name,
        "status": "REFUSED" if refusal else box.stack(name).status,
        "refusal": refusal,
        "seconds": round(box.clock.now() - began),
        "events": [_event(event) for event in events],
        "changes": [{**vars(change), "at": round(change.at - START, 2)} for change in box.world.changes[first_change:]],
        "warnings": [*_transform_warnings(deploy), *_warnings(box.custom.exchanges[first_exchange:])],
    }
    box.wait(_BETWEEN_DEPLOYS)
    return report


def _events(box: Sandbox, name: str, since: float) -> list[StackEvent]:
    """Those of nested stacks too, as Child/Resource. A child's own status is under Child/."""
    roots = {stack.id for stack in box.stacks if stack.name == name}
    events = [
        replace(event, logical_id="/".join((*stack.path, "" if event.physical_id == stack.id else event.logical_id)))
        if stack.path
        else event
        for stack in box.stacks
        if (stack.root_id or stack.id) in roots
        for event in stack.events
        if event.at >= since
    ]
    return sorted(events, key=lambda event: event.at)


def _expansion(deploy: Deploy) -> Expansion:
    source = deploy.source
    return macro.run(source.template, parameters=deploy.parameters, stack_name=source.stack, ssm=deploy.ssm.get)


def _transform_warnings(deploy: Deploy | None) -> list[dict[str, str]]:
    found = _expansion(deploy).warnings if deploy else ()
    return [{"logical_id": str(warning.path[1]), "text": warning.message} for warning in found]


def _warnings(exchanges: Sequence[Exchange]) -> list[dict[str, str]]:
    """Links hand their warnings on, so each text is listed once for its group, under the first that gave it."""
    found: dict[tuple[str, str], str] = {}
    for exchange in exchanges:
        answer = json.loads(exchange.answers[0][1]) if exchange.answers else {}
        if text := (answer.get("Data") or {}).get("Warnings"):
            found.setdefault((answer["PhysicalResourceId"], text), answer["LogicalResourceId"])
    return [{"logical_id": logical_id, "text": text} for (_, text), logical_id in found.items()]


def _event(event: StackEvent) -> dict[str, Any]:
    """`reason` has the provider's answer too, for those who read it there. `note` tells that AWS would hide it."""
    shown = {key: value for key, value in vars(event).items() if key != "properties"}
    return {**shown, "at": round(event.at - START, 2), "reason": event.reason or event.note}


def _roll(update: Update) -> dict[str, Any]:
    times = {"started": round(update.started - START), "ended": round(update.ends - START)}
    return {"nodegroup": update.group, "update": update.id, **times, "target": update.params, "error": update.error}


def _revision(revision: Revision) -> dict[str, Any]:
    plain = ownership.Revision(revision.arn, revision.name, revision.number, revision.tags)
    managed = ownership.read(plain)
    return {
        "name": revision.name,
        "revision": revision.number,
        "status": "ACTIVE" if revision.active else "INACTIVE",
        "standing": managed.state.standing if managed and revision.active else None,
        "image": revision.image,
        "tags": ownership.user_tags(plain),
    }


def _group(eks: Eks, name: str) -> dict[str, Any]:
    values = eks.group(name).values
    shown = ("version", "releaseVersion", "launchTemplate", "scalingConfig", "labels", "taints")
    described = {key: values[key] for key in shown if values.get(key)}
    kinds = Counter((node.minor, node.release, node.template_version) for node in eks.nodes(name))
    own = (values["version"], values["releaseVersion"], values.get("launchTemplate", {}).get("version"))
    if kinds.keys() - {own}:
        described["nodes"] = [
            {"count": count, "version": minor, "releaseVersion": release, "launchTemplateVersion": template}
            for (minor, release, template), count in kinds.items()
        ]
    return described
