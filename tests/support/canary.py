"""The manual's canary and its two followers, on release A, with release B published."""

import copy

from cfn_rollout.runtime.nodegroup.update.gate.record import TAG
from cfn_rollout.templates.reading import read_template
from support.templates import RECOMMENDED, ROOT

A, B, C = "1.33.9-20261201", "1.33.9-20270101", "1.33.9-20270201"
ALARM, BAKE = "shop-errors", 180
_EXAMPLE = read_template(ROOT / "docs/examples/canary.yaml")


def fleet(patch="December", *, canary=None, web=None, followers=None, **settings):
    """`settings` and `followers` go into the metadata, and `canary` and `web` into those groups' properties."""
    template = copy.deepcopy(dict(_EXAMPLE))
    resources = template["Resources"]
    # Short chains keep these tests fast.
    for name, hours in (("Canary", 2), ("Web", 1), ("Workers", 1)):
        resources[name]["Metadata"]["CfnRollout"]["Hours"] = hours
    metadata = resources["Canary"]["Metadata"]["CfnRollout"]
    metadata |= {"Triggers": patch, "BakeMinutes": BAKE // 60, **settings}
    resources["Canary"]["Metadata"]["CfnRollout"] = {key: value for key, value in metadata.items() if value is not None}
    for name in ("Web", "Workers"):
        resources[name]["Metadata"]["CfnRollout"] |= followers or {}
    resources["Canary"]["Properties"] |= canary or {}
    resources["Web"]["Properties"] |= web or {}
    return template


class Fleet:
    def __init__(self, aws, first=None):
        self._aws = aws
        aws.eks.roll_seconds = lambda _: 30
        self.publish(A)
        aws.ok(first or fleet())
        self.publish(B)

    def publish(self, release):
        self._aws.parameters.values[RECOMMENDED.format(release[:4])] = release
        self._aws.eks.default_release = lambda minor, _: release if release.startswith(minor) else f"{minor}.9-20270101"

    def release(self, name):
        return self._aws.eks.group(f"prod/{name}").values["releaseVersion"]

    @property
    def releases(self):
        return [self.release(name) for name in ("canary", "web", "workers")]

    @property
    def rolls(self):
        return [(roll.group.partition("/")[2], roll.params["ReleaseVersion"]) for roll in self._aws.eks.rolls]

    @property
    def tags(self):
        return self._aws.eks.group("prod/canary").values.get("tags", {})

    @property
    def record(self):
        return self.tags[TAG]

    def alarm_after_next_roll(self, seconds=20):
        """It then fires until `quiet`."""
        aws, rolls = self._aws, self._aws.rolls
        aws.cloudwatch.all_fire = lambda: aws.rolls > rolls and aws.clock.now() > aws.eks.rolls[rolls].ends + seconds

    def quiet(self):
        self._aws.cloudwatch.all_fire = lambda: False

    def patch_by_hand(self, release):
        names = {"clusterName": "prod", "nodegroupName": "canary"}
        self._aws.eks.update_nodegroup_version({**names, "version": release[:4], "releaseVersion": release})

    def without_gate(self, template):
        """Deploys, and insists that no alarm is read, nothing is waited for and nothing rolls."""
        aws = self._aws
        began, reads, rolls = aws.clock.now(), len(aws.calls("DescribeAlarms")), aws.rolls
        aws.ok(template)
        assert (len(aws.calls("DescribeAlarms")), aws.rolls) == (reads, rolls)
        assert aws.clock.now() - began < BAKE
