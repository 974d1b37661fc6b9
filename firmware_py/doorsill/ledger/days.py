"""History, in rows that merge: one for each series, UTC day and writer, with that day's 96 quarter hours.

Only its writer changes a row, and raises its revision. So a backup's rows, and those that other devices send, are
taken in by keeping the higher revision. A series' history is the sum over its writers.
"""

import sqlite3
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from doorsill.ledger.tally import Count, Totals
from doorsill.local_time import DAY_QUARTERS, QUARTER_S, WEEK_QUARTERS, Calendar

LAST_DAY = 2**33 // 86400
# What is kept of each quarter. Staff and passers-by are among the ins and outs, but are no visits. Groups are counted
# among the visits, and UNGROUPED is above 0 where they are not known.
IN, OUT, STAFF_IN, STAFF_OUT, GROUPS_IN, GROUPS_OUT, UNGROUPED, OBSERVED_MS = range(CHANNELS := 8)
REVERSED = [OUT, IN, STAFF_OUT, STAFF_IN, GROUPS_OUT, GROUPS_IN, UNGROUPED, OBSERVED_MS]

ALL_LINES = "all"  # the series in which each person counts once
HEARD = "heard"  # the writer of what was heard from another device, until that device's own rows take its place

Quarters = NDArray[np.int64]  # channel by quarter


class Series(NamedTuple):
    name: str
    device: str = ""  # this one by default
    writer: str = ""  # to write as; this run by default


def line_series(key: str, device: str = "") -> Series:
    return Series(f"line {key}", device)


def space_series(key: str) -> Series:
    return Series(f"space {key}")


class Row(Struct, frozen=True):
    series: Annotated[str, Meta(max_length=200)]
    day: Annotated[int, Meta(ge=0, le=LAST_DAY)]  # since 1970
    writer: Annotated[str, Meta(max_length=40)]
    revision: Count
    quarters: Annotated[bytes, Meta(max_length=4096)]


def pack(quarters: Quarters) -> bytes:
    """Encode a row's quarters: little-endian 32-bit integers, channel by channel, in zlib, which has a checksum."""
    return zlib.compress(quarters.astype("<i4").tobytes(), 1)


def unpack(packed: bytes, channels: int = CHANNELS) -> Quarters | None:
    """Decode what `pack` made, or return None if it is damaged."""
    size_bytes = 4 * channels * DAY_QUARTERS
    reader = zlib.decompressobj()
    try:
        raw = reader.decompress(packed, size_bytes + 1)
    except (zlib.error, TypeError):
        return None
    if len(raw) != size_bytes or not reader.eof:
        return None
    return np.frombuffer(raw, "<i4").reshape(channels, DAY_QUARTERS).astype(np.int64)


def no_quarters(count: int = DAY_QUARTERS) -> Quarters:
    return np.zeros((CHANNELS, count), np.int64)


def add(database: sqlite3.Connection, series: Series, day: int, more: Quarters) -> None:
    revision, quarters = _stored(database, series, day)
    _write(database, series, day, revision + 1, quarters + more)


def put(database: sqlite3.Connection, series: Series, day: int, quarters: Quarters) -> None:
    revision, before = _stored(database, series, day)
    if not np.array_equal(before, quarters):
        _write(database, series, day, revision + 1, quarters)


def merge(database: sqlite3.Connection, device: str, rows: Iterable[Row]) -> None:
    """Keep each row whose revision is higher than ours. Damaged rows are left out."""
    query = """SELECT revision, went_in + went_out, observed_ms FROM days
               WHERE device = ? AND series = ? AND day = ? AND writer = ?"""
    for row in rows:
        if (quarters := unpack(row.quarters)) is not None:
            ours = database.execute(query, (device, row.series, row.day, row.writer)).fetchone()
            # Rows from before there were writers may have one revision on two cards. The fuller is the later.
            theirs = row.revision, int(quarters[IN : OUT + 1].sum()), int(quarters[OBSERVED_MS].sum())
            if ours is None or ours < theirs:
                _write(database, Series(row.series, device, row.writer), row.day, row.revision, quarters)


