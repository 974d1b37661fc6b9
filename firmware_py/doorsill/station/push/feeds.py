"""What is due to one receiver, of each of the three kinds."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from doorsill.ledger import days
from doorsill.ledger.collected import StoredDevice
from doorsill.ledger.ledger import Ledger
from doorsill.station.push.counts import Cursor, SentDays, next_batch, with_names
from doorsill.station.spaces.space import SpaceState

COUNTS_EVERY_S = 60.0
LOOK_FOR_COUNTS_EVERY_S = 5.0  # while there are none


class Acknowledged(Struct):
    """What a receiver has acknowledged. It is stored."""

    cursors: dict[str, Cursor] = {}  # by the device's id
    mishap_unix: float = 0.0  # the ledger's last, after which it may have numbered its changes again
    alerts: dict[str, str] = {}  # the text of each that is raised, by key


class PushMessage(NamedTuple):
    fields: Mapping[str, object]  # none if there is nothing to send yet, but more to look through
    on_answer: Callable[[bool], None]  # told whether the receiver took it


class Feed(Protocol):
    def next_message(self) -> PushMessage | None: ...


class AlertsFeed:
    def __init__(self, acknowledged: Acknowledged, active: Callable[[], Mapping[str, str]]) -> None:
        self._acknowledged = acknowledged
        self._active = active

    def next_message(self) -> PushMessage | None:
        active = dict(self._active())
        acknowledged = self._acknowledged.alerts
        changes = [(key, True, text) for key, text in active.items() if key not in acknowledged]
        changes += [(key, False, f"Cleared: {text}") for key, text in acknowledged.items() if key not in active]
        if not changes:
            return None

        def note(is_taken: bool) -> None:
            if is_taken:
                self._acknowledged.alerts = active

        alerts = [{"key": key, "active": is_active, "text": text} for key, is_active, text in changes]
        return PushMessage({"alerts": alerts, "text": "\n".join(text for *_, text in changes)}, note)


class SpacesFeed:
    def __init__(self, states: Callable[[], Sequence[SpaceState]]) -> None:
        self._states = states
        self._sent: Sequence[SpaceState] = ()

    def next_message(self) -> PushMessage | None:
        if (states := self._states()) == self._sent:
            return None

        def note(is_taken: bool) -> None:
            self._sent = states if is_taken else ()

        return PushMessage({"spaces": [state.described() for state in states]}, note)


class CountsFeed:
    """Once a minute it notes how far each device's history has got, and then sends all up to there."""

    def __init__(
        self, acknowledged: Acknowledged, ledger: Ledger, stored_devices: Callable[[], Sequence[StoredDevice]]
    ) -> None:
        self._acknowledged = acknowledged
        self._ledger = ledger
        self._stored_devices = stored_devices
        self._sent_days = SentDays()
        self._round: list[tuple[StoredDevice, int]] = []
        self._round_at = 0.0

    def hurry(self) -> None:
        self._round_at = 0.0

    def next_message(self) -> PushMessage | None:
        if not self._round and time.monotonic() >= self._round_at:
            self._begin_round()
        if not self._round:
            return None
        device, until = self._round[0]
        cursor = self._acknowledged.cursors[device.id]
        read = partial(next_batch, device=device, cursor=cursor, until=until, sent=self._sent_days)
        if (batch := self._ledger.read(read, None)) is None:
            return None

        def note(is_taken: bool) -> None:
            if not is_taken:
                return self._sent_days.doubt(batch.days)
            self._sent_days.note(batch.days)
            self._acknowledged.cursors[device.id] = batch.cursor
            if batch.cursor.change >= until:
                del self._round[0]
            if batch.rows:
                self._round_at = time.monotonic() + COUNTS_EVERY_S

        return PushMessage({"device": device.id, "name": device.name, "counts": batch.rows} if batch.rows else {}, note)

    def _begin_round(self) -> None:
        self._round_at = time.monotonic() + LOOK_FOR_COUNTS_EVERY_S
        mishap_unix, _ = self._ledger.state.run.notice
        if self._acknowledged.mishap_unix != mishap_unix:
            self._acknowledged.mishap_unix = mishap_unix
            self._acknowledged.cursors = {
                device: replace(it, change=0) for device, it in self._acknowledged.cursors.items()
            }
        for device in self._stored_devices():
            cursor = with_names(self._acknowledged.cursors.get(device.id, Cursor()), device)
            self._acknowledged.cursors[device.id] = cursor
            if (until := self._ledger.read(partial(days.last_change, device=device.series_id), 0)) > cursor.change:
                self._round.append((device, until))
