"""`package`."""

import json
from pathlib import Path

import click

from cfn_rollout.cli.common import out_option, write_files


@click.command()
@out_option
def package(out: Path) -> None:
    """Write provider.zip, provider.yaml and agent.json, to deploy your own way."""
    from cfn_rollout.deploy import agent, bundle, template

    templates = {"provider.yaml": template.as_yaml(), "agent.json": json.dumps(agent.build(), indent=1)}
    write_files(out, {"provider.zip": bundle.build(), **{name: text.encode() for name, text in templates.items()}})
    click.echo("Upload the zip to S3, and deploy provider.yaml with CodeBucket and CodeKey set to its place.")
    click.echo("Set PassRoleArns to your job roles and node roles, and TransformName to CfnRollout for the transform.")
