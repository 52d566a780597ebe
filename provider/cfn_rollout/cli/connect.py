"""`connect`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import BadInput
from cfn_rollout.cli.install import given_settings, say, stack_options
from cfn_rollout.runtime.problems import printable


@click.command(short_help="Deploy a cluster's agent, which WatchPods needs.")
@click.argument("cluster")
@click.option("--print-rbac", is_flag=True, help="Only print its role for `kubectl apply`. That needs no account.")
@click.option("--check", "only_checks", is_flag=True, help="Only say whether it works, or which step is missing.")
@stack_options("LogRetentionDays, PermissionsBoundaryArn or CodeBucket.")
@account_options
def connect(
    account: Account,
    cluster: str,
    print_rbac: bool,
    only_checks: bool,
    parameters: Sequence[str],
    tags: Sequence[str],
    removed_tags: Sequence[str],
    role_arn: str | None,
    dry_run: bool,
) -> None:
    """Create or upgrade the agent of CLUSTER: a Lambda function that reads its pods and budgets, and evicts pods.

    Parameters, tags and the service role that you leave out stay as they are.
    """
    from dataclasses import replace

    from cfn_rollout.deploy import agent, connection, template
    from cfn_rollout.deploy.install import AGENT, Installer, InstallFailed
    from cfn_rollout.runtime.nodegroup.group import cluster_name

    if print_rbac + only_checks + bool(parameters or tags or removed_tags or role_arn or dry_run) > 1:
        raise click.UsageError("--print-rbac and --check deploy nothing, so each takes no other option of connect.")
    if print_rbac:
        click.echo("---\n".join(map(template.as_yaml, agent.rbac())), nl=False)
        return
    if not (name := cluster_name(cluster)):
        raise BadInput(f"{cluster!r} is not a cluster's name.")
    given = given_settings(AGENT, parameters, tags, removed_tags, role_arn)
    with account.clients() as client:
        described = _described(client, name, cluster)
        if only_checks:
            _check(client, described)
            return
        try:
            given = replace(given, parameters={**given.parameters, **connection.parameters(described)})
            Installer(client, connection.stack_name(name), say, AGENT, dry_run=dry_run).install(given, removed_tags)
        except connection.Unreachable as error:
            raise click.ClickException(printable(f"An agent could not reach {name}. {error}")) from error
        except InstallFailed as error:
            raise click.ClickException(printable(error)) from error
        if dry_run:
            say("This was a dry run: nothing was written.")
            return
        _show_aws_auth_entry(client, described)
    say("Give the agent its role in Kubernetes, unless you have, and check that it works:")
    say(f"  cfn-rollout connect {name} --print-rbac | kubectl apply -f -")
    say(f"  cfn-rollout connect {name} --check")


def _described(client: Callable[[str], Any], name: str, given: str) -> Mapping[str, Any]:
    eks = client("eks")
    try:
        described: Mapping[str, Any] = eks.describe_cluster(name=name)["cluster"]
    except eks.exceptions.ResourceNotFoundException as error:
        raise BadInput(f"There is no cluster {name} in {eks.meta.region_name}.") from error
    if given.startswith("arn:") and given != described["arn"]:
        raise BadInput(f"{given} is in another account or region than your credentials. Pass --profile or --region.")
    return described


def _check(client: Callable[[str], Any], cluster: Mapping[str, Any]) -> None:
    from cfn_rollout.runtime.agent.questions import CheckRights, Fault
    from cfn_rollout.runtime.nodegroup.aws.agent import Agent, Unavailable, of_fault

    answer = Agent(client("lambda"), client("eks")).ask(cluster["name"], CheckRights())
    if not isinstance(answer, Unavailable):
        if not answer.rights:
            say(f"The agent of {cluster['name']} works. It can read pods and budgets, and evict pods.")
            return
        answer = of_fault(cluster["name"], Fault.FORBIDDEN, ", ".join(answer.rights))
    if answer.fault == Fault.UNAUTHENTICATED:
        _show_aws_auth_entry(client, cluster)
    raise click.ClickException(printable(answer.message))


def _show_aws_auth_entry(client: Callable[[str], Any], cluster: Mapping[str, Any]) -> None:
    from cfn_rollout.deploy import connection
    from cfn_rollout.runtime.agent import names

    if not connection.has_access_entries(cluster.get("accessConfig", {})):
        function = client("lambda").get_function_configuration(FunctionName=names.function_name(cluster["name"]))
        say(f"{cluster['name']} takes no access entries. Add this to mapRoles in its ConfigMap kube-system/aws-auth:")
        click.echo(connection.aws_auth_entry(function["Role"]), nl=False)
