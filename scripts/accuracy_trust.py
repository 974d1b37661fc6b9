"""Whether a line is unwatched when a fault makes it miss people, and only then."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import click

from accuracy import GROUPS
from doorsill import PeopleCounter
from doorsill.counting.second_opinion import DWARFS, UNCOUNTED
from doorsill.simulator.mounts import MOUNTS
from scenery.scenes import build
from sensor_faults import FAULTS, Spoilt

MISCOUNTED = 2 / 3  # of the true number; a scene with no more crossings than this must not be vouched for


class Outcome(NamedTuple):
    crossings: int
    unwatched_t: float | None  # when the second opinion first spoke, or the last frame's time if something else did
    is_second_opinion: bool


def play(spoilt: Spoilt) -> Outcome:
    counter, crossings, spoke_t, t = PeopleCounter(spoilt.camera, [spoilt.line]), 0, None, 0.0
    for depth, t in spoilt.frames:
        crossings += len(counter.update(depth, t).crossings)
        if spoke_t is None and any(UNCOUNTED in it or it == DWARFS for it in counter.unwatched().lines.values()):
            spoke_t = t
    if spoke_t is None and counter.unwatched().lines:
        return Outcome(crossings, t, False)
    return Outcome(crossings, spoke_t, spoke_t is not None)


def fault_rows(seeds: range) -> Iterator[str]:
    for name, spoil in FAULTS.items():
        miscounted = in_time = later = otherwise = 0
        for mount, seed in product(MOUNTS, seeds):
            scene = build("passers", mount, seed)
            crossings, unwatched_t, is_second_opinion = play(spoil(scene))
            if crossings > MISCOUNTED * len(scene.crossings) and not name.startswith("unit"):
                continue
            miscounted += 1
            if unwatched_t is not None:
                is_in_time = unwatched_t < scene.crossings[8].t
                in_time += is_second_opinion and is_in_time
                later += is_second_opinion and not is_in_time
                otherwise += not is_second_opinion
        yield f"{name:14}{miscounted:3} wrong: {in_time} told within eight people, {later} later, {otherwise} otherwise"


@click.command(help=__doc__)
@click.option("--seeds", type=(int, int), default=(4000, 4), metavar="FIRST COUNT", help="4000 4. Tune on others.")
def main(seeds: tuple[int, int]) -> None:
    for row in fault_rows(range(seeds[0], sum(seeds))):
        print(row, flush=True)
    cases = [case for group in GROUPS.values() for case in group.cases]
    scenes = (build(*case, seeds[0], "held-out") for case in cases)
    alarms = sum(play(Spoilt(it.camera, it.line, it.frames())).is_second_opinion for it in scenes)
    print(f"With no fault, {alarms} false alarms in {len(cases)} scenes")


if __name__ == "__main__":
    main()
