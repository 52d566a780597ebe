"""`package`."""

from pathlib import Path

import click

from cfn_rollout.cli.common import out_option, write_files


@click.command()
@out_option
def package(out: Path) -> None:
    """Write provider.zip and provider.yaml, to deploy your own way."""
    from cfn_rollout.deploy import bundle, template

    write_files(out, {"provider.zip": bundle.build(), "provider.yaml": template.as_yaml().encode()})
    click.echo("Upload the zip to S3, and deploy the template with CodeBucket and CodeKey set to its place.")
    click.echo("Set PassRoleArns to your job roles and node roles, and TransformName to CfnRollout for the transform.")
