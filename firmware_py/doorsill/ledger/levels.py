"""How full each space was, by the quarter hour. Its estimate gives these, and may revise them."""

import sqlite3
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from doorsill.ledger.days import Quarters, pack, unpack
from doorsill.local_time import DAY_QUARTERS

PEAK, PERSON_S = range(CHANNELS := 2)
UNKNOWN = -1


def write(database: sqlite3.Connection, space: str, quarters: Iterable[tuple[int, int, float]]) -> None:
    """Store quarters, given in order as their number, their peak and their person-seconds."""
    for day, of_day in groupby(quarters, key=lambda quarter: quarter[0] // DAY_QUARTERS):
        before = read(database, space, day * DAY_QUARTERS, (day + 1) * DAY_QUARTERS)
        levels = before.copy()
        for number, peak, person_s in of_day:
            levels[:, number % DAY_QUARTERS] = peak, round(person_s)
        if not np.array_equal(levels, before):
            upsert = "INSERT INTO space_levels VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET quarters = excluded.quarters"
            database.execute(upsert, (space, day, pack(levels)))


def merge(database: sqlite3.Connection, rows: Iterable[tuple[str, int, bytes]]) -> None:
    """Take in a backup's levels, wherever they are higher."""
    for space, day, packed in rows:
        if (theirs := unpack(packed, CHANNELS)) is not None:
            first = day * DAY_QUARTERS
            peaks, person_s = np.maximum(theirs, read(database, space, first, first + DAY_QUARTERS)).tolist()
            write(database, space, zip(range(first, first + DAY_QUARTERS), peaks, person_s, strict=True))


def read(database: sqlite3.Connection, space: str, first: int, beyond: int) -> Quarters:
    first_day, beyond_day = first // DAY_QUARTERS, -(-beyond // DAY_QUARTERS)
    found = np.full((CHANNELS, (beyond_day - first_day) * DAY_QUARTERS), UNKNOWN, np.int64)
    query = "SELECT day, quarters FROM space_levels WHERE space = ? AND day >= ? AND day < ?"
    for day, packed in database.execute(query, (space, first_day, beyond_day)):
        if (levels := unpack(packed, CHANNELS)) is not None:
            start = (day - first_day) * DAY_QUARTERS
            found[:, start : start + DAY_QUARTERS] = levels
    return found[:, first - first_day * DAY_QUARTERS : beyond - first_day * DAY_QUARTERS]
