"""A small HTTP server on 127.0.0.1, for answers and for serving Batch and EKS to other processes."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from cfn_rollout.sandbox.transport.wire import Reply

Responder = Callable[[str, str, Mapping[str, str], bytes], Reply]


@contextmanager
def serving(respond: Responder, *, in_parallel: bool = False) -> Iterator[str]:
    """Yields the base URL. `respond` gets method, path, headers and body: by default one request at a time."""

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, content = respond(self.command, self.path, dict(self.headers), body)
            self.send_response_only(status)
            for name, value in {**headers, "Content-Length": str(len(content))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = do_PUT

    # Not HTTPServer, which looks up the machine's name.
    kind = socketserver.ThreadingTCPServer if in_parallel else socketserver.TCPServer
    with kind(("127.0.0.1", 0), Handler) as server:
        port, is_over = server.server_address[1], threading.Event()

        def serve() -> None:
            # Not serve_forever, which either wakes all the time or is slow to stop.
            while not is_over.is_set():
                server.handle_request()

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            is_over.set()
            socket.create_connection(("127.0.0.1", port)).close()
            thread.join()
