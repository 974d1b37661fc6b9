"""A real web server that takes pushes, and keeps the rows as a database would."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver:
    """`fate` is asked about each POST: a status, "deaf" to hang up before it is kept, or "mute" to do so after."""

    def __init__(self, certificate=None):
        self.bodies, self.headers, self.rows = [], [], {}
        self.fate = lambda body: 200
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.headers.append(self.headers)
                if (fate := receiver.fate(body)) in (200, "mute"):
                    receiver.keep(body)
                if isinstance(fate, int):
                    self.send_response(fate)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that is killed
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}/hook?code=1"

    def keep(self, body):
        rows = {(body["device"], it["start"], it["line"]): it for it in body.get("counts", ())}
        self.rows = self.rows | {key: (it["in"], it["out"], it["observed_s"]) for key, it in rows.items()}
        self.bodies.append(body)

    def all_of(self, kind):
        return [entry for body in self.bodies[:] for entry in body.get(kind, ())]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
