"""A web server on loopback that offers one file at every path, as a head office's offers an update."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if server.content is None:
            return self.send_error(404)
        if server.etag and self.headers["If-None-Match"] == server.etag:
            self.send_response(304)
            return self.end_headers()
        server.downloads += 1
        self.send_response(200)
        if server.etag:
            self.send_header("ETag", server.etag)
        if server.gives_length:
            self.send_header("Content-Length", len(server.content))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(server.content[: server.cut_at])

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.downloads = 0
        self.offer(None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def offer(self, content, cut_at=None, gives_length=True, gives_etag=True):
        self.content, self.cut_at, self.gives_length = content, cut_at, gives_length
        self.etag = content and gives_etag and f'"{hashlib.sha256(content).hexdigest()}"'

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
