"""Reads the ledger from any thread or process, beside a running writer."""

import contextlib
import datetime
import functools
import itertools
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from doorsill.config.labels import Labels, distinct_names, labels_after, with_keys
from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.files import decode_or_none
from doorsill.ledger import days, levels
from doorsill.ledger.database import read_state, stored
from doorsill.ledger.days import (
    ALL_LINES,
    GROUPS_IN,
    IN,
    OBSERVED_MS,
    OUT,
    REVERSED,
    STAFF_IN,
    STAFF_OUT,
    UNGROUPED,
    Quarters,
    Series,
    line_series,
    space_series,
)
from doorsill.ledger.recovery import reading
from doorsill.ledger.spans import SPANS_KEY, DoorSpan, DoorSpans
from doorsill.local_time import DAY_QUARTERS, QUARTER_S, WEEK_QUARTERS, Calendar, Interval
from doorsill.occupancy.hours import OpeningHours

OWN_SPACE = ""  # the key of the device's own space
LAST_TIME_UNIX = 2**33
LONGEST_GAP_S = 62 * 86400  # an export leaves longer gaps out: a clock that once said 1970 must not fill it
PERIODS_AT_ONCE: dict[Interval, int] = {"quarter": 960, "hour": 720, "day": 366, "week": 53, "month": 12, "year": 1}
NEVER = 2**40  # a quarter
A_MONDAY = datetime.datetime(1970, 1, 5)


class Subject(NamedTuple):
    """What a history is of."""

    series: Series
    is_visits: bool = False  # without staff and passers-by
    space: str | None = None
    hours: OpeningHours | None = None
    has_ended: bool = False  # it is deleted or dismissed, so the time since is no gap


def of_line(key: str, device: str = "", has_ended: bool = False) -> Subject:
    return Subject(line_series(key, device), has_ended=has_ended)


def of_all_lines(device: str = "", has_ended: bool = False) -> Subject:
    return Subject(Series(ALL_LINES, device), is_visits=True, has_ended=has_ended)


def of_space(key: str, hours: OpeningHours | None = None) -> Subject:
    return Subject(space_series(key), is_visits=True, space=key, hours=hours)


@functools.lru_cache(maxsize=8)
def open_shares(hours: OpeningHours) -> NDArray[np.float64]:
    """For each quarter hour of the week, the share of it that is within the opening hours."""
    starts = (A_MONDAY + datetime.timedelta(seconds=place * QUARTER_S) for place in range(WEEK_QUARTERS))
    return np.array([hours.open_share(start, 15) for start in starts])


class Sums(NamedTuple):
    went_in: int
    went_out: int
    observed_s: float
    groups: int | None  # where they are known
    peak: int | None  # of a space
    mean_stay_s: int | None = None  # of a space
    in_while_open: int | None = None  # of a subject with hours


class Period(Struct):
    start: int
    length_s: int
    sums: dict[str, Sums]  # by the subject's name; one with no data is absent
    estimates: dict[str, tuple[int, int]] = {}  # the ins and outs with gaps filled, where `filling` has added them


