"""The history as CSV, for the page, for programs and for `export`."""

import csv
import io
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from doorsill.config import Config
from doorsill.config.labels import distinct_names, with_keys
from doorsill.errors import DoorsillError
from doorsill.ledger.collected import Source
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
from doorsill.ledger.local_time import Calendar, Step

ALL_LINES_NAME = "All lines"
ROWS_AT_ONCE = 2000

Rows = Iterator[Sequence[object]]
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t"}


class Form(NamedTuple):
    """How rows are written."""

    is_spreadsheet: bool = False
    separator: str = "comma"


class Wish(NamedTuple):
    """Which time, in what steps, and in what form."""

    start_unix: float | None
    end_unix: float | None
    by: Step
    calendar: Calendar
    form: Form = Form()
    fill: bool = False

    def periods(self, history: History, subjects: Mapping[str, Subject]) -> Iterator[Period]:
        periods = history.periods(subjects, self.start_unix, self.end_unix, self.by, self.calendar)
        return filled(history, subjects, periods, self.calendar) if self.fill else periods

    def count_columns(self) -> Sequence[str]:
        estimated = ("estimated_in", "estimated_out") if self.fill else ()
        return "in", "out", "observed_s", "length_s", *estimated

    def count_cells(self, period: Period, name: str) -> Sequence[object]:
        """Under `count_columns`, for the subject of this name."""
        estimated = period.estimates.get(name, (None, None)) if self.fill else ()
        return *period.sums.get(name, (None, None, 0))[:3], period.length_s, *estimated


def counts_csv(path: Path, wish: Wish, config: Config, line: str = "", together: bool = False) -> Iterator[str]:
    """Each line that is in use has a row in every period, with empty counts where it was not watched."""

    def rows() -> Rows:
        with reading_history(path) as history:
            subjects = history.lines(config)
            always = {it.name for it in config.line}
            if line and line not in subjects:
                raise DoorsillError(f"There is no line {line[:64]!r}")
            if line or together:
                subjects = {line: subjects[line]} if line else {ALL_LINES_NAME: of_all_lines()}
                always = set(subjects)
            yield "start", "line", *wish.count_columns()
            yield from _line_rows(history, wish, subjects, always)

    return csv_text(rows(), wish.form)


def devices_csv(
    path: Path, wishes: Sequence[tuple[Source, Wish]], heading: Wish, line: str, together: bool
) -> Iterator[str]:
    """The rows of each device's own `counts_csv`, a device after the other, each in its own calendar."""

    def rows() -> Rows:
        yield "start", "device", "name", "line", *heading.count_columns()
        for source, wish in wishes:
            names = {key: name for key, name in source.line_names.items() if line in ("", name)}
            subjects = {
                name: of_line(key, source.device, has_ended=source.is_dismissed or source.lines[key].state != "in use")
                for key, name in names.items()
            }
            always = {name for key, name in names.items() if line or source.lines[key].state == "in use"}
            if together and not line:
                subjects = {ALL_LINES_NAME: of_all_lines(source.device, source.is_dismissed)}
                always = {ALL_LINES_NAME}
            with reading_history(path) as history:
                for start, *rest in _line_rows(history, wish, subjects, () if source.is_dismissed else always):
                    yield start, source.id, source.name, *rest

    return csv_text(rows(), heading.form)


def _line_rows(history: History, wish: Wish, subjects: Mapping[str, Subject], always: Collection[str]) -> Rows:
    for period in wish.periods(history, subjects):
        start = wish.calendar.iso_time(period.start)
        for name in subjects:
            if name in always or name in period.sums or name in period.estimates:
                yield start, name, *wish.count_cells(period, name)


def spaces_csv(path: Path, wish: Wish, config: Config, own_name: str, only: str | None = None) -> Iterator[str]:
    """Of all spaces, or `only` the one with that key."""

    def rows() -> Rows:
        with reading_history(path) as history:
            spaces = {OWN_SPACE: (own_name, config.occupancy.opening_hours)}
            spaces |= {it.key: (it.name, it.opening_hours) for it in with_keys(config, history.labels).space}
            subjects = {key: of_space(key, hours) for key, (_, hours) in spaces.items() if only in (None, key)}
            more_columns = ("visits_while_open", "mean_stay_s") if wish.form.is_spreadsheet else ()
            yield "start", "space", "in", "out", "groups", "peak", *wish.count_columns()[2:], *more_columns
            for period in wish.periods(history, subjects):
                start = wish.calendar.iso_time(period.start)
                for key in subjects:
                    went_in, went_out, *rest = wish.count_cells(period, key)
                    groups, peak, stay_s, while_open = period.sums[key][3:] if key in period.sums else (None,) * 4
                    more = (while_open, stay_s) if more_columns else ()
                    yield start, spaces[key][0], went_in, went_out, groups, peak, *rest, *more

    return csv_text(rows(), wish.form)


def corrections_csv(path: Path, wish: Wish, config: Config, own_name: str) -> Iterator[str]:
    query = """SELECT time_unix, reason, before, after, space FROM space_changes
               WHERE time_unix >= ? AND time_unix < ? ORDER BY time_unix"""
    with reading_history(path) as history:
        names = distinct_names(history.labels_with(config).space)
        found = history.database.execute(query, (wish.start_unix or 0, wish.end_unix or LAST_TIME_UNIX)).fetchall()
    rows = (
        (wish.calendar.iso_time(time_unix), *change, names.get(key, key or own_name))
        for time_unix, *change, key in found
    )
    return csv_text([("time", "reason", "before", "after", "space"), *rows], wish.form)


def csv_text(rows: Iterable[Sequence[object]], form: Form) -> Iterator[str]:
    """Every CSV passes through here. The first row names the columns, and the first column is an ISO 8601 time."""
    remaining = _with_plain_times(iter(rows)) if form.is_spreadsheet else iter(rows)
    decimal_mark = "," if form.separator == "semicolon" else "."
    # Excel takes a file for UTF-8 only if it starts with a BOM, which would upset a script.
    lead = "\N{BYTE ORDER MARK}" if form.is_spreadsheet else ""
    while some := list(itertools.islice(remaining, ROWS_AT_ONCE)):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=SEPARATORS[form.separator])
        writer.writerows([_cell(value, decimal_mark) for value in row] for row in some)
        yield lead + text.getvalue()
        lead = ""


def _with_plain_times(rows: Rows) -> Rows:
    """A spreadsheet takes a time with an offset for text. These come last, so that no other column moves."""
    yield *next(rows), "date", "hour", "minute"
    for row in rows:
        iso_time = str(row[0])
        yield *row, iso_time[:10], int(iso_time[11:13]), int(iso_time[14:16])


def _cell(value: object, decimal_mark: str) -> object:
    if isinstance(value, str):  # which a spreadsheet must not run as a formula
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return str(value).replace(".", decimal_mark) if isinstance(value, float) else value
