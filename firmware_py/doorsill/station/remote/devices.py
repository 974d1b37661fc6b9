"""Every other device on the broker, as its own messages tell of it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from doorsill.config.labels import Label, key_named
from doorsill.errors import DoorsillError
from doorsill.ledger.collected import StoredDevice, calendar_of
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import Message
from doorsill.mqtt.payloads import MAX_LINES, TRUSTED_S, LineTotals, Name, RowLabels
from doorsill.mqtt.topics import names_in
from doorsill.results import ALL_WATCHED, Unwatched
from doorsill.station.clock import JUMP_S

MAX_DEVICES = 2048
NEXT_HEALTH_MS = 60_000
REMEMBER_HEARD_EVERY_S = 3600.0


class _Health(Struct):
    """The fields of another device's `health` that are used here."""

    counting: bool = True
    state: str = ""
    name: Name = ""
    role: Name = ""  # since 0.3, which is the first to send its rows
    backlog: int = 0
    version: str = ""
    time: int = 0
    unwatched: Unwatched = ALL_WATCHED
    alerts: dict[str, str] = {}
    appliances: dict[str, str] | None = None  # by which an aggregator that tells no role is known


class DeviceRecord(Struct, frozen=True, omit_defaults=True):
    """What is stored of a device whose rows or lines are followed."""

    name: str = ""
    about: RowLabels = RowLabels()
    cursor: str = ""  # up to which its rows are here
    heard_unix: float = 0.0
    is_dismissed: bool = False  # until it is online again


def record_key(device_id: str) -> str:
    return f"device {device_id}"


class DeviceRow(Struct, frozen=True):
    """One row of the page's table of devices."""

    id: str
    name: str
    state: str  # its health's, or "offline"
    counting: bool
    heard_unix: float | None
    version: str
    backlog: int
    lines: tuple[str, ...]
    went_in: int
    went_out: int
    disagreement: float | None  # in less out, as a share of the larger


@dataclass
class Device:
    id: str
    record: DeviceRecord = field(default_factory=DeviceRecord)
    status: bytes = b""
    health: _Health = field(default_factory=_Health)
    trusted_until: float = -math.inf
    has_health: bool = False
    totals: dict[str, LineTotals] = field(default_factory=dict)  # by the line's key
    keys: dict[str, str] = field(default_factory=dict)  # of its lines, by name
    clock_lead_s: float = 0.0  # where its clock is plainly wrong

    @property
    def is_online(self) -> bool:
        """A recent `health` is needed too, since a broker that has lost power still retains the last `status`."""
        return self.status != b"offline" and time.monotonic() < self.trusted_until

    @property
    def is_aggregator(self) -> bool:
        return self.health.role == "site" or self.health.appliances is not None

    @property
    def sends_rows(self) -> bool:
        return bool(self.health.role)

    @property
    def lines(self) -> dict[str, Label]:
        return self.record.about.lines

    @property
    def name(self) -> str:
        return self.health.name or self.record.name or self.id

    def has_line(self, key: str) -> bool:
        return key in self.lines and self.lines[key].state == "in use"

    def key_of(self, name: str) -> str | None:
        return self.keys.get(name) or key_named(self.lines, name)

    def watches(self, key: str) -> bool:
        return self.is_online and self.health.counting and self.lines[key].name not in self.health.unwatched.lines

    def our_time(self, time_ms: float) -> float:
        """Convert one of its times to this device's clock."""
        return min(time_ms / 1000 - self.clock_lead_s, time.time())

    def describe(self, about: RowLabels) -> None:
        """Take its labels. A line that is not among them, as after a change of card, is kept as deleted."""
        gone = {key: replace(label, state="deleted") for key, label in self.lines.items()}
        merged = {key for label in about.lines.values() for key in label.merged}
        lines = {key: label for key, label in (gone | about.lines).items() if key not in merged}
        self.record = replace(self.record, about=replace(about, lines=dict([*lines.items()][-MAX_LINES:])))
        self.keys = {label.name: key for key, label in self.lines.items() if label.state == "in use"}

    def note_totals(self, name: str, totals: LineTotals) -> str:
        """Keep a line's totals, and return its key. Before release 0.3, a line's key is its name."""
        key = (totals.key if totals.card else self.keys.get(name)) or name
        merged = totals.merged if totals.card else tuple(it for it in totals.formerly if it != key)
        label = Label(name, formerly=totals.formerly, merged=merged)
        if self.lines.get(key) != label:
            self.describe(replace(self.record.about, lines=self.lines | {key: label}))
        self.keys[name] = key
        if key in self.lines:
            self.totals[key] = totals
        return key

    def note_cleared(self, name: str) -> None:
        """Its line's topic has been cleared. Before 0.3 that means a deletion; later releases say in their rows."""
        if (key := self.keys.get(name)) and not self.sends_rows:
            self.describe(replace(self.record.about, lines=self.lines | {key: Label(name, "deleted")}))


