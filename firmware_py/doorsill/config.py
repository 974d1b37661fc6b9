"""The configuration file of an appliance or a site: its schema, and how it is read and edited."""

from __future__ import annotations

import datetime
import math
import os
import re
import unicodedata
import zoneinfo
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

import msgspec
import tomlkit
from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT

from doorsill.counting.shapes import MAX_COORDINATE_M, Line, Point, Zone
from doorsill.errors import DoorsillError
from doorsill.files import write_atomically
from doorsill.sources import resolve_uri

Role = Literal["appliance", "site"]

MAX_FILE_BYTES = 256_000
MAX_SHAPES = 64
MAX_APPLIANCES = 256
MAX_NAME = 64

Degrees = Annotated[float, Meta(ge=-360, le=360)]
Metres = Annotated[float, Meta(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Text = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*$")]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SourceConfig(_Table, frozen=True):
    uri: Annotated[str, Meta(min_length=1, max_length=4096)] = "realsense"
    loop: bool = False
    speed: Annotated[float, Meta(ge=0.01)] = 1.0
    height_m: Annotated[float, Meta(ge=0.3, le=10)] | None = None
    tilt_deg: Annotated[float, Meta(ge=-30, le=120)] | None = None
    roll_deg: Degrees | None = None

    def __post_init__(self) -> None:
        if (self.height_m, self.tilt_deg, self.roll_deg) != (None,) * 3 and None in (self.height_m, self.tilt_deg):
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
            valid = url.scheme in ("mqtt", "mqtts") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid or url.path.strip("/") or url.query or url.fragment:
            raise DoorsillError("url must look like mqtt://HOST:1883 or mqtts://HOST:8883")
        force_setattr(self, "url", f"{url.scheme}://{url.netloc.rpartition('@')[2]}")
        force_setattr(self, "username", self.username or unquote(url.username or ""))
        force_setattr(self, "password", self.password or unquote(url.password or ""))
        if (self.ca or self.certificate) and not self.tls:
            raise DoorsillError("certificates are used only over TLS; start url with mqtts://")
        if self.key and not self.certificate:
            raise DoorsillError("key is given without its certificate")

    @property
    def tls(self) -> bool:
        return self.url.startswith("mqtts:")

    @property
    def address(self) -> tuple[str, int]:
        url = urlsplit(self.url)
        return url.hostname or "", url.port or (8883 if self.tls else 1883)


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


class LineConfig(_Table, frozen=True, kw_only=True):
    name: str = "main"
    points: tuple[Point, Point]
    min_height_m: float | None = None
    max_height_m: float | None = None
    occupancy: bool = True

    def __post_init__(self) -> None:
        if not all(0 <= height <= 3 for height in (self.min_height_m or 0, self.max_height_m or 0)):
            raise DoorsillError(f"line {self.name!r}: heights are in metres, from 0 to 3")
        self.shape()

    def shape(self) -> Line:
        tallest_m = math.inf if self.max_height_m is None else self.max_height_m
        return Line(self.name, *self.points, self.min_height_m or 0.0, tallest_m)


class AreaConfig(_Table, frozen=True, kw_only=True):
    name: str = "area"
    points: tuple[Point, ...]

    def __post_init__(self) -> None:
        self.shape()

    def shape(self) -> Zone:
        return Zone(self.name, self.points)


class OccupancyConfig(_Table, frozen=True):
    reset_at: str = ""  # a local time of day; "" for never

    def __post_init__(self) -> None:
        if self.reset_at and not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9](:00)?", self.reset_at):
            raise DoorsillError('reset_at must be a time on the 24-hour clock, such as "03:00"')

    @property
    def reset_time(self) -> datetime.time | None:
        hour, _, rest = self.reset_at.partition(":")
        return datetime.time(int(hour), int(rest[:2])) if rest else None


class ApplianceConfig(_Table, frozen=True):
    id: str
    position: tuple[Metres, Metres] | None = None
    heading_deg: Degrees | None = None
    recording: Text = ""
    # If it has any, it is not fused: its own crossings of these lines change the site's occupancy.
    doors: Annotated[tuple[str, ...], Meta(max_length=MAX_SHAPES)] = ()

    def __post_init__(self) -> None:
        if (self.position is None) != (self.heading_deg is None):
            raise DoorsillError(f"appliance {self.id!r} needs both position and heading_deg, or neither")
        _check_names("door line", self.doors)


class FusionConfig(_Table, frozen=True):
    past_weight: Annotated[float, Meta(ge=0, le=1)] = 1.0
    future_weight: Annotated[float, Meta(ge=0, le=1)] = 0.0


class Config(_Table, frozen=True):
    id: str = ""  # by default, one is made on the first run and kept in state_dir
    name: Annotated[str, Meta(max_length=MAX_NAME)] = ""
    state_dir: Text = ""
    timezone: str = ""  # by default, the system's
    source: SourceConfig = field(default_factory=SourceConfig)
    mqtt: MqttConfig = field(default_factory=MqttConfig)
    web: WebConfig = field(default_factory=WebConfig)
    occupancy: OccupancyConfig = field(default_factory=OccupancyConfig)
    fusion: FusionConfig = field(default_factory=FusionConfig)
    line: Annotated[tuple[LineConfig, ...], Meta(max_length=MAX_SHAPES)] = ()
    zone: Annotated[tuple[AreaConfig, ...], Meta(max_length=MAX_SHAPES)] = ()
    ignore: Annotated[tuple[AreaConfig, ...], Meta(max_length=MAX_SHAPES)] = ()
    appliance: Annotated[tuple[ApplianceConfig, ...], Meta(max_length=MAX_APPLIANCES)] = ()

    def __post_init__(self) -> None:
        _check_names("line", (line.name for line in self.line))
        _check_names("zone", (zone.name for zone in self.zone))
        _check_names("id", [*filter(None, [self.id]), *(appliance.id for appliance in self.appliance)])
        if self.timezone:
            known = {name.lower(): name for name in zoneinfo.available_timezones()}
            if self.timezone.lower() not in known:
                raise DoorsillError(f'timezone {self.timezone[:MAX_NAME]!r} is unknown; use one like "Europe/Berlin"')
            force_setattr(self, "timezone", known[self.timezone.lower()])

    @property
    def tzinfo(self) -> datetime.tzinfo | None:
        """None is the system's zone, as it is to `datetime`."""
        return zoneinfo.ZoneInfo(self.timezone) if self.timezone else None

    def shapes(self) -> tuple[list[Line], list[Zone], list[Zone]]:
        """The lines, the zones and the ignored areas, as a counter takes them."""
        return [x.shape() for x in self.line], [x.shape() for x in self.zone], [x.shape() for x in self.ignore]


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


def load(path: str | Path, role: Role | None = None) -> Config:
    """Read a file and make its paths absolute. Without a role, a file that has an [[appliance]] is a site's."""
    return _convert(_read(Path(path)), Path(path), role)


def edit(path: Path, changes: Mapping[str, Any], role: Role | None = None, save: bool = True) -> Config:
    """Change a file, keeping its comments: tables merge, arrays replace and None removes. All or nothing."""
    document = _read(path)
    try:
        changes = msgspec.json.decode(msgspec.json.encode(changes))  # tuples and structs become lists and dicts
        if "url" in (changes.get("mqtt") or ()) and "@" in str(_plain(document.unwrap()).get("mqtt")):
            login = _convert(document, path, role).mqtt  # it must outlast the address that it was written in
            changes["mqtt"] = {"username": login.username, "password": login.password} | changes["mqtt"]
        _merge(document, changes)
        text = tomlkit.dumps(document)
    except (TOMLKitError, TypeError, UnicodeError, RecursionError) as error:
        raise DoorsillError(f"{path}: these settings cannot be saved: {error}") from None
    config = _convert(_parse(text, path), path, role)
    if save:
        try:
            write_atomically(path.resolve(), text.encode())
        except OSError as error:
            raise DoorsillError(f"{path}: {error.strerror}; make it and its folder writable") from None
    return config


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return _parse(file.read(MAX_FILE_BYTES + 1), path)
    except OSError as error:
        raise DoorsillError(f"{path}: {error.strerror}; give the path of a configuration file") from None
    except UnicodeError:
        raise DoorsillError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _parse(text: str, path: Path) -> tomlkit.TOMLDocument:
    if len(text) > MAX_FILE_BYTES:
        raise DoorsillError(f"{path} is larger than {MAX_FILE_BYTES // 1000} kB; use fewer shapes or corners")
    try:
        return tomlkit.parse(text)
    except (TOMLKitError, RecursionError) as error:
        raise DoorsillError(f'{path}: {error}; write TOML, with text in straight "quotes" and 1.5 for 1,5') from None


def _plain(value: Any) -> Any:
    """Keys in lower case, and times of day as text."""
    if isinstance(value, dict):
        lowered = {key.lower(): _plain(item) for key, item in value.items()}
        if len(lowered) < len(value):
            keys = [key.lower() for key in value]
            raise DoorsillError(f"`{max(keys, key=keys.count)}` is given in two spellings; write it in lower case")
        return lowered
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime.time) else value