def rename(database: sqlite3.Connection, old: Series, new: Series) -> None:
    where = "FROM days WHERE device = ? AND series = ?"
    found = database.execute(f"SELECT day, writer, revision, quarters {where}", (old.device, old.name)).fetchall()
    merge(database, new.device, [Row(new.name, *row) for row in found])
    database.execute(f"DELETE {where}", (old.device, old.name))


def clear_writer(database: sqlite3.Connection, writer: str) -> None:
    """Empty a writer's rows. They are not deleted, so that they replace their copies elsewhere."""
    query = "SELECT series, day FROM days WHERE device = '' AND writer = ?"
    for name, day in database.execute(query, [writer]).fetchall():
        put(database, Series(name, writer=writer), day, no_quarters())


def totals_by_writer(database: sqlite3.Connection, series: Series) -> dict[str, Totals]:
    query = "SELECT writer, sum(went_in), sum(went_out) FROM days WHERE device = ? AND series = ? GROUP BY writer"
    found = database.execute(query, (series.device, series.name))
    return {writer: (went_in, went_out) for writer, went_in, went_out in found}


def keep_last_heard(database: sqlite3.Connection, series: Series, kept: Totals) -> None:
    """Drop the history that was only heard, except for the last `kept` crossings, which the device's rows lack."""
    where = "FROM days WHERE device = ? AND series = ? AND writer = ?"
    values = (series.device, series.name, HEARD)
    if max(kept) <= 0:
        database.execute(f"DELETE {where}", values)
        return
    left = list(kept)
    for (day,) in database.execute(f"SELECT day {where} ORDER BY day DESC", values).fetchall():
        quarters = _stored(database, series._replace(writer=HEARD), day)[1]
        for direction in (IN, OUT):
            quarters[direction] = last_of(quarters[direction], left[direction])
            left[direction] -= int(quarters[direction].sum())
        for channel, whole in ((STAFF_IN, IN), (STAFF_OUT, OUT), (GROUPS_IN, IN), (GROUPS_OUT, OUT)):
            quarters[channel] = np.minimum(quarters[channel], quarters[whole])
        put(database, series._replace(writer=HEARD), day, quarters)


def last_of(counts: NDArray[np.int64], wanted: int) -> NDArray[np.int64]:
    """The counts by quarter, cut down to the last `wanted` crossings."""
    later = np.cumsum(counts[::-1])[::-1] - counts
    return np.clip(wanted - later, 0, counts)


def last_change(database: sqlite3.Connection, device: str = "") -> int:
    """The number of the latest change to a device's rows. Changes are numbered in the order that they happen here."""
    return int(database.execute("SELECT max(change) FROM days WHERE device = ?", [device]).fetchone()[0] or 0)


def changed_after(database: sqlite3.Connection, device: str, change: int) -> Iterator[tuple[int, Row]]:
    query = """SELECT change, series, day, writer, revision, quarters FROM days
               WHERE device = ? AND change > ? ORDER BY change"""
    return ((number, Row(*row)) for number, *row in database.execute(query, (device, change)))


def read(database: sqlite3.Connection, series: Series, first: int, beyond: int, with_heard: bool = True) -> Quarters:
    """Sum a series over its writers, from the quarter `first` up to `beyond`. A damaged row reads as unobserved."""
    first_day, beyond_day = first // DAY_QUARTERS, -(-beyond // DAY_QUARTERS)
    found = no_quarters((beyond_day - first_day) * DAY_QUARTERS)
    query = "SELECT day, quarters FROM days WHERE device = ? AND series = ? AND day >= ? AND day < ? AND writer != ?"
    values = (series.device, series.name, first_day, beyond_day, "" if with_heard else HEARD)
    for day, packed in database.execute(query, values):
        if (quarters := unpack(packed)) is not None:
            start = (day - first_day) * DAY_QUARTERS
            found[:, start : start + DAY_QUARTERS] += quarters
    np.minimum(found[OBSERVED_MS], QUARTER_S * 1000, out=found[OBSERVED_MS])
    return found[:, first - first_day * DAY_QUARTERS : beyond - first_day * DAY_QUARTERS]


