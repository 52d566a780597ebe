"""What LATEST, Alarms, BakeMinutes and OnRollback promise, as checks on a record. DrainRetries is in guarantee 5."""

import re

# From the last look at the alarms to the call that starts a roll.
_MOMENT = 2


def latest_patches_only_when_asked(deploy):
    operation = deploy.operations[-1]
    for role in (role for role, spec in operation.specs.items() if spec.wants_latest):
        for roll in (each for each in operation.forward_rolls(role) if "release" in each.fields):
            if "minor" in roll.fields:
                continue
            before, after = roll.before["release"], roll.after["release"]
            assert _asks_for_a_patch(deploy, role) or len(deploy.operations) > 1, f"LATEST: {role} was patched unasked"
            assert after == operation.published[roll.after["minor"]], f"LATEST: {after} is not the recommended release"
            assert _numbers(after) > _numbers(before), f"LATEST: {role} went down from {before} to {after}"


def latest_is_reached(deploy, role, live):
    """For a deploy that succeeded."""
    first, last = deploy.operations[0], deploy.operations[-1]
    if first.specs[role] == last.specs[role] and last.specs[role].wants_latest and _asks_for_a_patch(deploy, role):
        recommended = first.published[live["minor"]]
        assert _numbers(live["release"]) >= _numbers(recommended), f"LATEST: {role} lacks {recommended}"


def alarms_stop_rolls(operation):
    for role in (role for role, spec in operation.specs.items() if spec.has_alarm):
        bake = operation.specs[role].bake_minutes * 60
        for roll in (each.update for each in operation.gated_rolls(role)):
            assert roll.started < operation.alarm_fired + _MOMENT, f"Alarms: {role} began a roll while one fired"
            if operation.alarm_fired < roll.ends + bake and not roll.error:
                assert not operation.succeeded, f"Alarms: one fired before {role} was baked, and the deploy passed"


def each_roll_is_baked(operation):
    for role, spec in operation.specs.items():
        rolls = [each.update for each in operation.gated_rolls(role)]
        ends = [each.at for each in operation.link_events(role)] if operation.succeeded else []
        for roll in (each for each in rolls if not each.error):
            later = [each.started for each in rolls if each.started > roll.started] or ends[-1:]
            assert all(at >= roll.ends + spec.bake_minutes * 60 for at in later), f"BakeMinutes: {role} was not baked"


def keep_starts_no_roll(deploy):
    last = deploy.operations[-1]
    for role, good in deploy.good.items():
        if all(each.specs[role].keeps_nodes and not each.specs[role].if_healthy for each in deploy.operations):
            backward = [
                each for each in last.rolls_of(good.reference(role)) if each.update.started >= last.rollback_began
            ]
            assert backward == [], f"KEEP: the rollback rolled {role}"


def _asks_for_a_patch(deploy, role):
    spec, good = deploy.operations[-1].specs[role], deploy.good.get(role)
    if good is None or not good.wants_latest or good.name(role) != spec.name(role):
        return True
    return good.minor != spec.minor or good.triggers != spec.triggers


def _numbers(release):
    return [int(each) for each in re.findall(r"\d+", release)]
