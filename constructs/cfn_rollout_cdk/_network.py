"""Makes the custom resources go before the network through which a provider in a VPC answers their Delete."""

from collections.abc import Sequence

from aws_cdk import CfnResource, Stack

from cfn_rollout_cdk._graph import Graph, node_of

_PATHS = {"AWS::EC2::VPCEndpoint", "AWS::EC2::Route"}
# No route or endpoint refers to these, but each can cut one off.
_SUPPORTS = {
    "AWS::EC2::NetworkAclEntry",
    "AWS::EC2::SecurityGroupEgress",
    "AWS::EC2::SecurityGroupIngress",
    "AWS::EC2::SubnetNetworkAclAssociation",
    "AWS::EC2::SubnetRouteTableAssociation",
    "AWS::EC2::TransitGatewayAttachment",
    "AWS::EC2::TransitGatewayRoute",
    "AWS::EC2::TransitGatewayRouteTableAssociation",
    "AWS::EC2::TransitGatewayRouteTablePropagation",
    "AWS::EC2::TransitGatewayVpcAttachment",
    "AWS::EC2::VPCGatewayAttachment",
}


def come_after(graph: Graph, stack: Stack, ready: CfnResource, rows: Sequence[Sequence[CfnResource]]) -> None:
    """Every custom resource depends on `ready`, and the rest of each row on its first.

    A part of the network that itself waits for one of them is left out, since it would make a cycle.
    """
    later = graph.from_([node_of(ready), *(node_of(each) for row in rows for each in row)])
    kinds = {each: each.cfn_resource_type for each in graph.resources(stack).values()}
    parts = [each for each, kind in kinds.items() if kind in _PATHS | _SUPPORTS and node_of(each) not in later]
    ready.node.add_dependency(*parts)
    # A cleanup keeps `ready`, and may order only what it deletes.
    paths = [each for each in parts if kinds[each] in _PATHS]
    for first, *_ in rows:
        first.node.add_dependency(*paths)
