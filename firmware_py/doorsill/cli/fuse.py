"""`doorsill fuse`: one recording from each appliance through the aggregator's code, as fast as it will go."""

from contextlib import closing
from pathlib import Path

import click
from tqdm import tqdm

from doorsill.cli.main import FILE
from doorsill.cli.report import Report
from doorsill.config.file import load
from doorsill.config.schema import ApplianceConfig
from doorsill.errors import DoorsillError, no_floor
from doorsill.fusion.offline import grids_of, play, ticks_of
from doorsill.fusion.site import Site
from doorsill.fusion.timeline import MAX_LEAP_S
from doorsill.site.plan import plan_of
from doorsill.site.roster import missed_pins_of
from doorsill.site.watch import ShapeWatch
from doorsill.sources import open_source
from doorsill.uris import is_device


def _start_of(appliance: ApplianceConfig) -> float:
    with closing(open_source(appliance.recording)) as source:
        if source.live:
            raise DoorsillError(f"{appliance.recording} never ends; save a clip with `doorsill record` first")
        return next((t for _, t in source.frames()), 0.0)


def _read(appliance: ApplianceConfig, lead_s: float) -> list[bytes]:
    """Make the grids of a recording. One whose clock is far from the first recording's is taken to start with it."""
    shift_s = lead_s if abs(lead_s) > MAX_LEAP_S else 0
    with (
        closing(open_source(appliance.recording)) as source,
        tqdm(source.frames(), appliance.id, source.frame_count, unit="frame", leave=False, disable=None) as frames,
    ):
        return grids_of(source.camera, ((depth, t - shift_s) for depth, t in frames))


def _count(site: Site, payloads: dict[str, list[bytes]], report: Report) -> list[str]:
    """Count the site, and return the names of the lines that were never watched."""
    site.alignment.rehearse(ticks_of(payloads))
    watch = ShapeWatch(site.plan.lines, site.plan.ignored)
    unwatched = frozenset(line.name for line in site.plan.lines)
    for t, result, watchers in play(site, payloads):
        report.add(t, result)
        if unwatched:
            unwatched &= watch.unwatched(site.places, watchers)
    report.amend(site.finish())
    return sorted(unwatched)


def _tell_places(site: Site, names: list[str]) -> None:
    for name in names:
        if place := site.places.placements.get(name):
            click.echo("{}: position = [{}, {}], heading_deg = {}".format(name, *place.rounded()))
        else:
            click.echo(
                f"doorsill: appliance {name!r} is left out, since no overlap with a placed one was found; "
                "give its position and heading_deg, or record more people walking through both views",
                err=True,
            )
    for sentence in missed_pins_of(site.places):
        click.echo(f"doorsill: {sentence}", err=True)


@click.command()
@click.option("--config", "path", type=FILE, required=True, help="The site file, with a recording for each appliance.")
@click.option("--jsonl", type=FILE, help="Write each tick's people and crossings here.")
def fuse(path: Path, jsonl: Path | None) -> None:
    """Merge one recording from each appliance, and print their places and the totals.

    It learns the places and the clocks first, and then counts from the start. It goes on without an appliance that it
    cannot place, and exits with 1 if a line was never watched or a recording shows no floor. It needs about 12 MB for
    each hour of each recording.

    The recordings must share a clock to about 0.6 s. One that starts over 30 s from the first is taken to have started
    with it.
    """
    config = load(path, "site")
    appliances = [appliance for appliance in config.appliance if not appliance.doors]
    if not appliances:
        raise DoorsillError(f"{path} names nothing to fuse; add an [[appliance]] with an id and a recording")
    for appliance in appliances:
        if not appliance.recording or is_device(appliance.recording):
            raise DoorsillError(f"{path}: appliance {appliance.id!r} has no `recording`; give the path of one")
    starts = [*map(_start_of, appliances)]
    try:
        site = Site(plan_of(config))
    except DoorsillError as error:
        raise DoorsillError(f"{path}: {error}") from None

    with Report((line.name for line in config.line), jsonl, with_heads=False) as report:
        payloads = {one.id: _read(one, start - starts[0]) for one, start in zip(appliances, starts, strict=True)}
        unwatched = _count(site, payloads, report)
    _tell_places(site, [name for name in payloads if payloads[name]])
    click.echo(report.totals())
    for appliance in appliances:
        if not payloads[appliance.id]:
            raise no_floor(appliance.recording)
    if unwatched:
        raise DoorsillError(
            f"line {', '.join(map(repr, unwatched))} was never watched, since no placed appliance had a clear view "
            "of heads over it; move it, correct the places, or look for a covered lens"
        )
