"""Deploys templates in turn, and reports what happened as plain data. Times are seconds from the start."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cfn_rollout.rehearse import assumptions, bakes, drains, pods, sizes, unused_options
from cfn_rollout.rehearse.existing import Surroundings
from cfn_rollout.rehearse.script import Deploy, Script
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.protocol.history import SUCCESSES, is_cancellation
from cfn_rollout.runtime.resource_types import CLUSTER, STACK
from cfn_rollout.runtime.transform.expand import Expansion
from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox import long_pauses
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START
from cfn_rollout.sandbox.cloudformation import macro
from cfn_rollout.sandbox.cloudformation.stack import Deployed, StackEvent
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.cloudformation.types.custom import Exchange
from cfn_rollout.sandbox.drains import drained
from cfn_rollout.sandbox.services.batch import Revision
from cfn_rollout.sandbox.services.eks import Eks
from cfn_rollout.sandbox.services.eks_state import Update
from cfn_rollout.templates.reading import Unreadable

_BETWEEN_DEPLOYS = 60


def rehearse(script: Script) -> dict[str, Any]:
    for deploy in script.deploys:
        try:
            _template(deploy)
        except (TemplateError, RecursionError) as error:
            raise Unreadable(f"{deploy.source.path}: {error}") from error
    with Sandbox() as box:
        box.eks.node_count = script.node_count
        box.eks.failing_rolls = dict.fromkeys(script.failing_rolls, "PodEvictionFailure")
        box.eks.fail_roll_after = {n: after for n, after in script.failing_rolls.items() if after is not None}
        box.eks.node_counts = dict(script.node_counts)
        listed_pods = pods.Pods(box, script.pods) if script.pods else None
        surroundings, seen = Surroundings(box, script.existing), set()

        def prepare(resource: Deployed) -> None:
            seen.add(resource.type)
            surroundings.prepare(resource)

        box.prepare = prepare
        if script.alarm_after_roll:
            surroundings.alarms.fire_after_roll(script.alarm_after_roll)
        elif not script.failing_rolls:
            long_pauses.allow(box)
        deploys = []
        for deploy in script.deploys:
            box.parameters.values.update(deploy.ssm)
            if deploy.scaled:
                surroundings.make_described()
                sizes.scale(box, deploy.scaled)
            surroundings.publisher.begin_deploy()
            surroundings.declared_clusters = set(_cluster_names(deploy))
            # The first of several templates stands for what was deployed long ago.
            first, *later = (each for each in script.deploys if each.source.stack == deploy.source.stack)
            box.compute_environments.predates_end_of_al2 = deploy is first and bool(later)
            deploys.append(_run(box, deploy.source.stack, deploy, continues_rollback=script.continues_rollback))
        if script.deletes_at_end:
            names = dict.fromkeys(stack.name for stack in reversed(box.stacks) if not stack.parent_id)
            deploys += [_run(box, name, None) for name in names]
        box.settle()
        succeeded = all(deploy["status"] in SUCCESSES for deploy in deploys)
        idle = [
            *unused_options.find(script, box, surroundings, deploys),
            *(listed_pods.mismatch() if listed_pods else ()),
        ]
        if idle and succeeded:
            raise Unreadable(" ".join(idle))
        # A failed deploy may be why an option was idle, and its report says more.
        for message in (
            *assumptions.of_script(script.deploys),
            *_made_up_parameters(box),
            *surroundings.spare_entries(),
            *([pods.ASSUMPTION] if listed_pods else [pods.WITHOUT_FILE] * box.agents.was_missed),
            *idle,
        ):
            box.assume(message)
        return {
            "succeeded": succeeded,
            "deploys": deploys,
            "rolls": [_roll(update) for update in box.eks.rolls],
            "bakes": list(bakes.report(box)),
            "sizes": sizes.in_service(box),
            "ready_pods": pods.ready(box),
            "job_definitions": [_revision(each) for listed in box.batch.revisions.values() for each in listed],
            "nodegroups": {name: _group(box.eks, name) for name in box.eks.group_names},
            "outputs": {stack.name: stack.outputs for stack in box.stacks if stack.outputs and not stack.deleted},
            "placeholders": sorted(
                seen - box.types.keys() - {each.event["ResourceType"] for each in box.custom.exchanges}
            ),
            "assumptions": list(box.assumptions),
            "options_without_effect": list(dict.fromkeys(idle)),
        }


def _template(deploy: Deploy) -> Template:
    return Template(_expansion(deploy).template, deploy.parameters, deploy.source.stack)


def _made_up_parameters(box: Sandbox) -> Iterator[str]:
    for name, published in box.parameters.made_up.items():
        holds = f"is taken to hold {published}" if published else "is not known, so its value is made up"
        yield f"The SSM parameter {name} {holds}. To set it: --ssm {name}=VALUE"


def _run(box: Sandbox, name: str, deploy: Deploy | None, *, continues_rollback: bool = False) -> dict[str, Any]:
    """Without `deploy`, deletes the stack."""
    began, first_change, refusal = box.clock.now(), len(box.world.changes), None
    first_exchange, were_drained = len(box.custom.exchanges), drained(box)
    groups = [*box.eks.group_names]
    made_before = len(box.eks.every_group_made)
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
    roots = [stack for stack in box.stacks if stack.name == name]
    if deploy and roots:
        roots[-1].declared_exports.update(_export_names(deploy))
    events = [_event(event) for event in _events(box, name, began)]
    status = "REFUSED" if refusal else box.stack(name).status
    report = {
        "template": str(deploy.source.path) if deploy else None,
        "stack": name,
        "status": status,
        "refusal": refusal,
        "seconds": round(box.clock.now() - began),
        "causes": [refusal] if refusal else [] if status in SUCCESSES else _causes(events),
        "events": events,
        **drains.report(box, _events(box, name, began), box.custom.exchanges[first_exchange:], were_drained, began),
        "deleted": [
            each for each in (*groups, *list(box.eks.every_group_made)[made_before:]) if each not in box.eks.group_names
        ],
        "pods_ended_against_budgets": pods.ended_against_budgets(box, began),
        "changes": [{**vars(change), "at": round(change.at - START, 2)} for change in box.world.changes[first_change:]],
        "warnings": [
            *_transform_warnings(deploy),
            *_warnings(box.custom.exchanges[first_exchange:]),
            *(
                {"logical_id": name, "text": text}
                for at, name, text in box.compute_environments.warnings
                if at >= began
            ),
        ],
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


def _export_names(deploy: Deploy) -> Iterator[str]:
    """As far as they can be told without the stack's resources."""
    template = _template(deploy)
    for output in template.outputs.values():
        with contextlib.suppress(TemplateError, LookupError, TypeError):
            yield str(template.resolve(output["Export"]["Name"]))


