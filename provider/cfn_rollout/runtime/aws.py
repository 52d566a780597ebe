"""AWS clients, and what their errors mean."""

import functools
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import botocore.exceptions
import botocore.session
from botocore.config import Config
from botocore.exceptions import ClientError, DataNotFoundError, UnknownServiceError
from botocore.loaders import Loader
from botocore.utils import parse_timestamp

from cfn_rollout.runtime import watchdog

# Lambda's SDK, or the user's, may be older: it would refuse new fields, and drop them from replies.
BUNDLED_MODELS = Path(__file__).parent / "models"
REGIONS_FILE = "regions.json"

_THROTTLED = {"Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded"}
_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
_NO_REPLY = (botocore.exceptions.ConnectionError, botocore.exceptions.HTTPClientError, watchdog.OutOfTime)


class _OwnServices(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore would look through the folders of all its 400 services, three times, in each cold start."""
        return os.listdir(BUNDLED_MODELS)

    def determine_latest_version(self, service_name: str, type_name: str) -> str:
        """An SDK that is older than a service has no endpoint rules for it. After this error it uses the usual host."""
        try:
            return super().determine_latest_version(service_name, type_name)
        except DataNotFoundError as error:
            raise UnknownServiceError(service_name=service_name, known_service_names="") from error


@functools.cache
def _session() -> botocore.session.Session:
    session = botocore.session.get_session()
    paths = [str(BUNDLED_MODELS), *session.get_component("data_loader").search_paths]
    session.register_component("data_loader", _OwnServices(paths, include_default_search_paths=False))
    session.register("before-send", watchdog.refuse_when_late)
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    return session


def _timestamp(value: str | float) -> datetime:
    """botocore's own parser guesses the format, which is over half the cost of reading a page of stack events."""
    with suppress(ValueError, OverflowError, OSError):
        if not isinstance(value, str):
            return datetime.fromtimestamp(value, UTC)
        if "T" in value:
            return datetime.fromisoformat(value)
    return parse_timestamp(value)  # type: ignore[arg-type]


@functools.cache
def service_model(service: str) -> dict[str, Any]:
    """The package's own, which has only the operations that a descriptor names."""
    (path,) = BUNDLED_MODELS.glob(f"{service}/*/service-2.json")
    model: dict[str, Any] = json.loads(path.read_bytes())
    return model


def known_regions(service: str) -> list[str]:
    """Those that had the service when the models were cut."""
    regions: list[str] = json.loads((BUNDLED_MODELS / REGIONS_FILE).read_bytes())[service]
    return regions


def client(service: str, *, retries: bool = True, read_timeout: int = 15) -> Any:
    """A client that is made on its first call, since most invocations need only one or two."""
    return _LazyClient(service, retries, read_timeout)


class _LazyClient:
    def __init__(self, service: str, retries: bool, read_timeout: int) -> None:
        self._service, self._options = service, (retries, read_timeout)

    def __getattr__(self, name: str) -> Any:
        return getattr(_client(self._service, os.environ.get("AWS_REGION"), *self._options), name)


@functools.cache
def _client(service: Any, region: str | None, retries: bool, read_timeout: int) -> Any:
    attempts = 5 if retries else 1
    config = Config(
        connect_timeout=3, read_timeout=read_timeout, retries={"mode": "standard", "total_max_attempts": attempts}
    )
    return _session().create_client(service, region_name=region, config=config)


def error_code(error: BaseException) -> str:
    return error.response.get("Error", {}).get("Code", "") if isinstance(error, ClientError) else ""


def is_transient(error: BaseException) -> bool:
    """Whether the same call may well succeed later."""
    if not isinstance(error, ClientError):
        return isinstance(error, _NO_REPLY)
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status in (408, 409, 429) or status >= 500 or is_throttled(error)


def is_throttled(error: BaseException) -> bool:
    return error_code(error) in _THROTTLED


def is_denied(error: BaseException) -> bool:
    return is_denied_launch(error) or error_code(error) in _DENIED


def is_denied_launch(error: BaseException) -> bool:
    """That is how EKS reports a lack of the EC2 and IAM rights that it checks."""
    return error_code(error) == "InvalidRequestException" and "not authorized to launch" in str(error)


def describe_error(error: BaseException) -> str:
    if isinstance(error, ClientError):
        message = error.response.get("Error", {}).get("Message", "").rstrip(". ")
        return " ".join(
            [f"{message} ({error_code(error)} from {error.operation_name}).", *getattr(error, "__notes__", ())]
        )
    return f"{str(error).rstrip('. ')} ({type(error).__name__})."
