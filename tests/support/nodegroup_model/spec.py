"""What a template says of one node group, and what can go wrong in a deploy."""

from dataclasses import dataclass

from support import templates

# Links this short keep the polls few. A quick roll fits into one, and a slow roll into two.
TIMEOUT = 300
QUICK, SLOW = 20, 400
# A link keeps some of its timeout for the answer.
LEAST_WAIT = 220
# The launch template of a group from outside the stack has one version for each, in this order.
KEYS = ("a", "b", "c", "hotfix")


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

    @property
    def asked(self):
        release = self.patch and f"{self.minor}.9-{self.patch}"
        return {"key": self.key, "minor": self.minor, "release": release, "tier": self.tier}

    def name(self, role):
        return f"{role}-{self.replacement}-{self.renaming}"

    def reference(self, role):
        return f"prod/{self.name(role)}"

    def last_link(self, role):
        return f"{role}Roll{self.links if self.links > 1 else ''}"

    def resources(self, role, *, has_typo=False):
        """Each logical id begins with the role."""
        group = f"Nodes{self.renaming}"
        labels = {"tier": self.tier}
        if self.is_native:
            native = {"NodegroupName": self.name(role), "Labels": labels}
            template = templates.own_group(
                self.key, count=self.links, logical_id=group, version=self.minor, timeout=TIMEOUT, **native
            )
        else:
            template = templates.update(
                self.links,
                NodegroupName=self.reference(role),
                LaunchTemplate={"Name": role, "Version": KEYS.index(self.key) + 1},
                Version=self.minor,
                Labels=labels,
                ServiceTimeout=TIMEOUT,
            )
        optional = {"ReleaseVersion": self.asked["release"], "Triggers": self.triggers, "Typo": has_typo and "1"}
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
