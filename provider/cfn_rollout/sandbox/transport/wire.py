"""The services' side of AWS's protocols: an HTTP request to a call, and a result or an error to a reply."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

from botocore import xform_name

from cfn_rollout.sandbox.service_models import full_model
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.transport import cbor

Reply = tuple[int, dict[str, str], bytes]

# Enough for the latest reply about each group of a stack that is full of them.
_REMEMBERED_REPLIES = 200
_REMEMBERED_EVENTS = 2000

_IAM_NAMES = {"monitoring": "cloudwatch"}
_REST_JSON = ("batch", "eks", "lambda", "pipes", "scheduler")
_XML = ("autoscaling", "cloudformation", "ec2", "iam", "sts")
_EVENTS_V2_PATH = "/service/AWSEventsV2/operation/"
_CBOR_HEADERS = {"Content-Type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"}


@dataclass(frozen=True)
class Call:
    # As IAM names it: "states", not "stepfunctions".
    service: str
    operation: str
    params: dict[str, Any]
    # Two APIs are "events" to IAM. The second speaks CBOR.
    is_events_v2: bool = False

    @property
    def api(self) -> str:
        return "eventbridgev2" if self.is_events_v2 else self.service

    def on(self, service: object) -> dict[str, Any]:
        method = getattr(service, xform_name(self.operation), None)
        if method is None:
            raise ServiceError("UnknownOperationException", f"The sandbox has no {self.service}:{self.operation}.")
        result: dict[str, Any] = method(self.params)
        return result


def read(method: str, url: str, headers: Mapping[str, Any], body: bytes) -> Call:
    header = {name.lower(): value.decode() if isinstance(value, bytes) else value for name, value in headers.items()}
    scope = re.search(r"/([\w-]+)/aws4_request", header.get("authorization", ""))
    service = scope[1] if scope else "unsigned"
    service = _IAM_NAMES.get(service, service)
    if service in _REST_JSON:
        return _read_rest(service, method, url, body)
    if _EVENTS_V2_PATH in url:
        return Call(service, url.rpartition("/")[2], cbor.loads(body), is_events_v2=True)
    if "x-amz-target" in header:
        return Call(service, header["x-amz-target"].rpartition(".")[2], json.loads(body))
    form = (
        {key: values[0] for key, values in parse_qs(body.decode(errors="replace"), keep_blank_values=True).items()}
        if service in _XML
        else {}
    )
    return Call(service, form.pop("Action", method), form)


def _read_rest(service: str, method: str, url: str, body: bytes) -> Call:
    parts = urlsplit(url)
    for verb, pattern, operation, members in _routes(service):
        if verb == method and (match := pattern.fullmatch(parts.path)):
            params, query = json.loads(body or "{}"), parse_qs(parts.query, keep_blank_values=True)
            for name, (place, key, is_list) in members.items():
                if place == "uri":
                    params[name] = unquote(match[key])
                elif key in query:
                    params[name] = query[key] if is_list else query[key][0]
            return Call(service, operation, params)
    return Call(service, "Unknown", {})


@functools.cache
def _routes(service: str) -> list[tuple[str, re.Pattern[str], str, dict[str, tuple[str, str, bool]]]]:
    model, routes = full_model(service), []
    for name, operation in model["operations"].items():
        pattern = re.sub(r"\{(\w+)\+?\}", r"(?P<\1>[^/]+)", operation["http"]["requestUri"])
        members = {
            member: (ref["location"], ref["locationName"], model["shapes"][ref["shape"]]["type"] == "list")
            for member, ref in model["shapes"][operation["input"]["shape"]]["members"].items()
            if "location" in ref
        }
        routes.append((operation["http"]["method"], re.compile(pattern), name, members))
    return routes


def write(call: Call, result: dict[str, Any] | Reply) -> Reply:
    if isinstance(result, tuple):
        return result
    if call.operation == "DescribeStackEvents":
        events = _Xml("".join([_event_xml(tuple(each), tuple(each.values())) for each in result["StackEvents"]]))
        return 200, {}, _envelope(call.operation, {**result, "StackEvents": events})
    if call.is_events_v2:
        return 200, _CBOR_HEADERS, cbor.dumps(result)
    if call.service == "ec2":
        output = full_model("ec2")["operations"][call.operation]["output"]
        return 200, {}, _xml({f"{call.operation}Response": _as_ec2_names_it(result, output)}).encode()
    if call.service in _XML:
        return 200, {}, _xml_reply(call.operation, json.dumps(result))
    return 200, {"Content-Type": "application/json"}, json.dumps(result).encode()


def write_error(call: Call, error: ServiceError) -> Reply:
    if call.is_events_v2:
        return error.status, _CBOR_HEADERS, cbor.dumps({"__type": error.code, "message": str(error)})
    if call.service not in _XML:
        body = json.dumps({"__type": error.code, "message": str(error)})
        return error.status, {"x-amzn-ErrorType": error.code}, body.encode()
    detail = {"Error": {"Code": error.code, "Message": str(error)}}
    document = {"Response": {"Errors": detail}} if call.service == "ec2" else {"ErrorResponse": detail}
    return error.status, {}, _xml(document).encode()


@functools.lru_cache(_REMEMBERED_REPLIES)
def _xml_reply(operation: str, result_json: str) -> bytes:
    return _envelope(operation, json.loads(result_json))


def _envelope(operation: str, result: object) -> bytes:
    return _xml({f"{operation}Response": {f"{operation}Result": result}}).encode()


def _as_ec2_names_it(value: Any, reference: Mapping[str, str]) -> object:
    """EC2's XML has names of its own for members and list items."""
    shape = full_model("ec2")["shapes"][reference["shape"]]
    if shape["type"] == "structure":
        members = ((key, shape["members"][key]) for key in value if key in shape["members"] and value[key] is not None)
        return {member.get("locationName", key): _as_ec2_names_it(value[key], member) for key, member in members}
    if shape["type"] == "list":
        return _Xml("".join(_xml({"item": _as_ec2_names_it(each, shape["member"])}) for each in value))
    return str(value).lower() if shape["type"] == "boolean" else value


class _Xml(str):
    """Written already."""


@functools.lru_cache(_REMEMBERED_EVENTS)
def _event_xml(names: tuple[str, ...], values: tuple[object, ...]) -> str:
    return _xml([dict(zip(names, values, strict=True))])


def _xml(value: object) -> str:
    if isinstance(value, dict):
        return "".join([f"<{key}>{_xml(item)}</{key}>" for key, item in value.items() if item is not None])
    if isinstance(value, list):
        return "".join([f"<member>{_xml(item)}</member>" for item in value if item is not None])
    return value if isinstance(value, _Xml) else escape(str(value))
