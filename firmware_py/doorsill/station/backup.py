"""One zip file with a device's settings, id, totals and history. docs/reference/backups.md gives the format."""

import contextlib
import re
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec
import tomlkit
from msgspec import Struct
from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError

from doorsill.config.changes import as_written
from doorsill.config.file import MAX_FILE_BYTES
from doorsill.config.schema import Config, Role, convert
from doorsill.errors import DoorsillError
from doorsill.ledger.books import LedgerState
from doorsill.ledger.database import FILE_NAME, TABLES, check_whole, checked_rows, open_file, refuse_newer
from doorsill.ledger.recovery import bring_up_to_date, reading
from doorsill.migrations.ledger import drop_old_tables

VERSION = 3
MAX_BYTES = 1 << 30  # a head office of 250 devices fills 300 MB in three years
SPARE_BYTES = 20 << 20
SETTINGS_NAME = "backup.toml"
DOORS_PREFIX = "doors/"
# The settings that name a PEM file, by the name of its copy.
PEM_KEYS = {
    "mqtt-ca.pem": ("mqtt", "ca"),
    "mqtt-certificate.pem": ("mqtt", "certificate"),
    "mqtt-key.pem": ("mqtt", "key"),
    "web-certificate.pem": ("web", "certificate"),
    "web-key.pem": ("web", "key"),
}
PAGE_PASSWORD = "web/password"
PAGE_SECRETS = (PAGE_PASSWORD, "web/token", "web/device.pem")  # in the state folder


class _Header(Struct):
    doorsill_backup: int
    role: Role
    time: int
    passwords: bool
    settings: dict[str, object]


@dataclass(frozen=True)
class WholeBackup:
    role: Role
    has_passwords: bool
    config: Config
    files: Mapping[str, bytes]
    ledger_path: Path
    state: LedgerState
    further_doors: Mapping[str, "WholeBackup"]  # of its board, by their keys


@dataclass(frozen=True)
class SettingsBackup:
    """Version 1, which holds only what the page could change."""

    edits: Mapping[str, object]


Backup = WholeBackup | SettingsBackup


def pem_blocks(path: str, with_keys: bool) -> bytes:
    """A file's certificates and perhaps its keys, and nothing else, so that a backup cannot carry off other files."""
    kind = rb"(?:CERTIFICATE|[A-Z ]*PRIVATE KEY)" if with_keys else rb"CERTIFICATE"
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return b"".join(
            re.findall(rb"-----BEGIN %b-----[^-]+-----END %b-----\s*" % (kind, kind), file.read(MAX_FILE_BYTES))
        )
    return b""


def write_backup(
    output: IO[bytes], config: Config, role: Role, further_doors: Mapping[str, Config], passwords: bool, scratch: Path
) -> None:
    """Write a backup, even while the station runs. `scratch` is an empty folder with room for a copy of a ledger."""
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        _write_device(archive, "", config, role, passwords, scratch)
        for key, door in further_doors.items():
            _write_device(archive, f"{DOORS_PREFIX}{key}/", door, role, passwords, scratch)
        for name in PAGE_SECRETS:
            if passwords and Path(config.state_dir, name).exists():
                archive.write(Path(config.state_dir, name), name)


def read_backup(path: Path, scratch: Path) -> Backup:
    """Read and check a whole backup. Its ledger is unpacked into the empty folder `scratch`."""
    with _refusing():
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                return _read_version_1(_parse(file))
        with zipfile.ZipFile(path) as archive:
            # One that was unpacked and packed again has gained a folder.
            folders = [
                name.removesuffix(SETTINGS_NAME) for name in archive.namelist() if Path(name).name == SETTINGS_NAME
            ]
            return _read_device(archive, min(folders, key=len), folders, scratch)


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    """Turn any fault in a backup into one line for its owner."""
    try:
        yield
    except DoorsillError as error:
        reason = str(error)
    except (ValueError, TOMLKitError, msgspec.ValidationError, RecursionError, KeyError):
        reason = "it was not made by Back up, or is incomplete"
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, sqlite3.Error):
        reason = "it is damaged; copy it again, or use another"
    else:
        return
    raise DoorsillError(f"That file cannot be restored, and nothing was changed: {reason}")


