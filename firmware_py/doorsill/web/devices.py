"""The other devices on the broker: their state, their visits side by side, and their rows as CSV."""

import time
from datetime import date

from msgspec import Struct, field

from doorsill.ledger.collected import compare
from doorsill.ledger.history import reading_history
from doorsill.station.commands import Commands
from doorsill.web.history import check_days
from doorsill.web.messages import Request, Response, Routes, acting, json_response


class _Days(Struct, forbid_unknown_fields=True):
    first: date = field(name="from")
    last: date = field(name="to")


class _Device(Struct):
    id: str


def routes(commands: Commands) -> Routes:
    def visits(request: Request) -> Response:
        query = request.parameters(_Days)
        check_days([query.first, query.last])
        sources = [source for source in commands.sources() if source.lines and not source.is_dismissed]
        commands.save()
        with reading_history(commands.ledger_path) as history:
            return json_response({it.id: compare(history, it, query.first, query.last) for it in sources})

    return {
        "GET /api/devices": lambda _: json_response({"now": time.time(), "devices": commands.devices()}),
        "GET /api/devices/visits": visits,
        "POST /api/devices/dismiss": acting(lambda request: commands.dismiss(request.json(_Device).id)),
    }
