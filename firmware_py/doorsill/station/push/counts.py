"""Which quarter hours of one device a receiver has yet to be sent.

A receiver knows a line by its name. So after a rename it is sent the whole history again, with zeros under any name
that has lost its rows.
"""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from doorsill.config.labels import present_key
from doorsill.ledger import days
from doorsill.ledger.collected import StoredDevice
from doorsill.ledger.days import HEARD, IN, OBSERVED_MS, OUT, line_series
from doorsill.local_time import DAY_QUARTERS, QUARTER_S

MOST_ROWS = 600  # about 70 kB, since many servers refuse more than 100
MOST_DAYS_READ = 200  # for one message, since the loop waits meanwhile
KEPT_DAYS = 2000

Day = tuple[str, str, int]  # a device, a line's name, and a day
Values = NDArray[np.int32]  # in, out and observed milliseconds, by quarter


class Cursor(Struct, frozen=True):
    change: int = 0  # the receiver has all rows up to this one
    names: dict[str, str] = {}  # under which it was sent each line, by key
    former_names: dict[str, tuple[str, ...]] = {}  # under which it may still have a line's rows


class Batch(NamedTuple):
    rows: list[dict[str, object]]
    cursor: Cursor
    days: dict[Day, Values]


class SentDays:
    """What the receiver has of the days that were last sent, so that only the quarters that change go again."""

    def __init__(self) -> None:
        self._days: dict[Day, Values] = {}

    def get(self, day: Day) -> Values | int:
        return self._days.get(day, 0)

    def note(self, sent: Mapping[Day, Values]) -> None:
        for day, values in sent.items():
            self._days.pop(day, None)
            self._days[day] = values
        while len(self._days) > KEPT_DAYS:
            del self._days[next(iter(self._days))]

    def doubt(self, unanswered: Mapping[Day, Values]) -> None:
        """The receiver may or may not have taken these days, so their changed quarters must be sent again."""
        for day, values in unanswered.items():
            self.note({day: np.where(values == self.get(day), values, -1)})


def with_names(cursor: Cursor, device: StoredDevice) -> Cursor:
    """The cursor with the lines' present names. After a rename, it goes back to the beginning."""
    names = device.line_names
    sent = ((present_key(device.lines, key), name) for key, name in cursor.names.items())
    renamed = {key: name for key, name in sent if names.get(key, name) != name}
    if not renamed:
        return replace(cursor, names=names)
    former = {key: tuple({*cursor.former_names.get(key, ()), name}) for key, name in renamed.items()}
    return Cursor(0, names, cursor.former_names | former)


def next_batch(database: sqlite3.Connection, device: StoredDevice, cursor: Cursor, until: int, sent: SentDays) -> Batch:
    """The rows for one message, from the changes after the cursor and up to the change `until`."""
    keys = {line_series(key).name: key for key in cursor.names}
    holders = {name: key for key, name in cursor.names.items()}
    rows: list[dict[str, object]] = []
    batch_days: dict[Day, Values] = {}
    reached = cursor.change
    for read_count, (change, row) in enumerate(days.changed_after(database, device.series_id, cursor.change)):
        if change > until:
            break
        if len(rows) > MOST_ROWS - DAY_QUARTERS or read_count >= MOST_DAYS_READ:
            return Batch(rows, replace(cursor, change=reached), batch_days)
        reached = change
        if row.writer == HEARD or (key := keys.get(row.series)) is None:
            continue
        own = _values(database, device.series_id, key, row.day)
        for name in (cursor.names[key], *cursor.former_names.get(key, ())):
            day = (device.id, name, row.day)
            values = _values(database, device.series_id, holders.get(name), row.day)
            is_due = (values != batch_days.get(day, sent.get(day))).any(axis=0)
            if name != cursor.names[key]:
                is_due |= own.any(axis=0)
            batch_days[day] = values
            rows += (_row(device, name, row.day, place, values) for place in np.flatnonzero(is_due).tolist())
    return Batch(rows, Cursor(until, cursor.names), batch_days)


def _values(database: sqlite3.Connection, series_id: str, key: str | None, day: int) -> Values:
    first = day * DAY_QUARTERS
    quarters = days.no_quarters()
    if key is not None:
        quarters = days.read(database, line_series(key, series_id), first, first + DAY_QUARTERS, with_heard=False)
    return quarters[[IN, OUT, OBSERVED_MS]].astype(np.int32)


def _row(device: StoredDevice, name: str, day: int, place: int, values: Values) -> dict[str, object]:
    went_in, went_out, observed_ms = values[:, place].tolist()
    return {
        "start": device.calendar.iso_time((day * DAY_QUARTERS + place) * QUARTER_S),
        "line": name,
        "in": went_in,
        "out": went_out,
        "observed_s": round(observed_ms / 1000, 1),
        "length_s": QUARTER_S,
    }
