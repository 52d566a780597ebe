"""Guarantee 11, from what can be seen: which releases ran on a canary under a full, quiet watch, and who got them."""

from support.nodegroup_model.spec import ALARM

# From the end of a bake to its link's answer, less a moment for the clocks.
_MOMENT = 2


class Gates:
    """Remembers across deploys, and across stacks that are made anew."""

    def __init__(self):
        # By canary.
        self._passed = {}

    def check(self, deploy, releases):
        """`releases` gives the release that a group ran at a moment, or None if it did not exist."""
        operation = deploy.operations[-1]
        for role, spec in operation.specs.items():
            if spec.canary and operation.specs[spec.canary].has_checks:
                self._note_passes(deploy, spec.canary, releases)
                for roll in (each for each in operation.forward_rolls(role) if "release" in each.fields):
                    release, passed = roll.after["release"], self._passed[spec.canary]
                    is_proven = passed.get(release, float("inf")) <= roll.update.started
                    assert is_proven, f"guarantee 11: {role} took {release} before its canary had a full, quiet bake"
        if len(deploy.operations) == 1 and deploy.good:
            _holds_up_nothing(deploy)

    def _note_passes(self, deploy, role, releases):
        operation = deploy.operations[-1]
        spec = operation.specs[role]
        reference, events = spec.reference(role), operation.link_events(role)
        passed = self._passed.setdefault(role, {})
        is_born_with_stack = spec.is_native and not deploy.good
        if events and (is_born_with_stack or not passed):
            # A gate starts from what its group runs.
            passed.setdefault(releases(reference, events[0].at), 0)
        for end in (
            each.at for each in events if each.status.endswith("_COMPLETE") and each.at < operation.rollback_began
        ):
            start = end - spec.bake_minutes * 60 + _MOMENT if spec.bake_minutes else end
            is_quiet = not (spec.has_alarm and operation.alarm_fired < min(start, end - 60))
            if start >= events[0].at and is_quiet and releases(reference, start) == releases(reference, end):
                passed.setdefault(releases(reference, end), end)


def _holds_up_nothing(deploy):
    """A deploy that asks for no versions neither rolls nor meets an alarm."""
    (operation,) = deploy.operations
    asked = [role for role, spec in operation.specs.items() if spec.versions != deploy.good[role].versions]
    for role, spec in operation.specs.items():
        # The rollback of a launch template adds a version to it, and a follower may have to catch up with its canary.
        if role in asked or spec.canary in asked or spec.is_native or spec.canary:
            continue
        assert operation.forward_rolls(role) == [], f"guarantee 11: {role} rolled, unasked"
        held_up = [each for each in operation.reasons if each.startswith(role) and ALARM in each]
        assert held_up == [], f"guarantee 11: a deploy that asks nothing of {role} was held up"
