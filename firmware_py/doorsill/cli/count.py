"""`doorsill count`: a recording through the live code, as fast as it will go."""

import itertools
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import click

from doorsill.cli.main import FILE
from doorsill.cli.report import Report
from doorsill.errors import DoorsillError, no_floor
from doorsill.shapes import Line, Zone
from doorsill.sources import open_source


def _line(name: str, text: str) -> Line:
    try:
        numbers = [float(number) for number in text.split(",")]
        start, *bends, end = zip(numbers[::2], numbers[1::2], strict=True)
    except ValueError:
        remedy = "write metres as in --line=-1,2.5,1,2.5, with two more numbers for each bend"
        raise DoorsillError(f"--line={text} is not four numbers; {remedy}") from None
    return Line(name, start, end, bends=tuple(bends))


@click.command()
@click.argument("recording")
@click.option("--line", "typed", multiple=True, metavar="X1,Y1,X2,Y2...", help="A line's points in metres. May repeat.")
@click.option("--config", type=FILE, help="Take lines, zones, ignored areas and any pose from this file.")
@click.option("--jsonl", type=FILE, help="Write each frame's heads, people and crossings here.")
@click.option("--draw", type=FILE, help="Write a GIF of heads, tracks and lines here.")
def count(recording: str, typed: tuple[str, ...], config: Path | None, jsonl: Path | None, draw: Path | None) -> None:
    """Count a recording as fast as possible, and print the camera's pose and the totals.

    The lines are named main, line2 and so on. It changes no state, and exits with 1 if a line was never watched.
    """
    from doorsill.cli.watched_time import WatchedTime
    from doorsill.counting.people_counter import PeopleCounter
    from doorsill.sources.decoding import keep_freed_memory
    from doorsill.vision.arrays import Depth

    keep_freed_memory()
    lines: list[Line] = []
    zones: list[Zone] = []
    ignored: list[Zone] = []
    pose = None
    if config:
        from doorsill.config.file import load

        settings = load(config, "appliance")
        lines, zones, ignored = settings.shapes()
        pose = settings.source.pose
    taken = {line.name for line in lines}
    names = (f"line{number}" if number > 1 else "main" for number in itertools.count(1))
    lines += map(_line, (name for name in names if name not in taken), typed)

    with ExitStack() as stack:
        source = stack.enter_context(closing(open_source(recording)))
        if source.live:
            raise DoorsillError(f"{recording} is a camera, which never ends; save a clip with `doorsill record` first")
        camera = source.camera.with_pose(pose)
        counter = PeopleCounter(camera, lines, zones, ignored)
        report = stack.enter_context(Report((line.name for line in lines), jsonl))
        animation = None
        if draw:
            from doorsill.cli.animation import Animation

            animation = stack.enter_context(Animation(draw, camera, lines, zones))
        frames: Iterable[tuple[Depth, float]] = source.frames()
        if sys.stderr.isatty():
            from tqdm import tqdm

            frames = stack.enter_context(tqdm(frames, total=source.frame_count, unit="frame", leave=False))
        watched_time = WatchedTime(lines)
        for depth, t in frames:
            result = counter.update(depth, t)
            watched_time.follow(counter, result, t)
            report.add(t, result)
            if animation:
                animation.add(depth, t, result, counter.detector.pose)
        report.amend(last := counter.finish())
        if animation:
            animation.count(last.crossings)
        watched_time.check_depth(recording, source, counter)

    if not (found := counter.detector.pose):
        raise no_floor(recording)
    click.echo(f"Camera: {found.height_m:.2f} m high, tilt {found.tilt_deg:.1f}°, roll {found.roll_deg:.1f}°")
    click.echo(report.totals())
    watched_time.conclude(counter)
