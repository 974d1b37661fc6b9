"""Every other device on the broker, as its own messages tell of it."""

import time
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from doorsill.mqtt.connection import Message
from doorsill.mqtt.topics import names_in
from doorsill.occupancy.door_account import LineTotals
from doorsill.results import ALL_WATCHED, Unwatched
from doorsill.station.clock import STEP_S

MAX_DEVICES = 2048
MAX_LINES = 128  # of each


class _Health(Struct):
    counting: bool = True
    state: str = ""
    backlog: int = 0
    version: str = ""
    time: int = 0
    unwatched: Unwatched = ALL_WATCHED


class DeviceRow(Struct, frozen=True):
    id: str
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
    is_online: bool = False
    health: _Health = field(default_factory=_Health)
    totals: dict[str, LineTotals] = field(default_factory=dict)
    clock_lead_s: float = 0.0  # where its clock is plainly wrong

    def watches(self, line: str) -> bool:
        return self.is_online and self.health.counting and line not in self.health.unwatched.lines

    def our_time(self, time_ms: float) -> float:
        return min(time_ms / 1000 - self.clock_lead_s, time.time())


class Devices:
    def __init__(self) -> None:
        self._devices: dict[str, Device] = {}

    def __getitem__(self, device_id: str) -> Device:
        if device_id not in self._devices and len(self._devices) >= MAX_DEVICES:
            del self._devices[
                next((key for key, it in self._devices.items() if not it.is_online), next(iter(self._devices)))
            ]
        return self._devices.get(device_id) or self._devices.setdefault(device_id, Device())

    def rows(self, own_id: str) -> tuple[DeviceRow, ...]:
        return tuple(
            _row(key, it)
            for key, it in sorted(self._devices.items())
            if key != own_id and (it.is_online or it.health.time)
        )

    def hear_status(self, message: Message) -> None:
        device_id = names_in(message.topic)[0]
        if message.payload:
            self[device_id].is_online = message.payload == b"online"
        else:
            self._devices.pop(device_id, None)

    def hear_health(self, message: Message) -> None:
        health, device = msgspec.json.decode(message.payload, type=_Health), self[names_in(message.topic)[0]]
        # A retained one may be of any age, but one that follows within a minute of it is fresh.
        if 0 < health.time - device.health.time < 60_000:
            lead_s = health.time / 1000 - time.time()
            device.clock_lead_s = lead_s if abs(lead_s) > STEP_S else 0.0
        elif health.time != device.health.time:
            device.clock_lead_s = 0.0
        device.health = health

    def note_totals(self, device_id: str, line: str, totals: LineTotals | None) -> None:
        known = self[device_id].totals
        if totals is None:
            known.pop(line, None)
        elif line in known or len(known) < MAX_LINES:
            known[line] = totals


def _row(device_id: str, device: Device) -> DeviceRow:
    health, totals = device.health, device.totals.values()
    went_in, went_out = sum(it.went_in for it in totals), sum(it.went_out for it in totals)
    return DeviceRow(
        device_id,
        state=(health.state[:16] or "online") if device.is_online else "offline",
        counting=device.is_online and health.counting,
        heard_unix=device.our_time(health.time) if health.time else None,
        version=health.version[:32],
        backlog=health.backlog,
        lines=tuple(sorted(device.totals)),
        went_in=went_in,
        went_out=went_out,
        disagreement=round((went_in - went_out) / max(went_in, went_out), 4) if went_in or went_out else None,
    )