class History:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        state = read_state(database)
        self.labels = state.books.labels if state else Labels()
        self._spans = decode_or_none(stored(database, SPANS_KEY), DoorSpans) or {}
        self._first_quarters: dict[Series, int] = {}

    def labels_with(self, config: Config) -> Labels:
        """The labels, brought up to date with a file that may have been edited since the ledger was last written."""
        return labels_after(self.labels, with_keys(config, self.labels))

    def lines(self, config: Config) -> dict[str, Subject]:
        """The lines by name: those in the settings, and then deleted ones that have a history."""
        names = distinct_names(self.labels_with(config).line)
        keys = {name: key for key, name in names.items()}
        gone = [name for name, key in keys.items() if self.first_quarter(line_series(key)) < NEVER]
        lines = {line.name: of_line(keys[line.name]) for line in config.line}
        return lines | {name: of_line(keys[name], has_ended=True) for name in gone if name not in lines}

    def periods(
        self,
        subjects: Mapping[str, Subject],
        start_unix: float | None,
        end_unix: float | None,
        by: Interval,
        calendar: Calendar,
    ) -> Iterator[Period]:
        """Every period that overlaps the range, which by default is all that there is. Few are in memory at a time."""
        if not 0 <= (start_unix or 0) <= (LAST_TIME_UNIX if end_unix is None else end_unix) <= LAST_TIME_UNIX:
            raise DoorsillError("the start must come before the end, and both between 1970 and 2240")
        reached_unix = 0.0
        for first_unix, beyond_unix in self._stretches([*subjects.values()], start_unix, end_unix):
            bounds = calendar.periods(max(first_unix, reached_unix), beyond_unix, by)
            while some := list(itertools.islice(bounds, PERIODS_AT_ONCE[by])):
                reached_unix = some[-1][1]
                found = [Period(start, end - start, {}) for start, end in some]
                for name, subject in subjects.items():
                    for period, sums in zip(found, self._sums(subject, some, calendar), strict=True):
                        if sums:
                            period.sums[name] = sums
                yield from found

    def quarters(self, subject: Subject, first: int, beyond: int) -> Quarters:
        """A subject's history, with its doors on other devices. It is observed as long as its least watched door."""
        total = days.read(self.database, subject.series, first, beyond, with_heard=False)
        own_observed_ms = total[OBSERVED_MS].copy()
        observed_ms = np.full(beyond - first, NEVER)
        for span in self.spans_of(subject):
            within = slice(max(span.first - first, 0), max((span.beyond or NEVER) - first, 0))
            door = self.door_quarters(span, first, beyond)
            total[:, within] += door[:, within]
            # A door that was added later was no part of the space before it was first counted.
            counted_from = (self.first_quarter(line_series(key, span.device)) for key in span.keys)
            since = min([int(span.added_unix // QUARTER_S), *counted_from])
            watched = slice(max(within.start, since - first) if span.device else within.start, within.stop)
            door_observed_ms = door[OBSERVED_MS] if span.device else own_observed_ms
            observed_ms[watched] = np.minimum(observed_ms[watched], door_observed_ms[watched])
        total[OBSERVED_MS] = np.where(observed_ms == NEVER, own_observed_ms, observed_ms)
        if subject.is_visits:
            total[[IN, OUT]] -= total[[STAFF_IN, STAFF_OUT]]
        return total

    def spans_of(self, subject: Subject) -> Sequence[DoorSpan]:
        return () if subject.series.device else self._spans.get(subject.series.name, ())

    def door_quarters(self, span: DoorSpan, first: int, beyond: int) -> Quarters:
        door = days.no_quarters(beyond - first)
        for key in span.keys:
            door += days.read(self.database, line_series(key, span.device), first, beyond)
        np.minimum(door[OBSERVED_MS], QUARTER_S * 1000, out=door[OBSERVED_MS])
        return door if span.sign > 0 else door[REVERSED]

    def levels(self, subject: Subject, first: int, beyond: int) -> Quarters:
        if subject.space is None:
            return np.full((levels.CHANNELS, beyond - first), levels.UNKNOWN)
        return levels.read(self.database, subject.space, first, beyond)

    def first_quarter(self, series: Series) -> int:
        if series not in self._first_quarters:
            found = days.days_with_data(self.database, series, limit=1)
            self._first_quarters[series] = self._data_on(found[0], [series])[0] if found else NEVER
        return self._first_quarters[series]

    def last_quarter(self, series: Series) -> int:
        found = days.days_with_data(self.database, series)
        return self._data_on(found[-1], [series])[-1] if found else 0

    def _sums(self, subject: Subject, bounds: Sequence[tuple[int, int]], calendar: Calendar) -> list[Sums | None]:
        first, beyond = bounds[0][0] // QUARTER_S, bounds[-1][1] // QUARTER_S
        starts = [start // QUARTER_S - first for start, _ in bounds]
        quarters = self.quarters(subject, first, beyond)
        has_data = days.has_data(quarters)
        unknown = np.full(len(starts), levels.UNKNOWN)
        peak = stay_s = while_open = unknown
        if subject.space is not None:
            peaks, person_s = self.levels(subject, first, beyond)
            peak = np.maximum.reduceat(np.where(has_data, peaks, levels.UNKNOWN), starts)
            is_estimated = has_data & (peaks != levels.UNKNOWN)
            stayed_s, stays = np.add.reduceat(np.array([person_s, quarters[IN]]) * is_estimated, starts, axis=1)
            stay_s = np.where(stays, np.rint(stayed_s / np.maximum(stays, 1)), unknown).astype(int)  # by Little's law
        if subject.hours:
            shares = open_shares(subject.hours)[days.local_quarters(calendar, first, beyond) % WEEK_QUARTERS]
            while_open = np.rint(np.add.reduceat(quarters[IN] * shares, starts)).astype(int)
        went_in, went_out, observed_ms, groups, ungrouped = np.add.reduceat(
            quarters[[IN, OUT, OBSERVED_MS, GROUPS_IN, UNGROUPED]], starts, axis=1
        )
        optional = np.array([np.where(ungrouped, unknown, groups), peak, stay_s, while_open])
        columns = [went_in.tolist(), went_out.tolist(), [round(it / 1000, 1) for it in observed_ms.tolist()]]
        columns += np.where(optional < 0, np.array(None), optional).tolist()
        is_known = np.logical_or.reduceat(has_data, starts).tolist()
        return [Sums(*sums) if known else None for known, *sums in zip(is_known, *columns, strict=True)]

    def _stretches(
        self, subjects: Sequence[Subject], start_unix: float | None, end_unix: float | None
    ) -> list[tuple[float, float]]:
        """The stretches of time to export. With no start given, long gaps without data are left out."""
        if start_unix is not None and end_unix is not None:
            return [(start_unix, end_unix)]
        series = {subject.series for subject in subjects}
        series |= {line_series(key, span.device) for it in subjects for span in self.spans_of(it) for key in span.keys}
        found = sorted({day for one in series for day in days.days_with_data(self.database, one)})
        gaps = [(day, after) for day, after in itertools.pairwise(found) if (after - day) * 86400 > LONGEST_GAP_S]
        edges = [*found[:1], *itertools.chain(*gaps), *found[-1:]]
        now_unix = time.time()
        # A clock that has been set back leaves counts in the future.
        spells: list[tuple[float, float]] = [(now_unix, now_unix + 1e-3)]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            spells.append(
                (self._data_on(first, series)[0] * QUARTER_S, self._data_on(last, series)[-1] * QUARTER_S + 1)
            )
        stretches: list[tuple[float, float]] = []
        for first_unix, beyond_unix in sorted(spells):
            if stretches and first_unix - stretches[-1][1] <= LONGEST_GAP_S:
                first_unix, beyond_unix = stretches[-1][0], max(stretches.pop()[1], beyond_unix)
            stretches.append((first_unix, beyond_unix))
        if start_unix is not None:
            return [(start_unix, stretches[-1][1])]
        if end_unix is None:
            return stretches
        *earlier, (last_unix, _) = [it for it in stretches if it[0] < end_unix] or [(end_unix, end_unix)]
        return [*earlier, (last_unix, end_unix)]

    def _data_on(self, day: int, series: Sequence[Series] | set[Series]) -> list[int]:
        """The quarters of that day that have data, or else the day's first."""
        first = day * DAY_QUARTERS
        has_data = [days.has_data(days.read(self.database, one, first, first + DAY_QUARTERS)) for one in series]
        return [first + int(place) for place in np.flatnonzero(np.any(has_data, axis=0))] or [first]


@contextlib.contextmanager
def reading_history(path: Path) -> Iterator[History]:
    if not path.exists():
        raise DoorsillError(f"{path} does not exist; nothing has been counted with this state_dir")
    try:
        with reading(path) as database:
            yield History(database)
    except sqlite3.Error as error:
        raise DoorsillError(f"{path}: {error}; read it as its owner, or restart doorsill to repair it") from None


def walk_tests(path: Path, only_id: int | None = None) -> Iterator[bytes]:
    with reading_history(path) as history:
        query = "SELECT CAST(test AS BLOB) FROM walk_tests WHERE id BETWEEN ? AND ?"
        ids = (0, LAST_TIME_UNIX * 1000) if only_id is None else (only_id, only_id)
        yield from (test for (test,) in history.database.execute(query, ids).fetchall())
