"""`install`."""

from collections.abc import Sequence

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import BadInput, key_values
from cfn_rollout.deploy import DEFAULT_STACK
from cfn_rollout.runtime.problems import printable


@click.command()
@click.option("--stack-name", default=DEFAULT_STACK, show_default=True, metavar="NAME", help="The provider's stack.")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    metavar="KEY=VALUE",
    help="JobDefinitionNames, ClusterNames, PassRoleArns, TransformName, LogRetentionDays, PermissionsBoundaryArn, "
    "ExportName or CodeBucket.",
)
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="A tag for the stack. Repeatable.")
@click.option("--remove-tag", "removed_tags", multiple=True, metavar="KEY", help="Take an earlier tag off the stack.")
@click.option("--role-arn", metavar="ARN", help="The service role that CloudFormation deploys the stack with.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@account_options
def install(
    account: Account,
    stack_name: str,
    parameters: Sequence[str],
    tags: Sequence[str],
    removed_tags: Sequence[str],
    role_arn: str | None,
    dry_run: bool,
) -> None:
    """Create or upgrade the provider in an account and region.

    Parameters, tags and the service role that you leave out stay as they are.

    \b
    Let it pass job roles and node roles:  -p PassRoleArns=ARN,ARN
    Leave out the EKS rights:              -p ClusterNames=
    Leave out the Batch rights:            -p JobDefinitionNames=
    """
    from cfn_rollout.deploy import settings
    from cfn_rollout.deploy.install import Installer, InstallFailed

    given = settings.Settings(dict(key_values("--parameter", parameters)), dict(key_values("--tag", tags)), role_arn)
    if problems := list(settings.problems(given, removed_tags)):
        raise BadInput(" ".join(problems))
    with account.clients() as client:
        installer = Installer(client, stack_name, _say, dry_run=dry_run)
        try:
            deployed = installer.install(given, removed_tags).parameters
        except InstallFailed as error:
            raise click.ClickException(printable(error)) from error
    for line in settings.limits(deployed):
        _say(line)
    if deployed["JobDefinitionNames"] == deployed["ClusterNames"] == "*":
        _say("To leave out its EKS rights, repeat with -p ClusterNames= ; for Batch, with -p JobDefinitionNames=")
    if dry_run:
        _say("This was a dry run: nothing was written.")
        return
    if deployed["TransformName"]:
        _say("For the transform, start a template with:")
        _say(f"  Transform: {deployed['TransformName']}")
    _say("Give each custom resource this property:")
    _say(f'  ServiceToken: {{"Fn::ImportValue": "{deployed["ExportName"]}"}}')


def _say(line: str) -> None:
    click.echo(printable(line))
