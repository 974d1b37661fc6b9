"""Lets anyone read a space whose owner has made it public, from any site and inside a frame."""

import dataclasses

from doorsill.station.commands import Commands
from doorsill.web.exchange import SAFE_HEADERS
from doorsill.web.messages import Request, Response, Route, Routes

_POLICY = SAFE_HEADERS["Content-Security-Policy"]
OPEN_HEADERS = {
    "Content-Security-Policy": _POLICY.removesuffix("; frame-ancestors 'none'"),
    "Cross-Origin-Resource-Policy": "cross-origin",
    "Access-Control-Allow-Origin": "*",
}


def before_gate(commands: Commands, routes: Routes, gate: Route) -> Route:
    """Answer for public spaces, and pass all else to the gate, so that private and unknown spaces look the same."""

    def is_public(name: str) -> bool:
        key = commands.space_key(name, is_address=True)
        config = commands.config()
        return config.occupancy.public if key == "" else any(it.public for it in config.space if it.key == key)

    def answer(request: Request) -> Response:
        name = f"{request.method} {request.path}"
        space = request.query.get("space", "")
        is_one_space = name == "GET /sign" or (name == "GET /spaces.json" and space)
        if not (is_one_space and is_public(space)):
            return gate(request)
        return dataclasses.replace(routes[name](request), headers=OPEN_HEADERS)

    return answer
