"""The guards and links that both node group constructs are made of."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

from aws_cdk import CfnResource, Duration, Token, Validations
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.chain import layout, timing
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.settings import MOST_HOURS
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout.templates.expressions import literal
from cfn_rollout_cdk._chain import exports, settings
from cfn_rollout_cdk._chain.baseline import Baseline
from cfn_rollout_cdk._chain.guards import Guards
from cfn_rollout_cdk._chain.template_checks import RollChecks
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, is_known
from cfn_rollout_cdk.provider import IRolloutProvider

# The tokens of chains' release_version attributes. Each gives a group's live release, so never LATEST.
_LIVE_RELEASES: set[str] = set()


class RollStrategy(Enum):
    #: The launch template first, then the Kubernetes version: a broken template fails while all can be undone.
    SEQUENCED = "SEQUENCED"
    #: Both in one roll, for half the time.
    SINGLE_ROLL = "SINGLE_ROLL"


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
        baseline: Baseline | None = None,
    ) -> None:
        """`baseline` is that of a group which the stack declares."""
        shape = layout.of_construct(self._seconds(timeout))
        minutes = properties.get("BakeMinutes")
        if is_known(minutes) and (cause := timing.bake_overrun(properties["BakeMinutes"], shape.timeouts.values())):
            raise ValueError(f"{self.node.path}: {cause} Raise timeout, or shorten bake.")
        group = baseline.group if baseline else None
        guards = Guards(self, shape.guards, properties, baseline)
        first_link = {**properties, "Triggers": guards.link_triggers()}
        condition = group.cfn_options.condition if group else None
        links: list[CfnResource] = []
        for id in shape.links:
            own = {"Continues": links[-1].get_att("Continuation")} if links else first_link
            link = CfnResource(self, id, type=NODEGROUP_UPDATE, properties={**own, **shape.deadline_of(id)})
            if condition:
                link.cfn_options.condition = condition
            links.append(link)
        provider._serve(links, self, statements)
        if settings.may_drain(properties):
            provider._let_drain(links[0], cluster)
        if baseline:
            # The links' policy names the group, and so comes too late for the guards.
            baseline.precede(guards.resources)
        else:
            provider._serve(guards.resources, self, statements)
        self.version, self.release_version, self.launch_template_version, self.warnings = (
            Token.as_string(links[-1].get_att(name)) for name in exports.ATTRIBUTES
        )
        exports.keep_both_names(self, links)
        _LIVE_RELEASES.add(self.release_version)
        Validations.of(self).add_plugins(RollChecks(self, links[0]))

    def _seconds(self, timeout: Duration | None) -> int:
        if timeout is not None and timeout.is_unresolved():
            raise ValueError(
                f"{self.node.path}: timeout is a token, but it decides the number of links. Give a fixed one."
            )
        seconds = timing.DEFAULT_HOURS * 3600 if timeout is None else math.ceil(timeout.to_seconds(integral=False))
        if not layout.SHORTEST_CONSTRUCT_LINK <= seconds <= MOST_HOURS * 3600:
            given = timeout and timeout.to_human_string()
            raise ValueError(f"{self.node.path}: timeout is {given}. Give one from 1 minute to {MOST_HOURS} hours.")
        return seconds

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
