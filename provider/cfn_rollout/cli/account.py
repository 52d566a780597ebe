"""The options that choose an AWS account, and one sentence for each way that can go wrong."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from cfn_rollout.cli.common import BadInput
from cfn_rollout.runtime.problems import printable

_REJECTED = (
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "UnrecognizedClientException",
    "SignatureDoesNotMatch",
)


@dataclass(frozen=True)
class Account:
    profile: str | None
    region: str | None
    endpoint_url: str | None

    @contextmanager
    def clients(self) -> Iterator[Callable[..., Any]]:
        import boto3
        from botocore import exceptions
        from botocore.config import Config

        from cfn_rollout.deploy.service_models import full_session
        from cfn_rollout.runtime import aws

        try:
            session = boto3.Session(botocore_session=full_session(), profile_name=self.profile, region_name=self.region)
            config = Config(retries={"mode": "standard", "total_max_attempts": 4})
            yield functools.partial(session.client, endpoint_url=self.endpoint_url, config=config)
        except exceptions.NoCredentialsError as error:
            raise BadInput("No AWS credentials were found; set some, or pass --profile.") from error
        except exceptions.NoRegionError as error:
            raise BadInput("No AWS region is set; pass --region.") from error
        except (exceptions.ProfileNotFound, exceptions.PartialCredentialsError, exceptions.InvalidRegionError) as error:
            raise BadInput(f"{str(error).rstrip('.')}.") from error
        except (exceptions.ClientError, exceptions.BotoCoreError) as error:
            if aws.error_code(error) in _REJECTED:
                raise BadInput(f"AWS rejected the credentials ({aws.error_code(error)}); sign in again.") from error
            lead = "A permission is missing: " if aws.is_denied(error) else ""
            raise click.ClickException(printable(lead + aws.describe_error(error))) from error


def _url(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value and not value.startswith(("http://", "https://")):
        raise click.BadParameter("expected a URL that starts with https:// or http://.")
    return value


def account_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command an `account` argument."""

    @click.option("--profile", metavar="NAME", help="The AWS profile.")
    @click.option("--region", metavar="NAME", help="The AWS region.")
    @click.option("--endpoint-url", metavar="URL", callback=_url, help="In place of AWS's own endpoints.")
    @functools.wraps(command)
    def with_account(profile: str | None, region: str | None, endpoint_url: str | None, **others: object) -> None:
        command(account=Account(profile, region, endpoint_url), **others)

    return with_account
