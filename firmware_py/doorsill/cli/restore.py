"""`doorsill restore`."""

import tempfile
from pathlib import Path

import click

from doorsill.board.backup import part_for, restore_further_door
from doorsill.board.board import Board
from doorsill.cli.options import config_option
from doorsill.cli.service import check_for
from doorsill.config import load, role_of
from doorsill.station.backup import WholeBackup, read_backup
from doorsill.station.commands import Commands
from doorsill.station.restore import RestoreOptions
from doorsill.station.station import Station


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
@click.option(
    "--access", is_flag=True, help="Also go back to its privacy and access: Counts only, passwords and so on."
)
@click.option("--shared", is_flag=True, help="Only the settings that devices share, and not its id, lines or counts.")
def command(file: Path, path: Path, access: bool, shared: bool) -> None:
    """Make this the device that FILE is a backup of. Stop it first, or use Restore on its page."""
    options = RestoreOptions(access, shared)
    with tempfile.TemporaryDirectory() as scratch:
        backup = read_backup(file, Path(scratch))
        role = backup.role if isinstance(backup, WholeBackup) and not shared else role_of(load(path))
        with Station(path, role, check_for(role)) as station:
            backup = part_for(backup, station.settings.config, options)
            remarks = Commands(station, "the command line").restore(backup, options, names_files=True)
            config = station.settings.config
            for key, door in backup.further_doors.items() if isinstance(backup, WholeBackup) and not shared else ():
                remarks += restore_further_door(Board(config), key, door, options, names_files=True)
    click.echo(" ".join([f"Restored {'the shared settings of ' * shared}{config.id}.", *remarks]))
