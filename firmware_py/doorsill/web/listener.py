"""HTTP/1.1 with a thread for each connection, and a bound on everything that a stranger can make it hold."""

import logging
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from http import HTTPStatus
from http.client import LineTooLong
from http.server import BaseHTTPRequestHandler
from io import BufferedReader
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from doorsill.errors import DoorsillError
from doorsill.web.messages import CHUNK_BYTES, Refusal, Request, Response, Route

MAX_CONNECTIONS = 96
MAX_CONNECTIONS_PER_CLIENT = 48
MAX_HEAD_BYTES = 32 << 10
SILENCE_S = 20.0
LINGER_S = 2.0
TLS_HANDSHAKE = b"\x16"

SAFE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)


class _Reader(BufferedReader):
    """Only a request's head is read by lines, so this bounds the head. http.server alone would take 6 MB."""

    head_bytes_left = 0

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(self.head_bytes_left + 1)
        self.head_bytes_left -= len(line)
        if self.head_bytes_left < 0:
            raise LineTooLong("the request's head")
        return line


class _Connection(BaseHTTPRequestHandler):
    server: "Listener"
    rfile: _Reader
    protocol_version = "HTTP/1.1"
    timeout = SILENCE_S
    disable_nagle_algorithm = True
    rbufsize = 0

    def setup(self) -> None:
        super().setup()
        self.rfile = _Reader(self.rfile)

    def handle_one_request(self) -> None:
        self.rfile.head_bytes_left = MAX_HEAD_BYTES
        super().handle_one_request()

    def version_string(self) -> str:
        return "doorsill"

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every request would wear out the card."""

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not (length.isdecimal() and len(length) < 20):
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
            return
        path, _, query = self.path.partition("?")
        method = "GET" if self.command == "HEAD" else self.command
        client = self.client_address[0]
        request = Request(method, path, dict(parse_qsl(query)), self.headers, client, self.rfile, int(length))
        response = self._answer(request)
        if request.unread_bytes:
            response = replace(response, headers=response.headers | {"Connection": "close"})
        self._send(response)
        # Closing on unread data resets the connection, and the client would never see why it was refused.
        deadline = time.monotonic() + LINGER_S
        while request.unread_bytes and time.monotonic() < deadline and self.rfile.read1(CHUNK_BYTES):
            pass

    do_HEAD = do_POST = do_PUT = do_GET

    def _answer(self, request: Request) -> Response:
        route = self.server.secure_route if isinstance(self.request, ssl.SSLSocket) else self.server.plain_route
        try:
            return route(request)
        except Refusal as refusal:
            return Response(f"{refusal}\n".encode(), status=refusal.status, headers=refusal.headers)
        except DoorsillError as error:
            return Response(f"{error}\n".encode(), status=HTTPStatus.BAD_REQUEST)
        except (ConnectionError, TimeoutError):
            raise
        except OSError as error:
            message = f"The device could not do that: {error.strerror}\n"
        except Exception:
            log.exception("The page failed on %r", request.path)
            message = "Something went wrong on the device; its log says what\n"
        return Response(message.encode(), status=HTTPStatus.INTERNAL_SERVER_ERROR)

    def _send(self, response: Response) -> None:
        body = response.body
        chunked = self.request_version == "HTTP/1.1"
        if isinstance(body, bytes):
            framing = {"Content-Length": str(len(body))}
        else:
            framing = {"Transfer-Encoding": "chunked"} if chunked else {"Connection": "close"}
        self.send_response(response.status)
        for name, value in (
            SAFE_HEADERS | {"Content-Type": response.content_type} | framing | response.headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        with closing(body):
            for chunk in filter(None, body):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunked else chunk)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")


class Listener(ThreadingTCPServer):
    """Binds when made, and serves from `start` to `close`. With `tls`, the one port takes both HTTPS and HTTP."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS
    plain_route: Route
    secure_route: Route

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._tls = tls
        self._clients: dict[socket.socket, str] = {}
        self._closed = False
        super().__init__((host, port), _Connection)
        self.port = int(self.server_address[1])

    def start(self, plain_route: Route, secure_route: Route) -> None:
        self.plain_route, self.secure_route = plain_route, secure_route
        threading.Thread(target=self._accept, name="page", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for connection in [self.socket, *self._clients]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # wakes the thread that waits on it
        self.server_close()

    def _accept(self) -> None:
        """Unlike serve_forever, this never wakes while nobody calls."""
        while not self._closed:
            with suppress(OSError, ValueError):  # the socket was closed meanwhile
                self.handle_request()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        clients = list(self._clients.values())
        if len(clients) >= MAX_CONNECTIONS or clients.count(client_address[0]) >= MAX_CONNECTIONS_PER_CLIENT:
            return False
        self._clients[request] = client_address[0]
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The handshake is here, in the connection's own thread, so that a silent client holds up nobody else.
        with suppress(OSError, LineTooLong):
            request.settimeout(SILENCE_S)
            if self._tls and request.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
                with self._tls.wrap_socket(request.dup(), server_side=True) as secure:
                    _Connection(secure, client_address, self)
            else:
                _Connection(request, client_address, self)

    def shutdown_request(self, request: Any) -> None:
        self._clients.pop(request, None)
        super().shutdown_request(request)
