"""`doorsill export`."""

import datetime
from pathlib import Path
from typing import BinaryIO, get_args

import click

from doorsill.cli.main import config_option
from doorsill.config.file import load
from doorsill.ledger.csv_files import SEPARATORS, CsvStyle, Selection, corrections_csv, counts_csv, spaces_csv
from doorsill.ledger.database import FILE_NAME
from doorsill.local_time import Interval
from doorsill.station.process import stored_id

LAST_DAY = datetime.date(9999, 1, 1)
DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@config_option
@click.option("--by", type=click.Choice(get_args(Interval), case_sensitive=False), default="hour", show_default=True)
@click.option("--from", "first", type=DAY, metavar="YYYY-MM-DD", help="The first local day.")
@click.option("--to", "last", type=DAY, metavar="YYYY-MM-DD", help="The last local day.")
@click.option("--spaces", is_flag=True, help="The spaces' history, in place of the lines'.")
@click.option("--corrections", is_flag=True, help="List the corrections to the occupancy instead.")
@click.option("--fill", is_flag=True, help="Add estimated_in and estimated_out, with unobserved time filled in.")
@click.option("--spreadsheet", is_flag=True, help="Add plain date and hour columns, and the BOM that Excel needs.")
@click.option(
    "--separator",
    type=click.Choice([*SEPARATORS], case_sensitive=False),
    default="comma",
    show_default=True,
    help="With semicolons, numbers have a decimal comma.",
)
@click.option("--output", "-o", type=click.File("wb"), default="-", help="A file, in place of standard output.")
def export(
    path: Path,
    by: Interval,
    first: datetime.datetime | None,
    last: datetime.datetime | None,
    spaces: bool,
    corrections: bool,
    fill: bool,
    spreadsheet: bool,
    separator: str,
    output: BinaryIO,
) -> None:
    """Write the history as CSV. The device may be running.

    Counts are empty where there is no data. observed_s is how long a line was watched, and lags by up to a minute.
    """
    if corrections and fill:
        raise click.UsageError("corrections have no gaps to fill; leave out --fill")
    config = load(path)
    ledger = Path(config.state_dir) / FILE_NAME
    calendar = config.calendar
    start_unix = calendar.start_of(first.date()) if first else None
    end_unix = calendar.start_of(min(last.date(), LAST_DAY) + datetime.timedelta(1)) if last else None
    own_name = config.id or stored_id(Path(config.state_dir))
    selection = Selection(start_unix, end_unix, by, calendar, CsvStyle(spreadsheet, separator), fill)
    if corrections:
        pieces = corrections_csv(ledger, selection, config, own_name)
    elif spaces:
        pieces = spaces_csv(ledger, selection, config, own_name)
    else:
        pieces = counts_csv(ledger, selection, config)
    for piece in pieces:
        output.write(piece.encode())
