"""The model's HTTP API, as far as the agent uses it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from cfn_rollout.sandbox.kubernetes import kubelet
from cfn_rollout.sandbox.kubernetes.budgets import Budget
from cfn_rollout.sandbox.kubernetes.kubelet import Json
from cfn_rollout.sandbox.kubernetes.model import Model
from cfn_rollout.sandbox.kubernetes.objects import Node, Pod
from cfn_rollout.sandbox.transport.wire import Reply

_LIST = re.compile(r"/(?:api|apis/(?P<group>policy))/v1/(?P<resource>nodes|pods|poddisruptionbudgets)")
_EVICTION = re.compile(r"/api/v1/namespaces/([^/]+)/pods/([^/]+)/eviction")
_REVIEW = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str]
    body: Json

    @classmethod
    def read(cls, method: str, url: str, body: str | None) -> "Request":
        parts = urlsplit(url)
        return cls(method, parts.path, dict(parse_qsl(parts.query)), json.loads(body or "{}"))


class Api:
    def __init__(self, model: Model) -> None:
        self._model = model
        # What the agent's role allows: each verb, API group and resource.
        self._rights: set[tuple[str, str, str]] = set()
        self.requests: list[Request] = []
        # Sees each request first, and may answer in the server's place.
        self.intercept: Callable[[Request], Reply | None] = lambda _: None
        self.largest_page = 500
        # The rest of the last list, as it stood when its first page was read.
        self._rest: dict[str, list[Json]] = {}

    def grant(self, rbac: Iterable[Json]) -> None:
        """In place of what was granted before."""
        self._rights = {
            (verb, group, resource)
            for rule in (rule for manifest in rbac for rule in manifest.get("rules", ()))
            for verb in rule["verbs"]
            for group in rule["apiGroups"]
            for resource in rule["resources"]
        }

    def respond(self, request: Request) -> Reply:
        self.requests.append(request)
        if reply := self.intercept(request):
            return reply
        if request.method == "GET" and (listed := _LIST.fullmatch(request.path)):
            is_allowed = ("list", listed["group"] or "", listed["resource"]) in self._rights
            return self._list(listed["resource"], request.query) if is_allowed else status_reply(HTTPStatus.FORBIDDEN)
        if request.method == "POST" and (pod := _EVICTION.fullmatch(request.path)):
            is_allowed = ("create", "", "pods/eviction") in self._rights
            return self._evict(f"{pod[1]}/{pod[2]}", request) if is_allowed else status_reply(HTTPStatus.FORBIDDEN)
        if (request.method, request.path) == ("POST", _REVIEW):
            asked = request.body["spec"]["resourceAttributes"]
            right = asked["verb"], asked["group"], f"{asked['resource']}/{asked['subresource']}".rstrip("/")
            return _reply(HTTPStatus.CREATED, {"status": {"allowed": right in self._rights}})
        return status_reply(HTTPStatus.FORBIDDEN)

    def _list(self, resource: str, query: Mapping[str, str]) -> Reply:
        if "continue" not in query:
            items: list[Json] = [each.described() for each in self._found(resource, query)]
        elif query["continue"] in self._rest:
            items = self._rest[query["continue"]]
        else:
            return status_reply(HTTPStatus.GONE)
        size, token = min(int(query.get("limit", self.largest_page)), self.largest_page), str(len(self.requests))
        self._rest = {token: items[size:]}
        return _reply(HTTPStatus.OK, {"items": items[:size], "metadata": {"continue": token} if items[size:] else {}})

    def _found(self, resource: str, query: Mapping[str, str]) -> Iterable[Node | Pod | Budget]:
        model = self._model
        if resource == "poddisruptionbudgets":
            return sorted(model.budgets.values(), key=str)
        if resource == "nodes":
            wanted = dict(each.split("=") for each in query.get("labelSelector", "").split(",") if each)
            return [node for _, node in sorted(model.nodes.items()) if wanted.items() <= node.labels.items()]
        terms = re.findall(r"([\w.]+)(!?=)([^,]*)", query.get("fieldSelector", ""))
        node = next((value for *term, value in terms if term == ["spec.nodeName", "="]), None)
        left_out = {value for *term, value in terms if term == ["status.phase", "!="]}
        pods = model.pods.values() if node is None else model.pods_on(node)
        return sorted((each for each in pods if kubelet.phase(each.state) not in left_out), key=str)

    def _evict(self, name: str, request: Request) -> Reply:
        if (pod := self._model.pods.get(name)) is None:
            return status_reply(HTTPStatus.NOT_FOUND)
        if request.body.get("deleteOptions", {}).get("preconditions", {}).get("uid", pod.uid) != pod.uid:
            return status_reply(HTTPStatus.CONFLICT)
        return status_reply(self._model.evict(pod, is_dry_run="dryRun" in request.query))


def status_reply(status: int, **headers: str) -> Reply:
    """For a failure, and for an eviction."""
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, _encoded({"code": status})


def _reply(status: int, body: object) -> Reply:
    return status, {}, _encoded(body)


def _encoded(body: Any) -> bytes:
    return json.dumps(body).encode()