def _cluster_names(deploy: Deploy) -> Iterator[str]:
    template = _template(deploy)
    for declared in (each for each in template.resources.values() if each["Type"] == CLUSTER):
        with contextlib.suppress(TemplateError, LookupError, TypeError):
            yield str(template.resolve(declared["Properties"]["Name"]))


def _causes(events: Sequence[Mapping[str, Any]]) -> list[str]:
    """The resources that failed of themselves. Without any, what the stacks give as their reason."""
    failed = [each for each in events if "FAILED" in each["status"] and each["type"] != STACK and not each["cancelled"]]
    told = failed or [each for each in events if each["type"] == STACK and each["reason"] and not each["cancelled"]]
    return list(dict.fromkeys(f"{each['logical_id']}: {each['reason']}" for each in told))


def _transform_warnings(deploy: Deploy | None) -> list[dict[str, str]]:
    found = _expansion(deploy).warnings if deploy else ()
    return [{"logical_id": str(warning.path[:2][-1]), "text": warning.message} for warning in found]


def _warnings(exchanges: Sequence[Exchange]) -> list[dict[str, str]]:
    """Links hand their warnings on, so each text is listed once for its group, under the first that gave it."""
    found: dict[tuple[str, str], str] = {}
    for exchange in exchanges:
        if text := exchange.attributes.get("Warnings"):
            found.setdefault((exchange.answer["PhysicalResourceId"], text), exchange.answer["LogicalResourceId"])
    return [{"logical_id": logical_id, "text": text} for (_, text), logical_id in found.items()]


def _event(event: StackEvent) -> dict[str, Any]:
    """`reason` has the provider's answer too, for those who read it there. `note` tells that AWS would hide it."""
    shown = {key: value for key, value in vars(event).items() if key != "properties"}
    shown["cancelled"] = is_cancellation(event.reason)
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
