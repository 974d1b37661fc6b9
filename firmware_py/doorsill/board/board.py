"""The files of a board's further doors. Each is a whole appliance, in a folder within the first door's state."""

import contextlib
import re
import socket
import threading
import unicodedata
from pathlib import Path

import msgspec
from msgspec.structs import replace

from doorsill.board.reservations import (
    DOOR_FILE,
    DOORS_FOLDER,
    further_doors,
    identity,
    one_camera,
    reserve,
    reserved_by,
)
from doorsill.config.changes import as_written
from doorsill.config.file import edit, load
from doorsill.config.schema import Config, MqttConfig
from doorsill.errors import DoorsillError
from doorsill.files import decode_or_none, read_or_empty, write_atomically
from doorsill.sources.plugged import plugged_in

MAX_DOORS = 4  # with the first
MAX_DOOR_NAME = 32
PAGE_PORTS = range(8091, 8191)
REMOVED_FILE, INHERITED_FILE = "removed.toml", "inherited.json"
NEW_FILE = b'# A further door of this board.\nstate_dir = "."\n\n[web]\nlisten = ""\n'


def key_of(name: str) -> str:
    """What a door's name becomes in its folder and its id."""
    key = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower()))
    if not key or max(len(name), len(key)) > MAX_DOOR_NAME or not name.isprintable():
        raise DoorsillError(f"a door's name needs a letter or a digit, and at most {MAX_DOOR_NAME} characters")
    if key == "site":
        raise DoorsillError("the name `site` is kept for this board's aggregator; choose another")
    return key


class Board:
    """The files of a board's doors, for use from any thread. `first` is the first door's settings."""

    def __init__(self, first: Config) -> None:
        self.first = first
        self._state_dir = Path(first.state_dir)
        self._lock = threading.Lock()

    def file(self, key: str, name: str = DOOR_FILE) -> Path:
        return self._state_dir / DOORS_FOLDER / key / name

    def door_keys(self) -> list[str]:
        return [folder.name for folder in further_doors(self._state_dir)]

    def removed_keys(self) -> list[str]:
        return sorted(path.parent.name for path in self._state_dir.glob(f"{DOORS_FOLDER}/*/{REMOVED_FILE}"))

    def settings(self, key: str, name: str = DOOR_FILE) -> Config:
        return load(self.file(key, name), "appliance")

    def owner_of(self, camera: str) -> str:
        """The name of the door that has this camera, or ""."""
        doors = [self.first, *self._readable().values()]
        for door in doors:
            if identity(camera) in (identity(door.source.uri), identity(reserved_by(Path(door.state_dir)))):
                return door.shown_name
        return ""

    def add(self, name: str, camera: str) -> str:
        """Add a door, and return its key. A removed door of that name comes back, with its counts and lines."""
        key = key_of(name)
        with self._lock:
            is_new = key not in self.removed_keys()
            known = [plugged.uri for plugged in plugged_in()]
            known += [] if is_new else [self.settings(key, REMOVED_FILE).source.uri]
            camera = camera if camera and camera in known else one_camera(camera)
            if key in self.door_keys():
                raise DoorsillError(f"there is a door called {name} already; choose another name")
            if 1 + len(self.door_keys()) >= MAX_DOORS:
                raise DoorsillError(f"a board takes {MAX_DOORS} doors; remove one, or use another board")
            if owner := self.owner_of(camera):
                raise DoorsillError(f"that camera belongs to the door {owner}; choose another")
            changes: dict[str, object] = {"name": name, "source": {"uri": camera}}
            draft = self.file(key, "new.toml" if is_new else REMOVED_FILE)
            if is_new:
                changes["id"] = replace(self.first, id=f"{self.first.id}-{key}", space=()).id
                self._make_folder(draft.parent)
                write_atomically(draft, NEW_FILE)
            edit(draft, changes, "appliance")
            reserve(draft.parent, camera)
            draft.rename(self.file(key))  # only now is it a door
        return key

    def make_ready(self, key: str) -> None:
        """Make sure that a door exists, so that its backup can be restored."""
        with self._lock:
            self._make_folder(self.file(key).parent)
            if key in self.removed_keys():
                self.file(key, REMOVED_FILE).rename(self.file(key))
            elif key not in self.door_keys():
                write_atomically(self.file(key), NEW_FILE)
        self.hand_down(key)

    def remove(self, key: str) -> None:
        """Remove a door, by renaming its settings. The rest of its folder stays."""
        with self._lock:
            if key not in self.door_keys():
                raise DoorsillError("there is no such door; it may have been removed already")
            self.file(key).rename(self.file(key, REMOVED_FILE))

    def hand_down(self, key: str) -> None:
        """Copy the first door's shared settings to a door. Only those that have changed go, so its own changes stay."""
        with self._lock:
            first = as_written(self.first)
            record = self.file(key, INHERITED_FILE)
            wanted = {name: first.get(name) for name in ("timezone", "day_starts_at", "counts_only", "push")}
            wanted["mqtt"] = dict.fromkeys(MqttConfig.__struct_fields__) | as_written(self.first.mqtt)
            before = decode_or_none(read_or_empty(record), dict[str, object]) or {}
            if changes := {name: value for name, value in wanted.items() if value != before.get(name)}:
                edit(self.file(key), changes, "appliance")
                write_atomically(record, msgspec.json.encode(wanted))

    def place_page(self, key: str) -> None:
        """Give a door's page the settings of the first door's, with a free port. It keeps its port if it can."""
        with self._lock:
            own = self.settings(key)
            wanted = self.first.web
            if wanted.listen:
                in_use = [port_of(door) for other, door in self._readable().items() if other != key]
                ports = (port for port in (port_of(own), *PAGE_PORTS) if port and port not in in_use)
                port = next((port for port in ports if _is_free(wanted.address[0], port)), None)
                if port is None:
                    raise DoorsillError(f"no port from {PAGE_PORTS[0]} to {PAGE_PORTS[-1]} is free for its page")
                wanted = replace(wanted, listen=f"{wanted.listen.rpartition(':')[0]}:{port}")
            if wanted != own.web:
                edit(self.file(key), {"web": msgspec.structs.asdict(wanted)}, "appliance")

    def _readable(self) -> dict[str, Config]:
        """The settings of each door whose file has no mistake."""
        doors = {}
        for key in self.door_keys():
            with contextlib.suppress(DoorsillError):
                doors[key] = self.settings(key)
        return doors

    def _make_folder(self, folder: Path) -> None:
        """Make a door's folder, with a link to the first door's password, token and certificate."""
        folder.mkdir(parents=True, exist_ok=True)
        (self._state_dir / "web").mkdir(mode=0o700, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (folder / "web").symlink_to("../../web")


def port_of(door: Config) -> int:
    """The port of a door's page, or 0 if it has none."""
    return door.web.address[1] if door.web.listen else 0


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError:
        return False
    return True
