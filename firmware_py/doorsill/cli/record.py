"""`doorsill record`: save a recording from any source."""

import math
import signal
import threading
from contextlib import closing
from pathlib import Path

import click
from tqdm import tqdm

from doorsill.sources import open_source
from doorsill.sources.writer import RecordingWriter
from doorsill.uris import split_uri

ENDLESS_SECONDS = 60.0


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--source", "uri", default="", help="A camera or a recording.  [default: the camera that is plugged in]")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    help=f"When to stop.  [default: {ENDLESS_SECONDS:g} for a camera or the simulator; the end of a recording]",
)
def record(folder: Path, uri: str, seconds: float | None) -> None:
    """Save depth frames in the new FOLDER, for `doorsill count`.

    Stop the appliance first, since it holds the camera. Ctrl-C, an unplug, or less than 200 MB of free disk ends the
    recording and keeps it. If the disk falls behind, frames are dropped and their number is printed.
    """
    with closing(open_source(uri)) as source, RecordingWriter(folder, source.camera) as writer:
        for warning in source.warnings:
            click.echo(f"doorsill: {warning}", err=True)
        seconds = seconds or (math.inf if split_uri(uri)[0] == "path" else ENDLESS_SECONDS)
        stop = threading.Event()

        def stop_gently(number: int, _: object) -> None:
            stop.set()
            signal.signal(number, signal.SIG_DFL)  # a second one must get through a hung driver

        signal.signal(signal.SIGINT, stop_gently)
        signal.signal(signal.SIGTERM, stop_gently)
        start_s = None
        for depth, t in tqdm(source.frames(), total=source.frame_count, unit=" frames", disable=None, leave=False):
            start_s = t if start_s is None else start_s
            if stop.is_set() or t - start_s >= seconds:
                break
            writer.add(depth, t, wait=not source.live)
    click.echo(f"Saved {writer.written} frames in {folder}")
    if writer.dropped:
        click.echo(f"doorsill: {writer.dropped} frames were dropped; record to a faster disk", err=True)
