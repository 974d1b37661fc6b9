"""The spaces as they are now, their history and reports, and the door sign."""

import html
import time
from datetime import date
from string import Template

import msgspec
from msgspec import Struct

from doorsill.ledger.csv_files import spaces_csv
from doorsill.ledger.report import ReportSpan, report
from doorsill.station.commands import Commands
from doorsill.web.assets import FOLDER
from doorsill.web.history import CsvQuery, check_days, csv_download, space_key
from doorsill.web.messages import Request, Response, Routes, json_response


class _SpacesQuery(CsvQuery):
    space: str = ""  # all of them by default


class _ReportQuery(Struct, forbid_unknown_fields=True):
    space: str = ""
    span: ReportSpan = "week"
    day: date | None = None  # any in it


def routes(commands: Commands) -> Routes:
    def now(request: Request) -> Response:
        name = request.query.get("space")
        only = space_key(commands, name, is_address=True) if name else None
        return json_response([state.described() for state in commands.spaces() if only in (None, state.key)])

    def for_page(_: Request) -> Response:
        return json_response(
            [
                state.described() | {"count": state.shown_count, "has_doors": state.has_doors}
                for state in commands.spaces()
            ]
        )

    def csv(request: Request) -> Response:
        query = request.parameters(_SpacesQuery)
        config = commands.config()
        only = space_key(commands, query.space) if query.space else None
        commands.save()
        chunks = spaces_csv(commands.ledger_path, query.selection(config), config, config.id, only)
        return csv_download("spaces", query.space, query, chunks)

    def make_report(request: Request) -> Response:
        query = request.parameters(_ReportQuery)
        config = commands.config()
        key = space_key(commands, query.space)
        calendar = config.calendar
        settings = next((space for space in config.space if space.key == key), config.occupancy)
        name = getattr(settings, "name", "")
        day = query.day or calendar.day_of(time.time())
        check_days([day])
        commands.save()
        made = report(commands.ledger_path, key, query.span, day, time.time(), calendar, settings.opening_hours)
        about = {
            "space": name or config.id,
            "name": name or config.shown_name,
            "day": day,
            "today": calendar.day_of(time.time()),
        }
        return json_response(about | msgspec.structs.asdict(made))

    def sign(request: Request) -> Response:
        config = commands.config()
        key = space_key(commands, request.query.get("space", ""), is_address=True)
        state = next(state for state in commands.spaces() if state.key == key)
        fields = {
            "title": state.name if key else config.shown_name,
            "state": msgspec.json.encode(state.described()).decode(),
        }
        page = Template((FOLDER / "sign.html").read_text("utf-8"))
        return Response(
            page.substitute({name: html.escape(text) for name, text in fields.items()}).encode(),
            "text/html; charset=utf-8",
        )

    return {
        "GET /spaces.json": now,
        "GET /api/spaces": for_page,
        "GET /spaces.csv": csv,
        "GET /sign": sign,
        "GET /api/report": make_report,
    }