def _write_device(
    archive: zipfile.ZipFile, prefix: str, config: Config, role: Role, passwords: bool, scratch: Path
) -> None:
    ledger_path = Path(config.state_dir, FILE_NAME)
    copy_path = scratch / FILE_NAME
    if not (prefix or ledger_path.exists()):
        raise DoorsillError(f"{ledger_path} does not exist; nothing has been counted with this state_dir")
    kept = replace(config if passwords else without_secrets(config), state_dir="")
    header = _Header(VERSION, role, round(time.time() * 1000), passwords, as_written(kept))
    archive.writestr(prefix + SETTINGS_NAME, tomlkit.dumps(msgspec.json.decode(msgspec.json.encode(header))))
    _copy_ledger(ledger_path, copy_path)
    archive.write(copy_path, prefix + FILE_NAME)
    copy_path.unlink()
    for name, (table, key) in PEM_KEYS.items():
        if content := pem_blocks(getattr(getattr(config, table), key), passwords):
            archive.writestr(prefix + name, content)


def without_secrets(config: Config) -> Config:
    push = tuple(replace(receiver, headers={}) for receiver in config.push)
    return replace(config, mqtt=replace(config.mqtt, password=""), push=push)


def _copy_ledger(path: Path, copy_path: Path) -> None:
    """Copy a ledger without its paths and delivered crossings. A door that has never run gets an empty one."""
    try:
        with contextlib.closing(open_file(copy_path, "rwc")) as copy:
            if path.exists():
                with reading(path) as ledger:
                    ledger.backup(copy)
            copy.executescript("PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = ON")
            copy.execute("DELETE FROM crossing_log WHERE id <= ?", [bring_up_to_date(copy).run.delivered_id])
            copy.execute("UPDATE crossing_log SET path = NULL")
            drop_old_tables(copy)
    except sqlite3.Error as error:
        raise DoorsillError(f"{path} cannot be backed up ({error}); check the disk, and that it has room") from None


def _parse(file: IO[bytes]) -> dict[str, object]:
    written: dict[str, object] = tomlkit.parse(file.read(2 * MAX_FILE_BYTES).decode("utf-8-sig")).unwrap()
    if written["doorsill_backup"] not in range(1, VERSION + 1):
        raise DoorsillError("it was made by a newer doorsill; update this one first")
    return written


def _read_version_1(written: dict[str, object]) -> SettingsBackup:
    if written.pop("doorsill_backup") != 1:
        raise DoorsillError(f"it is only the {SETTINGS_NAME} of a backup; choose the whole zip file")
    return SettingsBackup({"line": [], "zone": [], "ignore": []} | written)


def _read_device(archive: zipfile.ZipFile, prefix: str, folders: Sequence[str], scratch: Path) -> WholeBackup:
    with archive.open(prefix + SETTINGS_NAME) as file:
        header = msgspec.convert(_parse(file), _Header)
    files = {}
    for name in (*PEM_KEYS, *PAGE_SECRETS):
        if prefix + name in archive.namelist():
            with archive.open(prefix + name) as file:
                files[name] = file.read(MAX_FILE_BYTES)
    size_bytes = archive.getinfo(prefix + FILE_NAME).file_size
    # It is there twice for a while: unpacked, and merged into the ledger.
    if size_bytes > min(MAX_BYTES, (shutil.disk_usage(scratch).free - SPARE_BYTES) / 2):
        raise DoorsillError(f"its history takes {size_bytes >> 20} MB, and there is no room for that")
    ledger_path = Path(tempfile.mkdtemp(dir=scratch), FILE_NAME)
    with archive.open(prefix + FILE_NAME) as packed, ledger_path.open("wb") as unpacked:
        shutil.copyfileobj(packed, unpacked)
    further = {
        folder.removeprefix(prefix + DOORS_PREFIX).rstrip("/"): _read_device(archive, folder, (), scratch)
        for folder in folders
        if folder.startswith(prefix + DOORS_PREFIX)
    }
    config = convert(header.settings)
    return WholeBackup(header.role, header.passwords, config, files, ledger_path, _checked(ledger_path), further)


def _checked(path: Path) -> LedgerState:
    """Check every row now, since a fault found while merging would be blamed on the device's own ledger."""
    with contextlib.closing(open_file(path, "rwc")) as ledger:
        refuse_newer(ledger, path)
        check_whole(ledger)
        ledger.execute("SELECT * FROM memory")
        state = bring_up_to_date(ledger)
        for name, table in TABLES.items():
            found = ledger.execute(f"SELECT * FROM {name}")
            while rows := found.fetchmany(2000):
                checked_rows(rows, table.row)
    return state
