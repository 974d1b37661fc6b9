"""Keeps a copy of other devices' rows. It asks for those after its cursor, and they then send each change."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from doorsill.ledger import days
from doorsill.ledger.days import HEARD, line_series
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import Message
from doorsill.mqtt.link import Link
from doorsill.mqtt.payloads import RowsMessage
from doorsill.mqtt.topics import names_in
from doorsill.station.remote.devices import Device, Devices

MOST_ASKED = 16  # at a time, so that live counts find room between the answers
ANSWERED_WITHIN_S = 15.0
QUIET_S = 75.0  # a device that is watching sends its observed time every minute
ASK_EVERY_S = 3600.0  # or it takes them for unwanted in the end
MOST_UNSAVED_ROWS = 4000


@dataclass
class _Progress:
    ask_at: float = 0.0
    asked_at: float = -math.inf
    is_awaited: bool = False
    unanswered: int = 0


class Collector:
    """`on_rows` is called after each message, and is told whether all of that device's rows have now come."""

    def __init__(
        self, link: Link, ledger: Ledger, devices: Devices, on_rows: Callable[[Device, RowsMessage, bool], None]
    ) -> None:
        self._link = link
        self._ledger = ledger
        self._devices = devices
        self._on_rows = on_rows
        self._progress: dict[str, _Progress] = {}  # of the devices that are followed
        self._unsaved_rows = 0
        self._connections = 0

    def follow(self, device_ids: Iterable[str]) -> None:
        self._progress = {it: self._progress.get(it) or _Progress() for it in device_ids}

    def start_over(self) -> None:
        self._progress = {it: _Progress() for it in self._progress}

    def hurry(self, device_id: str) -> None:
        """Ask that device again at once. It has started or come back, and may have sent rows that were not heard."""
        if device_id in self._progress:
            self._progress[device_id] = _Progress()

    def unanswering(self) -> list[str]:
        """The ids of the devices that are online, but have ignored more than one request."""
        return [
            it for it, progress in self._progress.items() if progress.unanswered > 1 and self._devices[it].is_online
        ]

    def tick(self) -> None:
        """Ask the devices that are due for their rows, a few at a time."""
        now = time.monotonic()
        if self._connections != self._link.connections:
            self._connections = self._link.connections
            self.start_over()
        if not self._link.is_connected:
            return
        awaited = sum(it.is_awaited and now < it.ask_at for it in self._progress.values())
        due = [(it.ask_at, key) for key, it in self._progress.items() if now >= it.ask_at]
        due = [(at, key) for at, key in due if self._devices[key].is_online and self._devices[key].sends_rows]
        cursors = {key: self._devices[key].record.cursor for _, key in sorted(due)[: max(MOST_ASKED - awaited, 0)]}
        for key in cursors:
            progress = self._progress[key]
            progress.unanswered += progress.is_awaited and not self._devices[key].health.backlog
            progress.is_awaited = True
            progress.asked_at = now
            progress.ask_at = now + ANSWERED_WITHIN_S
        if cursors:
            self._link.ask_for_rows(cursors)

    def hear(self, message: Message) -> None:
        """Store the rows in a message, and move the cursor on if there is no gap before them."""
        progress = self._progress.get(device_id := names_in(message.topic)[0])
        if progress is None or message.retained:
            return
        rows = msgspec.json.decode(message.payload, type=RowsMessage)
        device = self._devices[device_id]
        now = time.monotonic()
        if rows.about:
            self.note_merged_keys(device, {key: label.merged for key, label in rows.about.lines.items()})
            device.describe(rows.about)
        if theirs := [row for row in rows.rows if row.writer != HEARD]:
            self._ledger.later(partial(days.merge, device=device_id, rows=theirs))
        has_no_gap = _reaches(device.record.cursor, rows.after)
        if has_no_gap and not _reaches(device.record.cursor, rows.until):
            device.record = replace(device.record, cursor=rows.until)
        is_complete = False
        if has_no_gap and (rows.after == device.record.cursor or _reaches(rows.until, device.record.cursor)):
            is_complete = bool(rows.ledger)
            progress.is_awaited = False
            progress.unanswered = 0
            progress.ask_at = min(now + QUIET_S, progress.asked_at + ASK_EVERY_S) if is_complete else now
        elif not (has_no_gap or progress.is_awaited):
            progress.ask_at = now
        self._on_rows(device, rows, is_complete)
        self._devices.remember(device)
        self._unsaved_rows += len(theirs)
        if self._unsaved_rows > MOST_UNSAVED_ROWS:
            self._unsaved_rows = 0
            self._ledger.commit()

    def note_merged_keys(self, device: Device, merged: dict[str, tuple[str, ...]]) -> None:
        """Move the stored history of each key that the device has given up to the key that it has kept."""
        for key, given_up in merged.items():
            for old in (it for it in given_up if it in device.lines and it != key):
                self._ledger.later(
                    partial(days.rename, old=line_series(old, device.id), new=line_series(key, device.id))
                )


def _reaches(cursor: str, other: str) -> bool:
    """Whether someone who has all up to `cursor` surely has all up to `other`."""
    (run, _, change), (other_run, _, other_change) = cursor.partition("/"), other.partition("/")
    return not other or (run == other_run and (len(change), change) >= (len(other_change), other_change))
