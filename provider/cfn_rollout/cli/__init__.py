"""The `cfn-rollout` command: arguments and output only. Heavy imports wait inside commands, so that --help is quick."""

import gc
import io
import sys

import click

from cfn_rollout import __version__
from cfn_rollout.cli.check import check, schemas
from cfn_rollout.cli.connect import connect
from cfn_rollout.cli.expand import expand
from cfn_rollout.cli.install import install
from cfn_rollout.cli.package import package
from cfn_rollout.cli.plan import plan
from cfn_rollout.cli.rehearse import demo, rehearse
from cfn_rollout.cli.revisions import revisions
from cfn_rollout.cli.status import status


@click.group(
    commands=[demo, plan, status, rehearse, check, expand, schemas, install, connect, package, revisions],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Safe CloudFormation deploys of Batch job definitions and EKS node groups.

    Exit status: 0 fine, 1 a deploy failed or a check found an error, 2 wrong usage or unreadable input.
    """
    # cfn-lint's schemas and botocore's models are millions of objects, which each full collection would visit.
    gc.set_threshold(700_000, 20, 20)
    # A pipe on Windows, or an ASCII locale, cannot take all of a user's text.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
