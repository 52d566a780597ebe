"""What both node group constructs share: a chain, its attributes and its rights."""

import math
from collections.abc import Mapping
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

    version: str
    release_version: str
    launch_template_version: str
    warnings: str

    def _add_links(
        self,
        properties: Mapping[str, Any],
        timeout: Duration | None,
        provider: IRolloutProvider,
        statements: documents.Statements,
        cluster: str,
        adopted: AdoptedGroup | None = None,
    ) -> None:
        """`properties` are the first link's, less what that takes from an adopted group."""
        hours = None if timeout is None else self._hours(timeout, properties.get("BakeMinutes"))
        resources = ChainResources(self, properties, hours, provider, statements, adopted)
        Expander.of(Stack.of(self)).add(resources)
        if settings.may_drain(properties):
            provider._let_drain(resources.first, cluster)
        self.version, self.release_version, self.launch_template_version, self.warnings = (
            Token.as_string(resources.last.get_att(name)) for name in exports.ATTRIBUTES
        )
        exports.keep_both_names(self, resources.first, resources.last)
        _LIVE_RELEASES.add(self.release_version)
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

    def _setting_statements(
        self, resolve: Resolve, release: object, *, has_alarms: bool
    ) -> list[permissions.Statement]:
        """`release` is unresolved."""
        partition, region, _ = documents.place_of(self)
        return [
            *(permissions.for_watching_alarms() if has_alarms else []),
            *(permissions.for_recommended_releases(partition, region) if _may_be_latest(release, resolve) else []),
        ]

    def _statements(
        self,
        cluster: str,
        group: str,
        breadth: documents.Breadth,
        *,
        is_gated: bool,
        has_template: bool,
        node_role: object,
    ) -> list[permissions.Statement]:
        """`group` is cluster/name."""
        clusters = documents.arn(self, "eks", f"cluster/{cluster}")
        groups = documents.arn(self, "eks", f"nodegroup/{cluster if breadth.groups else group}/*")
        return [
            *permissions.for_updating_nodegroups(clusters, groups),
            *permissions.for_watching_nodegroups(clusters, groups),
            *(permissions.for_recording(groups) if is_gated else []),
            *permissions.for_counting_nodes(),
            *(permissions.for_launch_templates() if has_template else []),
            *(permissions.for_passing_roles(node_role, to_eks=True) if has_template and node_role else []),
        ]


def _may_be_latest(release: object, resolve: Resolve) -> bool:
    if release is None or (isinstance(release, str) and release in _LIVE_RELEASES):
        return False
    resolved = resolve(release)
    text = "" if resolved is None else literal(resolved)
    return text is None or versions.read_release(text) == versions.LATEST_RELEASE
