"""A loopback server whose answers go wrong as a test tells them to."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((self.path, start))
        fault = server.faults.pop(0) if server.faults else {}
        body = fault.get("body", server.body)
        status = fault.get("status", 416 if start >= len(body) else 206 if start else 200)
        body = body if status == 200 else body[start:] if status == 206 else b""
        self.send_response(status)
        for name, value in fault.get("headers", {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[: fault.get("cut")])

    def log_message(self, *_):
        pass


@contextmanager
def poor_line(body):
    """A request takes the next of `faults`: a `status`, `headers`, `body` or a place to `cut`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.body, server.faults, server.requests = body, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
