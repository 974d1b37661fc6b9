"""The broker's certificates and key, as the page uploads them. The page gives their text, and never a path."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from doorsill.errors import DoorsillError
from doorsill.files import write_private
from doorsill.station.commands import Commands

FileKey = Literal["ca", "certificate", "key"]

KEYS: tuple[FileKey, ...] = ("ca", "certificate", "key")
_PREFIX = "uploaded-"


@contextlib.contextmanager
def offered_files(commands: Commands, texts: Mapping[FileKey, str]) -> Iterator[dict[str, str]]:
    """Write these files, and yield their paths by key. Afterwards, delete the uploads that the settings do not name."""
    folder = commands.ledger_path.with_name("tls")
    before = _in_use(commands)
    paths: dict[str, str] = dict.fromkeys(texts, "")
    try:
        for key, text in texts.items():
            if text:
                if "-----BEGIN " not in text:
                    raise DoorsillError(f"`{key}` is no PEM file; choose one that has a line with -----BEGIN")
                paths[key] = str(folder / f"{_PREFIX}{secrets.token_hex(4)}-{key}.pem")
                write_private(Path(paths[key]), text.removeprefix("\N{BYTE ORDER MARK}").encode())
        yield paths
    except DoorsillError as error:
        for name, path in paths.items():
            error.args = (str(error).replace(path, f"`{name}`") if path else str(error),)
        raise
    finally:
        for unused in map(Path, {*before, *paths.values()} - _in_use(commands)):
            if unused.parent == folder and unused.name.startswith(_PREFIX):
                unused.unlink(missing_ok=True)


def _in_use(commands: Commands) -> set[str]:
    mqtt = commands.config().mqtt
    return {getattr(mqtt, key) for key in KEYS}
