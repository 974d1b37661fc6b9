"""The history as CSV, for the page, for programs and for `export`."""

import csv
import io
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from doorsill.config.labels import distinct_names, with_keys
from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.ledger.collected import StoredDevice
from doorsill.ledger.filling import filled
from doorsill.ledger.history import (
    LAST_TIME_UNIX,
    OWN_SPACE,
    History,
    Period,
    Subject,
    of_all_lines,
    of_line,
    of_space,
    reading_history,
)
from doorsill.local_time import Calendar, Interval

ALL_LINES_NAME = "All lines"
ROWS_AT_ONCE = 2000

CsvRows = Iterator[Sequence[object]]
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t"}


class CsvStyle(NamedTuple):
    """How rows are written."""

    is_spreadsheet: bool = False
    separator: str = "comma"


class Selection(NamedTuple):
    """Which time is asked for, in what intervals, and how it is to be written."""

    start_unix: float | None
    end_unix: float | None
    by: Interval
    calendar: Calendar
    style: CsvStyle = CsvStyle()
    fill: bool = False

    def periods(self, history: History, subjects: Mapping[str, Subject]) -> Iterator[Period]:
        periods = history.periods(subjects, self.start_unix, self.end_unix, self.by, self.calendar)
        return filled(history, subjects, periods, self.calendar) if self.fill else periods

    def count_columns(self) -> Sequence[str]:
        estimated = ("estimated_in", "estimated_out") if self.fill else ()
        return "in", "out", "observed_s", "length_s", *estimated

    def count_cells(self, period: Period, name: str) -> Sequence[object]:
        """The cells under `count_columns`, for the subject of this name."""
        estimated = period.estimates.get(name, (None, None)) if self.fill else ()
        return *period.sums.get(name, (None, None, 0))[:3], period.length_s, *estimated


def counts_csv(
    path: Path, selection: Selection, config: Config, line: str = "", together: bool = False
) -> Iterator[str]:
    """Each line that is in use has a row in every period, with empty counts where it was not watched."""

    def rows() -> CsvRows:
        with reading_history(path) as history:
            subjects = history.lines(config)
            always = {it.name for it in config.line}
            if line and line not in subjects:
                raise DoorsillError(f"There is no line {line[:64]!r}")
            if line or together:
                subjects = {line: subjects[line]} if line else {ALL_LINES_NAME: of_all_lines()}
                always = set(subjects)
            yield "start", "line", *selection.count_columns()
            yield from _line_rows(history, selection, subjects, always)

    return csv_text(rows(), selection.style)


def devices_csv(
    path: Path, selections: Sequence[tuple[StoredDevice, Selection]], heading: Selection, line: str, together: bool
) -> Iterator[str]:
    """The rows of each device's own `counts_csv`, a device after the other, each in its own calendar."""

    def rows() -> CsvRows:
        yield "start", "device", "name", "line", *heading.count_columns()
        for device, selection in selections:
            names = {key: name for key, name in device.line_names.items() if line in ("", name)}
            subjects = {
                name: of_line(
                    key, device.series_id, has_ended=device.is_dismissed or device.lines[key].state != "in use"
                )
                for key, name in names.items()
            }
            always = {name for key, name in names.items() if line or device.lines[key].state == "in use"}
            if together and not line:
                subjects = {ALL_LINES_NAME: of_all_lines(device.series_id, device.is_dismissed)}
                always = {ALL_LINES_NAME}
            with reading_history(path) as history:
                for start, *rest in _line_rows(history, selection, subjects, () if device.is_dismissed else always):
                    yield start, device.id, device.name, *rest

    return csv_text(rows(), heading.style)


def _line_rows(
    history: History, selection: Selection, subjects: Mapping[str, Subject], always: Collection[str]
) -> CsvRows:
    for period in selection.periods(history, subjects):
        start = selection.calendar.iso_time(period.start)
        for name in subjects:
            if name in always or name in period.sums or name in period.estimates:
                yield start, name, *selection.count_cells(period, name)


def spaces_csv(
    path: Path, selection: Selection, config: Config, own_name: str, only: str | None = None
) -> Iterator[str]:
    """The history of every space, or `only` of the one with that key."""

    def rows() -> CsvRows:
        with reading_history(path) as history:
            spaces = {OWN_SPACE: (own_name, config.occupancy.opening_hours)}
            spaces |= {it.key: (it.name, it.opening_hours) for it in with_keys(config, history.labels).space}
            subjects = {key: of_space(key, hours) for key, (_, hours) in spaces.items() if only in (None, key)}
            more_columns = ("visits_while_open", "mean_stay_s") if selection.style.is_spreadsheet else ()
            yield "start", "space", "in", "out", "groups", "peak", *selection.count_columns()[2:], *more_columns
            for period in selection.periods(history, subjects):
                start = selection.calendar.iso_time(period.start)
                for key in subjects:
                    went_in, went_out, *rest = selection.count_cells(period, key)
                    groups, peak, stay_s, while_open = period.sums[key][3:] if key in period.sums else (None,) * 4
                    more = (while_open, stay_s) if more_columns else ()
                    yield start, spaces[key][0], went_in, went_out, groups, peak, *rest, *more

    return csv_text(rows(), selection.style)


def corrections_csv(path: Path, selection: Selection, config: Config, own_name: str) -> Iterator[str]:
    query = """SELECT time_unix, reason, before, after, space FROM space_changes
               WHERE time_unix >= ? AND time_unix < ? ORDER BY time_unix"""
    with reading_history(path) as history:
        names = distinct_names(history.labels_with(config).space)
        found = history.database.execute(
            query, (selection.start_unix or 0, selection.end_unix or LAST_TIME_UNIX)
        ).fetchall()
    rows = (
        (selection.calendar.iso_time(time_unix), *change, names.get(key, key or own_name))
        for time_unix, *change, key in found
    )
    return csv_text([("time", "reason", "before", "after", "space"), *rows], selection.style)


def csv_text(rows: Iterable[Sequence[object]], style: CsvStyle) -> Iterator[str]:
    """Every CSV passes through here. The first row names the columns, and the first column is an ISO 8601 time."""
    remaining = _with_plain_times(iter(rows)) if style.is_spreadsheet else iter(rows)
    decimal_mark = "," if style.separator == "semicolon" else "."
    # Excel takes a file for UTF-8 only if it starts with a BOM, which would upset a script.
    lead = "\N{BYTE ORDER MARK}" if style.is_spreadsheet else ""
    while some := list(itertools.islice(remaining, ROWS_AT_ONCE)):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=SEPARATORS[style.separator])
        writer.writerows([_cell(value, decimal_mark) for value in row] for row in some)
        yield lead + text.getvalue()
        lead = ""


def _with_plain_times(rows: CsvRows) -> CsvRows:
    """Add the date, hour and minute as last columns, since a spreadsheet takes a time with an offset for text."""
    yield *next(rows), "date", "hour", "minute"
    for row in rows:
        iso_time = str(row[0])
        yield *row, iso_time[:10], int(iso_time[11:13]), int(iso_time[14:16])


def _cell(value: object, decimal_mark: str) -> object:
    if isinstance(value, str):  # which a spreadsheet must not run as a formula
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return str(value).replace(".", decimal_mark) if isinstance(value, float) else value