def visits_and_observed_ms(database: sqlite3.Connection, series: Series, first: int, beyond: int) -> tuple[int, int]:
    """Two totals over those quarters. It is quicker than `read`, since it unpacks only the first and last days."""
    inner_first = min(-(-first // DAY_QUARTERS) * DAY_QUARTERS, beyond)
    inner_beyond = max(beyond // DAY_QUARTERS * DAY_QUARTERS, inner_first)
    query = """SELECT total(went_in - staff_in), total(observed_ms) FROM days
               WHERE device = ? AND series = ? AND day >= ? AND day < ?"""
    values = (series.device, series.name, inner_first // DAY_QUARTERS, inner_beyond // DAY_QUARTERS)
    visits, observed_ms = database.execute(query, values).fetchone()
    for end in ((first, inner_first), (inner_beyond, beyond)):
        sums = read(database, series, *end).sum(axis=1)
        visits += sums[IN] - sums[STAFF_IN]
        observed_ms += sums[OBSERVED_MS]
    return int(visits), int(observed_ms)


def has_data(quarters: Quarters) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (quarters[IN] | quarters[OUT] | quarters[OBSERVED_MS]) > 0
    return found


def days_with_data(database: sqlite3.Connection, series: Series, limit: int = -1) -> list[int]:
    query = """SELECT DISTINCT day FROM days WHERE device = ? AND series = ? AND went_in + went_out + observed_ms > 0
               AND day BETWEEN 0 AND ? ORDER BY day LIMIT ?"""
    return [day for (day,) in database.execute(query, (series.device, series.name, LAST_DAY, limit))]


def local_quarters(calendar: Calendar, first: int, beyond: int) -> NDArray[np.int64]:
    """Number these quarters of Unix time by the local clock. Modulo WEEK_QUARTERS, 0 is Monday at midnight."""

    def offset(quarter: int) -> int:
        return int((calendar.local(quarter * QUARTER_S).utcoffset() or timedelta()).total_seconds() // QUARTER_S)

    offsets = np.empty(beyond - first, np.int64)
    for start in range(first, beyond, WEEK_QUARTERS):  # the clocks change at most once in a week
        week = range(start, min(start + WEEK_QUARTERS, beyond))
        before = offset(week[0])
        after = offset(week[-1])
        unchanged = len(week) if before == after else bisect_left(week, True, key=lambda it: offset(it) == after)
        offsets[start - first : week.stop - first] = np.where(np.arange(len(week)) < unchanged, before, after)
    return np.arange(first, beyond) + offsets + 3 * DAY_QUARTERS  # Unix time begins on a Thursday


def _stored(database: sqlite3.Connection, series: Series, day: int) -> tuple[int, Quarters]:
    query = "SELECT revision, quarters FROM days WHERE device = ? AND series = ? AND day = ? AND writer = ?"
    revision, packed = database.execute(query, (series.device, series.name, day, series.writer)).fetchone() or (0, b"")
    quarters = unpack(packed)
    return revision, no_quarters() if quarters is None else quarters


def _write(database: sqlite3.Connection, series: Series, day: int, revision: int, quarters: Quarters) -> None:
    quarters = np.maximum(quarters, 0)
    np.minimum(quarters[OBSERVED_MS], QUARTER_S * 1000, out=quarters[OBSERVED_MS])
    sums = quarters.sum(axis=1).tolist()
    change = last_change(database, series.device) + 1
    database.execute(
        """INSERT INTO days VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
           revision = excluded.revision, change = excluded.change, went_in = excluded.went_in,
           went_out = excluded.went_out, staff_in = excluded.staff_in, staff_out = excluded.staff_out,
           observed_ms = excluded.observed_ms, quarters = excluded.quarters""",
        (
            *(series.device, series.name, day, series.writer, revision, change),
            *(sums[IN], sums[OUT], sums[STAFF_IN], sums[STAFF_OUT], sums[OBSERVED_MS], pack(quarters)),
        ),
    )
