"""Work that the sandbox can spare the handler's libraries, with no change to what a caller gets.

Validation, serialisation, retries and the first parsing of each reply remain botocore's own.
"""

import functools
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from botocore.auth import SigV4Auth
from botocore.parsers import QueryParser

from cfn_rollout.sandbox.transport.wire import REMEMBERED_REPLIES

_sign, _set_level = SigV4Auth.add_auth, logging.Logger.setLevel


@contextmanager
def taken() -> Iterator[None]:
    parse = QueryParser._do_parse  # type: ignore[attr-defined]
    parsers: dict[object, QueryParser] = {}

    @functools.lru_cache(REMEMBERED_REPLIES)
    def pickled(body: bytes, shape: Any) -> bytes:
        return pickle.dumps(parse(parsers[shape], {"body": body}, shape))

    def parse_once(parser: QueryParser, response: dict[str, Any], shape: Any) -> Any:
        """Most polls get the XML that the last one got. Each caller gets a copy of its own."""
        # A shape belongs to one client, whose parsers are all alike.
        parsers[shape] = parser
        return pickle.loads(pickled(response["body"], shape))

    with (
        mock.patch.object(SigV4Auth, "add_auth", _name_scope),
        mock.patch.object(QueryParser, "_do_parse", parse_once),
        mock.patch.object(logging.Logger, "setLevel", _change_level),
    ):
        yield


def _change_level(logger: logging.Logger, level: int | str) -> None:
    """crhelper sets five levels in each invocation, and each visits every logger of cfn-lint, moto and the rest."""
    if level != logging.getLevelName(logger.level):
        _set_level(logger, level)


def _name_scope(signer: Any, request: Any) -> None:
    """Nothing here verifies a signature. Only its scope is read, which names the service and the region."""
    # moto reads the headers that signing adds for S3.
    if signer.credentials is None or signer._service_name == "s3":
        _sign(signer, request)
        return
    scope = f"{signer.credentials.access_key}/19700101/{signer._region_name}/{signer._service_name}/aws4_request"
    request.headers["Authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
