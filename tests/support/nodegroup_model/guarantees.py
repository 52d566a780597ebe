"""The guarantees of architecture.md, by their numbers, as checks on a record. Account.check holds the first."""

from support.nodegroup_model.spec import ALARM, LEAST_WAIT, RETRY_PAUSE

# What Warnings has to mention, if the group lacks a value.
_WORDS = {"key": "launch template", "minor": "Kubernetes", "release": "release", "tier": "Labels.tier"}


def bad_input_changes_nothing(deploy):
    last = deploy.operations[-1]
    if role := last.trouble.typo_in:
        assert not last.succeeded, "guarantee 3: a typo was deployed"
        if len(deploy.operations) == 1:
            assert last.rolls_of(last.specs[role].reference(role)) == [], "guarantee 3: a typo rolled nodes"


def no_roll_is_needless(operation):
    rolls = [each for each in operation.changes if each.update.is_roll]
    assert [each for each in rolls if not (each.fields or each.is_mixed)] == [], "guarantee 4: a roll changed nothing"
    for reference in {each.update.group for each in rolls}:
        backward = [each for each in operation.rolls_of(reference) if each.update.started >= operation.rollback_began]
        assert len(backward) <= 1, "guarantee 4: a rollback made more than one roll"
        # A try that may be retried does not count, so one try too many shows here.
        counted = [each for each in operation.rolls_of(reference) if _is_final(operation, each)]
        reached = [(each.after, each in backward) for each in counted if each.fields]
        assert all(reached.count(each) == 1 for each in reached), "guarantees 4 and 5: a roll was made twice"


def _is_final(operation, change):
    return not change.update.error or operation.failed_for_good(change)


def failed_rolls_are_reported_once(operation):
    assert not any(each.update.request.get("force") for each in operation.changes), "guarantee 5: forced"
    for failed in (each.update for each in operation.changes if operation.failed_for_good(each)):
        assert not operation.succeeded, "guarantee 5: a roll failed, and the deploy did not"
        reports = [each for each in operation.reasons if failed.id in each and failed.error in each]
        assert len(reports) <= 1, "guarantee 5: reported twice"
        # Otherwise something else had ended the deploy.
        if not operation.trouble.cancel_after and all(each.at >= failed.ends + 60 for each in operation.failures):
            assert reports or failed.started >= operation.rollback_began, "guarantee 5: not reported"


def fails_only_for_a_cause(operation):
    if operation.succeeded or not operation.trouble.is_sure_to_pass:
        return
    has_failed_roll = any(map(operation.failed_for_good, operation.changes))
    lacks_time = any(
        _seconds_needed(operation, role) > spec.links * LEAST_WAIT for role, spec in operation.specs.items()
    )
    is_alarmed = any(ALARM in each.reason and each.at >= operation.alarm_fired for each in operation.failures)
    # A dependant can get ahead of its canary, and EKS may refuse to take it back.
    dependants = tuple(role for role, spec in operation.specs.items() if spec.canary)
    is_ahead = any(each.startswith(dependants) and "older than the node group's" in each for each in operation.reasons)
    # A rollback leaves a group on its new minor, where a release of the old one cannot pass its gate.
    above = tuple(
        role for role, spec in operation.specs.items() if spec.is_gated and operation.minors.get(role, "") > spec.minor
    )
    is_above = any(each.startswith(above) and "can pass its gate" in each for each in operation.reasons)
    assert has_failed_roll or lacks_time or is_alarmed or is_ahead or is_above, (
        f"a sound deploy failed: {operation.reasons}"
    )


def _seconds_needed(operation, role):
    spec = operation.specs[role]
    rolls, bake = operation.rolls_of(spec.reference(role)), spec.bake_minutes * 60
    pauses = sum(RETRY_PAUSE for each in rolls if not _is_final(operation, each))
    # One more bake may be owed from a deploy that failed.
    return len(rolls) * (operation.roll_seconds[role] + 60 + bake) + pauses + bake


