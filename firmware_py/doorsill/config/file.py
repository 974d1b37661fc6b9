"""Reads a configuration file, and edits it without losing its comments."""

from __future__ import annotations

import datetime
import os
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec import Struct
from msgspec.structs import force_setattr
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable

from doorsill.config.comments import fold_comments, unfold_comments
from doorsill.config.schema import Config, Role, SourceConfig, convert
from doorsill.errors import DoorsillError
from doorsill.files import write_atomically
from doorsill.uris import resolve_uri

MAX_FILE_BYTES = 256_000

Check = Callable[[Config], object]  # raises a DoorsillError for settings that it could not use
SEE_THE_MANUAL = "; see docs/reference/configuration.md"


def load(path: str | Path, role: Role | None = None) -> Config:
    """Read a file and make its paths absolute. Without a role, a file that has an [[appliance]] is a site's."""
    return _convert(_read(Path(path)), Path(path), role)


def role_of(config: Config) -> Role:
    has_no_camera = (config.space or config.collect) and not config.line and config.source == SourceConfig()
    return "site" if config.appliance or has_no_camera else "appliance"


def edit(path: Path, changes: Mapping[str, object], role: Role | None = None, check: Check | None = None) -> Config:
    """Change a file, keeping its comments: tables merge, arrays replace and None removes. All or nothing."""
    document = _read(path)
    try:
        plain = msgspec.json.decode(msgspec.json.encode(changes))  # tuples and structs become lists and dicts
        if plain.get("mqtt") and "@" in _plain(document.unwrap()).get("mqtt", {}).get("url", ""):
            # The login leaves the address, so that each part can change by itself.
            old = _convert(document, path, role).mqtt
            plain["mqtt"] = {"url": old.url, "username": old.username, "password": old.password} | plain["mqtt"]
        folded = tomlkit.parse(fold_comments(tomlkit.dumps(document)))
        _merge(folded, plain)
        text = unfold_comments(tomlkit.dumps(folded))
    except (TOMLKitError, TypeError, UnicodeError, RecursionError) as error:
        raise DoorsillError(f"{path}: these settings cannot be saved: {error}") from None
    config = _convert(_parse(text, path), path, role)
    if check:
        check(config)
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
    """Put keys in lower case, and turn times of day into text."""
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
        config = convert(written)
        if any(entry.key for entries in (config.line, config.zone, config.space) for entry in entries):
            raise DoorsillError("unknown key `key`")
    except DoorsillError as error:
        raise DoorsillError(f"{path}: {error}{SEE_THE_MANUAL}") from None
    role = role or role_of(config)
    if role == "site" and "source" in written:
        raise DoorsillError(f"{path}: a site has no [source]; remove it, or use this file with `doorsill run`")
    if role == "appliance" and written.keys() & {"appliance", "fusion"}:
        raise DoorsillError(f"{path}: [[appliance]] and [fusion] belong to a site; use `doorsill aggregate`")

    folder = path.absolute().parent

    def resolve(table: Struct, *keys: str) -> None:
        for key in keys:
            if value := getattr(table, key):
                force_setattr(table, key, str(folder / os.path.expanduser(value)))

    state_home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    force_setattr(config, "state_dir", config.state_dir or str(state_home / "doorsill" / role))
    force_setattr(config.source, "uri", resolve_uri(config.source.uri, folder))
    resolve(config, "state_dir")
    resolve(config.mqtt, "ca", "certificate", "key")
    resolve(config.web, "certificate", "key")
    for receiver in config.push:
        resolve(receiver, "ca")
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
        elif name == "headers":
            if _plain(table.get(key)) != value:
                table.pop(key, None)
                table[key] = _inline_table(value)
        elif isinstance(value, dict):
            if not isinstance(table.get(key), dict):
                table[key] = tomlkit.table()
            _merge(table[key], value)
        elif name == "doors" and isinstance(value, list) and isinstance(value[0], dict):
            if table.get(key) != value:
                table[key] = _inline_tables(value)
        elif isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
            if not isinstance(table.get(key), AoT):
                table.pop(key, None)
                table[key] = tomlkit.aot()
            _replace_entries(table[key], value)
        elif table.get(key) != value:
            table[key] = value


def _inline_table(entry: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(entry)
    return table


def _inline_tables(entries: list[dict[str, Any]]) -> Array:
    array = tomlkit.array()
    array.extend(map(_inline_table, entries))
    return array.multiline(len(entries) > 1)


def _replace_entries(entries: Any, wanted: list[dict[str, Any]]) -> None:
    """Entries are edited where they stand, so that their comments stay with them."""
    for index in reversed(_deleted([_plain(entry.unwrap()) for entry in entries], wanted)):
        del entries[index]
    while len(entries) < len(wanted):
        entries.append(tomlkit.table())
    for entry, keys in zip(entries, wanted, strict=True):
        _merge(entry, {key.lower(): None for key in entry} | keys)


def _deleted(entries: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> list[int]:
    """The indexes of the entries that have been deleted, and not only changed or renamed."""
    names, wanted_names = ([keys.get("name", keys.get("id")) for keys in side] for side in (entries, wanted))
    deleted = []
    for change, first, beyond, new_first, new_beyond in SequenceMatcher(None, names, wanted_names).get_opcodes():
        if change in ("delete", "replace"):
            places = [keys.get("points", keys.get("doors")) for keys in wanted[new_first:new_beyond]]
            stays = {
                index: entries[index].get("points", entries[index].get("doors")) in places
                for index in range(first, beyond)
            }
            deleted += sorted(stays, key=stays.__getitem__, reverse=True)[len(places) :]
    return sorted(deleted)
