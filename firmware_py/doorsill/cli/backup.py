"""`doorsill backup`."""

import os
import tempfile
from pathlib import Path

import click
from msgspec.structs import replace

from doorsill.board.backup import further_settings
from doorsill.cli.options import config_option
from doorsill.config import load, role_of
from doorsill.errors import DoorsillError
from doorsill.station.backup import write_backup
from doorsill.station.process import default_id


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@config_option
@click.option("--passwords", is_flag=True, help="Also the broker's and the page's passwords, and private keys.")
def command(output: Path, path: Path, passwords: bool) -> None:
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
