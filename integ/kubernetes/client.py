"""An administrator's client for the control plane."""

import json
import time

import urllib3

_PLURALS = {"PodDisruptionBudget": "poddisruptionbudgets"}
MERGE = "application/merge-patch+json"


class Client:
    def __init__(self, url, ca_pem, token):
        self._url, self._token = url, token
        self._pool = urllib3.PoolManager(ca_cert_data=ca_pem, retries=False, maxsize=16)

    def send(self, method, path, body=None, content_type="application/json", **options):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        content = None if body is None else json.dumps(body)
        return self._pool.request(method, self._url + path, body=content, headers=headers, **{"timeout": 60, **options})

    def call(self, method, path, body=None, content_type="application/json"):
        reply = self.send(method, path, body, content_type)
        assert reply.status < 300, f"{method} {path}: {reply.data.decode()}"
        return json.loads(reply.data)

    def apply(self, *manifests):
        for each in manifests:
            self.call("PATCH", f"{_path_of(each)}?fieldManager=integ", each, "application/apply-patch+yaml")

    def delete(self, manifest):
        self.call("DELETE", _path_of(manifest))

    def pods(self, namespace):
        return self.call("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]

    def budgets(self, namespace):
        return self.call("GET", f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets")["items"]

    def evict(self, pod, *, is_dry_run=False):
        """Returns the HTTP status."""
        names = {key: pod["metadata"][key] for key in ("namespace", "name")}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": names}
        return self.send("POST", f"{pod_path(pod)}/eviction{'?dryRun=All' * is_dry_run}", body).status

    def watch_pods(self):
        """Each event, from now on. It ends when the server does."""
        path = "/api/v1/pods?watch=1&resourceVersion=0&timeoutSeconds=86400"
        reply, rest = self.send("GET", path, preload_content=False, timeout=None), b""
        for chunk in reply.read_chunked():
            *lines, rest = (rest + chunk).split(b"\n")
            yield from map(json.loads, lines)


def pod_path(pod):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])


def _path_of(manifest):
    version, kind, metadata = manifest["apiVersion"], manifest["kind"], manifest["metadata"]
    namespace = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    root = "/apis" if "/" in version else "/api"
    return f"{root}/{version}{namespace}/{_PLURALS.get(kind, kind.lower() + 's')}/{metadata['name']}"


def wait_until(condition, what, seconds=180):
    ends = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < ends, f"Waited {seconds} s in vain for {what}."
        time.sleep(0.1)
    return result
