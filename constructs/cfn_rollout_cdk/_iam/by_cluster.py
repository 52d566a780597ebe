"""The rights for drains and for asking agents, in policies apart from the constructs' own.

A rollback reverts a construct's own policy before it gives nodes back. And a removed construct's Delete comes in
cleanup, when a policy that it shared with another cluster would have lost its own.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aws_cdk import CfnResource, Stack
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.agent import names
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._iam.role_policies import RolePolicies
from cfn_rollout_cdk._synth import Resolve

_DRAIN_ID, _AGENT_ID = "CfnRolloutDrainPolicy", "CfnRolloutAgentPolicy"


class Use(NamedTuple):
    # Of one chain, its first link first.
    resources: Sequence[CfnResource]
    cluster: str


Uses = Sequence[Use]


class _Cluster(NamedTuple):
    resolved_name: str
    # The condition of a link whose cluster may be conditional too.
    condition_id: str | None


def grant_drains(policies: RolePolicies, stack: Stack, drains: Uses) -> None:
    """One policy for a stack with one cluster. With more, each has another, since one may wait for another's roll."""
    by_cluster = _by_cluster(stack, drains)
    shared = [*permissions.for_counting_nodes(), *permissions.for_finding_removed_groups(stack.stack_id)]
    for cluster, own in by_cluster.items():
        statements = _for_draining(stack, own)
        if len(by_cluster) == 1 and not cluster.condition_id:
            policies.grant_for_cleanup(_users(own), _DRAIN_ID, _with(shared, statements))
            return
        _grant(policies, _DRAIN_ID, cluster, own, statements)
    policies.grant_for_cleanup(_users(drains), _DRAIN_ID, lambda _: shared)


def grant_agents(policies: RolePolicies, stack: Stack, watches: Uses) -> None:
    for cluster, own in _by_cluster(stack, watches).items():
        _grant(policies, _AGENT_ID, cluster, own, _for_watching(stack, own))


def for_agent(scope: Construct, cluster: str, resolved: object, aliases: Sequence[str]) -> list[permissions.Statement]:
    """`cluster` may be a token, or * for any."""
    start = documents.arn(scope, "lambda", "function:")
    is_known = isinstance(resolved, str) and "{{resolve:" not in resolved
    function = names.function_name(str(resolved)) if is_known else names.FUNCTION_PREFIX + cluster
    by_name = permissions.for_asking_agents([f"{start}{function}:{alias}" for alias in aliases])
    return by_name if is_known else [*by_name, *permissions.for_asking_agents_by_tag(start, cluster, aliases)]


def _by_cluster(stack: Stack, uses: Uses) -> dict[_Cluster, list[Use]]:
    found: dict[_Cluster, list[Use]] = defaultdict(list)
    for use, name in zip(uses, stack.resolve([each.cluster for each in uses]), strict=True):
        condition = None if isinstance(name, str) else use.resources[0].cfn_options.condition
        found[_Cluster(json.dumps(name), stack.resolve(condition.logical_id) if condition else None)].append(use)
    return found


def _grant(policies: RolePolicies, prefix: str, cluster: _Cluster, uses: Uses, statements: documents.Document) -> None:
    suffix = hashlib.sha256(f"{cluster.resolved_name} {cluster.condition_id}".encode()).hexdigest()[:8]
    policy = policies.grant_for_cleanup(_users(uses), prefix + suffix, statements)
    if cluster.condition_id:
        documents.l1(policy).cfn_options.condition = uses[0].resources[0].cfn_options.condition


def _users(uses: Uses) -> list[CfnResource]:
    return [resource for each in uses for resource in each.resources]


def _distinct(uses: Uses, resolve: Resolve) -> list[str]:
    """Clusters of different stacks may look alike until CDK has made imports of them."""
    given = [each.cluster for each in uses]
    return list(dict(zip(map(json.dumps, resolve(given)), given, strict=True)).values())


def _for_draining(stack: Stack, drains: Uses) -> documents.Document:
    def statements(resolve: Resolve) -> list[permissions.Statement]:
        clusters = _distinct(drains, resolve)
        return permissions.for_draining(
            [documents.arn(stack, "eks", f"cluster/{each}") for each in clusters],
            [documents.arn(stack, "eks", f"nodegroup/{each}/*") for each in clusters],
        )

    return statements


def _for_watching(stack: Stack, watches: Uses) -> documents.Document:
    return lambda resolve: [
        statement
        for each in _distinct(watches, resolve)
        for statement in (
            *permissions.for_reading_clusters(documents.arn(stack, "eks", f"cluster/{each}")),
            *for_agent(stack, each, resolve(each), (names.READ, names.EVICT)),
        )
    ]


def _with(shared: list[permissions.Statement], more: documents.Document) -> documents.Document:
    return lambda resolve: [*shared, *more(resolve)]
