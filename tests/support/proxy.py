"""An HTTP proxy on loopback, through which a test makes the network misbehave."""

import http.client
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PORTAL = 200, "text/html", b"<html><body>Please sign in to the network</body></html>"


class Proxy:
    """`rule(path, body, forward)` gives (status, content type, body), or None to hang up.

    The event stream is never forwarded: it is opened and left silent, and counted in `streams`.
    """

    def __init__(self, upstream):
        self.heal()
        self.streams = 0
        self._closed = threading.Event()
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = proxy.rule(self.path, body, lambda: self.forward(body))
                if answer:
                    with suppress(OSError):
                        self.begin(*answer[:2], {"Content-Length": len(answer[2])})
                        self.wfile.write(answer[2])

            def begin(self, status, kind, more):
                self.send_response(status)
                for name, value in {"Content-Type": kind, **more}.items():
                    self.send_header(name, value)
                self.end_headers()

            def forward(self, body):
                if self.path.startswith("/v1/events"):
                    self.begin(200, "text/event-stream", {})
                    proxy.streams += 1
                    proxy._closed.wait()
                    return None
                with closing(http.client.HTTPConnection(urlsplit(upstream).netloc)) as connection:
                    connection.request(self.command, self.path, body or None, dict(self.headers))
                    response = connection.getresponse()
                    return response.status, response.getheader("Content-Type"), response.read()

            do_GET = do_POST = relay

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def heal(self):
        self.rule = lambda path, body, forward: forward()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
