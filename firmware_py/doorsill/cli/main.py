"""The `doorsill` command: finds the subcommand, and turns every expected failure into one line."""

import os
import sys
from importlib import import_module
from pathlib import Path

import click

from doorsill.errors import DoorsillError

COMMANDS = {
    "demo": "Try it: a simulated doorway, a private broker and the page.",
    "count": "Count a recording as fast as possible.",
    "run": "Be the appliance: count, record and publish.",
    "record": "Save a recording from any source.",
    "doctor": "Say what is wrong, and what to do about it.",
    "export": "Write the history as CSV.",
    "backup": "Save the settings, id, totals and history in one file.",
    "restore": "Make this the device that a backup was made of.",
    "start-from-zero": "Start the lifetime totals from 0.",
    "password": "Set the page's password.",
    "aggregate": "Merge several appliances into one floor, live.",
    "fuse": "Merge one recording from each appliance.",
}
_SHARED_FILES = {"run": "service", "aggregate": "service", "restore": "backup", "start_from_zero": "backup"}

FILE = click.Path(dir_okay=False, path_type=Path)
config_option = click.option(
    "--config", "path", required=True, type=click.Path(path_type=Path), help="An appliance's or a site's TOML file."
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"doorsill.cli.{_SHARED_FILES.get(name, name)}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="doorsill")
@click.pass_context
def _doorsill(context: click.Context) -> None:
    """A people counter for doorways."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main() -> None:
    # The matrices here are tiny; a BLAS thread pool would only cost memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        sys.exit(_doorsill(prog_name="doorsill", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        message = error.format_message()
    except DoorsillError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    sys.exit("doorsill: " + " ".join(message.splitlines()))
