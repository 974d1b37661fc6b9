"""The keys of an appliance's or a site's configuration, with their defaults and limits."""

from __future__ import annotations

import datetime
import functools
import ipaddress
import math
import re
import unicodedata
import zoneinfo
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from doorsill.config.mistakes import in_plain_words
from doorsill.errors import DoorsillError
from doorsill.local_time import Calendar
from doorsill.occupancy.hours import OpeningHours
from doorsill.results import MAX_OCCUPANCY
from doorsill.shapes import MAX_COORDINATE_M, Line, Point, Zone
from doorsill.vision.camera import HEIGHT_M, ROLL_DEG, TILT_DEG

Role = Literal["appliance", "site"]
LineRole = Literal["visitors", "staff", "passing"]
Pushed = Literal["counts", "spaces", "alerts"]

MAX_SHAPES = 64
MAX_APPLIANCES = 256
MAX_SPACES = 256
MAX_PUSHES = 8
MAX_NAME = 64
MAX_PERSON_M = 3
MAX_BACNET_ID = 4_194_302  # the next means "any device"
BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}

Degrees = Annotated[float, Meta(ge=-360, le=360)]
Metres = Annotated[float, Meta(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Text = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*$")]
# It stays the same through renames. The ledger keeps it, and it is never in the file: see `labels`.
Key = Annotated[str, Meta(max_length=2 * MAX_NAME)]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SourceConfig(_Table, frozen=True):
    uri: Annotated[str, Meta(max_length=4096)] = ""  # the one camera that is plugged in
    loop: bool = False
    speed: Annotated[float, Meta(ge=0.01)] = 1.0
    height_m: Annotated[float, Meta(ge=HEIGHT_M[0], le=HEIGHT_M[1])] | None = None
    tilt_deg: Annotated[float, Meta(ge=TILT_DEG[0], le=TILT_DEG[1])] | None = None
    roll_deg: Annotated[float, Meta(ge=ROLL_DEG[0], le=ROLL_DEG[1])] | None = None

    def __post_init__(self) -> None:
        is_typed = any(value is not None for value in (self.height_m, self.tilt_deg, self.roll_deg))
        if is_typed and self.pose is None:
            raise DoorsillError("give both height_m and tilt_deg, or no pose at all")

    @property
    def pose(self) -> tuple[float, float, float] | None:
        if self.height_m is None or self.tilt_deg is None:
            return None
        return self.height_m, self.tilt_deg, self.roll_deg or 0.0


class MqttConfig(_Table, frozen=True):
    url: Text = "mqtt://127.0.0.1:1883"  # "" for no broker
    username: Text = ""
    password: Text = ""
    ca: Text = ""
    certificate: Text = ""
    key: Text = ""
    discovery: bool = True
    discovery_prefix: Annotated[str, Meta(pattern=r"^[\w-]+(/[\w-]+)*$", max_length=MAX_NAME)] = "homeassistant"

    def __post_init__(self) -> None:
        if not self.url:
            return
        # The address may hold a password, so no message repeats it.
        try:
            url = urlsplit(self.url.strip())
            valid = url.scheme in BROKER_PORTS and url.hostname and url.port != 0
        except ValueError:
            valid = False
        is_websocket = valid and url.scheme.startswith("ws") and re.fullmatch(r"[!-~]*", url.path)
        if not valid or (url.path.strip("/") and not is_websocket) or url.query or url.fragment:
            raise DoorsillError("url must look like mqtt://HOST:1883, mqtts://HOST:8883 or wss://HOST/mqtt")
        force_setattr(self, "url", f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path if is_websocket else ''}")
        force_setattr(self, "username", self.username or unquote(url.username or ""))
        force_setattr(self, "password", self.password or unquote(url.password or ""))
        if (self.ca or self.certificate) and not self.tls:
            raise DoorsillError(
                "certificates are used only over TLS; remove them, or start url with mqtts:// or wss://"
            )
        if self.key and not self.certificate:
            raise DoorsillError("key is given without its certificate")

    @property
    def tls(self) -> bool:
        return self.url.startswith(("mqtts:", "wss:"))

    @property
    def websocket_path(self) -> str | None:
        return (urlsplit(self.url).path or "/mqtt") if self.url.startswith("ws") else None

    @property
    def address(self) -> tuple[str, int]:
        url = urlsplit(self.url)
        return url.hostname or "", url.port or BROKER_PORTS.get(url.scheme, 0)


class WebConfig(_Table, frozen=True):
    listen: Text = "127.0.0.1:8080"  # "" for no page
    https: bool | None = None  # by default, everywhere but on loopback
    certificate: Text = ""
    key: Text = ""

    def __post_init__(self) -> None:
        if self.listen and not (re.fullmatch(r"\S+:[0-9]{1,5}", self.listen) and self.address[1] < 65536):
            raise DoorsillError("listen must be an address and a port, such as 127.0.0.1:8080")

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)


class ModbusConfig(_Table, frozen=True):
    listen: Text = ""  # "" for off

    def __post_init__(self) -> None:
        _check_ipv4_listen(self.listen, usual_port=502)


class BacnetConfig(_Table, frozen=True):
    listen: Text = ""  # "" for off
    device_id: Annotated[int, Meta(ge=0, le=MAX_BACNET_ID)] | None = None

    def __post_init__(self) -> None:
        _check_ipv4_listen(self.listen, usual_port=47808)
        if self.listen and self.device_id is None:
            raise DoorsillError(f"give a device_id from 0 to {MAX_BACNET_ID} that no other BACnet device has")


class PushConfig(_Table, frozen=True):
    url: Text
    headers: Annotated[dict[str, Text], Meta(max_length=16)] = {}
    send: Annotated[tuple[Pushed, ...], Meta(min_length=1)] = ("counts", "spaces", "alerts")
    ca: Text = ""

    def __post_init__(self) -> None:
        # The address and the headers may be secrets, so no message repeats them.
        force_setattr(self, "url", self.url.strip())
        try:
            url = urlsplit(self.url)
            is_valid = url.scheme in ("http", "https") and (url.hostname or "").encode("idna") and url.port != 0
        except ValueError:
            is_valid = False
        if not (is_valid and re.fullmatch(r"[!-~]+", self.url)):
            raise DoorsillError("a push's url must look like https://HOST/PATH, with no spaces or accents")
        if "@" in url.netloc:
            raise DoorsillError("a push's url must not hold a login; give that as the header Authorization")
        force_setattr(self, "headers", {name.lower(): value.strip() for name, value in self.headers.items()})
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
                raise DoorsillError(f"a header's name for {self.host} may have only letters, digits and hyphens")
            if name in ("host", "content-length", "transfer-encoding"):
                raise DoorsillError(f"the header {name} for {self.host} is set by doorsill; remove it")
            if not re.fullmatch(r"[ -~]*", value):
                raise DoorsillError(f"the header {name} for {self.host} must be one line, with no accents")

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


class LineConfig(_Table, frozen=True, kw_only=True, omit_defaults=True):
    key: Key = ""
    name: str = "main"
    points: Annotated[tuple[Point, ...], Meta(min_length=2)]
    min_height_m: float | None = None
    max_height_m: float | None = None
    occupancy: bool = True
    role: LineRole = "visitors"

    def __post_init__(self) -> None:
        if not all(0 <= height <= MAX_PERSON_M for height in (self.min_height_m or 0, self.max_height_m or 0)):
            raise DoorsillError(f"line {self.name!r}: heights are in metres, from 0 to {MAX_PERSON_M}")
        self.shape()

    def shape(self) -> Line:
        tallest_m = math.inf if self.max_height_m is None else self.max_height_m
        start, *bends, end = self.points
        return Line(self.name, start, end, self.min_height_m or 0.0, tallest_m, tuple(bends))


class AreaConfig(_Table, frozen=True, kw_only=True, omit_defaults=True):
    key: Key = ""
    name: str = "area"
    points: tuple[Point, ...]

    def __post_init__(self) -> None:
        self.shape()

    def shape(self) -> Zone:
        return Zone(self.name, self.points)


class OccupancyConfig(_Table, frozen=True, kw_only=True):
    capacity: Annotated[int, Meta(ge=1, le=MAX_OCCUPANCY)] | None = None
    hours: Annotated[tuple[Text, ...], Meta(max_length=MAX_SHAPES)] = ()
    presence: Text = ""  # a motion or presence sensor's topic
    presence_field: Annotated[str, Meta(max_length=MAX_NAME)] = ""  # in its JSON; by default, any of the usual ones
    empty_after_s: Annotated[int, Meta(ge=0, le=7 * 86400)] | None = None  # once it is off; by default, learnt
    reset_at: str = ""  # a local time of day; "" for never
    public: bool = False  # anyone may read its count

    def __post_init__(self) -> None:
        _time_of_day("reset_at", self.reset_at)
        _opening_hours(self.hours)
        if any(character in "+#" or _is_barred_from_topics(character) for character in self.presence):
            raise DoorsillError("presence must be one sensor's own topic, without + or #")

    @property
    def reset_time(self) -> datetime.time | None:
        return _time_of_day("reset_at", self.reset_at)

    @property
    def opening_hours(self) -> OpeningHours | None:
        return _opening_hours(self.hours)


class DoorConfig(_Table, frozen=True):
    appliance: str = ""  # by default, this device
    line: str = "main"
    reversed: bool = False  # its "in" leaves the space
    key: Key = ""  # of the line, if that is this device's own

    def __post_init__(self) -> None:
        _check_names("door line", [self.line])
        _check_names("appliance", filter(None, [self.appliance]))


class SpaceConfig(OccupancyConfig, frozen=True, kw_only=True):
    key: Key = ""
    name: str
    doors: Annotated[tuple[DoorConfig, ...], Meta(min_length=1, max_length=MAX_APPLIANCES)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({(door.appliance, door.line) for door in self.doors}) < len(self.doors):
            raise DoorsillError(f"space {self.name!r} has the same door twice; remove one")


Keyed = LineConfig | AreaConfig | SpaceConfig | DoorConfig


class ApplianceConfig(_Table, frozen=True):
    id: str
    position: tuple[Metres, Metres] | None = None
    heading_deg: Degrees | None = None
    pinned: bool = False  # then people walking never correct its place
    recording: Text = ""
    # If it has any, it is not fused: its own crossings of these lines change the site's occupancy.
    doors: Annotated[tuple[str, ...], Meta(max_length=MAX_SHAPES)] = ()

    def __post_init__(self) -> None:
        if (self.position is None) != (self.heading_deg is None):
            raise DoorsillError(f"appliance {self.id!r} needs both position and heading_deg, or neither")
        if self.pinned and self.position is None:
            raise DoorsillError(f"appliance {self.id!r} is pinned, so it needs a position and heading_deg")
        _check_names("door line", self.doors)


class FusionConfig(_Table, frozen=True):
    past_weight: Annotated[float, Meta(ge=0, le=1)] = 1.0
    future_weight: Annotated[float, Meta(ge=0, le=1)] = 0.0


class Config(_Table, frozen=True):
    id: str = ""  # by default, one is made on the first run and kept in state_dir
    name: Annotated[str, Meta(max_length=MAX_NAME)] = ""
    state_dir: Text = ""
    timezone: str = ""  # by default, the system's
    day_starts_at: str = ""  # by default, midnight
    counts_only: bool = False  # no position, height or path is published or stored
    collect: bool = False  # keep the history of every device on the broker
    source: SourceConfig = field(default_factory=SourceConfig)
    mqtt: MqttConfig = field(default_factory=MqttConfig)
    web: WebConfig = field(default_factory=WebConfig)
    modbus: ModbusConfig = field(default_factory=ModbusConfig)
    bacnet: BacnetConfig = field(default_factory=BacnetConfig)
    occupancy: OccupancyConfig = field(default_factory=OccupancyConfig)
    fusion: FusionConfig = field(default_factory=FusionConfig)
    line: Annotated[tuple[LineConfig, ...], Meta(max_length=MAX_SHAPES)] = ()
    zone: Annotated[tuple[AreaConfig, ...], Meta(max_length=MAX_SHAPES)] = ()
    ignore: Annotated[tuple[AreaConfig, ...], Meta(max_length=MAX_SHAPES)] = ()
    space: Annotated[tuple[SpaceConfig, ...], Meta(max_length=MAX_SPACES)] = ()
    appliance: Annotated[tuple[ApplianceConfig, ...], Meta(max_length=MAX_APPLIANCES)] = ()
    push: Annotated[tuple[PushConfig, ...], Meta(max_length=MAX_PUSHES)] = ()

    def __post_init__(self) -> None:
        _check_names("line", (line.name for line in self.line))
        _check_names("zone", (zone.name for zone in self.zone))
        _check_names("id", [*filter(None, [self.id]), *(appliance.id for appliance in self.appliance)])
        _check_names("space", [*filter(None, [self.id]), *(space.name for space in self.space)])
        if len({receiver.url for receiver in self.push}) < len(self.push):
            raise DoorsillError("two pushes have the same url; remove one")
        if self.timezone:
            known = _time_zones()
            if self.timezone.lower() not in known:
                raise DoorsillError(f'timezone {self.timezone[:MAX_NAME]!r} is unknown; use one like "Europe/Berlin"')
            force_setattr(self, "timezone", known[self.timezone.lower()])
        if self.calendar.day_start.minute % 15:
            raise DoorsillError('day_starts_at must fall on a quarter of an hour, such as "05:00"')

    @property
    def shown_name(self) -> str:
        return self.name or self.id

    @property
    def calendar(self) -> Calendar:
        zone = zoneinfo.ZoneInfo(self.timezone) if self.timezone else None
        return Calendar(zone, _time_of_day("day_starts_at", self.day_starts_at) or datetime.time())

    def shapes(self) -> tuple[list[Line], list[Zone], list[Zone]]:
        """The lines, the zones and the ignored areas, as a counter takes them."""
        lines = [line.shape() for line in self.line]
        return lines, [zone.shape() for zone in self.zone], [area.shape() for area in self.ignore]


def convert(written: Mapping[str, object]) -> Config:
    """Check settings that are in the file's shape."""
    try:
        return msgspec.convert(written, Config, strict=False)
    except msgspec.ValidationError as error:
        raise DoorsillError(in_plain_words(str(error), written)) from None


def _check_ipv4_listen(listen: str, usual_port: int) -> None:
    host, _, port = listen.rpartition(":")
    try:
        ipaddress.IPv4Address(host)
        is_valid = port.isdecimal() and 0 < int(port) < 65536
    except ValueError:
        is_valid = False
    if listen and not is_valid:
        raise DoorsillError(f"listen must be an IPv4 address and a port from 1 to 65535, such as 0.0.0.0:{usual_port}")


def _time_of_day(key: str, text: str) -> datetime.time | None:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?", text)
    if text and not match:
        raise DoorsillError(f'{key} must be a time on the 24-hour clock, such as "03:00"')
    return datetime.time(int(match[1]), int(match[2])) if match else None


@functools.lru_cache(maxsize=MAX_SPACES)
def _opening_hours(entries: tuple[str, ...]) -> OpeningHours | None:
    return OpeningHours(entries) if entries else None


@functools.cache
def _time_zones() -> dict[str, str]:
    """The names of all time zones, by their lower-case form."""
    return {name.lower(): name for name in zoneinfo.available_timezones()}


def _is_barred_from_topics(character: str) -> bool:
    """A broker hangs up on control characters and on Unicode's noncharacters."""
    code = ord(character)
    return unicodedata.category(character) in ("Cc", "Cs") or 0xFDD0 <= code <= 0xFDEF or code & 0xFFFE == 0xFFFE


def _check_names(what: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if not name.strip() or len(name) > MAX_NAME or any(map(_is_barred_from_topics, name)):
            raise DoorsillError(f"{what} {name[:MAX_NAME]!r} needs a name of 1 to {MAX_NAME} printable characters")
        if name in seen:
            raise DoorsillError(f"{what} {name!r} is given twice; give each a name of its own")
        seen.add(name)
