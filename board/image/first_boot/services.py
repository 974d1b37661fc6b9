"""Carries the settings into doorsill's own configuration, which the page edits too."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from doorsill.board.board import Board, key_of
from doorsill.board.reservations import reserve
from doorsill.config.file import edit, load
from doorsill.config.schema import Role
from doorsill.errors import DoorsillError
from doorsill.web.credentials import Credentials
from first_boot.form import DOORS
from first_boot.system import OWN_USER, SERVICES, roles


@contextmanager
def _as_owner(folder: Path) -> Iterator[None]:
    """The service controls what is in its folder, links included, so root's rights stay out of it."""
    user = os.geteuid()
    group = os.getegid()
    owner = folder.stat()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(user)
        os.setegid(group)


def _add(board: Board, door: str) -> None:
    name, _, camera = door.rpartition(", ")
    key = key_of(name)
    if key not in board.door_keys() or board.settings(key).source.uri != camera:  # or the page has added it already
        board.add(name, camera)


def _remove(board: Board, door: str) -> bool:
    """True if it was there."""
    with suppress(DoorsillError):
        board.remove(key_of(door.rpartition(", ")[0]))
        return True
    return False


class Services:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.credentials = {role: Credentials(home / role / "state") for role in SERVICES}

    def set_password(self, password: str) -> None:
        with _as_owner(self.home):
            for credentials in self.credentials.values():
                credentials.set_password(password)

    def is_password(self, text: str) -> bool:
        with _as_owner(self.home):
            return any(each.has_password() and each.is_password(text) for each in self.credentials.values())

    def configure(self, role: str, settings: Mapping[str, str], before: Mapping[str, object]) -> dict[str, object]:
        """Write only what differs from `before`, this method's last result, so that changes made on the page stay."""
        with _as_owner(self.home):
            wanted = self._wanted(role, settings)
            path = self.home / role / "doorsill.toml"
            kind: Role = "appliance" if role == "appliance" else "site"
            current = load(path, kind)
            if not current.id:  # a fresh file
                before = {}
            if changes := {key: value for key, value in wanted.items() if value != before.get(key)}:
                if current.appliance:
                    changes.pop("appliance", None)
                if "source" in changes:
                    changes["source"] = {"uri": settings["camera"] or None}
                    reserve(Path(current.state_dir), "")
                edit(path, changes, kind)
        return wanted

    def configure_doors(
        self, settings: Mapping[str, str], before: Mapping[str, object], problems: list[str]
    ) -> dict[str, object]:
        """Likewise: a door that was added or removed on the page stays so until its line changes."""
        changed = [line for line in DOORS if settings[line] != before.get(line, "")]
        taken = dict(before)
        with _as_owner(self.home):
            board = Board(load(self.home / "appliance/doorsill.toml", "appliance"))
            # All go before any comes, so that two lines may swap their cameras.
            gone = {line: _remove(board, str(before.get(line, ""))) for line in changed}
            for line in changed:
                try:
                    if settings[line]:
                        _add(board, settings[line])
                    taken[line] = settings[line]
                except DoorsillError as error:
                    problems.append(f"{line} is not taken: {error}.")
                    if gone[line]:
                        with suppress(DoorsillError):
                            _add(board, str(before[line]))
        return taken

    def _wanted(self, role: str, settings: Mapping[str, str]) -> dict[str, object]:
        name = settings["name"] or settings["made_name"]
        second = role != roles(settings)[0]
        if self.credentials[role].has_password():
            listen = "0.0.0.0:8443" if second else "0.0.0.0:443"
        else:
            listen = "127.0.0.1:8081" if second else "127.0.0.1:8080"
        url, user, password = (
            (settings["broker"], settings["broker_user"], settings["broker_password"])
            if settings["broker"]
            else ("mqtt://127.0.0.1:1883", OWN_USER, settings["own_broker_password"])
        )
        wanted: dict[str, object] = {
            "id": f"{name}-site" if second else name,
            "state_dir": "state",
            "mqtt": {"url": url, "username": user, "password": password},
            "web": {"listen": listen},
        }
        if role == "appliance":
            # Every release notes an empty line so. Another note would look like a change after an update or a fallback.
            wanted["source"] = {"uri": settings["camera"] or "realsense"}
        if second:
            wanted["appliance"] = [{"id": name, "position": [0, 0], "heading_deg": 0}]
        return wanted
