"""What a template says of one node group, and what can go wrong in a deploy."""

from dataclasses import dataclass

from cfn_rollout.runtime.nodegroup.baseline import held_values
from support import templates

# Links this short keep the polls few. A quick roll fits into one, and a slow roll into two.
TIMEOUT = 300
QUICK, SLOW = 20, 400
# A link keeps some of its timeout for the answer.
LEAST_WAIT = 220
# The launch template of a group from outside the stack has one version for each, in this order.
KEYS = ("a", "b", "c", "hotfix")
# The longest that a retry may wait, after a blocked drain.
RETRY_PAUSE = 240
ALARM = "errors"


@dataclass(frozen=True)
class Spec:
    # A native group with a baseline, or else one from outside the stack.
    is_native: bool = False
    # The launch template's KeyName, which tells its versions apart.
    key: str = "a"
    minor: str = "1.32"
    # The date of a pinned release.
    patch: int | None = None
    tier: str = "blue"
    links: int = 1
    guards: int = 0
    triggers: str | None = None
    # A new number gives a native group a new name; the second gives it a new logical id too.
    replacement: int = 0
    renaming: int = 0
    # ReleaseVersion is LATEST, unless `patch` pins it.
    latest: bool = False
    # The role whose last link gives this group its release, and so its minor. Not for a native group.
    canary: str | None = None
    has_alarm: bool = False
    bake_minutes: int = 0
    drain_retries: int = 0
    keeps_nodes: bool = False
    # With `keeps_nodes`: only those of a healthy group.
    if_healthy: bool = False

    @property
    def wants_latest(self):
        return self.latest and not (self.patch or self.canary)

    @property
    def has_checks(self):
        return bool(self.has_alarm or self.bake_minutes)

    @property
    def is_gated(self):
        return self.has_checks or (self.keeps_nodes and self.if_healthy)

    @property
    def asked(self):
        release = self.patch and f"{self.minor}.9-{self.patch}"
        minor, release = (None, None) if self.canary else (self.minor, release)
        return {"key": self.key, "minor": minor, "release": release, "tier": self.tier}

    @property
    def versions(self):
        """What makes a deploy ask for versions, when it changes."""
        return self.key, self.minor, self.patch, self.wants_latest, self.triggers, self.replacement, self.renaming

    def name(self, role):
        return f"{role}-{self.replacement}-{self.renaming}"

    def reference(self, role):
        return f"prod/{self.name(role)}"

    def last_link(self, role):
        return f"{role}Roll{self.links if self.links > 1 else ''}"

    def resources(self, role, specs, *, has_typo=False, reads_ref=False):
        """Each logical id begins with the role. `specs` are the whole stack's.

        With `reads_ref` a native group reads its baseline's Ref, as the manual advises where attributes go stale.
        """
        group = f"Nodes{self.renaming}"
        labels = {"tier": self.tier}
        if self.is_native:
            native = {"NodegroupName": self.name(role), "Labels": labels}
            template = templates.own_group(
                self.key, count=self.links, logical_id=group, version=self.minor, timeout=TIMEOUT, **native
            )
            if reads_ref:
                held = template["Resources"][group]["Properties"]
                held["Version"] = held_values.expression("Baseline", "Version")
                held["LaunchTemplate"]["Version"] = held_values.expression("Baseline", "LaunchTemplateVersion")
        else:
            template = templates.update(
                self.links,
                NodegroupName=self.reference(role),
                LaunchTemplate={"Name": role, "Version": KEYS.index(self.key) + 1},
                Version=self.asked["minor"],
                Labels=labels,
                ServiceTimeout=TIMEOUT,
            )
        promoted = self.canary and {"Fn::GetAtt": [specs[self.canary].last_link(self.canary), "ReleaseVersion"]}
        optional = {
            "ReleaseVersion": promoted or ("LATEST" if self.wants_latest else self.asked["release"]),
            "Triggers": self.triggers,
            "Alarms": self.has_alarm and [ALARM],
            "BakeMinutes": self.bake_minutes,
            "DrainRetries": self.drain_retries,
            "OnRollback": self.keeps_nodes and ("KEEP_IF_HEALTHY" if self.if_healthy else "KEEP"),
            "Typo": has_typo and "1",
        }
        template["Resources"]["Roll"]["Properties"] |= {name: value for name, value in optional.items() if value}
        resources = (templates.guarded(template, self.guards, group=group) if self.guards else template)["Resources"]
        return {role + name: _prefixed(body, role, resources) for name, body in resources.items()}


@dataclass(frozen=True)
class Trouble:
    """Rolls are counted from 1 over all groups, and on into the rollback."""

    typo_in: str | None = None
    fail_at_end: bool = False
    cancel_after: float | None = None
    failing_roll: int | None = None
    # Otherwise the roll fails at its very end, which is late in the chain if the roll is slow.
    roll_fails_early: bool = False
    # How many rolls in a row end in a blocked drain.
    failures_in_a_row: int = 1
    # Seconds into the operation. The alarm then fires until the stack is at rest.
    alarm_after: float | None = None

    @property
    def is_sure_to_pass(self):
        """Whether a roll fails is for EKS's record to tell, since the deploy may make fewer."""
        return not (self.typo_in or self.fail_at_end or self.cancel_after)


def _prefixed(value, prefix, names):
    if isinstance(value, dict):
        return {key: _prefixed(child, prefix, names) for key, child in value.items()}
    if isinstance(value, list):
        return [_prefixed(child, prefix, names) for child in value]
    return prefix + value if isinstance(value, str) and value in names else value
