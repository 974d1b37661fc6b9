"""One request and its response, between cheroot and a route."""

import logging
import ssl
from contextlib import closing
from http import HTTPStatus
from urllib.parse import parse_qsl

from cheroot.server import Gateway

from doorsill.config.changes import Conflict
from doorsill.errors import DoorsillError
from doorsill.station.loop import Unavailable
from doorsill.web.messages import Refusal, Request, Response, Route

SAFE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
STATUSES = {Conflict: HTTPStatus.CONFLICT, Unavailable: HTTPStatus.SERVICE_UNAVAILABLE}

log = logging.getLogger(__name__)


class Exchange(Gateway):
    def respond(self) -> None:
        http = self.req
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in http.inheaders.items()}
        method = "GET" if http.method == b"HEAD" else http.method.decode("latin-1")
        query = dict(parse_qsl(http.qs.decode("latin-1")))
        length = int(headers.get("Content-Length", 0))
        request = Request(
            method, http.path.decode("latin-1"), query, headers, http.conn.remote_addr, http.rfile, length
        )
        if length < 0 or "Transfer-Encoding" in headers:
            http.close_connection = True
            self._send(Response(b"Give a Content-Length\n", status=HTTPStatus.LENGTH_REQUIRED))
            return
        is_secure = isinstance(http.conn.socket, ssl.SSLSocket)
        response = _answer(http.server.secure_route if is_secure else http.server.plain_route, request)
        if request.unread_bytes:  # or cheroot would read all of it into memory
            http.close_connection = True
        self._send(response)

    def _send(self, response: Response) -> None:
        http = self.req
        body = response.body
        headers = SAFE_HEADERS | {"Content-Type": response.content_type} | response.headers
        if isinstance(body, bytes):
            headers["Content-Length"] = str(len(body))
        http.status = f"{response.status.value} {response.status.phrase}".encode()
        http.outheaders = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
        http.ensure_headers_sent()
        with closing((chunk for chunk in [body]) if isinstance(body, bytes) else body) as chunks:
            if http.method != b"HEAD":
                for chunk in filter(None, chunks):
                    http.write(chunk)


def _answer(route: Route, request: Request) -> Response:
    try:
        return route(request)
    except Refusal as refusal:
        return Response(f"{refusal}\n".encode(), status=refusal.status, headers=refusal.headers)
    except DoorsillError as error:
        return Response(f"{error}\n".encode(), status=STATUSES.get(type(error), HTTPStatus.BAD_REQUEST))
    except (ConnectionError, TimeoutError):
        raise
    except OSError as error:
        message = f"The device could not do that: {error.strerror}\n"
    except Exception:
        log.exception("The page failed on %r", request.path)
        message = "Something went wrong on the device; its log says what\n"
    return Response(message.encode(), status=HTTPStatus.INTERNAL_SERVER_ERROR)
