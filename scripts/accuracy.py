"""Count every simulated scene from every mount, and the recordings, with default settings."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

import click
from tqdm import tqdm

from accuracy_recordings import print_recordings
from doorsill import PeopleCounter
from doorsill.simulator.mounts import MOUNTS as USUAL_MOUNTS
from doorsill.simulator.scenes import Scene
from doorsill.simulator.scripts import SCRIPTS
from doorsill.simulator.truth import Match, match
from scenery.awkward import FLIGHTS, LOADS, PLACES, STIRRING
from scenery.catalogue import Split
from scenery.handling import ALONE, PARTIES, POSTURES, WITH_THINGS
from scenery.scenes import MOUNTS, build
from shared_folder import SHARED

BASELINE = Path(__file__).with_name("accuracy_baseline.json")
BASELINE_SEED = 3000
PROVING_PEOPLE = 6  # in an awkward place, so many may pass before the count must be right
CROWDS = ("corridor-flow", "corridor-jam", "shop-street", "tram-stop")
EVERYDAY = ("abreast", "passing", "file", "child", "runner", "outfits", "carts", "traffic")
CASTS: dict[str, Split | None] = {"held-out": "held-out", "tuning": "tuning", "capsules": None}


class Trial(NamedTuple):
    scene: str
    mount: str
    seed: int
    split: Split | None


class Group(NamedTuple):
    cases: list[tuple[str, str]]  # scene and mount
    target: float | None  # the share that may be wrong


GROUPS = {
    "doors": Group([*product(SCRIPTS, USUAL_MOUNTS)], 0.002),
    "things": Group([*product(WITH_THINGS, USUAL_MOUNTS)], 0.03),
    "alone": Group([*product(ALONE, USUAL_MOUNTS)], 0.05),
    "postures": Group([*product(POSTURES, USUAL_MOUNTS)], 0.007),
    "loads": Group([*product(LOADS, USUAL_MOUNTS)], 0.03),
    "places": Group([*product(PLACES, USUAL_MOUNTS), ("passers", "level"), ("passers", "close")], 0.01),
    "heights": Group([*product(EVERYDAY, ("lowest", "high"))], 0.01),
    "flights": Group([*product(FLIGHTS, ("facing", "oblique"))], 0.01),
    "stirring": Group([*product(STIRRING, USUAL_MOUNTS)], None),
    "crowds": Group([*product(CROWDS, USUAL_MOUNTS)], 0.005),
    "crush": Group([*product(["gate-crush"], USUAL_MOUNTS)], 0.02),
}


class Tally(NamedTuple):
    crossings: int = 0  # of people who can be seen, or of things where they pass alone
    missed: int = 0
    false: int = 0
    hidden: int = 0
    hidden_missed: int = 0

    @property
    def wrong(self) -> float:
        return (self.missed + self.false) / max(self.crossings, 1)


def count_scene(scene: Scene) -> Match:
    counter = PeopleCounter(scene.camera, [scene.line])
    counted = [crossing for depth, t in scene.frames() for crossing in counter.update(depth, t).crossings]
    return match(scene.crossings, counted + counter.finish().crossings)


def run_trial(trial: Trial) -> Tally:
    scene = build(*trial)
    pairs, missed, false = count_scene(scene)
    from_t = scene.crossings[PROVING_PEOPLE - 1].to_t if trial.scene in PLACES else -1
    scored = [true for true in scene.crossings if true.t > from_t]
    hidden = {true for true in scored if true.hidden}
    return Tally(
        PARTIES if trial.scene in ALONE else sum(true.required for true in scored),
        sum(true.t > from_t for true in missed),
        sum(crossing.t > from_t for crossing in false),
        len(hidden),
        len(hidden - {true for true, _ in pairs}),
    )


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


def run_baseline(group: str) -> Tally:
    return total(run_trial(Trial(*case, BASELINE_SEED, "tuning")) for case in GROUPS[group].cases)


def print_table(title: str, tallies: dict[Trial, Tally]) -> None:
    def cell(tally: Tally) -> str:
        missed, false = f"-{tally.missed}" if tally.missed else ".", f"+{tally.false}" if tally.false else "."
        return f"{tally.crossings:5} {missed:>4} {false:>4}"

    def print_row(name: str, cells: Iterable[str]) -> None:
        print(f"{name:16}" + "".join(f"{it:>16}" for it in cells))

    mounts = list(dict.fromkeys(trial.mount for trial in tallies))
    print_row(title.upper(), [*mounts, "all"])
    for scene in dict.fromkeys(trial.scene for trial in tallies):
        row = [total(it for trial, it in tallies.items() if trial[:2] == (scene, mount)) for mount in mounts]
        print_row(scene, map(cell, [*row, total(row)]))
    columns = [total(it for trial, it in tallies.items() if trial.mount == mount) for mount in mounts]
    columns.append(total(columns))
    print_row("all", map(cell, columns))
    print_row("wrong", (f"{it.wrong:.2%}" for it in columns))
    print_row("hidden, -missed", (f"{it.hidden} -{it.hidden_missed}" for it in columns))


@click.command(help=__doc__)
@click.option("-g", "--group", "groups", multiple=True, type=click.Choice(list(GROUPS)), help="Only this; may repeat.")
@click.option("-s", "--scene", "scenes", multiple=True, help="Likewise.")
@click.option("-m", "--mount", "mounts", multiple=True, type=click.Choice(list(MOUNTS)), help="Likewise.")
@click.option("--seeds", type=(int, int), default=(4000, 5), metavar="FIRST COUNT", help="4000 5. Tune on others.")
@click.option(
    "--cast", type=click.Choice(list(CASTS)), default="held-out", help="The bodies and things. Tune on tuning."
)
@click.option("--failures", is_flag=True, help="List each scene, mount and seed that goes wrong.")
@click.option("--real/--no-real", default=True, help="Score the recordings too.")
@click.option("--write-baseline", is_flag=True, help="Only renew the figures that the tests hold.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Processes.")
def main(
    groups: Sequence[str],
    scenes: Sequence[str],
    mounts: Sequence[str],
    seeds: tuple[int, int],
    cast: str,
    failures: bool,
    real: bool,
    write_baseline: bool,
    jobs: int,
) -> None:
    if write_baseline:
        figures = {group: run_baseline(group)._asdict() for group in json.loads(BASELINE.read_bytes())}
        BASELINE.write_text(json.dumps(figures, indent=1) + "\n", "utf-8")
        return
    if not SHARED.is_dir():
        sys.exit(f"{SHARED} is absent, and it holds the bodies and recordings: see docs/figures.md")
    short = []
    print("Simulated: true crossings, -missed, +false")
    for name in groups or GROUPS:
        cases, target = GROUPS[name]
        if scenes or mounts:  # these may be paired in any way
            cases = [
                *product(dict.fromkeys(it for it, _ in cases if it in scenes or not scenes), mounts or USUAL_MOUNTS)
            ]
        trials = [Trial(*case, seed, CASTS[cast]) for case in cases for seed in range(seeds[0], sum(seeds))]
        if not trials:
            continue
        with ProcessPoolExecutor(jobs) as pool:
            outcomes = tqdm(pool.map(run_trial, trials), total=len(trials), disable=None, leave=False)
            tallies = dict(zip(trials, outcomes, strict=True))
        print_table(name, tallies)
        for trial, tally in tallies.items():
            if failures and tally.wrong:
                print(*trial[:3], f"-{tally.missed} +{tally.false}")
        if target and total(tallies.values()).wrong > target:
            short.append(f"{name} ({target:.1%})")
    if real and not print_recordings():
        short.append("recordings")
    if short:
        sys.exit(f"Short of the target: {', '.join(short)}")


if __name__ == "__main__":
    main()
