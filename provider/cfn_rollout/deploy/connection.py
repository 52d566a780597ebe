"""How an agent gets to its cluster, worked out from the cluster's own settings. Pure."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.deploy import agent, template
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.codec import digest

_EVERYWHERE = "0.0.0.0/0"


class Unreachable(Exception):
    """The message has the cause and the next step."""


def stack_name(cluster: str) -> str:
    """A cluster's name may have underscores, and a stack's may not."""
    return f"cfn-rollout-agent-{cluster.replace('_', '-')}" + (f"-{digest(cluster, 8)}" if "_" in cluster else "")


def needs_vpc(network: Mapping[str, Any]) -> bool:
    """From the cluster's resourcesVpcConfig."""
    if str(network.get("endpointPrivateAccess")).lower() == "true":
        return True
    if _EVERYWHERE not in (network.get("publicAccessCidrs") or [_EVERYWHERE]):
        raise Unreachable(
            "Its public endpoint takes only some addresses, and a Lambda function has no fixed one. "
            "Turn on its private endpoint too."
        )
    return False


def has_access_entries(access: Mapping[str, Any]) -> bool:
    """From the cluster's accessConfig."""
    return bool(access.get("authenticationMode", "CONFIG_MAP") != "CONFIG_MAP")


def parameters(cluster: Mapping[str, Any]) -> dict[str, str]:
    """Those of the agent's template, from DescribeCluster."""
    if not cluster.get("endpoint"):
        raise Unreachable(f"It is {cluster.get('status')}, and has no endpoint.")
    network = cluster.get("resourcesVpcConfig", {})
    in_vpc = needs_vpc(network)
    groups = [network["clusterSecurityGroupId"]] if network.get("clusterSecurityGroupId") else []
    return {
        "ClusterName": cluster["name"],
        "FunctionName": names.function_name(cluster["name"]),
        "Endpoint": cluster["endpoint"],
        "SubnetIds": ",".join(network["subnetIds"][: agent.MOST_SUBNETS]) if in_vpc else "",
        "SecurityGroupIds": ",".join(groups or network.get("securityGroupIds", [])) if in_vpc else "",
        # Left out, it stays as it is.
        **({"KeepNetworkRights": "true"} if in_vpc else {}),
        "CreateAccessEntry": str(has_access_entries(cluster.get("accessConfig", {}))).lower(),
    }


def aws_auth_entry(role_arn: str) -> str:
    return template.as_yaml(
        [{"rolearn": role_arn, "username": names.KUBERNETES_GROUP, "groups": [names.KUBERNETES_GROUP]}]
    )
