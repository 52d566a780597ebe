"""A cluster's agent, from the template that `cfn-rollout connect` deploys."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import Annotations, CfnResource, Stack, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3_assets as assets
from constructs import Construct, IConstruct

from cfn_rollout.deploy import agent, connection, template
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.intrinsics import NO_VALUE
from cfn_rollout.runtime.resource_types import CLUSTERS
from cfn_rollout_cdk import _synth
from cfn_rollout_cdk._chain.expander import Expander
from cfn_rollout_cdk._code import zip_path
from cfn_rollout_cdk._iam import documents

_CLAIM = "CfnRolloutClusterAgent"


class ClusterAgent(Construct):
    """The function through which `watch_pods` sees a cluster. Chains in its stack that watch pods come after it.

    :param cluster: A Cluster of aws_eks or aws_eks_v2, or a CfnCluster, in this stack.
    :param log_retention_days: A number of days that CloudWatch Logs takes.
    :param permissions_boundary: For the agent's role.
    """

    #: Who the agent is to the cluster. A cluster without access entries needs it in aws-auth, in KUBERNETES_GROUP.
    role: iam.IRole
    KUBERNETES_GROUP = names.KUBERNETES_GROUP

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: IConstruct,
        log_retention_days: int = template.LOG_RETENTION,
        permissions_boundary: iam.IManagedPolicy | None = None,
    ) -> None:
        super().__init__(scope, id)
        declared = self._declared(cluster)
        _synth.require_same_stack(self, declared, "cluster")
        if declared.node.try_find_child(_CLAIM):
            raise ValueError(f"{self.node.path}: {declared.node.path} has a ClusterAgent already. Keep one.")
        Construct(declared, _CLAIM)
        settings = Stack.of(self).resolve(_synth.properties_of(declared))
        settings = settings.get("Config", settings)
        network, name = settings.get("resourcesVpcConfig", {}), settings.get("name")
        try:
            in_vpc = connection.needs_vpc(network)
        except connection.Unreachable as error:
            raise ValueError(f"{self.node.path}: an agent could not reach {declared.node.path}. {error}") from None
        has_entry, code = (
            connection.has_access_entries(settings.get("accessConfig", {})),
            assets.Asset(self, "Code", path=zip_path()),
        )
        subnets = network.get("subnetIds")
        self._conditions = {
            "InVpc": in_vpc,
            # Always, so that it can delete its network interfaces after the private endpoint is turned off.
            "HasNetworkRights": True,
            "HasAccessEntry": has_entry,
            "HasBoundary": permissions_boundary is not None,
        }
        self._parameters = {
            "CodeBucket": code.s3_bucket_name,
            "CodeKey": code.s3_object_key,
            "LogRetentionDays": log_retention_days,
            "PermissionsBoundaryArn": permissions_boundary and permissions_boundary.managed_policy_arn,
            "ClusterName": declared.ref,
            "FunctionName": names.function_name(name)
            if isinstance(name, str)
            else names.FUNCTION_PREFIX + declared.ref,
            "Endpoint": declared.get_att("Endpoint"),
            "SubnetIds": subnets[: agent.MOST_SUBNETS] if isinstance(subnets, list) else subnets,
            "SecurityGroupIds": [declared.get_att("ClusterSecurityGroupId")],
        }
        self._bodies, self._resources = agent.build()["Resources"], dict[str, CfnResource]()
        for logical_id, body in self._bodies.items():
            if self._conditions.get(body.get("Condition"), True):
                self._resource(logical_id)
        role = self._resources["Role"]
        documents.acknowledge(role, "IAM5[Resource::*]", "Lambda's calls for network interfaces take no resource.")
        self.role = iam.Role.from_role_arn(self, "Identity", Token.as_string(role.get_att("Arn")), mutable=False)
        if not has_entry:
            Annotations.of(self).add_info(
                f"The cluster takes no access entries. In aws-auth, map this agent's role to {names.KUBERNETES_GROUP}."
            )
        Expander.of(Stack.of(self)).agents.append(self)

    @property
    def manifests(self) -> list[dict[str, Any]]:
        """Its ClusterRole and the binding, for `cluster.add_manifest`."""
        return agent.rbac()

    def _declared(self, cluster: IConstruct) -> CfnResource:
        within = cluster.node.find_all() if isinstance(cluster, Construct) else []
        for each in within:
            if isinstance(each, CfnResource) and _synth.type_of(each) in CLUSTERS:
                return each
        raise ValueError(
            f"{self.node.path}: cluster is not one that this app makes. For any other, run: cfn-rollout connect CLUSTER"
        )

    def _resource(self, logical_id: str) -> CfnResource:
        if logical_id not in self._resources:
            body = self._bodies[logical_id]
            properties = self._filled(body["Properties"])
            self._resources[logical_id] = CfnResource(self, logical_id, type=body["Type"], properties=properties)
        return self._resources[logical_id]

    def _filled(self, value: Any) -> Any:
        """With this stack's values for the template's parameters, conditions and resources. None is no value."""
        match value:
            case {"Fn::If": [condition, if_true, if_false]}:
                return self._filled(if_true if self._conditions[condition] else if_false)
            case {"Ref": name}:
                is_resource = name in self._bodies
                return (
                    None if value == NO_VALUE else self._resource(name).ref if is_resource else self._parameters[name]
                )
            case {"Fn::GetAtt": [name, attribute]}:
                return self._resource(name).get_att(attribute)
            case Mapping():
                return {key: each for key, item in value.items() if (each := self._filled(item)) is not None}
            case list():
                return [each for each in map(self._filled, value) if each is not None]
        return value
