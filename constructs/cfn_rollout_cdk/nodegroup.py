"""NodegroupUpdate: takes over the rolls of a group that the app declares."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

from aws_cdk import Duration, IResolvable
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.intrinsics import NO_VALUE
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.resource_types import NODEGROUP
from cfn_rollout_cdk._chain import settings
from cfn_rollout_cdk._chain.adopted_group import AdoptedGroup
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import (
    Resolve,
    Resolved,
    capitalised,
    is_known,
    l1_of,
    refuse_invalid,
    require_same_stack,
    validate,
)
from cfn_rollout_cdk.chain import Chain
from cfn_rollout_cdk.enums import OnReplacement, OnRollback, RollStrategy
from cfn_rollout_cdk.provider import IRolloutProvider, RolloutProvider

if TYPE_CHECKING:
    from aws_cdk import aws_eks, aws_eks_v2


class _Default(Enum):
    THE_GROUPS = "the group's"


class NodegroupUpdate(Chain):
    """Lets one deploy change a node group's launch template, version, labels, sizes and tags together.

    The group keeps its logical id, labels, taints, sizes and tags. Its version fields are rolled from here.

    :param nodegroup: A Nodegroup of aws_eks or aws_eks_v2, or a CfnNodegroup, in this stack.
    :param version: The Kubernetes minor. Default: the group's, or left alone.
    :param release_version: Overrides the group's. None unpins it, so that a new minor gets its newest release.
        LATEST patches to the recommended release, again whenever version or triggers changes.
    :param force: Ignore pod disruption budgets. Off by default, whatever the group's force_update says.
    :param timeout: For all rolls of a deploy together, up to 36 hours. Default: what the group needs at its
        largest size, which is 4, 12, 24 or 36 hours. A size that is a token counts as 50 nodes.
    :param triggers: Any value. A change makes the next deploy look at the live group again.
    :param alarms: CloudWatch alarms, their names or their ARNs. One that fires refuses a roll, or fails it.
    :param bake: Wait this long after each roll, within timeout. Rounded up to whole minutes.
    :param watch_pods: Refuse a roll that a budget would block, fail one whose pods do not come back, and drain by
        evicting. The cluster needs an agent: a ClusterAgent, or `cfn-rollout connect`.
    :param drain_retries: Up to 10 more tries of a roll whose drain was blocked.
    :param on_rollback: RESTORE, the default; KEEP to leave the nodes as they are; or KEEP_IF_HEALTHY.
    :param on_replacement: DRAIN empties a replaced group a batch at a time, and DELETE all at once.
        Default: DRAIN, which gives way to DELETE with a warning wherever it could do worse.
    :param replaces: The name of a group in the same cluster to take over from. It implies DRAIN.
    :param provider: Default: the stack's.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        nodegroup: "aws_eks.INodegroup | aws_eks_v2.INodegroup | aws_eks.CfnNodegroup | aws_eks_v2.CfnNodegroup",
        version: str | None = None,
        release_version: str | _Default | None = _Default.THE_GROUPS,
        force: bool | IResolvable = False,
        timeout: Duration | None = None,
        roll_strategy: RollStrategy | None = None,
        allow_downgrade: bool | IResolvable | None = None,
        triggers: object = None,
        alarms: Sequence[settings.Alarm] | None = None,
        bake: Duration | None = None,
        watch_pods: bool | IResolvable | None = None,
        drain_retries: int | float | None = None,
        on_rollback: OnRollback | str | None = None,
        on_replacement: OnReplacement | str | None = None,
        replaces: str | None = None,
        provider: IRolloutProvider | None = None,
    ) -> None:
        super().__init__(scope, id)
        roll = settings.link_properties(self, locals())
        group = l1_of(nodegroup, NODEGROUP, "nodegroup")
        require_same_stack(self, group, "nodegroup")
        if is_known(version):
            refuse_invalid(self, properties.parse, {"NodegroupName": "any/group", "Version": version})
        provider = provider or RolloutProvider.of(self)
        adopted = AdoptedGroup(group)
        cluster = adopted.cluster_name
        overrides: dict[str, str | None] = {"version": version} if version else {}
        overrides |= {} if isinstance(release_version, _Default) else {"releaseVersion": release_version}

        def wanted(resolve: Resolve) -> Mapping[str, Any]:
            return Resolved({**adopted.unresolved(), **overrides}, resolve)

        def release() -> object:
            return {**adopted.unresolved(), **overrides}.get("releaseVersion")

        def statements(resolve: Resolve, breadth: documents.Breadth) -> list[permissions.Statement]:
            declared = wanted(resolve)
            # By its name if it has one, so that the grant need not wait for the group.
            name = declared.get("nodegroupName")
            return self._statements(
                cluster,
                f"{cluster}/{name}" if isinstance(name, str) else group.ref,
                breadth,
                has_template="launchTemplate" in declared,
                node_role=declared["nodeRole"],
            )

        asked = {name: NO_VALUE if value is None else value for name, value in capitalised(overrides).items()}
        self._add_links({**asked, **roll}, timeout, provider, statements, cluster, release, adopted=adopted)
        validate(self, lambda: _release_errors(wanted(group.stack.resolve)))


def _release_errors(wanted: Mapping[str, Any]) -> list[str]:
    version, release = wanted.get("version"), wanted.get("releaseVersion")
    # Without a type the group may have a custom AMI, where neither value counts.
    ami_type = wanted.get("amiType", "" if "launchTemplate" in wanted else "AL2023")
    if not (isinstance(version, str) and isinstance(release, str) and isinstance(ami_type, str)):
        return []
    minor = versions.minor_of_release(versions.read_release(release), ami_type)
    if minor is None or f"{version.lstrip('vV')}.".startswith(f"{minor}."):
        return []
    return [
        f"The release {release} is for Kubernetes {minor}, but version is {version}. "
        "Give NodegroupUpdate a matching release_version, or release_version=None for the newest."
    ]
