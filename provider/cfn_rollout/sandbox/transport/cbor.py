"""As much of CBOR (RFC 8949) as the sandbox's calls in Smithy's RPC v2 need."""

import struct
from typing import Any

from botocore.parsers import RpcV2CBORParser

_TEXT, _ARRAY, _MAP = 3, 4, 5


def loads(body: bytes) -> dict[str, Any]:
    """botocore's reader of replies can read a request too."""
    parser: Any = RpcV2CBORParser()
    return dict(parser._initial_body_parse(body))


def dumps(value: object) -> bytes:
    if isinstance(value, bool):
        return b"\xf5" if value else b"\xf4"
    if isinstance(value, dict):
        given = [dumps(key) + dumps(item) for key, item in value.items() if item is not None]
        return _head(_MAP, len(given)) + b"".join(given)
    if isinstance(value, list):
        return _head(_ARRAY, len(value)) + b"".join(map(dumps, value))
    text = str(value).encode()
    return _head(_TEXT, len(text)) + text


def _head(major_type: int, length: int) -> bytes:
    """Always with a length of four bytes."""
    return struct.pack(">BI", major_type << 5 | 26, length)
