"""The part of the configuration that the page may read and change: no path, no source and no stored secret."""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from doorsill.config.schema import Config, Role, convert
from doorsill.errors import DoorsillError

_VALUES = (
    "name",
    "timezone",
    "day_starts_at",
    "counts_only",
    "collect",
    "occupancy",
    "line",
    "zone",
    "ignore",
    "space",
    "appliance",
    "push",
)
_TABLES = {"source": ("height_m", "tilt_deg", "roll_deg"), "mqtt": ("url", "username", "discovery", "discovery_prefix")}
_KEPT_UNLESS_GIVEN = {"discovery", "discovery_prefix"}  # an older backup does not have them


def editable_part(config: Config, role: Role) -> dict[str, object]:
    """The settings that the page may change, in the file's shape, with their defaults filled in."""
    written = _with_defaults(config)
    part = {key: written[key] for key in _VALUES}
    for table, keys in _TABLES.items():
        part[table] = {key: value for key, value in written[table].items() if key in keys}
    for appliance in part["appliance"]:
        del appliance["recording"]
        if not appliance["doors"]:
            del appliance["doors"]
    part["push"] = [{"url": it.url, "send": [*it.send]} for it in config.push]
    del part["source" if role == "site" else "appliance"]
    return part


def revision_of(config: Config, role: Role) -> str:
    """A hash of the editable part, which is the same after a restart and gives no secret away."""
    has_secrets = [bool(config.mqtt.password), *(bool(receiver.headers) for receiver in config.push)]
    return hashlib.sha256(msgspec.json.encode([editable_part(config, role), has_secrets])).hexdigest()[:16]


def with_edits(
    config: Config, edits: Mapping[str, object], role: Role, broker_files: Mapping[str, str] | None = None
) -> Config:
    """`edits` replace keys of `editable_part` whole, and may give the broker's password. `broker_files` are paths."""
    written = msgspec.to_builtins(config)
    written["mqtt"] |= broker_files or {}
    editable = editable_part(config, role)
    for name, value in edits.items():
        if name not in editable:
            raise DoorsillError(f"`{name[:64]}` is not a setting that can be changed here")
        if name in _TABLES:
            written[name] = _edited_table(name, written[name], value)
        elif name == "push" and isinstance(value, list):
            written[name] = [_edited_receiver(config, entry) for entry in value]
        else:
            written[name] = value
    wanted = convert(written)
    if "appliance" in edits:
        if any(appliance.recording for appliance in wanted.appliance):
            raise DoorsillError("`recording` is not a setting that can be changed here")
        recordings = {appliance.id: appliance.recording for appliance in config.appliance}
        appliances = (msgspec.structs.replace(it, recording=recordings.get(it.id, "")) for it in wanted.appliance)
        wanted = msgspec.structs.replace(wanted, appliance=tuple(appliances))
    return wanted


def refuse_bad_areas(base: Config, wanted: Config) -> None:
    """Refuse an area that is flat or crosses itself, unless an old file already had it so."""
    before = {area.points for area in (*base.zone, *base.ignore)}
    for area in (*wanted.zone, *wanted.ignore):
        if area.points in before:
            continue
        if area.shape().has_crossed_edges():
            raise DoorsillError(f"two edges of {area.name!r} cross; move or remove a corner")
        if area.shape().is_flat():
            raise DoorsillError(f"{area.name!r} has no area; drag its corners apart")


def _edited_table(name: str, stored: Mapping[str, object], edits: object) -> dict[str, object]:
    keys = {*_TABLES[name], "password"} if name == "mqtt" else {*_TABLES[name]}
    if not (isinstance(edits, dict) and edits.keys() <= keys):
        raise DoorsillError(f"only {', '.join(sorted(keys))} of `{name}` can be changed here")
    table = {key: value for key, value in stored.items() if key not in keys - _KEPT_UNLESS_GIVEN} | edits
    # A stored password goes only to the broker that it was given for, or naming another would be a way to read it.
    if name == "mqtt" and (edits.get("url"), edits.get("username", "")) == (stored["url"], stored["username"]):
        table.setdefault("password", stored["password"])
    return table


def _edited_receiver(config: Config, edits: object) -> dict[str, object]:
    """Apply edits to a push. Its stored headers are kept only if its address stays the same."""
    if not (isinstance(edits, dict) and edits.keys() <= {"url", "send", "headers"}):
        raise DoorsillError("only url, send and headers of a push can be changed here")
    same = next((it for it in config.push if it.url == edits.get("url")), None)
    return ({"headers": same.headers, "ca": same.ca} if same else {}) | edits


def _with_defaults(value: object) -> Any:
    """Convert settings to plain values. TOML has no None, so those are left out."""
    if isinstance(value, Struct):
        return {key: _with_defaults(item) for key, item in asdict(value).items() if item is not None}
    if isinstance(value, tuple):
        return [_with_defaults(item) for item in value]
    return value
