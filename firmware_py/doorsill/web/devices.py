"""The other devices on the broker: their state, their visits side by side, and their rows as CSV."""

import time
from datetime import date
from http import HTTPStatus

from msgspec import Struct, field

from doorsill.ledger.collected import compare
from doorsill.ledger.csv_files import devices_csv
from doorsill.ledger.history import reading_history
from doorsill.station.commands import Commands
from doorsill.web.history import CountsQuery, check_days, csv_download
from doorsill.web.messages import Refusal, Request, Response, Routes, acting, json_response


class _Days(Struct, forbid_unknown_fields=True):
    first: date = field(name="from")
    last: date = field(name="to")


class _DevicesQuery(CountsQuery):
    device: str = ""  # its id; each of them by default


class _Device(Struct):
    id: str


def routes(commands: Commands) -> Routes:
    def visits(request: Request) -> Response:
        query = request.parameters(_Days)
        check_days([query.first, query.last])
        devices = [device for device in commands.stored_devices() if device.lines and not device.is_dismissed]
        commands.save()
        with reading_history(commands.ledger_path) as history:
            return json_response({it.id: compare(history, it, query.first, query.last) for it in devices})

    def csv(request: Request) -> Response:
        query = request.parameters(_DevicesQuery)
        devices = [device for device in commands.stored_devices() if device.lines and query.device in ("", device.id)]
        if query.device and not devices:
            raise Refusal(HTTPStatus.NOT_FOUND, f"No history of a device with the id {query.device[:64]!r} is here")
        if query.line and not any(query.line in device.line_names.values() for device in devices):
            raise Refusal(HTTPStatus.NOT_FOUND, f"There is no line {query.line[:64]!r}")
        selections = [(device, query.selection_in(device.calendar)) for device in devices]
        commands.save()
        chunks = devices_csv(
            commands.ledger_path, selections, query.selection(commands.config()), query.line, query.together
        )
        return csv_download("devices", query.device, query, chunks)

    return {
        "GET /devices.csv": csv,
        "GET /api/devices": lambda _: json_response({"now": time.time(), "devices": commands.devices()}),
        "POST /api/devices/look": acting(lambda _: commands.look_for_devices()),
        "GET /api/devices/visits": visits,
        "POST /api/devices/dismiss": acting(lambda request: commands.dismiss(request.json(_Device).id)),
    }
