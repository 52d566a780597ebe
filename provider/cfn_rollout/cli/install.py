"""`install`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from cfn_rollout.cli.account import Account, account_options
from cfn_rollout.cli.common import BadInput, key_values
from cfn_rollout.deploy import DEFAULT_STACK
from cfn_rollout.runtime.problems import printable

if TYPE_CHECKING:
    from cfn_rollout.deploy.install import StackKind
    from cfn_rollout.deploy.settings import Settings


def stack_options(parameters: str) -> Callable[[Any], Any]:
    """Those of a command that deploys a stack of ours. `parameters` is the help for -p."""
    options = (
        click.option("-p", "--parameter", "parameters", multiple=True, metavar="KEY=VALUE", help=parameters),
        click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="A tag for the stack. Repeatable."),
        click.option(
            "--remove-tag", "removed_tags", multiple=True, metavar="KEY", help="Take an earlier tag off the stack."
        ),
        click.option("--role-arn", metavar="ARN", help="The service role that CloudFormation deploys the stack with."),
        click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing."),
    )

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given_settings(
    kind: "StackKind", parameters: Sequence[str], tags: Sequence[str], removed_tags: Sequence[str], role_arn: str | None
) -> "Settings":
    from cfn_rollout.deploy import settings

    given = settings.Settings(dict(key_values("--parameter", parameters)), dict(key_values("--tag", tags)), role_arn)
    if problems := list(settings.problems(given, removed_tags, kind.settable)):
        raise BadInput(" ".join(problems))
    return given


@click.command()
@click.option("--stack-name", default=DEFAULT_STACK, show_default=True, metavar="NAME", help="The provider's stack.")
@stack_options(
    "JobDefinitionNames, ClusterNames, PassRoleArns, TransformName, LogRetentionDays, PermissionsBoundaryArn, "
    "ExportName or CodeBucket."
)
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
    from cfn_rollout.deploy.install import PROVIDER, Installer, InstallFailed

    given = given_settings(PROVIDER, parameters, tags, removed_tags, role_arn)
    with account.clients() as client:
        installer = Installer(client, stack_name, say, dry_run=dry_run)
        try:
            deployed = installer.install(given, removed_tags).parameters
        except InstallFailed as error:
            raise click.ClickException(printable(error)) from error
    for line in settings.limits(deployed):
        say(line)
    if deployed["JobDefinitionNames"] == deployed["ClusterNames"] == "*":
        say("To leave out its EKS rights, repeat with -p ClusterNames= ; for Batch, with -p JobDefinitionNames=")
    if dry_run:
        say("This was a dry run: nothing was written.")
        return
    if deployed["TransformName"]:
        say("For the transform, start a template with:")
        say(f"  Transform: {deployed['TransformName']}")
    say("Give each custom resource this property:")
    say(f'  ServiceToken: {{"Fn::ImportValue": "{deployed["ExportName"]}"}}')


def say(line: str) -> None:
    click.echo(printable(line))