class Devices:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._devices: dict[str, Device] = {}
        self._stored: dict[str, DeviceRecord] = {}
        self.recall()

    def recall(self) -> None:
        for (key,) in self._ledger.query("SELECT key FROM memory WHERE key GLOB ?", [record_key("*")], tuple[str]):
            if record := self._ledger.recall(key, DeviceRecord):
                device = self[key.removeprefix(record_key(""))]
                device.record = self._stored[device.id] = record
                device.describe(record.about)

    def __getitem__(self, device_id: str) -> Device:
        if device_id not in self._devices:
            if len(self._devices) >= MAX_DEVICES:
                del self._devices[min(self, key=lambda it: (it.id in self._stored, it.trusted_until)).id]
            self._devices[device_id] = Device(device_id)
        return self._devices[device_id]

    def __iter__(self) -> Iterator[Device]:
        return iter(self._devices.values())

    def name_of(self, device_id: str) -> str:
        return self._devices[device_id].name if device_id in self._devices else device_id

    def is_stored(self, device_id: str) -> bool:
        return device_id in self._stored and not self._stored[device_id].is_dismissed

    def remember(self, device: Device) -> None:
        heard_unix = device.record.heard_unix
        if device.is_online and abs(time.time() - heard_unix) > REMEMBER_HEARD_EVERY_S:
            heard_unix = time.time()
        is_dismissed = device.record.is_dismissed and not device.is_online
        device.record = replace(device.record, name=device.name, heard_unix=heard_unix, is_dismissed=is_dismissed)
        if self._stored.get(device.id) != device.record:
            self._stored[device.id] = device.record
            self._ledger.remember_unhurried(record_key(device.id), device.record)

    def forget_unstored(self) -> None:
        self._devices = {it.id: it for it in self if it.id in self._stored}

    def dismiss(self, device_id: str) -> None:
        """Take an offline device out of the table and the alerts. Its history stays."""
        if (device := self._devices.get(device_id)) is None:
            raise DoorsillError(f"there is no device {device_id[:64]!r}")
        if device.is_online:
            raise DoorsillError(f"{device.name} is running; only a device that is offline can be dismissed")
        device.record = replace(device.record, is_dismissed=True)
        self.remember(device)

    def rows(self, own_id: str) -> tuple[DeviceRow, ...]:
        known = (it for it in self if it.has_health or it.status == b"online" or it.id in self._stored)
        shown = (it for it in known if it.id != own_id and not it.record.is_dismissed)
        return tuple(sorted(map(_row, shown), key=lambda row: (row.name.casefold(), row.id)))

    def stored_devices(self) -> list[StoredDevice]:
        """The devices whose history has been collected, in the order of their names."""
        found = [
            StoredDevice(
                device_id,
                it.name,
                calendar_of(it.about.timezone, it.about.day_starts_at),
                it.about.lines,
                device_id,
                it.is_dismissed,
            )
            for device_id, it in self._stored.items()
            if it.cursor
        ]
        return sorted(found, key=lambda device: (device.name.casefold(), device.id))

    def hear_status(self, message: Message) -> Device:
        device = self[names_in(message.topic)[0]]
        device.status = message.payload[:16] or b"offline"
        if not message.payload:  # it has taken another id
            device.has_health = False
        return device

    def hear_health(self, message: Message) -> Device:
        health = msgspec.json.decode(message.payload, type=_Health)
        device = self[names_in(message.topic)[0]]
        lead_s = health.time / 1000 - time.time() if health.time else 0.0
        # A retained one may be of any age, but one that follows within a minute of the last is fresh.
        if 0 < health.time - device.health.time < NEXT_HEALTH_MS:
            device.clock_lead_s = lead_s if abs(lead_s) > JUMP_S else 0.0
            device.trusted_until = time.monotonic() + TRUSTED_S
        elif health.time != device.health.time or not health.time:
            device.clock_lead_s = 0.0
            device.trusted_until = time.monotonic() + TRUSTED_S - abs(lead_s)
        device.health = health
        device.has_health = True
        if device.record.is_dismissed:
            self.remember(device)
        return device


def _row(device: Device) -> DeviceRow:
    health = device.health
    totals = [it for key, it in device.totals.items() if device.has_line(key)]
    went_in, went_out = sum(it.went_in for it in totals), sum(it.went_out for it in totals)
    return DeviceRow(
        device.id,
        device.name,
        state=(health.state[:16] or "online") if device.is_online else "offline",
        counting=device.is_online and health.counting,
        heard_unix=device.our_time(health.time) if health.time else device.record.heard_unix or None,
        version=health.version[:32],
        backlog=health.backlog,
        lines=tuple(sorted(device.keys)),
        went_in=went_in,
        went_out=went_out,
        disagreement=round((went_in - went_out) / max(went_in, went_out), 4) if went_in or went_out else None,
    )