def success_means_it_is_so(deploy, role, live, warnings):
    """For a deploy that succeeded, in however many attempts."""
    spec, good = deploy.operations[-1].specs[role], deploy.good.get(role)
    is_new = good is None or good.name(role) != spec.name(role)
    if not any(each.link_events(role) for each in deploy.operations):
        assert live == {**deploy.before[role], "tier": live["tier"]}, "guarantee 4: no link was called, yet it changed"
        return
    for name, value in spec.asked.items():
        if value in (None, live[name]):
            continue
        lack = f"guarantee 7: {role} has {name} {live[name]}, not {value}"
        keeps_minor = name in ("minor", "release") and live["minor"] > spec.minor
        assert _WORDS[name] in warnings, f"{lack}, and Warnings is {warnings!r}"
        # A warning does for what has drifted, but not for what this deploy set out to change.
        assert keeps_minor or not (is_new or good.asked[name] != value), f"{lack}, which the deploy asked for"


def rollback_fails_only_for_a_cause(deploy):
    last = deploy.operations[-1]
    began = last.rollback_began
    for event in (each for each in last.failures if each.at > began):
        role = next(role for role in last.specs if event.logical_id.startswith(role))
        updates = [each.update for each in last.changes_of(deploy.good[role].reference(role))]
        if any(each.error and each.started >= began and each.ends <= event.at for each in updates):
            continue
        was_busy = any(each.started < event.at < each.ends + 60 for each in updates)
        assert was_busy, f"guarantee 6: the rollback of an idle group failed: {event.reason}"
        assert not deploy.is_guarded(role), f"guarantee 8: with guards, the rollback failed: {event.reason}"
        # Nothing of ours can make the native resource wait.
        is_native = event.type == "AWS::EKS::Nodegroup"
        assert is_native or last.roll_seconds[role] > LEAST_WAIT, f"guarantee 6: it did not wait: {event.reason}"


def rollback_undoes_only_its_deploy(deploy, role, live, warnings):
    """For a rollback that completed."""
    good, before = deploy.good[role], deploy.before[role]
    changes = [(each, change) for each in deploy.operations for change in each.changes_of(good.reference(role))]
    forward = [change for each, change in changes if change.update.started < each.rollback_began]
    moved = {name for change in forward if not change.update.error for name in change.fields}
    backward = [change for each, change in changes if change.update.started >= each.rollback_began]
    for change in backward:
        assert change.fields <= moved, f"guarantee 8: the deploy changed {moved or 'nothing'}; the rollback {change}"
    if backward and backward[-1].update.error:
        # The manual: after a roll that failed half-way, a rollback tries once, and then warns.
        if any(each.update.error for each in forward) and backward[-1].update.id in warnings:
            return
        answered = max(event.at for each in deploy.operations for event in each.link_events(role))
        assert answered < backward[-1].update.ends + 5, "guarantee 6: the roll back failed, and was not tried again"
        assert warnings, "guarantee 8: the rollback did not wait for its roll, and did not say so"
        return
    if _was_rolled_back_alone_in_vain(deploy, role, [change.update for _, change in changes]):
        return
    assert not any("minor" in each.fields for each in backward), "guarantee 6: the minor went back unasked"
    may_keep_nodes = any(each.specs[role].keeps_nodes for each in deploy.operations)
    for name in moved & {"tier"} if may_keep_nodes else moved - {"minor"}:
        if name == "release" and ("minor" in moved or "release" in warnings):
            continue
        targets = _targets(deploy, role, name) or [live[name]]
        assert live[name] in targets, f"guarantees 6 and 8: {role} has {name} {live[name]}, not one of {targets}"
    assert live["theirs"] == before["theirs"], "guarantee 8: someone else's label changed"


def _was_rolled_back_alone_in_vain(deploy, role, updates):
    """The link warned that its roll back was still running, which then failed. rollback-stack calls it no more."""
    events = [event for each in deploy.operations for event in each.link_events(role)]
    if not (events and updates and updates[-1].error and events[-1].status == "UPDATE_ROLLBACK_COMPLETE"):
        return False
    return updates[-1].started < events[-1].at < updates[-1].ends and updates[-1].id in events[-1].note


def _targets(deploy, role, name):
    """Where a field that the deploy changed may go back to. Empty if nothing names a value."""
    earlier, found = deploy.good[role].asked[name], deploy.before[role][name]
    if name == "tier":
        return [earlier]
    if deploy.is_guarded(role):
        return [found]
    if earlier is None or (name == "release" and deploy.good[role].minor != deploy.before[role]["minor"]):
        return []
    has_snapshot = any(each.specs[role].guards for each in deploy.operations)
    return [earlier, found] if has_snapshot else [earlier]
