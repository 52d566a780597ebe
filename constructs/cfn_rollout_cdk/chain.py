"""What both node group constructs share: a chain, its attributes and its rights."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from aws_cdk import Duration, Stack, Token, Validations
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.chain.layout import link_timeouts
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.settings import MOST_HOURS
from cfn_rollout.templates.expressions import literal
from cfn_rollout_cdk._chain import exports, settings
from cfn_rollout_cdk._chain.adopted_group import AdoptedGroup
from cfn_rollout_cdk._chain.expander import Expander
from cfn_rollout_cdk._chain.resources import SHORTEST_LINK, ChainResources
from cfn_rollout_cdk._chain.template_checks import RollChecks
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, is_known
from cfn_rollout_cdk.provider import IRolloutProvider

# The tokens of chains' release_version attributes. Each gives a group's live release, so never LATEST.
_LIVE_RELEASES: set[str] = set()


class Chain(Construct):
    """Depending on it means waiting for its last link. The attributes are that link's."""

    @property
    def version(self) -> str:
        """The Kubernetes minor."""
        return self._read("Version")

    @property
    def release_version(self) -> str:
        """The AMI release. Give it to another group's construct to promote it."""
        return self._read("ReleaseVersion")

    @property
    def launch_template_version(self) -> str:
        return self._read("LaunchTemplateVersion")

    @property
    def warnings(self) -> str:
        return self._attributes["Warnings"]

    def _read(self, name: str) -> str:
        """The expander sees neither the stack's other resources nor other stacks, so it is told of a reader."""
        self._resources.is_read = True
        return self._attributes[name]

    def _add_links(
        self,
        properties: Mapping[str, Any],
        timeout: Duration | None,
        provider: IRolloutProvider,
        statements: documents.Statements,
        cluster: str,
        release: Callable[[], object],
        *,
        adopted: AdoptedGroup | None = None,
        may_drain: bool = True,
    ) -> None:
        """`properties` are the first link's, less what that takes from an adopted group. `release` is unresolved."""
        hours = None if timeout is None else self._hours(timeout, properties.get("BakeMinutes"))

        def reads(resolve: Resolve) -> list[permissions.Statement]:
            partition, region, _ = documents.place_of(provider)
            return [
                *permissions.for_counting_nodes(),
                *(permissions.for_watching_alarms() if "Alarms" in properties else []),
                *(
                    permissions.for_recommended_releases(partition, region)
                    if _may_be_latest(release(), resolve)
                    else []
                ),
            ]

        resources = self._resources = ChainResources(self, properties, hours, provider, statements, reads, adopted)
        resources.drained_cluster = cluster if may_drain else None
        resources.watched_cluster = cluster if properties.get("WatchPods", False) is not False else None
        Expander.of(Stack.of(self)).add(resources)
        if settings.may_read_alarms_in_rollback(properties):
            provider._let_rollback_read_alarms(resources.first)
        self._attributes = {name: Token.as_string(resources.last.get_att(name)) for name in exports.ATTRIBUTES}
        exports.keep_both_names(self, resources.first, resources.last)
        _LIVE_RELEASES.add(self._attributes["ReleaseVersion"])
        Validations.of(self).add_plugins(RollChecks(self, resources.first))

    def _hours(self, timeout: Duration, bake_minutes: Any) -> float:
        if timeout.is_unresolved():
            raise ValueError(
                f"{self.node.path}: timeout is a token, but it decides the number of links. Give a fixed one."
            )
        seconds = math.ceil(timeout.to_seconds(integral=False))
        if not SHORTEST_LINK <= seconds <= MOST_HOURS * 3600:
            given = timeout.to_human_string()
            raise ValueError(f"{self.node.path}: timeout is {given}. Give one from 1 minute to {MOST_HOURS} hours.")
        hours = seconds / 3600
        if is_known(bake_minutes) and (cause := timing.bake_overrun(bake_minutes, link_timeouts(hours, SHORTEST_LINK))):
            raise ValueError(f"{self.node.path}: {cause} Raise timeout, or shorten bake.")
        return hours

    def _statements(
        self,
        cluster: str,
        group: str,
        breadth: documents.Breadth,
        *,
        has_template: bool,
        node_role: object,
    ) -> list[permissions.Statement]:
        """`group` is cluster/name."""
        clusters = documents.arn(self, "eks", f"cluster/{cluster}")
        groups = documents.arn(self, "eks", f"nodegroup/{cluster if breadth.groups else group}/*")
        return [
            *permissions.for_updating_nodegroups(clusters, groups),
            *permissions.for_watching_nodegroups(clusters, groups),
            # Also without a gate: the rollback of the deploy that adds one has this policy.
            *permissions.for_recording(groups),
            *(permissions.for_launch_templates() if has_template else []),
            *(permissions.for_passing_roles(node_role, to_eks=True) if has_template and node_role else []),
        ]


def _may_be_latest(release: object, resolve: Resolve) -> bool:
    if release is None or (isinstance(release, str) and release in _LIVE_RELEASES):
        return False
    resolved = resolve(release)
    text = "" if resolved is None else literal(resolved)
    return text is None or versions.read_release(text) == versions.LATEST_RELEASE
