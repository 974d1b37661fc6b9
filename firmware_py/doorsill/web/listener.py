"""Takes connections, with cheroot, and bounds everything that a stranger can make it hold.

It overrides how cheroot hands a connection to a thread and how it starts TLS, which are not in cheroot's documented
interface, so pyproject.toml bounds the version. As it comes, cheroot has a fixed pool of threads that a few slow
clients fill, shakes hands in the one thread that accepts, and cannot lead from HTTP to HTTPS on one port.
tests/web/test_web_access.py fails if a new version undoes any of this.
"""

import contextlib
import logging
import socket
import ssl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from cheroot.makefile import MakeFile
from cheroot.server import HTTPConnection, HTTPRequest, HTTPServer

from doorsill.errors import DoorsillError
from doorsill.web.exchange import Exchange
from doorsill.web.messages import CHUNK_BYTES, Route

MAX_CONNECTIONS = 96
MAX_CONNECTIONS_PER_CLIENT = 48
MAX_HEAD_BYTES = 32 << 10
SILENCE_S = 20
SLOW_S = 2.0  # a connection that has been at one request for this long gives way when there is no room
DRAIN_S = 2.0
TLS_HANDSHAKE = b"\x16"

log = logging.getLogger(__name__)


class _Request(HTTPRequest):
    def simple_response(self, status: str, msg: str = "") -> None:
        if status.startswith("413"):  # cheroot says so of long headers; only the routes limit a body
            status = "431 Request Header Fields Too Large"
            msg = "The request's headers are too large\n"
        super().simple_response(status, msg)


class _Connection(HTTPConnection):
    RequestHandlerClass = _Request
    server: "Listener"
    socket: socket.socket
    is_new = True
    since_at = 0.0  # when it last finished a request

    def communicate(self) -> bool:
        """Answer one request. Returns False if the connection is to be closed."""
        if self.is_new:
            self.is_new = False
            # Here, and not where cheroot accepts, so that a silent client holds up nobody else.
            if self.server.tls and self.socket.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
                self.socket = self.server.tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
                self.socket.do_handshake()
                self.rfile = MakeFile(self.socket, "rb", CHUNK_BYTES // 4)
                self.wfile = MakeFile(self.socket, "wb")
        goes_on = super().communicate()  # type: ignore[no-untyped-call]
        self.since_at = time.monotonic()
        return bool(goes_on)

    def drain(self) -> None:
        """Read what is left. Closing on unread data resets the connection, and the client would not see the refusal."""
        give_up_at = time.monotonic() + DRAIN_S
        socket.socket.shutdown(self.socket, socket.SHUT_WR)
        self.socket.settimeout(DRAIN_S)
        while time.monotonic() < give_up_at and self.socket.recv(CHUNK_BYTES):
            pass

    def cut(self) -> None:
        """Shut the socket, from any thread. The thread that waits on it wakes, and closes it."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.server.open_connections.discard(self)
        with contextlib.suppress(OSError):
            super().close()
        self.socket.close()


class Listener(HTTPServer):
    """Binds when made, and serves from `begin` to `close`. With `tls`, the one port takes both HTTPS and HTTP."""

    ConnectionClass = _Connection
    max_request_header_size = MAX_HEAD_BYTES
    request_queue_size = keep_alive_conn_limit = MAX_CONNECTIONS
    expiration_interval = 2.0

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((host, port), Exchange, server_name="doorsill")
        self.tls = tls
        self.timeout = SILENCE_S
        self.open_connections: set[_Connection] = set()
        # In place of cheroot's fixed pool, which a few slow clients would fill: a thread for each, as they come.
        self.requests = _NoPool()
        self._workers = ThreadPoolExecutor(2 * MAX_CONNECTIONS, "page")
        self.prepare()
        self.port = int(self.bind_addr[1])

    def begin(self, plain_route: Route, secure_route: Route) -> None:
        self.plain_route = plain_route
        self.secure_route = secure_route
        threading.Thread(target=self.serve, name="page", daemon=True).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RD)  # wakes the thread that accepts
        self.stop()
        for connection in list(self.open_connections):
            connection.cut()
        self._workers.shutdown(wait=False)

    def bind(self, family: int, type: int, proto: int = 0) -> socket.socket:
        try:
            bound: socket.socket = super().bind(family, type, proto)
        except OSError as error:
            raise DoorsillError(error.strerror) from None
        return bound

    def process_conn(self, conn: _Connection) -> None:
        if conn in self.open_connections or self._admit(conn):
            self._workers.submit(self._attend, conn)
        else:
            conn.close()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Keep the clients' errors out of the log, which a stranger could otherwise fill."""
        log.debug("%s", msg, exc_info=traceback)

    def _admit(self, new: _Connection) -> bool:
        """Return whether to serve a new connection. To make room, the busiest client loses its slowest one."""
        others = list(self.open_connections)
        now = time.monotonic()
        by_client = Counter(other.remote_addr for other in others)
        is_greedy = by_client[new.remote_addr] >= MAX_CONNECTIONS_PER_CLIENT
        if is_greedy or len(others) >= MAX_CONNECTIONS:
            client = new.remote_addr if is_greedy else by_client.most_common(1)[0][0]
            slowest = min((other for other in others if other.remote_addr == client), key=lambda other: other.since_at)
            if client == new.remote_addr and now - slowest.since_at < SLOW_S:
                return False
            self.open_connections.discard(slowest)
            slowest.cut()
        new.since_at = now
        self.open_connections.add(new)
        return True

    def _attend(self, connection: _Connection) -> None:
        with contextlib.suppress(OSError, ValueError):  # the client has gone, or speaks no TLS after all
            if connection.communicate():
                return self.put_conn(connection)
            connection.drain()
        connection.close()


class _NoPool:
    def start(self) -> None:
        pass

    def stop(self, timeout: float) -> None:
        pass
