"""`doorsill doctor`: say what is wrong, and what to do about it."""

import os
from itertools import chain
from pathlib import Path

import click

from doorsill.cli.board_checks import check_board
from doorsill.cli.checkup import check_all
from doorsill.config import load
from doorsill.errors import DoorsillError

INSTALLED = Path("/var/lib/doorsill/appliance/doorsill.toml")
COLOURS = {"ok": "green", "warning": "yellow", "FAULT": "red"}


@click.command("doctor")
@click.option("--config", type=click.Path(dir_okay=False), help=f"By default {INSTALLED}, where that is installed.")
def command(config: str | None) -> None:
    """Check the camera, floor, coverage, speed, broker, clock, disk and power. A fault makes the exit status 1."""
    settings = load(config or (INSTALLED if INSTALLED.parent.exists() else os.devnull))
    faults = []
    for verdict, subject, text in chain(check_all(settings), check_board()):
        click.echo(f"{click.style(f'{verdict:8}', COLOURS[verdict])} {subject:9} {text}")
        if verdict == "FAULT":
            faults.append(subject)
    if faults:
        raise DoorsillError(f"put right what is marked FAULT: {', '.join(dict.fromkeys(faults))}")
