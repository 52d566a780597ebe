"""etcd, the API server, the controllers and the scheduler, on loopback."""

import json
import secrets
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme
import urllib3

from cfn_rollout.sandbox.transport import loopback
from integ.kubernetes.client import Client, wait_until
from integ.stacks import TOOLS

PROGRAMS = TOOLS / "kubernetes/bin"
# Without the one for nodes' health, which would want a lease from each fake node.
_CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,cronjob,disruption"
_FAST_CLIENT = {"kube-api-qps": 500, "kube-api-burst": 1000}


@dataclass(frozen=True)
class ControlPlane:
    url: str
    ca_pem: str
    admin: Client
    kubeconfig: Path


@contextmanager
def running(folder, authenticator):
    """Each server's log stays beside the programs."""
    authority, token = trustme.CA(), secrets.token_hex(16)
    server = authority.issue_cert("127.0.0.1")
    certificate, key, ca = folder / "server.pem", folder / "server.key", folder / "ca.pem"
    for blob, path in (
        (server.cert_chain_pems[0], certificate),
        (server.private_key_pem, key),
        (authority.cert_pem, ca),
    ):
        blob.write_to_path(path)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    port, etcd, peer = _free_ports(3)
    url, etcd, peer = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peer}"
    kubeconfig = _kubeconfig(folder / "admin.json", {"server": url, "certificate-authority": str(ca)}, {"token": token})
    with ExitStack() as stack:
        webhook = stack.enter_context(loopback.serving(authenticator.respond))

        def start(program, flags):
            log = stack.enter_context((TOOLS / f"{program}.log").open("w"))
            command = [PROGRAMS / program, *(f"--{name}={value}" for name, value in flags.items())]
            process = subprocess.Popen(
                command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, env={"HOME": str(folder)}
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start(
            "etcd",
            {
                "data-dir": folder / "etcd",
                "unsafe-no-fsync": "true",
                **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), etcd),
                **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peer),
                "initial-cluster": f"default={peer}",
            },
        )
        api_server = start(
            "kube-apiserver",
            {
                "etcd-servers": etcd,
                **dict.fromkeys(("bind-address", "advertise-address"), "127.0.0.1"),
                "secure-port": port,
                # Otherwise a loopback address may not be advertised.
                "endpoint-reconciler-type": "none",
                "service-cluster-ip-range": "127.1.0.0/24",
                "cert-dir": folder,
                **dict.fromkeys(("tls-cert-file", "service-account-key-file"), certificate),
                **dict.fromkeys(("tls-private-key-file", "service-account-signing-key-file"), key),
                "service-account-issuer": url,
                "authorization-mode": "RBAC",
                "anonymous-auth": "false",
                "token-auth-file": folder / "tokens.csv",
                "authentication-token-webhook-config-file": _kubeconfig(
                    folder / "webhook.json", {"server": webhook}, {}
                ),
                "authentication-token-webhook-version": "v1",
                "authentication-token-webhook-cache-ttl": "0s",
                "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            },
        )
        admin = Client(url, ca.read_text(), token)
        wait_until(lambda: _is_ready(admin, api_server), "the API server")
        client = {"kubeconfig": kubeconfig, "leader-elect": "false", "secure-port": 0, **_FAST_CLIENT}
        start("kube-controller-manager", {**client, "controllers": _CONTROLLERS, "flex-volume-plugin-dir": folder})
        start("kube-scheduler", client)
        yield ControlPlane(url, ca.read_text(), admin, kubeconfig)


def _is_ready(admin, process):
    assert process.poll() is None, f"The API server has ended. See {TOOLS / 'kube-apiserver.log'}."
    try:
        return admin.send("GET", "/readyz").status == 200
    except urllib3.exceptions.HTTPError:
        return False


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _kubeconfig(path, cluster, user):
    config = {
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "only", **config}))
    return path
