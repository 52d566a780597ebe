"""Options that never took effect. A rehearsal that passes without them did not try what the user meant it to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cfn_rollout.rehearse.existing import Surroundings
from cfn_rollout.rehearse.script import Script
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.history import SUCCESSES
from cfn_rollout.runtime.resource_types import STACK
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.lifecycle import MADE_TO_FAIL

Report = Mapping[str, Any]


def find(script: Script, box: Sandbox, surroundings: Surroundings, reports: Sequence[Report]) -> list[str]:
    return [
        *_of_the_account(script, box, surroundings),
        *_of_the_deploys(script, reports),
        *surroundings.mistaken_entries(),
    ]


def _of_the_account(script: Script, box: Sandbox, surroundings: Surroundings) -> Iterator[str]:
    groups, rolls = box.eks.every_group_made, len(box.eks.rolls)
    roll_count = f"the rehearsal has {rolls} roll{'s' * (rolls != 1)}."
    known = {name for each in groups for name in (each, each.partition("/")[2])}
    if unknown := sorted(script.node_counts.keys() - known):
        yield f"--nodes: the rehearsal has no node group {', '.join(unknown)}. It has {', '.join(groups) or 'none'}."
    if unread := sorted({name for deploy in script.deploys for name in deploy.ssm} - box.parameters.asked):
        read = ", ".join(sorted(box.parameters.asked)) or "none"
        yield f"--ssm: nothing read {', '.join(unread)}. The rehearsal read {read}."
    if (number := script.alarm_after_roll) and not surroundings.alarms.was_seen_firing:
        cause = roll_count if number > rolls else "no link read an alarm after that roll."
        yield f"--alarm-after-roll {number}: {cause}"
    yield from (f"--fail-roll {number}: {roll_count}" for number in script.failing_rolls if number > rolls)


def _of_the_deploys(script: Script, reports: Sequence[Report]) -> Iterator[str]:
    without_rollback = []
    for deploy, report in zip(script.deploys, reports, strict=False):
        succeeded, events = report["status"] in SUCCESSES, report["events"]
        if deploy.cancel_after is not None and succeeded:
            yield f"--cancel: the deploy of {report['template']} was over after {in_words(report['seconds'])}."
        if deploy.is_made_to_fail and not any(event["reason"] == MADE_TO_FAIL for event in events):
            yield f"--rollback: the deploy of {report['template']} failed before its end."
        if deploy.disables_rollback:
            without_rollback.append(report)
    # An update that passes without rollback does show something: that it needs no replacement.
    if without_rollback and all(each["status"] in SUCCESSES and not _updates(each) for each in without_rollback):
        yield f"--disable-rollback: {without_rollback[0]['template']} neither failed nor updated anything."
    statuses = {event["status"] for report in reports for event in report["events"] if _is_stack(event)}
    if script.continues_rollback and "UPDATE_ROLLBACK_FAILED" not in statuses:
        yield "--continue-rollback: no rollback failed."


def _updates(report: Report) -> bool:
    return any(event["status"] == "UPDATE_COMPLETE" and not _is_stack(event) for event in report["events"])


def _is_stack(event: Report) -> bool:
    return bool(event["type"] == STACK)
