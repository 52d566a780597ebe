"""The rights for drains, in policies apart from the constructs' own.

A rollback reverts a construct's own policy before it gives nodes back. And a removed construct's Delete comes in
cleanup, when a policy that it shared with another cluster would have lost its own.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aws_cdk import CfnResource, Stack

from cfn_rollout.deploy import permissions
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._iam.role_policies import RolePolicies
from cfn_rollout_cdk._synth import Resolve

_ID = "CfnRolloutDrainPolicy"


class Drain(NamedTuple):
    first_link: CfnResource
    cluster: str


def grant(policies: RolePolicies, stack: Stack, drains: Sequence[Drain]) -> None:
    """One policy for a stack with one cluster. With more, each has another, since one may wait for another's roll."""
    # By the cluster's resolved name, and the condition of a link whose cluster may be conditional too.
    by_cluster: dict[tuple[str, str | None], list[Drain]] = defaultdict(list)
    for drain, name in zip(drains, stack.resolve([each.cluster for each in drains]), strict=True):
        condition = None if isinstance(name, str) else drain.first_link.cfn_options.condition
        by_cluster[json.dumps(name), stack.resolve(condition.logical_id) if condition else None].append(drain)
    shared = [*permissions.for_counting_nodes(), *permissions.for_finding_removed_groups(stack.stack_id)]
    for (name, condition_id), own in by_cluster.items():
        statements = _for_clusters(stack, own)
        if len(by_cluster) == 1 and not condition_id:
            policies.grant_for_cleanup([each.first_link for each in own], _ID, _with(shared, statements))
            return
        suffix = hashlib.sha256(f"{name} {condition_id}".encode()).hexdigest()[:8]
        policy = policies.grant_for_cleanup([each.first_link for each in own], _ID + suffix, statements)
        if condition_id:
            documents.l1(policy).cfn_options.condition = own[0].first_link.cfn_options.condition
    policies.grant_for_cleanup([each.first_link for each in drains], _ID, lambda _: shared)


def _for_clusters(stack: Stack, drains: Sequence[Drain]) -> documents.Document:
    """Clusters of different stacks may look alike until CDK has made imports of them."""

    def statements(resolve: Resolve) -> list[permissions.Statement]:
        given = [each.cluster for each in drains]
        names = dict(zip(map(json.dumps, resolve(given)), given, strict=True)).values()
        clusters = [documents.arn(stack, "eks", f"cluster/{each}") for each in names]
        return permissions.for_draining(
            clusters, [documents.arn(stack, "eks", f"nodegroup/{each}/*") for each in names]
        )

    return statements


def _with(shared: list[permissions.Statement], more: documents.Document) -> documents.Document:
    return lambda resolve: [*shared, *more(resolve)]
