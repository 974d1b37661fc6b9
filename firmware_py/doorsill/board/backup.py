"""One backup holds all of a board's doors."""

import contextlib
import dataclasses
from pathlib import Path

from msgspec.structs import replace

from doorsill.board.board import MAX_DOORS, Board, key_of
from doorsill.board.further_doors import FurtherDoors
from doorsill.board.reservations import other_doors
from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.ledger.database import FILE_NAME, read_state
from doorsill.ledger.history import reading_history
from doorsill.station.backup import Backup, WholeBackup
from doorsill.station.commands import Commands
from doorsill.station.restore import RestoreOptions
from doorsill.station.station import Station


def further_settings(first: Config) -> dict[str, Config]:
    board = Board(first)
    return {key: board.settings(key) for key in board.door_keys()}


def restore_board(
    commands: Commands, doors: FurtherDoors | None, backup: Backup, options: RestoreOptions, names_files: bool
) -> list[str]:
    """Restore the door that takes these commands, and its further `doors`. Returns what is left for the owner to do."""
    backup = _part_for(backup, commands.config(), options)
    remarks = commands.restore(backup, options, names_files)
    if doors and isinstance(backup, WholeBackup) and not options.shared:
        doors.configure(commands.config())
        for key, part in backup.further_doors.items():
            with doors.stopped(key):
                remarks += _restore_further_door(doors.board, key, part, options, names_files)
    return remarks


def _part_for(backup: Backup, door: Config, options: RestoreOptions) -> Backup:
    """Choose this door's part of a board's backup. Refuse one that would make it into another door of its board."""
    if options.shared or not isinstance(backup, WholeBackup):
        return backup
    part = next((it for it in backup.further_doors.values() if it.config.id == door.id), backup)
    for state_dir in other_doors(Path(door.state_dir)):
        if _id_in(state_dir) == part.config.id:
            raise DoorsillError(
                f"that is a backup of {part.config.id!r}, which is another door of this board; restore it there"
            )
    keys = {*Board(door).door_keys(), *part.further_doors}
    if len(keys) >= MAX_DOORS or any(key != key_of(key) for key in part.further_doors):
        raise DoorsillError(f"with that backup's doors, this board would have more than {MAX_DOORS}; remove one first")
    return part


def _restore_further_door(
    board: Board, key: str, backup: WholeBackup, options: RestoreOptions, names_files: bool
) -> list[str]:
    """The door must have been stopped."""
    board.make_ready(key)
    own = board.settings(key)
    # Its page is always like the first door's.
    backup = dataclasses.replace(backup, config=replace(backup.config, web=own.web))
    with Station(board.file(key), "appliance") as station:
        remarks = Commands(station, "the board's backup").restore(backup, options, names_files)
    return [f"{backup.config.name or key}: {remark}" for remark in remarks]


def _id_in(state_dir: Path) -> str:
    with contextlib.suppress(DoorsillError), reading_history(state_dir / FILE_NAME) as history:
        state = read_state(history.database)
        return state.books.heard_as if state else ""
    return ""
