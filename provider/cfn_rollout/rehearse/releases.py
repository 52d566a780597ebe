"""Gives `ReleaseVersion: LATEST` something to patch to."""

from cfn_rollout.runtime.nodegroup.aws import ssm
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.services.eks_rules import newest_release


class Publisher:
    """AWS publishes one newer release in a deploy that has LATEST for a group from before, if that group is current."""

    def __init__(self, box: Sandbox) -> None:
        self._box = box
        self._deploy = 0
        self._older_groups: set[str] = set()
        self._published_before = 0

    def begin_deploy(self) -> None:
        self._deploy += 1
        self._older_groups, self._published_before = set(self._box.eks.group_names), self._box.world.newer_releases

    def add_older_group(self, name: str) -> None:
        self._older_groups.add(name)

    def release_before_deploy(self, minor: str, ami_type: str) -> str:
        return newest_release(minor, ami_type, self._published_before)

    def offer_patch(self, name: str) -> None:
        box, live = self._box, self._box.eks.group(name).values
        minor, ami_type = live["version"], live["amiType"]
        parameter = ssm.parameter_name(ami_type, minor)
        if name not in self._older_groups or parameter is None or parameter in box.parameters.values:
            return
        if live["releaseVersion"] == self.release_before_deploy(minor, ami_type):
            box.world.newer_releases = self._published_before + 1
            box.assume(
                f"AWS is taken to publish {newest_release(minor, ami_type, box.world.newer_releases)} for deploy "
                f"{self._deploy}, so that LATEST has a patch. To choose the release: --ssm {parameter}=RELEASE"
            )
