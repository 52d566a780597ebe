"""A real HTTPS server on loopback, for the answer's PUT."""

import socket
import socketserver
import ssl
import struct
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import trustme


@contextmanager
def bucket(folder, script=()):
    """Meets each PUT with the next item of `script`: a status, "reset" or "stall". After those, 200."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    remaining, puts, closing = iter(script), [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            puts.append(SimpleNamespace(at=time.perf_counter(), body=body, headers=self.headers, path=self.path))
            action = next(remaining, 200)
            if action == "stall":
                closing.wait()
            elif action == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()
            else:
                self.send_response_only(action)
                self.send_header("Content-Length", "0")
                self.end_headers()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(
                url=f"https://127.0.0.1:{server.server_address[1]}", puts=puts, ca=str(folder / "ca.pem")
            )
        finally:
            closing.set()
            server.shutdown()
