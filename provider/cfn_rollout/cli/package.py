"""`package`."""

from pathlib import Path

import click

from cfn_rollout.cli.common import BadInput


@click.command()
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Where to write."
)
def package(out: Path) -> None:
    """Write provider.zip and provider.yaml, to deploy your own way."""
    from cfn_rollout.deploy import bundle, template

    files = {"provider.zip": bundle.build(), "provider.yaml": template.as_yaml().encode()}
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (out / name).write_bytes(content)
            click.echo(f"Wrote {out / name} ({len(content) // 1024 + 1} KB)")
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}.") from error
    click.echo("Upload the zip to S3, and deploy the template with CodeBucket and CodeKey set to its place.")
