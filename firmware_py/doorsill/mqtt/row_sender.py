"""Sends this device's history to buildings and head offices: all that they ask for, and from then on each change."""

import math
import sqlite3
import time
from functools import partial

import msgspec
from msgspec import Struct

from doorsill.ledger import days
from doorsill.ledger.books import ShortTallies, Tallies
from doorsill.ledger.days import Row
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import Message
from doorsill.mqtt.payloads import RowLabels, RowsMessage, Wants
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import of_anyone

MOST_BYTES = 48_000  # larger messages collect a history sooner, and hold a crossing up for longer on a slow link
ROW_OVERHEAD_BYTES = 100
CHANGES_EVERY_S = 1.0
WANTED_FOR_S = 7 * 86400  # whoever wants them asks every hour
MOST_ASKED = 8


class _Stream(Struct, frozen=True):
    """How far changes have been sent. It is stored, so that even a short run sends its own."""

    cursor: str
    asked_unix: float


class RowSender:
    def __init__(self, ledger: Ledger, subscriptions: Subscriptions) -> None:
        self.station_id = ""
        self.about = RowLabels()
        self._ledger = ledger
        self._stream = ledger.recall("row stream", _Stream)
        self._asked: dict[str, None] = {}  # cursors
        self._sent_about: RowLabels | None = None
        self._sent_tallies: Tallies = {}
        self._own: ShortTallies | None = None
        self._sent_commits = -1
        self._sent_at = -math.inf
        subscriptions.add(of_anyone("wants"), self._hear)

    @property
    def due_at(self) -> float:
        if self._asked:
            return 0.0
        is_wanted = self._stream and abs(time.time() - self._stream.asked_unix) < WANTED_FOR_S
        has_changed = self._ledger.commits != self._sent_commits or self.about != self._sent_about
        return self._sent_at + CHANGES_EVERY_S if is_wanted and has_changed else math.inf

    def hurry(self) -> None:
        self._sent_at = -math.inf

    def next_message(self, max_bytes: float) -> bytes | None:
        """Answer the oldest request, or else send the latest changes. Returns None if there is nothing to say."""
        ledger = self._ledger
        stream = self._stream
        is_asked = bool(self._asked)
        cursor = next(iter(self._asked), stream.cursor if stream else "")
        self._asked.pop(cursor, None)
        about = self.about if is_asked or self.about != self._sent_about else None
        tallies = self._tallies()
        writers = {key: it for key, it in tallies.items() if is_asked or it != self._sent_tallies.get(key)}
        room_bytes = min(max_bytes, MOST_BYTES) - len(msgspec.json.encode([about, writers])) - 4 * ROW_OVERHEAD_BYTES
        after = ledger.change_after(cursor)
        unreadable: tuple[list[Row], int, bool] = ([], after, False)
        rows, last, is_all = ledger.read(partial(_rows_after, change=after, room_bytes=room_bytes), unreadable)
        until = ledger.cursor_at(last)
        run = ledger.saved.run
        if not is_asked or (is_all and stream is None):
            self._sent_at = time.monotonic()
            self._sent_about = self.about
            if is_all:
                self._sent_commits = ledger.commits
                self._sent_tallies = tallies
        if not (is_asked or about or writers or last > after):
            return None
        if is_all or not is_asked:
            asked_unix = time.time() if is_asked or stream is None else stream.asked_unix
            self._stream = _Stream(stream.cursor if stream and is_asked else until, asked_unix)
            ledger.remember_unhurried("row stream", self._stream)
        whole = (run.ledger, run.seq, ledger.saved.books.card, writers) if is_all else ()
        return msgspec.json.encode(RowsMessage(cursor, until, rows, round(time.time() * 1000), about, *whole))

    def _tallies(self) -> Tallies:
        """The tallies without what only the broker knew of, since this card has no rows for that."""
        saved = self._ledger.saved
        if not (self._own and self._own.books is saved.books):
            self._own = ShortTallies(saved.books, saved.run.writer, with_heard=False)
        return self._own.with_run(saved.run)

    def _hear(self, message: Message) -> None:
        if message.payload and not message.retained and len(self._asked) < MOST_ASKED:
            cursor = msgspec.json.decode(message.payload, type=Wants).rows.get(self.station_id)
            if cursor is not None:
                self._asked[cursor] = None


def _rows_after(database: sqlite3.Connection, change: int, room_bytes: float) -> tuple[list[Row], int, bool]:
    """Return the changed rows that fit, the number of the last change, and whether that is all. Spaces are not sent."""
    rows: list[Row] = []
    for number, row in days.changed_after(database, "", change):
        if not row.series.startswith("space "):
            room_bytes -= len(row.quarters) * 4 / 3 + len(row.series) + ROW_OVERHEAD_BYTES
            if rows and room_bytes < 0:
                return rows, change, False
            rows.append(row)
        change = number
    return rows, change, True
