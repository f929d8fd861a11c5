"""Real `gears serve` processes whose logs are kept, and a proxy that hands each request to the next of them."""

import http.client
import itertools
import json
import subprocess
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

from tests.support.lab import PASSWORD, end

METRICS_TOKEN = "metrics-token-for-tests"


def client(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)


class Node:
    """It keeps its port, data and log over `stop` and `start`."""

    def __init__(self, lab, name, database, *args):
        self.machine, self.args, self.port = lab.machine(name), args, 0
        self.data, self.log = self.machine.path / "data", self.machine.path / "log"
        self.machine.env |= {"GEARS_OWNER_PASSWORD": PASSWORD, "GEARS_METRICS_TOKEN": METRICS_TOKEN}
        self.machine.env |= {"GEARS_DATABASE": database} if database else {}

    def launch(self):
        with self.log.open("ab") as log:
            args = ("serve", "--json", "--data", self.data, "--port", self.port, "--log-level", "debug")
            self.process = self.machine.start(*args, *self.args, stdout=subprocess.PIPE, stderr=log)
        return self

    def ready(self):
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port = int(self.url.rpartition(":")[2])
        assert self.get("/healthz").status_code == 200
        return self

    def start(self):
        return self.launch().ready()

    def stop(self):
        end(self.process)

    def get(self, path, token=None):
        with client(self.url, token) as http:
            return http.get(path)

    def admin(self, *args, **options):
        return self.machine.json("admin", *args, "--data", self.data, **options)

    def logged(self, event=None):
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if event in (None, line["event"])]

    def metric(self, name):
        lines = self.get("/metrics", METRICS_TOKEN).text.splitlines()
        return next((float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"{name} ")), 0)


class Balancer:
    """It passes over a node that refuses the connection, and retries nothing else.

    `sent(node, path, body)` is called once a request is on its way.
    """

    def __init__(self):
        self.nodes, self.sent, turns = [], lambda node, path, body: None, itertools.count()
        balancer = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def relay(self):
                body, turn = self.rfile.read(int(self.headers.get("Content-Length", 0))), next(turns)
                for place in range(turn, turn + len(balancer.nodes)):
                    node = balancer.nodes[place % len(balancer.nodes)]
                    with suppress(OSError, http.client.HTTPException):
                        try:
                            self.forward(node, body)
                        except ConnectionRefusedError:
                            continue
                    return

            def forward(self, node, body):
                with closing(http.client.HTTPConnection("127.0.0.1", node.port)) as connection:
                    connection.request(self.command, self.path, body or None, dict(self.headers))
                    balancer.sent(node, self.path, body)
                    response = connection.getresponse()
                    self.send_response_only(response.status)
                    for name, value in response.getheaders():
                        if name.lower() not in ("transfer-encoding", "connection"):
                            self.send_header(name, value)
                    self.end_headers()
                    while part := response.read1():
                        self.wfile.write(part)

            do_GET = do_POST = do_DELETE = relay

        class Listener(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
