"""The history as CSV, for the page, for programs and for `export`."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from doorsill.config import Config
from doorsill.config.labels import distinct_names, with_keys
from doorsill.errors import DoorsillError
from doorsill.ledger.history import (
    LAST_TIME_UNIX,
    OWN_SPACE,
    History,
    Period,
    Subject,
    of_all_lines,
    of_space,
    reading_history,
)
from doorsill.ledger.local_time import Calendar, Step

ALL_LINES_NAME = "All lines"
ROWS_AT_ONCE = 2000

Rows = Iterator[Sequence[object]]


class Wish(NamedTuple):
    """Which time, and in what steps."""

    start_unix: float | None
    end_unix: float | None
    by: Step
    calendar: Calendar

    def periods(self, history: History, subjects: Mapping[str, Subject]) -> Iterator[Period]:
        return history.periods(subjects, self.start_unix, self.end_unix, self.by, self.calendar)


def counts_csv(path: Path, wish: Wish, config: Config, line: str = "", together: bool = False) -> Iterator[str]:
    """Each line that is in use has a row in every period, with empty counts where it was not watched."""

    def rows() -> Rows:
        with reading_history(path) as history:
            subjects, always = history.lines(config), {it.name for it in config.line}
            if line and line not in subjects:
                raise DoorsillError(f"There is no line {line[:64]!r}")
            if line or together:
                subjects = {line: subjects[line]} if line else {ALL_LINES_NAME: of_all_lines()}
                always = set(subjects)
            yield "start", "line", "in", "out", "observed_s", "length_s"
            for period in wish.periods(history, subjects):
                start = wish.calendar.iso_time(period.start)
                for name in subjects:
                    if sums := period.sums.get(name, (None, None, 0) if name in always else None):
                        yield start, _as_text(name), *sums[:3], period.length_s

    return _csv(rows())


def spaces_csv(path: Path, wish: Wish, config: Config, own_name: str, only: str | None = None) -> Iterator[str]:
    """Of all spaces, or `only` the one with that key."""

    def rows() -> Rows:
        with reading_history(path) as history:
            spaces = {OWN_SPACE: own_name} | {it.key: it.name for it in with_keys(config, history.labels).space}
            spaces = {key: name for key, name in spaces.items() if only in (None, key)}
            yield "start", "space", "in", "out", "groups", "peak", "observed_s", "length_s"
            for period in wish.periods(history, {key: of_space(key) for key in spaces}):
                start = wish.calendar.iso_time(period.start)
                for key, name in spaces.items():
                    went_in, went_out, observed_s, groups, peak = period.sums.get(key, (None, None, 0, None, None))
                    yield start, _as_text(name), went_in, went_out, groups, peak, observed_s, period.length_s

    return _csv(rows())


def corrections_csv(path: Path, wish: Wish, config: Config, own_name: str) -> Iterator[str]:
    query = """SELECT time_unix, reason, before, after, space FROM space_changes
               WHERE time_unix >= ? AND time_unix < ? ORDER BY time_unix"""
    with reading_history(path) as history:
        names = distinct_names(history.labels_with(config).space)
        found = history.database.execute(query, (wish.start_unix or 0, wish.end_unix or LAST_TIME_UNIX)).fetchall()
    rows = (
        (wish.calendar.iso_time(time_unix), *change, _as_text(names.get(key, key or own_name)))
        for time_unix, *change, key in found
    )
    return _csv([("time", "reason", "before", "after", "space"), *rows])


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _csv(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    remaining = iter(rows)
    while some := list(itertools.islice(remaining, ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text).writerows(some)
        yield text.getvalue()
