"""ClusterAgent, in both languages."""

import json

import aws_cdk as cdk
import pytest
from aws_cdk import aws_eks as eks
from aws_cdk import aws_eks_v2

from cfn_rollout.deploy import agent
from cfn_rollout.runtime.agent import names
from cfn_rollout_cdk import ClusterAgent, NodegroupUpdate
from support import pods
from support.cdk import network, of_type, only, synth
from support.linting import findings
from support.templates import NODE_ROLE

OLD, NEW = "1.33.9-20261201", "1.33.9-20300101"


def watched(stack, release=OLD, name="shop", **settings):
    """The twin of `watched` in apps.ts."""
    cluster = eks.CfnCluster(
        stack,
        "Cluster",
        name=name,
        role_arn=NODE_ROLE,
        resources_vpc_config=eks.CfnCluster.ResourcesVpcConfigProperty(
            subnet_ids=["subnet-0aaaaaaa"], **settings.get("network", {})
        ),
        access_config=eks.CfnCluster.AccessConfigProperty(authentication_mode=settings.get("mode", "API")),
    )
    group = eks.CfnNodegroup(
        stack, "Nodes", cluster_name=cluster.ref, nodegroup_name="web", node_role=NODE_ROLE, subnets=["subnet-0aaaaaaa"]
    )
    options = {"watch_pods": True, "release_version": release, "timeout": cdk.Duration.hours(1)}
    NodegroupUpdate(stack, "Roll", nodegroup=group, **options)
    ClusterAgent(stack, "Agent", cluster=cluster)


def of_agent(template):
    return {name: each for name, each in template["Resources"].items() if name.startswith("Agent")}


def check_deploys(aws, build):
    aws.ok(build(OLD))
    done = [each.logical_id for each in aws.stack().events if each.status == "CREATE_COMPLETE"]
    first_link = next(name for name in done if aws.stack().resources[name].type == "Custom::NodegroupUpdate")
    assert set(of_agent(build(OLD))) <= set(done[: done.index(first_link)])
    cluster = aws.kubernetes["shop"]
    cluster.api.grant(agent.rbac())
    cluster.apply(pods.deployment("ledger", 1), pods.budget("ledger", minAvailable=1))
    aws.wait(60)
    assert "default/ledger never lets" in aws.rolled_back(build(NEW))


@pytest.mark.slow
def test_a_python_chain_comes_after_the_agent_and_asks_it(aws):
    check_deploys(aws, lambda release: synth(lambda stack: watched(stack, release)))


def test_a_typescript_chain_comes_after_the_agent_and_asks_it(aws, ts):
    check_deploys(aws, lambda release: ts.stacks("watched", release, "shop", {})["app"])


@pytest.mark.parametrize(
    ("name", "in_python", "in_typescript"),
    [
        ("a" * 100, {"mode": "CONFIG_MAP"}, {"mode": "CONFIG_MAP"}),
        (None, {"network": {"endpoint_private_access": True}}, {"network": {"endpointPrivateAccess": True}}),
    ],
    ids=["long name, aws-auth", "made-up name, private"],
)
@pytest.mark.slow
def test_both_languages_make_the_same_agent(ts, name, in_python, in_typescript):
    template = synth(lambda stack: watched(stack, name=name, **in_python))
    ours, theirs = of_agent(template), of_agent(ts.stacks("watched", OLD, name, in_typescript)["app"])
    assert json.loads(json.dumps(ours)) == theirs
    (function,) = (each["Properties"] for each in of_type({"Resources": ours}, "AWS::Lambda::Function").values())
    assert ("VpcConfig" in function, bool(of_type(template, "AWS::EKS::AccessEntry"))) == (not name, not name)
    assert not name or function["FunctionName"] == names.function_name(name)
    assert findings(template, ignored=()) == []


def test_an_endpoint_that_it_could_not_reach_is_refused(ts):
    with pytest.raises(ValueError, match="Turn on its private endpoint too"):
        synth(lambda stack: watched(stack, network={"public_access_cidrs": ["192.0.2.0/24"]}))
    with pytest.raises(RuntimeError, match="Turn on its private endpoint too"):
        ts.stacks("watched", OLD, "shop", {"network": {"publicAccessCidrs": ["192.0.2.0/24"]}})


def test_an_imported_cluster_is_sent_to_connect():
    def build(stack):
        cluster = eks.Cluster.from_cluster_attributes(stack, "Cluster", cluster_name="prod", vpc=network(stack))
        ClusterAgent(stack, "Agent", cluster=cluster)

    with pytest.raises(ValueError, match="run: cfn-rollout connect CLUSTER"):
        synth(build)


@pytest.mark.parametrize("module", [eks, aws_eks_v2], ids=lambda each: each.__name__)
def test_an_l2_cluster_gives_its_subnets_and_its_mode(module):
    def build(stack):
        layer = cdk.aws_lambda.LayerVersion.from_layer_version_arn(stack, "Kubectl", "arn:aws:lambda:::layer:kubectl:1")
        own = {"kubectl_layer": layer} if module is eks else {"kubectl_provider_options": {"kubectl_layer": layer}}
        cluster = module.Cluster(stack, "Cluster", version=module.KubernetesVersion.V1_33, **own)
        made = ClusterAgent(stack, "Agent", cluster=cluster)
        cluster.add_manifest("AgentRole", *made.manifests)
        if module is eks:
            cluster.aws_auth.add_role_mapping(made.role, groups=[ClusterAgent.KUBERNETES_GROUP])

    own = {"Resources": of_agent(synth(build))}
    assert len(only(own, "AWS::Lambda::Function")[1]["VpcConfig"]["SubnetIds"]) == 4
    assert len(of_type(own, "AWS::EKS::AccessEntry")) == (module is aws_eks_v2)
