"""Checks of LATEST, bakes and alarms. Synth runs them too."""

from collections.abc import Iterator

from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.aws import cloudwatch
from cfn_rollout.runtime.nodegroup.baseline import held_values
from cfn_rollout.runtime.nodegroup.settings import GATE_SETTINGS, MOST_HOURS
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.resource_types import ALARMS, NODEGROUP, NODEGROUP_BASELINE, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import is_set, literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


@rule("E9119", "LATEST is set only on an update")
def misplaced_latest(model: Model) -> Iterator[Finding]:
    for each in model.of_type(NODEGROUP_BASELINE, NODEGROUP):
        release = versions.read_release(literal(each.get("ReleaseVersion"))) or ""
        if each.type == NODEGROUP_BASELINE:
            for problem in held_values.latest_problems({"ReleaseVersion": release}):
                yield each.at(*problem.path), str(problem)
        elif release == versions.LATEST_RELEASE and not awaits_transform(each):
            message = f"{each.id} is a native group, which cannot take LATEST. Set that on its NodegroupUpdate instead."
            yield each.at("ReleaseVersion"), message


@rule("E9120", "A bake fits its chain's time")
def long_bakes(model: Model) -> Iterator[Finding]:
    for first in model.of_type(NODEGROUP_UPDATE):
        minutes = whole_number(first.get("BakeMinutes"))
        if not minutes or awaits_transform(first):
            continue
        chain = model.links_from(first)
        if all(model.members.may_hand_over(link.id) for link in chain):
            continue
        if cause := timing.bake_overrun(minutes, model.members.timeouts_from(first.id)):
            fix = "Raise Hours" if chain[-1].id in model.origins else f"Add links after {chain[-1].id}"
            yield first.at("BakeMinutes"), f"{cause} {advise(model, fix, 'Raise timeout')}, or shorten the bake."


def more_time(model: Model, last: Resource, seconds: float) -> str:
    """How the chain that ends in this link can outlast work of that length."""
    hours = timing.hours_for(seconds)
    if last.id not in model.origins and not model.is_from_cdk:
        return f"Give it at least {hours} links of an hour, or raise UpdateConfig.MaxUnavailable."
    if hours > MOST_HOURS:
        return f"Raise UpdateConfig.MaxUnavailable, since no more than {MOST_HOURS} hours can be set."
    fix = advise(model, f"Set Hours to {hours}", f"Give it `timeout: Duration.hours({hours})`")
    return f"{fix} or more, or raise UpdateConfig.MaxUnavailable."


def is_gated(link: Resource) -> bool:
    """Whatever the conditions and the parameters are."""
    listed = link.get("Alarms")
    is_named = isinstance(listed, list) and any(is_set(each) and each != "" for each in listed)
    return is_named or properties.is_gated({name: literal(link.get(name)) for name in {*GATE_SETTINGS} - {"Alarms"}})


def awaits_transform(resource: Resource) -> bool:
    """The key is left only where the transform was refused or not declared, and that has a finding of its own."""
    return KEY in plain_map(resource.body.get("Metadata"))


@rule("E9121", "An alarm does not depend on its chain")
def circular_alarms(model: Model) -> Iterator[Finding]:
    for link in model.of_type(NODEGROUP_UPDATE):
        for name in sorted({name for name, _ in targets(link.get("Alarms"))}):
            if link.id in model.prerequisites(name):
                message = (
                    f"{link.id} watches {name}, which depends on that chain: a cycle. "
                    "An alarm may refer to the node group, but neither refer to a link nor wait for one."
                )
                yield link.at("Alarms"), message


@rule("W9121", "An alarm is made before its chain")
def late_alarms(model: Model) -> Iterator[Finding]:
    """An alarm that is given by name makes no cycle, but it is made too late."""
    for link in model.of_type(NODEGROUP_UPDATE):
        given = link.get("Alarms") if isinstance(link.get("Alarms"), list) else []
        names = [cloudwatch.split_reference(text)[1] if (text := literal(each)) else each for each in given]
        for alarm in model.of_type(*ALARMS) if names else ():
            name = alarm.get("AlarmName")
            if name and (literal(name) or name) in names and link.id in model.prerequisites(alarm.id):
                fix = advise(model, f"write !Ref {alarm.id} here", "give alarms the alarm itself")
                message = (
                    f"{link.id} watches {alarm.id}, which depends on that chain. A deploy that makes the alarm and "
                    f"rolls will find it missing. Remove that dependency, and {fix}."
                )
                yield link.at("Alarms"), message


def pin_at_birth(model: Model) -> str:
    fix = advise(model, "move ReleaseVersion into the group's own Properties", "give the group itself `releaseVersion`")
    return f"To have it born on the canary's release, {fix}."
