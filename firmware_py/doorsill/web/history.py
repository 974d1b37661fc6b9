"""The numbers: history for the chart, CSV, recent crossings, the heat map and Prometheus's metrics."""

import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from http import HTTPStatus
from itertools import chain, islice

from msgspec import Struct, field

from doorsill.config.labels import distinct_names
from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.ledger.crossings import newest_crossings
from doorsill.ledger.csv_files import SEPARATORS, CsvStyle, Selection, counts_csv
from doorsill.ledger.history import History, Period, Subject, of_all_lines, of_space, reading_history
from doorsill.local_time import Calendar, Interval
from doorsill.station.commands import Commands
from doorsill.web.messages import Refusal, Request, Response, Routes, download, json_response

MAX_BARS = 30_000
RECENT_CROSSINGS = 50
MAX_YEARS_AWAY = 10


class Query(Struct, forbid_unknown_fields=True):
    """The parameters of a request for history. `from` and `to` are local days, and both are included."""

    first: date | None = field(default=None, name="from")
    last: date | None = field(default=None, name="to")
    by: Interval = "hour"
    fill: bool = False

    def selection(self, config: Config) -> Selection:
        return self.selection_in(config.calendar)

    def selection_in(self, calendar: Calendar) -> Selection:
        check_days([day for day in (self.first, self.last) if day])
        start_unix = calendar.start_of(self.first) if self.first else None
        end_unix = calendar.start_of(self.last + timedelta(1)) if self.last else None
        return Selection(start_unix, end_unix, self.by, calendar, fill=self.fill)


class CsvQuery(Query):
    spreadsheet: bool = False
    separator: str = "comma"

    def selection_in(self, calendar: Calendar) -> Selection:
        if self.separator not in SEPARATORS:
            raise DoorsillError(f"the separator must be one of {', '.join(SEPARATORS)}")
        return super().selection_in(calendar)._replace(style=CsvStyle(self.spreadsheet, self.separator))


class CountsQuery(CsvQuery):
    line: str = ""  # each of them by default
    together: bool = False


class _ChartQuery(Query):
    line: str = ""  # all of them together by default
    space: str = ""


def check_days(days: list[date]) -> None:
    if days != sorted(days) or any(abs(day.year - date.today().year) > MAX_YEARS_AWAY for day in days):
        raise DoorsillError(f"give the days in order, and within {MAX_YEARS_AWAY} years of today")


class _Bar(Struct, omit_defaults=True):
    start: str
    zone: str  # named only where the clocks go back, and the time alone could mean two moments
    went_in: int = field(name="in")
    went_out: int = field(name="out")
    observed: float | None  # the share of its time so far; None if it is still to come
    missing_s: int
    estimated_in: int | None = None  # with `fill`, where there is anything to go by
    estimated_out: int | None = None


def space_key(commands: Commands, name: str, is_address: bool = False) -> str:
    if (key := commands.space_key(name, is_address)) is None:
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no space {name[:64]!r}; /spaces.json lists them")
    return key


def _line(history: History, config: Config, name: str) -> Subject:
    if (line := history.lines(config).get(name)) is None:
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no line {name[:64]!r}")
    return line


def csv_download(kind: str, subject: str, query: CsvQuery, chunks: Iterator[str]) -> Response:
    first = next(chunks)  # while a refusal can still be sent
    days = dict.fromkeys(str(day) for day in (query.first, query.last) if day)
    name = "-".join(filter(None, [kind, subject, "-to-".join(days)])) + ".csv"
    return download(name, "text/csv; charset=utf-8", (chunk.encode() for chunk in chain([first], chunks)))


def _local(time_unix: float, zone: tzinfo | None, precision: str) -> str:
    return datetime.fromtimestamp(time_unix, zone).replace(tzinfo=None).isoformat(timespec=precision)


def _zone_if_repeated(time_unix: float, zone: tzinfo | None) -> str:
    local = datetime.fromtimestamp(time_unix, zone)
    is_repeated = local.replace(fold=0).timestamp() != local.replace(fold=1).timestamp()
    return (local.astimezone(zone).tzname() or "") if is_repeated else ""


def _bar(period: Period, zone: tzinfo | None, now_unix: float) -> _Bar:
    went_in, went_out, observed_s, *_ = next(iter(period.sums.values()), (0, 0, 0.0))
    elapsed_s = min(period.length_s, now_unix - period.start)
    observed = round(min(1, observed_s / elapsed_s), 4) if elapsed_s > 0 else None
    missing_s = round(max(elapsed_s - observed_s, 0))
    start = _local(period.start, zone, "minutes")
    estimated = period.estimates.get("", (None, None))
    return _Bar(start, _zone_if_repeated(period.start, zone), went_in, went_out, observed, missing_s, *estimated)


def routes(commands: Commands) -> Routes:
    def chart(request: Request) -> Response:
        query = request.parameters(_ChartQuery)
        config = commands.config()
        subject = of_space(space_key(commands, query.space)) if query.space else of_all_lines()
        commands.save()
        with reading_history(commands.ledger_path) as history:
            periods = query.selection(config).periods(
                history, {"": _line(history, config, query.line) if query.line else subject}
            )
            bars = [_bar(period, config.calendar.zone, time.time()) for period in islice(periods, MAX_BARS + 1)]
            lines = sorted(history.lines(config))
        if len(bars) > MAX_BARS:
            raise DoorsillError(f"that is more than {MAX_BARS} {query.by}s; ask for a shorter time")
        return json_response({"lines": lines, "rows": bars})

    def csv(request: Request) -> Response:
        query = request.parameters(CountsQuery)
        config = commands.config()
        commands.save()
        if query.line:
            with reading_history(commands.ledger_path) as history:
                _line(history, config, query.line)
        chunks = counts_csv(commands.ledger_path, query.selection(config), config, query.line, query.together)
        return csv_download("counts", query.line or "all lines" * query.together, query, chunks)

    def crossings(_: Request) -> Response:
        zone = commands.config().calendar.zone
        with reading_history(commands.ledger_path) as history:
            names = distinct_names(history.labels.line)
            newest = newest_crossings(history.database, RECENT_CROSSINGS)
        rows = [
            {
                "time": _local(it.time_ms / 1000, zone, "seconds"),
                "zone": _zone_if_repeated(it.time_ms / 1000, zone),
                "line": names.get(it.line, it.line),
                "direction": it.direction,
                "path": it.path,
            }
            for it in newest
        ]
        return json_response(rows)

    def metrics(_: Request) -> Response:
        from doorsill.web.metrics import CONTENT_TYPE, exposition  # its library is loaded only if it is used

        return Response(exposition(commands.snapshot(), commands.spaces(), commands.devices()), CONTENT_TYPE)

    return {
        "GET /api/history": chart,
        "GET /api/crossings": crossings,
        "GET /api/heat": lambda _: json_response(commands.heat_map()),
        "GET /counts.csv": csv,
        "GET /metrics": metrics,
    }
