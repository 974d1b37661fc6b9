"""Stands in for Home Assistant's Supervisor: it frames an add-on's page, passes requests on, and names a broker."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/api/hassio_ingress/Zq3"
TOKEN = "for this add-on"
NOT_PASSED_ON = ("content-length", "transfer-encoding", "connection")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(PREFIX + "/"):
            self._pass_on()
        elif self.path == "/":
            frame = f'<link rel="icon" href="data:,"><iframe src="{PREFIX}/" width="1200" height="750"></iframe>'
            self._answer(200, frame.encode(), [("Content-Type", "text/html")])
        elif self.path != "/services/mqtt":
            self.server.strays.append(self.path)
            self._answer(404, b"")
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._answer(401, b"")
        elif self.server.broker:
            self._answer(200, json.dumps({"result": "ok", "data": self.server.broker}).encode())
        else:
            self._answer(400, b'{"result": "error", "message": "Service not enabled"}')

    do_POST = do_GET

    def _pass_on(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name.lower() not in NOT_PASSED_ON}
        with closing(HTTPConnection("127.0.0.1", 8099, source_address=(self.server.server_address[0], 0))) as link:
            link.request(self.command, self.path.removeprefix(PREFIX), body, headers | {"X-Ingress-Path": PREFIX})
            response = link.getresponse()
            headers = [(name, value) for name, value in response.getheaders() if name.lower() not in NOT_PASSED_ON]
            self._answer(response.status, response.read(), headers)

    def _answer(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class FakeSupervisor(ThreadingHTTPServer):
    """It takes port 80, so it is for a test with a network of its own. `strays` are requests that lacked the prefix."""

    def __init__(self, address, broker=None):
        super().__init__((address, 80), _Handler)
        self.url = f"http://{address}/"
        self.broker = broker
        self.strays = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
