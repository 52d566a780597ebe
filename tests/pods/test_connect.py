"""`connect`."""

import json

import pytest
import yaml
from cfnlint import ManualArgs, lint

from cfn_rollout.deploy import agent, template
from cfn_rollout.sandbox.services.eks_state import Cluster, endpoint_of

STACK = "cfn-rollout-agent-prod"
PRIVATE = {"endpointPrivateAccess": True, "subnetIds": ["subnet-0a", "subnet-0b"], "clusterSecurityGroupId": "sg-0c"}
pytestmark = pytest.mark.usefixtures("console")


def function(aws, stack=STACK):
    return aws.stack(stack).resources["Function"].properties


def apply_rbac(aws, run):
    aws.kubernetes["prod"].api.grant(yaml.safe_load_all(run("connect", "prod", "--print-rbac").stdout))


def test_the_role_grants_reads_and_evictions_and_needs_no_account(aws, run):
    calls = len(aws.network.calls)
    role, binding = yaml.safe_load_all(run("connect", "prod", "--print-rbac").stdout)
    granted = {(verb, each) for rule in role["rules"] for verb in rule["verbs"] for each in rule["resources"]}
    assert granted == {
        ("list", "nodes"),
        ("list", "pods"),
        ("list", "poddisruptionbudgets"),
        ("create", "pods/eviction"),
    }
    assert binding["roleRef"]["name"] == role["metadata"]["name"]
    assert len(aws.network.calls) == calls


def test_check_names_each_missing_step_in_turn(aws, run):
    def check(exit_code):
        result = run("connect", "prod", "--check")
        assert result.exit_code == exit_code
        return result.output

    assert "has no agent, which WatchPods needs. Run: cfn-rollout connect prod" in check(1)
    assert "--print-rbac | kubectl apply -f -" in run("connect", "prod").output
    assert "allows list nodes, list pods, list poddisruptionbudgets, create pods/eviction. Run:" in check(1)
    apply_rbac(aws, run)
    assert "works" in check(0)
    assert "VpcConfig" not in function(aws)
    assert "It is up to date." in run("connect", "prod").output


def test_a_private_endpoint_puts_it_into_the_clusters_network(aws, run):
    aws.eks.clusters["prod"].overrides = {"resourcesVpcConfig": PRIVATE}
    assert run("connect", "prod", "-p", "LogRetentionDays=7").exit_code == 0
    assert function(aws)["VpcConfig"] == {"SubnetIds": PRIVATE["subnetIds"], "SecurityGroupIds": ["sg-0c"]}
    assert function(aws)["Environment"]["Variables"]["CLUSTER_ENDPOINT"] == endpoint_of("prod")

    aws.eks.clusters["prod"].overrides = {}
    assert run("connect", "prod").exit_code == 0
    resources = aws.stack(STACK).resources
    assert "VpcConfig" not in function(aws)
    assert "ec2:DeleteNetworkInterface" in json.dumps(resources["Role"].properties)
    assert int(resources["Logs"].properties["RetentionInDays"]) == 7


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"resourcesVpcConfig": {"publicAccessCidrs": ["192.0.2.0/24"]}}, "Turn on its private endpoint too."),
        ({"endpoint": None, "status": "CREATING"}, "It is CREATING, and has no endpoint."),
    ],
)
def test_an_endpoint_that_it_could_not_reach_is_refused(aws, run, overrides, cause):
    aws.eks.clusters["prod"].overrides = overrides
    result = run("connect", "prod")
    assert (result.exit_code, aws.calls("CreateStack")) == (1, [])
    assert cause in result.output


def test_a_cluster_without_access_entries_is_told_its_aws_auth_entry(aws, run):
    aws.eks.clusters["prod"].overrides = {"accessConfig": {"authenticationMode": "CONFIG_MAP"}}
    connected, checked = run("connect", "prod").output, run("connect", "prod", "--check").output
    entry = f"- rolearn: {function(aws)['Role']}\n  username: cfn-rollout-agent\n  groups:\n  - cfn-rollout-agent\n"
    assert entry in connected
    assert entry in checked
    assert "AccessEntry" not in aws.stack(STACK).resources


def test_names_that_differ_only_in_an_underscore_get_two_agents(aws, run):
    for name in ("a_b", "a-b"):
        aws.eks.clusters[name] = Cluster("1.33")
        assert run("connect", name).exit_code == 0
    made = [function(aws, each["StackName"])["FunctionName"] for each in aws.calls("CreateStack")]
    assert made == ["cfn-rollout-a_b", "cfn-rollout-a-b"]


def test_a_dry_run_writes_nothing(aws, run):
    assert "Would create the stack" in run("connect", "prod", "--dry-run").output
    assert aws.calls("CreateStack") == aws.calls("PUT") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["staging"], "There is no cluster staging in us-east-1."),
        (["two words"], "is not a cluster's name"),
        (["arn:aws:eks:eu-west-1:123456789012:cluster/prod"], "is in another account or region"),
        (["prod", "-p", "Endpoint=https://elsewhere.invalid"], "'Endpoint' cannot be set"),
        (["prod", "--check", "--print-rbac"], "each takes no other option"),
    ],
)
def test_bad_input(run, arguments, cause):
    result = run("connect", *arguments)
    assert result.exit_code == 2
    assert cause in result.output


@pytest.mark.slow
def test_the_template_passes_cfn_lint():
    assert lint(template.as_yaml(agent.build()), config=ManualArgs(regions=["us-east-1"])) == []
