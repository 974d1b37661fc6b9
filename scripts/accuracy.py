"""Count every simulated scene from every mount, and the real recordings, with default settings."""

import json
import os
import runpy
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import NamedTuple

import click
import msgspec
from tqdm import tqdm

from doorsill import Line, PeopleCounter
from doorsill.simulator.mounts import MOUNTS
from doorsill.simulator.scenes import SCENES, Scene, build_scene
from doorsill.simulator.truth import Match, match
from doorsill.sources.recording import Recording

SHARED = Path(__file__).resolve().parents[2] / "shared"
TARGET = 0.005


class Trial(NamedTuple):
    scene: str
    mount: str
    seed: int


def count_scene(scene: Scene) -> Match:
    counter = PeopleCounter(scene.camera, [scene.line])
    counted = [crossing for depth, t in scene.frames() for crossing in counter.update(depth, t).crossings]
    return match(scene.crossings, counted + counter.finish().crossings)


def run_trial(trial: Trial) -> Match:
    return count_scene(build_scene(*trial))


def run_trials(trials: Sequence[Trial], jobs: int = 1) -> dict[Trial, Match]:
    with ProcessPoolExecutor(jobs) as pool:
        outcomes = tqdm(pool.map(run_trial, trials), total=len(trials), disable=None, leave=False)
        return dict(zip(trials, outcomes, strict=True))


def tally(outcomes: Iterable[Match]) -> tuple[int, int, int]:
    """True crossings, misses and false counts."""
    rows = [(sum(true.required for true, _ in pairs), len(missed), len(false)) for pairs, missed, false in outcomes]
    found, missed, false = map(sum, zip((0, 0, 0), *rows, strict=True))
    return found + missed, missed, false


def error_rate(outcomes: Iterable[Match]) -> float:
    crossings, missed, false = tally(outcomes)
    return (missed + false) / max(crossings, 1)


def print_row(title: str, cells: Iterable[str]) -> None:
    print(f"{title:16}" + "".join(f"{cell:>16}" for cell in cells))


def print_scenes(outcomes: dict[Trial, Match], scenes: Sequence[str], mounts: Sequence[str]) -> None:
    def among(names: Sequence[str]) -> list[list[Match]]:
        return [[it for key, it in outcomes.items() if key.scene in names and key.mount == m] for m in mounts]

    def cell(group: list[Match]) -> str:
        crossings, missed, false = tally(group)
        return f"{crossings:5} {f'-{missed}' if missed else '.':>4} {f'+{false}' if false else '.':>4}"

    print("Simulated: true crossings, -missed, +false")
    print_row("", mounts)
    for scene in scenes:
        print_row(scene, map(cell, among([scene])))
    print_row("all", map(cell, among(scenes)))
    print_row("wrong", (f"{error_rate(group):.2%}" for group in among(scenes)))


def print_failures(outcomes: dict[Trial, Match]) -> None:
    for trial, (_, missed, false) in outcomes.items():
        faults = [f"missed {it.direction} at {it.t:.1f} s (id {it.id}, {it.height_m:.2f} m)" for it in missed]
        faults += [f"false {it.direction} at {it.t:.1f} s ({it.height_m:.2f} m)" for it in false]
        if faults:
            print(*trial, "; ".join(faults))


class RealScore(NamedTuple):
    heads: tuple[int, int, int] | None  # found, false, missed
    counted: tuple[int, int] | None  # in, out
    true: tuple[int, int] | None


def score_recording(folder: Path) -> RealScore:
    """Heads are judged by the scorer that is kept with the recordings."""
    truth = json.loads((folder / "truth.json").read_bytes())
    lines = [Line("main", tuple(truth["line"][:2]), tuple(truth["line"][2:]))] if "line" in truth else []
    with closing(Recording(folder)) as recording:
        counter = PeopleCounter(recording.camera, lines)
        results = [counter.update(depth, t) for depth, t in recording.frames()]
    ways = [crossing.direction for result in [*results, counter.finish()] for crossing in result.crossings]
    counted = ways.count("in"), ways.count("out")
    heads = None
    if (folder / "heads.csv").exists():
        frames = [{"frame": index, "heads": msgspec.to_builtins(it.heads)} for index, it in enumerate(results)]
        heads = runpy.run_path(str(folder.parents[1] / "score.py"))["score_heads"](folder, frames)
    return RealScore(heads, *((counted, (truth["in"], truth["out"])) if lines else (None, None)))


def print_recordings(folders: Iterable[Path]) -> bool:
    """Whether every count is exact."""

    def head_cells(found: int, false: int, missed: int) -> list[str]:
        return [f"{found + missed} -{missed} +{false}", f"{2 * found / (2 * found + false + missed):.3f}"]

    scores = {folder.name: score_recording(folder) for folder in folders}
    print_row("Real", ["heads", "head F1", "in/out", "truth"])
    for name, (heads, counted, true) in scores.items():
        counts = ["{}/{}".format(*pair) for pair in (counted, true) if pair]
        print_row(name, (head_cells(*heads) if heads else ["", ""]) + counts)
    print_row("all", head_cells(*map(sum, zip(*(it.heads for it in scores.values() if it.heads), strict=True))))
    return all(score.counted == score.true for score in scores.values())


@click.command(help=__doc__)
@click.option("-s", "--scene", "scenes", multiple=True, type=click.Choice(SCENES), help="Only this; may be repeated.")
@click.option("-m", "--mount", "mounts", multiple=True, type=click.Choice(list(MOUNTS)), help="Likewise.")
@click.option(
    "--seeds",
    type=(click.IntRange(0), click.IntRange(1)),
    default=(2000, 5),
    metavar="FIRST COUNT",
    help="1000 5 by default. Tune on others.",
)
@click.option("--failures", is_flag=True, help="List each scene, mount and seed that goes wrong.")
@click.option("--real/--no-real", default=True, help="Score the real recordings too, if they are there.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Processes.")
def main(
    scenes: Sequence[str], mounts: Sequence[str], seeds: tuple[int, int], failures: bool, real: bool, jobs: int
) -> None:
    scenes, mounts = scenes or SCENES, mounts or list(MOUNTS)
    outcomes = run_trials([Trial(*key) for key in product(scenes, mounts, range(seeds[0], sum(seeds)))], jobs)
    if failures:
        print_failures(outcomes)
    print_scenes(outcomes, scenes, mounts)
    folders = sorted(path.parent for path in SHARED.glob("recordings/*/truth.json")) if real else []
    exact = not folders or print_recordings(folders)
    worst = max(error_rate(it for trial, it in outcomes.items() if trial.mount == mount) for mount in mounts)
    invented = any(it.false for it in outcomes.values() if not (it.pairs or it.missed))
    if worst > TARGET or invented or not exact:
        sys.exit(f"Short of the target: {TARGET:.1%} wrong at most, nothing in empty scenes, and real counts exact.")


if __name__ == "__main__":
    main()
