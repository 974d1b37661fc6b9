"""Decides who may ask for what. Every request passes here before it reaches a route."""

import base64
import contextlib
import ipaddress
import re
import secrets
import time
from http import HTTPStatus

from msgspec import Struct

from doorsill.web.assets import PUBLIC_ASSETS, asset
from doorsill.web.credentials import Credentials, looks_like_token
from doorsill.web.guesses import Guesses
from doorsill.web.messages import Refusal, Request, Response, Routes, acting, json_response

SESSION_S = 12 * 3600
MAX_SESSIONS = 64
FOR_TOKEN = {"/metrics", "/counts.csv", "/devices.csv", "/spaces.csv", "/spaces.json", "/sign"}
FOR_SCRIPTS = {*FOR_TOKEN, "/api/update"}  # these take the password by HTTP Basic too
FOR_ANYONE = {"POST /api/login", *(f"GET /{name}" for name in PUBLIC_ASSETS)}
NOT_FROM_THE_PAGE = "Changes must come from the page itself, with the header X-Doorsill"


class _Login(Struct):
    password: str


class _NewPassword(Struct):
    new: str
    current: str = ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_name(request: Request) -> str:
    """The Host header without its port."""
    match = re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d*)?", request.headers.get("Host", ""), re.ASCII | re.I)
    if not match:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The request needs a Host header with a name or an address")
    return match[1]


def _is_from_another_site(request: Request) -> bool:
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.headers["Host"].lower()


class Gate:
    def __init__(self, routes: Routes, credentials: Credentials, *, loopback: bool, https: bool, port: int) -> None:
        self._routes = routes | {
            "POST /api/login": self._log_in,
            "POST /api/logout": self._log_out,
            "GET /api/access": self._describe,
            "POST /api/password": self._change_password,
            "POST /api/token": lambda _: json_response(credentials.new_token()),
            "POST /api/token/off": acting(lambda _: credentials.drop_token()),
        }
        self._credentials = credentials
        self._guesses = Guesses(credentials)
        self._loopback = loopback
        self._cookie = f"doorsill-{port}"  # browsers share cookies between the ports of a host
        self._cookie_flags = "Path=/; HttpOnly; SameSite=Strict" + ("; Secure" if https else "")
        self._sessions: dict[str, tuple[float, str | None]] = {}  # when each ends, and its password's hash

    def __call__(self, request: Request) -> Response:
        name = f"{request.method} {request.path}"
        host = host_name(request)
        if self._loopback and not self._credentials.has_password():
            if not is_loopback(host):  # or any site could point its own name at this machine, and read the page
                raise Refusal(HTTPStatus.FORBIDDEN, "Use the address 127.0.0.1, or set a password: doorsill password")
        elif name not in FOR_ANYONE and not self._logged_in(request):
            if name in ("GET /", "GET /doors") or (name in self._routes and name.endswith(".html")):
                return asset("login.html", HTTPStatus.UNAUTHORIZED)
            if request.path not in FOR_SCRIPTS or not self._is_authorised_script(request):
                if request.path not in FOR_TOKEN:
                    raise Refusal(HTTPStatus.UNAUTHORIZED, "Log in first")
                challenge = {"WWW-Authenticate": 'Basic realm="doorsill", charset="UTF-8"'}
                raise Refusal(HTTPStatus.UNAUTHORIZED, "Send the read-only token: doorsill password --token", challenge)
        if request.method != "GET" and _is_from_another_site(request):
            raise Refusal(HTTPStatus.FORBIDDEN, NOT_FROM_THE_PAGE)
        return self.answer_logged_in(request)

    def answer_logged_in(self, request: Request) -> Response:
        # A browser lets another site PUT, or set a header of ours, only after a preflight, which nothing here answers.
        if request.method == "POST" and "X-Doorsill" not in request.headers:
            raise Refusal(HTTPStatus.FORBIDDEN, NOT_FROM_THE_PAGE)
        name = f"{request.method} {request.path}"
        if name not in self._routes:
            raise Refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address")
        return self._routes[name](request)

    def _session(self, request: Request) -> str:
        match = re.search(rf"\b{self._cookie}=(\w+)", request.headers.get("Cookie", ""))
        return match[1] if match else ""

    def _logged_in(self, request: Request) -> bool:
        ends, password_hash = self._sessions.get(self._session(request), (0.0, None))
        return time.monotonic() < ends and password_hash == self._credentials.password_hash()

    def _is_authorised_script(self, request: Request) -> bool:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        basic = scheme.lower() == "basic"
        if basic:
            try:
                secret = base64.b64decode(secret).decode().partition(":")[2]
            except ValueError:
                return False
        if self._credentials.is_token(secret.strip()):
            return request.path in FOR_TOKEN
        if basic and looks_like_token(secret.strip()):
            # Most likely an old token, which a dashboard sends for ever. Counted apart, it locks nobody else out.
            with contextlib.suppress(Refusal):
                return self._guesses.is_right(f"{request.client} with a token", secret)
            return False
        return basic and self._guesses.is_right(request.client, secret)

    def _require_password(self, request: Request, guess: str) -> None:
        if not self._guesses.is_right(request.client, guess):
            raise Refusal(HTTPStatus.FORBIDDEN, "Wrong password")

    def _begin_session(self) -> Response:
        session = secrets.token_hex(32)
        self._sessions[session] = (time.monotonic() + SESSION_S, self._credentials.password_hash())
        for oldest in list(self._sessions)[:-MAX_SESSIONS]:
            self._sessions.pop(oldest, None)
        return Response(headers={"Set-Cookie": f"{self._cookie}={session}; {self._cookie_flags}"})

    def _log_in(self, request: Request) -> Response:
        self._require_password(request, request.json(_Login).password)
        return self._begin_session()

    def _log_out(self, request: Request) -> Response:
        self._sessions.pop(self._session(request), None)
        return Response(headers={"Set-Cookie": f"{self._cookie}=; Max-Age=0; {self._cookie_flags}"})

    def _change_password(self, request: Request) -> Response:
        change = request.json(_NewPassword)
        if self._credentials.has_password():
            self._require_password(request, change.current)
        self._credentials.set_password(change.new)
        return self._begin_session()

    def _describe(self, _: Request) -> Response:
        return json_response({"password": self._credentials.has_password(), "token": self._credentials.has_token()})
