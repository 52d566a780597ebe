"""ExistingNodegroupUpdate: updates a group that the app does not declare."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aws_cdk import Duration, IResolvable
from aws_cdk import aws_iam as iam
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.nodegroup import group
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout_cdk._chain import settings
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, is_known, refuse_invalid
from cfn_rollout_cdk.chain import Chain
from cfn_rollout_cdk.enums import OnReplacement, OnRollback, RollStrategy
from cfn_rollout_cdk.provider import IRolloutProvider, RolloutProvider

if TYPE_CHECKING:
    from aws_cdk import aws_eks, aws_eks_v2

Number = int | float


class ExistingNodegroupUpdate(Chain):
    """Brings a group from elsewhere to the given values. What is left out is left alone.

    :param nodegroup_name: The name, cluster/name or the ARN.
    :param cluster_name: Needed unless nodegroup_name is a plain string that holds it.
    :param node_role: The group's role. EKS may check that it can be passed, when a group with a launch template rolls.
    :param timeout: Default: what max_size nodes need, or 50 nodes if that is left out.
    :param desired_size: Sent only when it changes, since the size belongs to the autoscaler.

    The other parameters are those of NodegroupUpdate and of CDK's Nodegroup.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        nodegroup_name: str,
        cluster_name: str | None = None,
        version: str | None = None,
        release_version: str | None = None,
        launch_template_spec: "aws_eks.LaunchTemplateSpec | aws_eks_v2.LaunchTemplateSpec | None" = None,
        node_role: iam.IRole | None = None,
        labels: Mapping[str, str] | None = None,
        taints: "Sequence[aws_eks.TaintSpec | aws_eks_v2.TaintSpec] | None" = None,
        min_size: Number | None = None,
        max_size: Number | None = None,
        desired_size: Number | None = None,
        max_unavailable: Number | None = None,
        max_unavailable_percentage: Number | None = None,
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
        within, name = group.split_reference(nodegroup_name) if is_known(nodegroup_name) else (None, None)
        cluster = within or (
            group.cluster_name(cluster_name) if cluster_name and is_known(cluster_name) else cluster_name
        )
        template = launch_template_spec
        values = {
            "ClusterName": cluster_name,
            "NodegroupName": nodegroup_name,
            "Version": version,
            "ReleaseVersion": release_version,
            "LaunchTemplate": template and _given(Id=template.id, Version=template.version),
            "Labels": None if labels is None else dict(labels),
            "Taints": None if taints is None else [_taint(taint) for taint in taints],
            "ScalingConfig": _given(MinSize=min_size, MaxSize=max_size, DesiredSize=desired_size),
            "UpdateConfig": _given(MaxUnavailable=max_unavailable, MaxUnavailablePercentage=max_unavailable_percentage),
        }
        known = {key: _without_tokens(value) for key, value in values.items()}
        names = {
            "NodegroupName": known["NodegroupName"] or "any",
            "ClusterName": known["ClusterName"] or (cluster and (within or "any")),
        }
        refuse_invalid(self, properties.parse, {**known, **names})
        assert cluster is not None

        def statements(resolve: Resolve, breadth: documents.Breadth) -> list[permissions.Statement]:
            return self._statements(
                cluster,
                f"{cluster}/{name}" if name else cluster,
                breadth,
                # Whether the group has a launch template cannot be known here, and any roll resends it.
                has_template=bool(template or version or release_version),
                node_role=node_role and node_role.role_arn,
            )

        first_link = {**values, **roll}
        # A token may name a group that the stack replaces, and is granted the cluster's groups in any case.
        may_drain = settings.asks_for_drain(roll) or not name
        provider = provider or RolloutProvider.of(self)
        self._add_links(
            first_link, timeout, provider, statements, cluster, lambda: release_version, may_drain=may_drain
        )


def _given(**values: object) -> dict[str, object] | None:
    return {name: value for name, value in values.items() if value is not None} or None


def _taint(taint: "aws_eks.TaintSpec | aws_eks_v2.TaintSpec") -> dict[str, object]:
    return _given(Key=taint.key, Value=taint.value, Effect=taint.effect and taint.effect.name) or {}


def _without_tokens(value: Any) -> Any:
    """The part that can be checked at synth."""
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if is_known(key) and is_known(item)}
    if isinstance(value, list):
        return [item for item in value if _without_tokens(item) == item]
    return value if is_known(value) else None
