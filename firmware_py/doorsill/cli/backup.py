"""`doorsill backup`, `restore` and `start-from-zero`."""

import os
import tempfile
from pathlib import Path

import click
from msgspec.structs import replace

from doorsill.board.backup import further_settings, restore_board
from doorsill.board.further_doors import FurtherDoors
from doorsill.cli.main import config_option
from doorsill.cli.service import check_for
from doorsill.config.file import load, role_of
from doorsill.errors import DoorsillError
from doorsill.station.backup import WholeBackup, read_backup, write_backup
from doorsill.station.commands import Commands
from doorsill.station.process import default_id
from doorsill.station.restore import RestoreOptions
from doorsill.station.station import Station


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@config_option
@click.option("--passwords", is_flag=True, help="Also the broker's and the page's passwords, and private keys.")
def backup(output: Path, path: Path, passwords: bool) -> None:
    """Save the settings, id, totals and history in the new zip file OUTPUT. It holds all of a board's doors.

    The device may be running.
    """
    config = load(path)
    if not Path(config.state_dir).is_dir():
        raise DoorsillError(f"{config.state_dir} does not exist; nothing has been counted with this state_dir")
    config = replace(config, id=config.id or default_id(Path(config.state_dir)))
    if output.exists():
        raise DoorsillError(f"{output} already exists, and is never overwritten; name a new file")
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        draft = Path(scratch, "backup.zip")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            write_backup(file, config, role_of(config), further_settings(config), passwords, Path(scratch))
        draft.rename(output)
    click.echo(f"Saved {config.id} in {output}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
@click.option(
    "--access", is_flag=True, help="Also go back to its privacy and access: Counts only, passwords and so on."
)
@click.option("--shared", is_flag=True, help="Only the settings that devices share, and not its id, lines or counts.")
def restore(file: Path, path: Path, access: bool, shared: bool) -> None:
    """Make this the device that FILE is a backup of. Stop it first, or use Restore on its page."""
    options = RestoreOptions(access, shared)
    with tempfile.TemporaryDirectory() as scratch:
        saved = read_backup(file, Path(scratch))
        role = saved.role if isinstance(saved, WholeBackup) and not shared else role_of(load(path))
        with Station(path, role, check_for(role)) as station:
            commands = Commands(station, "the command line")
            remarks = restore_board(commands, FurtherDoors(commands.config()), saved, options, names_files=True)
            config = commands.config()
    click.echo(" ".join([f"Restored {'the shared settings of ' * shared}{config.id}.", *remarks]))


@click.command("start-from-zero")
@config_option
def start_from_zero(path: Path) -> None:
    """Start every line's lifetime totals from 0, on the broker too. The history stays.

    Stop the device first, or use the button on its page.
    """
    with Station(path, role_of(load(path))) as station:
        Commands(station, "the command line").start_from_zero()
    click.echo("The totals start from 0.")
