"""What can be seen from outside of a deploy: the stack's events, and EKS's groups and updates."""

from dataclasses import dataclass, field

from support.nodegroup_model.spec import Spec, Trouble


@dataclass(frozen=True)
class Change:
    """One EKS update, with the group's values before it and those that it was heading for."""

    update: object
    before: dict
    after: dict
    # Whether a failed roll had left nodes on other values than the group's.
    is_mixed: bool = False
    # Whether it only goes back to values that the group ran when a deploy succeeded, or before the first.
    goes_back: bool = False

    @property
    def fields(self):
        return {name for name, value in self.after.items() if value != self.before[name]}


@dataclass(frozen=True)
class Operation:
    """One call to CloudFormation, until the stack is at rest and every roll has ended."""

    # By role. For rollback-stack and continue-update-rollback, those of the attempt before.
    specs: dict[str, Spec]
    trouble: Trouble
    roll_seconds: dict[str, float]
    status: str
    events: list
    changes: list[Change]
    began: float
    # The recommended release of each minor.
    published: dict[str, str]
    # For how long neither DescribeStacks nor the events show a change.
    blind_for: float = 0
    # By role, of the groups that there are when it has ended.
    minors: dict[str, str] = field(default_factory=dict)

    @property
    def alarm_fired(self):
        return float("inf") if self.trouble.alarm_after is None else self.began + self.trouble.alarm_after

    @property
    def succeeded(self):
        return self.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE")

    @property
    def rollback_began(self):
        """As soon as anyone could see that."""
        starts = (
            each.at + self.blind_for
            for each in self.events
            if each.logical_id == "app" and "ROLLBACK_IN_PROGRESS" in each.status
        )
        return next(starts, float("inf"))

    @property
    def failures(self):
        return [each for each in self.events if each.status.endswith("FAILED") and each.logical_id != "app"]

    @property
    def reasons(self):
        return [f"{each.logical_id}: {each.reason}" for each in self.failures]

    def changes_of(self, reference):
        return [each for each in self.changes if each.update.group == reference]

    def rolls_of(self, reference):
        return [each for each in self.changes_of(reference) if each.update.is_roll]

    def forward_rolls(self, role):
        rolls = self.rolls_of(self.specs[role].reference(role))
        return [each for each in rolls if each.update.started < self.rollback_began]

    def gated_rolls(self, role):
        return [each for each in self.forward_rolls(role) if not each.goes_back]

    def failed_for_good(self, change):
        """Whether an update failed with no retry left to it."""
        role = change.update.group.split("/")[1].partition("-")[0]
        tries = [each.update for each in self.forward_rolls(role) if each.after == change.after]
        return bool(change.update.error) and change.update not in tries[: self.specs[role].drain_retries]

    def link_events(self, role):
        return [each for each in self.events if each.logical_id.startswith(f"{role}Roll") and _is_link(each)]


@dataclass
class Deploy:
    """All since the stack's last completed state."""

    # That state's specs, by role. Empty before the stack exists.
    good: dict[str, Spec]
    # The groups' values at that time, by role.
    before: dict[str, dict]
    operations: list[Operation] = field(default_factory=list)

    def is_guarded(self, role):
        """Guards protect from the deploy after the one that creates them."""
        return all(specs[role].guards for specs in (self.good, *(each.specs for each in self.operations)))


def observe(aws, reference, values=None):
    """A group's values under the names of `Spec.asked`."""
    values = values or aws.eks.group(reference).values
    template = values["launchTemplate"]
    data = aws.launch_templates.version(aws.launch_templates.find(template["id"]), template["version"]).data
    labels = values.get("labels", {})
    return {
        "key": data["KeyName"],
        "minor": values["version"],
        "release": values["releaseVersion"],
        "tier": labels.get("tier"),
        "theirs": labels.get("theirs"),
    }


def _is_link(event):
    return event.type == "Custom::NodegroupUpdate" and not event.status.startswith("DELETE")
