"""The page within Home Assistant, whose Supervisor logs users in and passes their requests on to an add-on."""

import os
from dataclasses import replace
from http import HTTPStatus

from doorsill.errors import DoorsillError
from doorsill.web.exchange import SAFE_HEADERS
from doorsill.web.gate import Gate
from doorsill.web.listener import Listener
from doorsill.web.messages import Refusal, Request, Response

PORT = 8099
# Home Assistant shows the page in a frame, under its own address.
IN_A_FRAME = {
    "Content-Security-Policy": SAFE_HEADERS["Content-Security-Policy"].replace("ancestors 'none'", "ancestors 'self'")
}


def listen(gate: Gate) -> list[Listener]:
    """One listener if DOORSILL_INGRESS_FROM gives the Supervisor's address, as the add-on does; otherwise none."""
    # Taken out of the environment, since further doors would inherit it and ask for the same port.
    supervisor = os.environ.pop("DOORSILL_INGRESS_FROM", "")
    if not supervisor:
        return []

    def answer(request: Request) -> Response:
        if request.client != supervisor:  # the connection's own address, which no header can change
            raise Refusal(HTTPStatus.FORBIDDEN, "Open this page from within Home Assistant")
        response = gate.answer_logged_in(request)
        return replace(response, headers=IN_A_FRAME | response.headers)

    try:
        listener = Listener("0.0.0.0", PORT)
    except DoorsillError as error:
        raise DoorsillError(f"port {PORT}, which Home Assistant needs: {error}; give [web] listen another") from None
    listener.begin(answer, answer)
    return [listener]