def _convert(document: tomlkit.TOMLDocument, path: Path, role: Role | None) -> Config:
    try:
        written = _plain(document.unwrap())
        config = msgspec.convert(written, Config, strict=False)
    except (msgspec.ValidationError, DoorsillError) as error:
        reason = str(error).replace("Object contains unknown field", "unknown key").replace(" - at `$.", " in `")
        reason = reason.replace("Object missing required field", "missing key")
        raise DoorsillError(f"{path}: {reason}; see docs/configuration.md") from None
    role = role or ("site" if config.appliance else "appliance")
    if role == "site" and "source" in written:
        raise DoorsillError(f"{path}: a site has no [source]; remove it, or use this file with `doorsill run`")
    if role == "appliance" and written.keys() & {"appliance", "fusion"}:
        raise DoorsillError(f"{path}: [[appliance]] and [fusion] belong to a site; use `doorsill aggregate`")

    folder = path.absolute().parent

    def resolve(table: _Table, *keys: str) -> None:
        for key in keys:
            if value := getattr(table, key):
                force_setattr(table, key, str(folder / os.path.expanduser(value)))

    state_home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    force_setattr(config, "state_dir", config.state_dir or str(state_home / "doorsill" / role))
    force_setattr(config.source, "uri", resolve_uri(config.source.uri, folder))
    resolve(config, "state_dir")
    resolve(config.mqtt, "ca", "certificate", "key")
    resolve(config.web, "certificate", "key")
    for appliance in config.appliance:
        if appliance.recording:
            force_setattr(appliance, "recording", resolve_uri(appliance.recording, folder))
    return config


def _merge(table: Any, changes: Mapping[str, Any]) -> None:
    spellings = {key.lower(): key for key in table}
    for name, value in changes.items():
        key = spellings.get(name, name)
        if value is None or value == []:
            table.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(table.get(key), dict):
                table[key] = tomlkit.table()
            _merge(table[key], value)
        elif isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
            if not isinstance(table.get(key), AoT):
                table.pop(key, None)
                table[key] = tomlkit.aot()
            _replace_entries(table[key], value)
        elif table.get(key) != value:
            table[key] = value


def _replace_entries(entries: Any, wanted: list[dict[str, Any]]) -> None:
    """Entries are edited where they stand, so that the comments in and after them stay."""
    names = [keys.get("name", keys.get("id")) for keys in wanted]
    while len(entries) > len(wanted):
        gone = (index for index, entry in enumerate(entries) if entry.get("name", entry.get("id")) not in names)
        del entries[next(gone, len(entries) - 1)]
    while len(entries) < len(wanted):
        entries.append(tomlkit.table())
    for entry, keys in zip(entries, wanted, strict=True):
        _merge(entry, {key.lower(): None for key in entry} | keys)
