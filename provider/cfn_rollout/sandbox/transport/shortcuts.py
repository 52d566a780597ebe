"""Work that the sandbox can spare the handler's libraries, with no change to what a caller gets.

Validation, serialisation, retries and the first parsing of each reply remain botocore's own.
"""

import functools
import io
import logging
import pickle
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePath
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from botocore.auth import SigV4Auth
from botocore.loaders import JSONFileLoader
from botocore.parsers import QueryParser
from urllib3 import HTTPConnectionPool, HTTPResponse

from cfn_rollout.sandbox.transport.loopback import Responder
from cfn_rollout.sandbox.transport.wire import REMEMBERED_EVENTS, REMEMBERED_REPLIES

_sign, _set_level = SigV4Auth.add_auth, logging.Logger.setLevel
_parse = QueryParser._do_parse  # type: ignore[attr-defined]
_load = JSONFileLoader().load_file
_load_once = functools.cache(_load)
_parsers: dict[object, QueryParser] = {}
_moto_replies: dict[str, Any] = {}
_ONE_EVENT = b"<R><DescribeStackEventsResult><StackEvents><member>%b</StackEvents></DescribeStackEventsResult></R>"


@contextmanager
def taken() -> Iterator[None]:
    with (
        mock.patch.object(SigV4Auth, "add_auth", _name_scope),
        mock.patch.object(QueryParser, "_do_parse", _parse_once),
        mock.patch.object(logging.Logger, "setLevel", _change_level),
        mock.patch.object(JSONFileLoader, "load_file", _load_ec2_once),
    ):
        yield


def without_socket(base_url: str, respond: Responder) -> AbstractContextManager[object]:
    """Hands urllib3's requests for one loopback server straight to it. Retries remain urllib3's own."""
    port, make_request = urlsplit(base_url).port, HTTPConnectionPool._make_request

    def direct(pool: HTTPConnectionPool, connection: Any, method: str, url: str, **request: Any) -> Any:
        if (pool.host, pool.port) != ("127.0.0.1", port):
            return make_request(pool, connection, method, url, **request)
        status, headers, content = respond(method, url, request["headers"], request["body"] or b"")
        return HTTPResponse(io.BytesIO(content), headers, status, retries=request["retries"])

    return mock.patch.object(HTTPConnectionPool, "_make_request", direct)


def _load_ec2_once(_loader: JSONFileLoader, path: str) -> Any:
    """moto makes six sessions, and each would parse the largest of all service models."""
    return (_load_once if "ec2" in PurePath(path).parts[-3:] else _load)(path)


def _parse_once(parser: QueryParser, response: dict[str, Any], shape: Any) -> Any:
    """Most polls get the XML that the last one got, and most requests the same events. Each gets a copy of its own."""
    # A shape belongs to one client, whose parsers are all alike.
    _parsers[shape], body = parser, response["body"]
    if shape is None or shape.name != "DescribeStackEventsOutput":
        return pickle.loads(_pickled(body, shape))
    start, *members = body.split(b"<member>")
    if members:
        members[-1], _, end = members[-1].partition(b"</StackEvents>")
        start += b"</StackEvents>" + end
    return {**pickle.loads(_pickled(start, shape)), "StackEvents": [dict(_event(each, shape)) for each in members]}


@functools.lru_cache(REMEMBERED_REPLIES)
def _pickled(body: bytes, shape: Any) -> bytes:
    return pickle.dumps(_parse(_parsers[shape], {"body": body}, shape))


@functools.lru_cache(REMEMBERED_EVENTS)
def _event(member: bytes, shape: Any) -> Any:
    return _parse(_parsers[shape], {"body": _ONE_EVENT % member}, shape)["StackEvents"][0]


def ask_moto(request: object, key: str | None) -> Any:
    """A reply is kept for the next request with the same key."""
    if key is None:
        return _moto_stubber().process_request(request)
    if key not in _moto_replies:
        if len(_moto_replies) >= REMEMBERED_REPLIES:
            del _moto_replies[next(iter(_moto_replies))]
        _moto_replies[key] = _moto_stubber().process_request(request)
    return _moto_replies[key]


@functools.cache
def _moto_stubber() -> Any:
    """moto lists EC2's hundreds of operations anew for each call."""
    from moto.core import responses
    from moto.core.botocore_stubber import BotocoreStubber

    vars(responses)["method_names_from_class"] = functools.cache(vars(responses)["method_names_from_class"])
    return BotocoreStubber()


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
