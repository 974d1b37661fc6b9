"""The log of single crossings: those that the broker has yet to take, and the newest for the page."""

import sqlite3
from typing import NamedTuple

import msgspec

from doorsill.ledger.database import TABLES, checked_rows
from doorsill.results import Direction
from doorsill.shapes import Point


class StoredCrossing(NamedTuple):
    id: int  # the order in which they are delivered
    ledger: str
    seq: int
    time_ms: int
    line: str  # its key
    direction: Direction
    height_m: float | None
    group_seq: int | None  # of the first who crossed with them, or their own
    path_cm: bytes | None

    @property
    def path(self) -> list[Point]:
        try:
            return [
                (x / 100, y / 100) for x, y in msgspec.msgpack.decode(self.path_cm or b"", type=list[tuple[int, int]])
            ]
        except msgspec.DecodeError:  # none was stored, or a bit has flipped where SQLite cannot see it
            return []


def encode_path(path: list[Point]) -> bytes:
    return msgspec.msgpack.encode([(round(x * 100), round(y * 100)) for x, y in path])


def read_crossings(database: sqlite3.Connection, after_id: int, limit: int) -> list[StoredCrossing]:
    return _read(database, "WHERE id > ? ORDER BY id LIMIT ?", (after_id, limit))


def newest_crossings(database: sqlite3.Connection, limit: int) -> list[StoredCrossing]:
    return _read(database, "ORDER BY id DESC LIMIT ?", (limit,))


def _read(database: sqlite3.Connection, which: str, values: tuple[int, ...]) -> list[StoredCrossing]:
    rows = database.execute(f"SELECT * FROM crossing_log {which}", values).fetchall()
    return [StoredCrossing(*row) for row in checked_rows(rows, TABLES["crossing_log"].row)]
