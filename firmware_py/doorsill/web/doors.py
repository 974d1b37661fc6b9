"""/doors: the doors of this board, and adding and removing them. The first door serves it; the others lead there."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from msgspec import Struct

from doorsill.appliance.status import read_status
from doorsill.appliance.supervisor import Supervisor
from doorsill.board.backup import further_settings, restore_board
from doorsill.board.board import MAX_DOORS, REMOVED_FILE, Board, key_of, port_of
from doorsill.board.door_process import DoorProcess
from doorsill.board.further_doors import FurtherDoors
from doorsill.board.reservations import DOOR_FILE, reserved_by
from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.sources.plugged import plugged_in
from doorsill.station.backup import Backup
from doorsill.station.commands import Commands
from doorsill.station.health import HealthState
from doorsill.station.restore import RestoreOptions
from doorsill.web.assets import asset
from doorsill.web.camera import CameraPage
from doorsill.web.gate import host_name
from doorsill.web.health import STATES
from doorsill.web.messages import Request, Response, Routes, acting, json_response
from doorsill.web.viewers import Viewers


class _Door(Struct):
    key: str  # "" for the first
    name: str
    id: str = ""
    camera: str = ""
    state: HealthState = "down"
    problems: tuple[str, ...] = ()
    port: int = 0  # of a further door's page, while that answers


class _NewDoor(Struct):
    name: str
    camera: str


class _Removal(Struct):
    key: str


class DoorPage(CameraPage):
    """`doors` is the board's further doors, or for one of those, the port of the first door's page."""

    def __init__(self, commands: Commands, supervisor: Supervisor, doors: FurtherDoors | int) -> None:
        super().__init__(commands, supervisor)
        self._doors = None if isinstance(doors, int) else doors
        self._door_routes = _further_door_routes(doors) if isinstance(doors, int) else _first_door_routes(doors)

    def routes(self, viewers: Viewers) -> Routes:
        return super().routes(viewers) | self._door_routes

    def further_doors(self) -> Mapping[str, Config]:
        return further_settings(self._doors.board.first) if self._doors else {}

    def restore(self, commands: Commands, backup: Backup, options: RestoreOptions) -> list[str]:
        return restore_board(commands, self._doors, backup, options, names_files=False)


def _first_door_routes(doors: FurtherDoors) -> Routes:
    board = doors.board

    def describe(_: Request) -> Response:
        further = [_running(board, key, process) for key, process in sorted(doors.processes.items())]
        return json_response(
            {
                "doors": [_with_status(_described("", board.first), board.first), *further],
                "removed": [_removed(board, key) for key in board.removed_keys()],
                "free": [camera._asdict() for camera in plugged_in() if not board.owner_of(camera.uri)],
                "limit": MAX_DOORS,
                "states": STATES,
            }
        )

    def add(request: Request) -> None:
        door = request.json(_NewDoor)
        doors.add(door.name.strip(), door.camera)

    return {
        "GET /doors": lambda _: asset("doors.html"),
        "GET /api/doors": describe,
        "POST /api/doors/add": acting(add),
        "POST /api/doors/remove": acting(lambda request: doors.remove(request.json(_Removal).key)),
    }


def _further_door_routes(first_port: int) -> Routes:
    def lead_to_first(request: Request) -> Response:
        location = {"Location": f"//{host_name(request)}:{first_port}/doors"}
        return Response(status=HTTPStatus.TEMPORARY_REDIRECT, headers=location)

    return {"GET /doors": lead_to_first, "GET /doors.html": lead_to_first}


def _described(key: str, config: Config) -> _Door:
    return _Door(key, config.shown_name, config.id, config.source.uri or reserved_by(Path(config.state_dir)))


def _with_status(door: _Door, config: Config) -> _Door:
    status = read_status(Path(config.state_dir))
    door.state, door.problems = (status.state, status.problems) if status else ("starting", ())
    return door


def _read(board: Board, key: str, file_name: str) -> tuple[_Door, Config | None]:
    try:
        config = board.settings(key, file_name)
    except DoorsillError as error:
        return _Door(key, key, problems=(str(error),)), None
    return _described(key, config), config


def _removed(board: Board, key: str) -> _Door:
    """Describe a removed door, under a name that would bring it back. A restore may have given it another."""
    door = _read(board, key, REMOVED_FILE)[0]
    with suppress(DoorsillError):
        if key_of(door.name) == key:
            return door
    door.name = key
    return door


def _running(board: Board, key: str, process: DoorProcess) -> _Door:
    door, config = _read(board, key, DOOR_FILE)
    if config and process.is_ready:
        door.port = port_of(config)
        return _with_status(door, config)
    if process.failure:
        door.problems = (process.failure,)
    elif config:
        door.state = "starting"
    return door
