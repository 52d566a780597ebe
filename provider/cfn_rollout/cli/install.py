"""`install`."""

from collections.abc import Sequence

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import key_values
from cfn_rollout.runtime.problems import did_you_mean, printable


@click.command()
@click.option("--stack-name", default="cfn-rollout", show_default=True, metavar="NAME", help="The provider's stack.")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    metavar="KEY=VALUE",
    help="JobDefinitionNames, ClusterNames, PassRoleArns, LogRetentionDays, PermissionsBoundaryArn, ExportName "
    "or CodeBucket. One that is left out keeps its value.",
)
@account_options
def install(account: Account, stack_name: str, parameters: Sequence[str]) -> None:
    """Create or upgrade the provider in an account and region."""
    from cfn_rollout.deploy import template
    from cfn_rollout.deploy.install import Installer, InstallFailed

    given, settable = dict(key_values("--parameter", parameters)), template.PARAMETERS.keys() - {"CodeKey"}
    for key in given.keys() - settable:
        raise click.BadParameter(f"{key!r} cannot be set.{did_you_mean(key, settable)}", param_hint="--parameter")
    with account.clients() as client:
        try:
            deployed = Installer(client, stack_name, lambda line: click.echo(printable(line))).install(given)
        except InstallFailed as error:
            raise click.ClickException(printable(error)) from error
    if not deployed.get("PassRoleArns"):
        click.echo(
            "The provider may pass no role yet. For job roles and node roles, repeat with -p PassRoleArns=ARN,ARN."
        )
    click.echo("Give each resource this property:")
    click.echo(f'  ServiceToken: {{"Fn::ImportValue": "{deployed.get("ExportName", template.DEFAULT_EXPORT)}"}}')
