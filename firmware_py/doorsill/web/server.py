"""Puts the page together and serves it."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from doorsill.errors import DoorsillError
from doorsill.station.commands import Commands
from doorsill.web import (
    assets,
    backup,
    devices,
    history,
    ingress,
    line_advice,
    live,
    public,
    settings,
    spaces,
    tls,
    update,
    walk_tests,
)
from doorsill.web.credentials import Credentials
from doorsill.web.gate import Gate, host_name, is_loopback
from doorsill.web.listener import Listener
from doorsill.web.messages import Request, Response
from doorsill.web.role import RolePage
from doorsill.web.viewers import Viewers

HTTP_PORT, HTTPS_PORT = 80, 443


@dataclass
class Page:
    url: str
    listeners: list[Listener]

    def close(self) -> None:
        for listener in self.listeners:
            listener.close()


def serve(commands: Commands, role_page: RolePage) -> Page:
    """Start serving, on threads of its own."""
    config = commands.config()
    path = commands.config_path
    web = config.web
    host, port = web.address
    credentials = Credentials(config.state_dir)
    loopback = is_loopback(host)
    if not loopback and not credentials.has_password():
        raise DoorsillError(
            f"{path}: [web] listen = {web.listen!r} opens the page to others, so it needs a password; "
            f"run `doorsill password --config {path}`, or listen on 127.0.0.1"
        )
    https = (bool(web.certificate) or not loopback) if web.https is None else web.https
    context = None
    if https:
        own = web.certificate
        context = tls.user_context(own, web.key or None) if own else tls.device_context(credentials.folder, host)
    try:
        listener = Listener(host, port, context)
    except DoorsillError as error:
        raise DoorsillError(f"{path}: [web] listen = {web.listen!r}: {error}; choose another") from None
    port = listener.port

    def redirect(request: Request) -> Response:
        location = {"Location": f"https://{host_name(request)}:{port}/"}
        return Response(b"Use https://\n", status=HTTPStatus.TEMPORARY_REDIRECT, headers=location)

    viewers = Viewers()
    routes = assets.routes() | update.routes() | line_advice.routes(role_page) | backup.routes(commands, role_page)
    routes |= live.routes(commands, role_page, viewers) | role_page.routes(viewers)
    for part in (settings, history, spaces, devices, walk_tests):
        routes |= part.routes(commands)
    routes |= {name: viewers.refresh_after(route) for name, route in routes.items() if not name.startswith("GET ")}
    gate = Gate(routes, credentials, loopback=loopback, https=https, port=port)
    answer = public.before_gate(commands, routes, gate)
    listener.begin(redirect if https else answer, answer)
    name = socket.gethostname() if host in ("0.0.0.0", "::") else web.listen.rpartition(":")[0]
    page = Page(f"{'https' if https else 'http'}://{name}:{port}/", [listener, *ingress.listen(gate)])
    if https and port == HTTPS_PORT:
        with suppress(DoorsillError):  # a courtesy to those who type the bare name
            page.listeners.append(Listener(host, HTTP_PORT))
            page.listeners[-1].begin(redirect, redirect)
    return page
