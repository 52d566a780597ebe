"""The calls that we make to the Kubernetes API."""

import base64
import functools
import json
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import urllib3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.agent.objects import GROUP_LABEL, Budget, Node, Pod
from cfn_rollout.runtime.agent.questions import Fault

# A pod can take 10 kB, and several times that once it is parsed.
_PAGE = 200
_TRIES = 3
_LONGEST_PAUSE = 5
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_REFUSALS = {401: Fault.UNAUTHENTICATED, 403: Fault.FORBIDDEN}


class NoAnswer(Exception):
    def __init__(self, fault: Fault, detail: str = "") -> None:
        super().__init__(fault)
        self.fault, self.detail = fault, detail


class ListExpired(Exception):
    """The server no longer has the snapshot that the earlier pages came from."""


class Kubernetes:
    def __init__(self, certificate_authority: str) -> None:
        self._pool, self._endpoint = _pool(certificate_authority), os.environ[names.ENDPOINT_VARIABLE].rstrip("/")
        self._headers = {
            "Authorization": f"Bearer {_token()}",
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "Content-Type": "application/json",
        }

    def nodes(self, group: str) -> list[Node]:
        return [Node.read(each) for each in self._list("/api/v1/nodes", labelSelector=f"{GROUP_LABEL}={group}")]

    def pods(self, node: str = "") -> Iterator[Pod]:
        """Those that have not finished, a page at a time."""
        selector = f"spec.nodeName={node},{_UNFINISHED}" if node else _UNFINISHED
        return map(Pod, self._list("/api/v1/pods", fieldSelector=selector))

    def budgets(self) -> list[Budget]:
        return [Budget.read(each) for each in self._list("/apis/policy/v1/poddisruptionbudgets")]

    def evict(self, pod: Pod) -> bool:
        """False if it is refused, as by a budget. The uid keeps a StatefulSet's successor from being taken for it."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        try:
            reply = self._send("POST", f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction", eviction)
        except NoAnswer as error:
            # An admission webhook, or a namespace that is being deleted, forbids it too.
            if error.fault == Fault.FORBIDDEN and self.may(*names.RIGHT_TO_EVICT):
                return False
            raise
        return bool(reply.status < 300)

    def may(self, verb: str, api_group: str, resource: str) -> bool:
        """Every authenticated user may ask this about itself."""
        resource, _, subresource = resource.partition("/")
        attributes = {"verb": verb, "group": api_group, "resource": resource, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        reply = self._call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return bool(reply["status"]["allowed"])

    def _list(self, path: str, **query: str) -> Iterator[Mapping[str, Any]]:
        while True:
            page = self._call("GET", f"{path}?{urlencode({'limit': _PAGE, **query})}")
            yield from page["items"] or ()
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def _call(self, method: str, path: str, body: object = None) -> Any:
        """For a call that changes nothing, and so can be repeated."""
        for tries_left in reversed(range(_TRIES)):
            try:
                reply = self._send(method, path, body)
            except NoAnswer as error:
                if error.fault != Fault.UNREACHABLE or not tries_left:
                    raise
                continue
            if reply.status < 300:
                return json.loads(reply.data)
            if reply.status == 410:
                raise ListExpired
            if tries_left:
                asked = reply.headers.get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else 1)
        raise NoAnswer(Fault.OVERLOADED, f"HTTP {reply.status} for {_action(method, path)}")

    def _send(self, method: str, path: str, body: object) -> Any:
        content = None if body is None else json.dumps(body)
        try:
            reply = self._pool.request(method, self._endpoint + path, body=content, headers=self._headers)
        except urllib3.exceptions.HTTPError as error:
            raise NoAnswer(Fault.UNREACHABLE, f"{type(error).__name__} from {self._endpoint}") from error
        if reply.status in _REFUSALS:
            raise NoAnswer(_REFUSALS[reply.status], _action(method, path))
        return reply


def _action(method: str, path: str) -> str:
    return f"{method} {path.partition('?')[0]}"


@functools.lru_cache(maxsize=1)
def _pool(certificate_authority: str) -> urllib3.PoolManager:
    trust = ssl.create_default_context(cadata=base64.b64decode(certificate_authority).decode())
    # The CAs of older clusters lack an extension that Python 3.13 began to require.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # With retries, urllib3 would follow redirects, and sleep on an eviction that a budget refuses.
    return urllib3.PoolManager(ssl_context=trust, retries=False, timeout=urllib3.Timeout(connect=3, read=30))


def _token() -> str:
    """A presigned GetCallerIdentity, which the cluster calls to learn who we are."""
    environment = os.environ
    keys = environment["AWS_ACCESS_KEY_ID"], environment["AWS_SECRET_ACCESS_KEY"], environment.get("AWS_SESSION_TOKEN")
    url = f"https://{environment[names.STS_HOST_VARIABLE]}/?Action=GetCallerIdentity&Version=2011-06-15"
    request = AWSRequest("GET", url, headers={"x-k8s-aws-id": environment[names.CLUSTER_VARIABLE]})
    SigV4QueryAuth(Credentials(*keys), "sts", environment["AWS_REGION"], expires=60).add_auth(request)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(str(request.url).encode()).decode().rstrip("=")
