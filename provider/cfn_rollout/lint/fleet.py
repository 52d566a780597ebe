"""Checks of LATEST, bakes and alarms. Pure, and free of cfn-lint: CDK uses it too."""

from collections.abc import Iterator

from cfn_rollout.runtime.handler import NODEGROUP_BASELINE, NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup import alarms, versions
from cfn_rollout.runtime.nodegroup.baseline import held_values
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.templates import bake, native_group
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource

_ALARM_TYPES = ("AWS::CloudWatch::Alarm", "AWS::CloudWatch::CompositeAlarm", "AWS::CloudWatch::LogAlarm")


def misplaced_latest(model: Model) -> Iterator[Finding]:
    for each in model.of_type(NODEGROUP_BASELINE, native_group.TYPE):
        release = versions.read_release(literal(each.get("ReleaseVersion"))) or ""
        if each.type == NODEGROUP_BASELINE:
            for problem in held_values.latest_problems({"ReleaseVersion": release}):
                yield each.at(*problem.path), str(problem)
        elif release == versions.LATEST_RELEASE and not awaits_transform(each):
            message = f"{each.id} is a native group, which cannot take LATEST. Set that on its NodegroupUpdate instead."
            yield each.at("ReleaseVersion"), message


def long_bakes(model: Model) -> Iterator[Finding]:
    for first in model.of_type(NODEGROUP_UPDATE):
        minutes = whole_number(first.get("BakeMinutes"))
        if not minutes or awaits_transform(first):
            continue
        chain = chain_from(model, first)
        if all(map(may_hand_over, chain)):
            continue
        timeouts = [whole_number(link.get("ServiceTimeout")) or LONGEST_TIMEOUT for link in chain]
        if cause := bake.overrun(minutes, timeouts):
            more = (
                f"Raise the Hours of {chain[-1].id}"
                if chain[-1].id in model.origins
                else f"Add links after {chain[-1].id}"
            )
            yield first.at("BakeMinutes"), f"{cause} {more}, or shorten the bake."


def awaits_transform(resource: Resource) -> bool:
    """The key is left only where the transform was refused or not declared, and that has a finding of its own."""
    return KEY in plain_map(resource.body.get("Metadata"))


def may_hand_over(link: Resource) -> bool:
    return link.get("OnDeadline") is not None and (literal(link.get("OnDeadline")) or "").strip().upper() != "FAIL"


def chain_from(model: Model, first: Resource) -> list[Resource]:
    """The first link, and each that may get its work."""
    chain, others = [first], [link for link in model.of_type(NODEGROUP_UPDATE) if link.get("Continues") is not None]
    for link in chain:
        if may_hand_over(link):
            later = [each for each in others if (link.id, "Continuation") in targets(each.get("Continues"))]
            chain += [each for each in later if each not in chain]
    return chain


def circular_alarms(model: Model) -> Iterator[Finding]:
    for link in model.of_type(NODEGROUP_UPDATE):
        for name in sorted({name for name, _ in targets(link.get("Alarms"))}):
            if link.id in model.prerequisites(name):
                message = (
                    f"{link.id} watches {name}, which depends on that chain: a cycle. "
                    "An alarm may refer to the node group, but neither refer to a link nor wait for one."
                )
                yield link.at("Alarms"), message


def late_alarms(model: Model) -> Iterator[Finding]:
    """An alarm that is given by name makes no cycle, but it is made too late."""
    for link in model.of_type(NODEGROUP_UPDATE):
        given = link.get("Alarms") if isinstance(link.get("Alarms"), list) else []
        names = [alarms.split_reference(text)[1] if (text := literal(each)) else each for each in given]
        for alarm in model.of_type(*_ALARM_TYPES) if names else ():
            name = alarm.get("AlarmName")
            if name and (literal(name) or name) in names and link.id in model.prerequisites(alarm.id):
                message = (
                    f"{link.id} watches {alarm.id}, which depends on that chain. A deploy that makes the alarm and "
                    f"rolls will find it missing. Remove that dependency, and write !Ref {alarm.id} here."
                )
                yield link.at("Alarms"), message
