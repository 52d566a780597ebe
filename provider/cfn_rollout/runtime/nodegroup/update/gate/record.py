"""The record of what has passed a group's gate, and its tag. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cfn_rollout.runtime import tags
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group

TAG = "cfn-rollout:verified"
# In place of a gate's digest, for values that have passed none.
NO_GATE = ""


@dataclass(frozen=True)
class GateRecord:
    gate: str
    # The version fields that last passed. All are empty for a group that has passed nothing.
    passed: dict[str, str]
    # Those from before `deploy`. Once that is undone, the two have changed places.
    before: dict[str, str]
    # When the deploy that wrote it began, in milliseconds.
    deploy: int
    is_undone: bool = False
    # With WatchPods, until the deploy has passed: the workloads that were not Ready before it.
    unready: tuple[str, ...] | None = None

    @classmethod
    def starting_from(cls, values: Mapping[str, str], gate: str, deploy: int) -> "GateRecord":
        whole = {name: values.get(name, "") for name in LIVE_ATTRIBUTES}
        return cls(gate, whole, whole, deploy)

    @classmethod
    def on(cls, group: Group) -> "GateRecord | None":
        """None without a tag that this release can read."""
        try:
            fields = tags.read_fields(group.tags[TAG])
            passed, before = (
                dict(zip(LIVE_ATTRIBUTES, fields[name].split("/"), strict=True)) for name in ("passed", "before")
            )
            unready = tuple(filter(None, fields["unready"].split("/"))) if "unready" in fields else None
            return cls(fields["gate"], passed, before, int(fields["deploy"]), fields["undone"] == "1", unready)
        except (KeyError, ValueError):
            return None

    def tag(self) -> dict[str, str]:
        passed, before = ("/".join(each[name] for name in LIVE_ATTRIBUTES) for each in (self.passed, self.before))
        fields = {"gate": self.gate, "deploy": self.deploy, "undone": int(self.is_undone)}
        unready = {} if self.unready is None else {"unready": "/".join(self.unready)}
        return {TAG: tags.write_fields(**fields, passed=passed, before=before, **unready)}

    def opened_by(self, deploy: int) -> "GateRecord":
        """A later try of the same deploy keeps what was there before the first."""
        is_open = self.deploy == deploy and not self.is_undone
        return self if is_open else replace(self, before=self.passed, deploy=deploy, is_undone=False)

    def undone(self, deploy: int) -> "GateRecord":
        """As before that deploy. What it passed is kept aside, for another try of its rollback."""
        if self.deploy != deploy or self.is_undone:
            return self
        return replace(self, passed=self.before, before=self.passed, is_undone=True)

    def last_passed_in(self, deploy: int) -> dict[str, str]:
        return self.before if self.deploy == deploy and self.is_undone else self.passed
