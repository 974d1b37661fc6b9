"""A site's accuracy through the real detector, in real crowds' paths and simulated halls, beside simpler methods."""

import cmath
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import click
import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from doorsill.counting.counter import Counter
from doorsill.fusion.field import Weights
from doorsill.fusion.offline import grids_of, play, ticks_of
from doorsill.fusion.placement import Placement
from doorsill.fusion.site import Plan, Site
from doorsill.results import Head, Result
from doorsill.simulator import hall
from doorsill.simulator.truth import match
from doorsill.simulator.world import Trajectory
from doorsill.vision.arrays import Points
from doorsill.vision.camera import USUAL_RANGE_M
from doorsill.vision.grid import TICK_S, decode, encode, top_table
from doorsill.vision.native import native_tops
from scenery.crowds import build_opening, facing_rigs, read_crowd, rigs_above_opening, rigs_facing_opening
from shared_folder import SHARED

BASELINE = Path(__file__).with_suffix(".json")
PEOPLE = SHARED / "people"
FIRST_SEED, SEEDS = 1000, 3

HALL_LAYOUTS = {"overhead": hall.overhead_rigs, "facing": facing_rigs}
OPENING_LAYOUTS = {"above": rigs_above_opening, "facing": rigs_facing_opening}


class Flow(NamedTuple):
    file: str
    start_s: float  # the time in the file that it is played from
    aside_m: float = 0.0  # how far it is moved along the line
    is_reversed: bool = False


CROWDS = {
    "corridor-flow": [Flow("corridor-flow", 2.0)],
    "corridor-jam": [Flow("corridor-jam", 4.0)],
    "gate-crush": [Flow("gate-crush", -3.0)],
    "two flows abreast": [Flow("corridor-flow", 2.0, -0.95), Flow("corridor-flow", 3.3, 0.95)],
    "two-way corridor": [Flow("corridor-flow", 2.0, -0.95), Flow("corridor-flow", 3.3, 0.95, is_reversed=True)],
}
FOUND_M = 0.25
OUTSIDER_M = 0.5  # someone whose head no camera frames is neither required nor wrong
CLUSTER_M = 0.35
WRONG_M, WRONG_DEG, WRONG_S = 0.2, 3.0, 0.3

Results = Iterator[tuple[float, Result]]


@dataclass
class Film:
    """A floor, and its appliances' grids."""

    hall: hall.Hall

    @cached_property
    def payloads(self) -> dict[str, list[bytes]]:
        return {str(n): grids_of(rig.camera, self.hall.frames(n)) for n, rig in enumerate(self.hall.rigs)}

    @cached_property
    def places(self) -> dict[str, Placement]:
        return {str(n): Placement(rig.position, rig.heading_deg) for n, rig in enumerate(self.hall.rigs)}

    @cached_property
    def truth(self) -> list[tuple[Points, Points, Points]]:
        """For each frame: those in some picture that a camera reports, those that none reports, and the rest."""
        times, people = self.hall.times, [actor for actor in self.hall.world.actors if actor.is_person]
        at = np.array([np.interp(times, one.path.t, one.path.x + 1j * one.path.y, np.nan, np.nan) for one in people]).T
        heads = np.stack(np.broadcast_arrays(at.real, at.imag, [one.figure.height_m - 0.1 for one in people]), axis=-1)
        rigs = [replace(rig, sensor=replace(rig.sensor, far_m=USUAL_RANGE_M)) for rig in self.hall.rigs]
        framed = np.any([rig.frames_points(heads) for rig in rigs], axis=0)
        reported = np.zeros(at.shape, bool)
        for name, payloads in self.payloads.items():
            for grid in map(decode, payloads):
                frame = round(grid.t / TICK_S)
                tops = self.places[name].carry(top_table(grid.tops)[:, :2] @ np.array([0.001, 0.001j]))
                present = np.flatnonzero(framed[frame])
                reported[frame, present[_paired(tops, at[frame, present], FOUND_M)[1]]] = True
        rest = ~framed & np.isfinite(at)
        return [(at[n, reported[n]], at[n, framed[n] & ~reported[n]], at[n, rest[n]]) for n in range(len(times))]


def hall_film(layout: str, seed: int, duration_s: float = 60) -> Film:
    return Film(hall.build_hall(HALL_LAYOUTS[layout](np.random.default_rng(seed)), seed, duration_s))


def _laid_out(path: Trajectory, flow: Flow) -> Trajectory:
    if flow.is_reversed:
        path = Trajectory(path.t, -path.x, -path.y, path.heading + math.pi)
    return replace(path, x=path.x + flow.aside_m)


def crowd_film(crowd: str, layout: str, seed: int, people: Path = PEOPLE) -> Film:
    rng = np.random.default_rng([seed, [*CROWDS].index(crowd)])
    actors = [
        replace(actor, path=_laid_out(actor.path, flow))
        for flow in CROWDS[crowd]
        for actor in read_crowd(people / f"{flow.file}.csv.gz", rng, flow.start_s, math.inf)
    ]
    return Film(build_opening(OPENING_LAYOUTS[layout](rng), seed, actors))


def _played(site: Site, payloads: dict[str, list[bytes]]) -> Results:
    yield from ((t, result) for t, result, _ in play(site, payloads))
    yield math.inf, site.finish()


def placed(film: Film, past: float = 1.0, future: float = 0.0) -> Results:
    return _played(Site(Plan({**film.places}, [film.hall.line], weights=Weights(past, future))), film.payloads)


def aligned_site(film: Film) -> Site:
    """Only the first has a place, and the rest are found from the whole film, as `fuse` finds them."""
    site = Site(Plan({**dict.fromkeys(film.places), "0": film.places["0"]}, [film.hall.line]))
    site.alignment.rehearse(ticks_of(film.payloads))
    return site


def self_aligned(film: Film) -> Results:
    return _played(aligned_site(film), film.payloads)


def misplaced(film: Film) -> Results:
    """Live from the first frame, with every place wrong, and the second appliance's clock too."""
    rng = np.random.default_rng(film.hall.seed + len(film.hall.times))
    places: dict[str, Placement | None] = {}
    for name, place in film.places.items():
        slip = cmath.rect(WRONG_M, rng.uniform(0, math.tau))
        places[name] = place @ Placement((slip.real, slip.imag), float(rng.choice([-WRONG_DEG, WRONG_DEG])))
    lag_s = float(rng.choice([-WRONG_S, WRONG_S]))
    late = [encode(msgspec.structs.replace(grid, t=grid.t + lag_s)) for grid in map(decode, film.payloads["1"])]
    return _played(Site(Plan(places, [film.hall.line])), film.payloads | {"1": late})


def clustered(film: Film, names: Iterable[str] = ()) -> Results:
    """No cells and no mean field: each camera's tops, merged where they are near, into the same tracker."""
    counter = Counter([film.hall.line])
    for tick in ticks_of({name: film.payloads[name] for name in names or film.places}):
        tops = [
            (score / 100, body / 100, name, place.origin + place.turn * complex(x, y) / 1000, z / 1000, bool(cut))
            for name, grid in tick.grids.items()
            for place in [film.places[name]]
            for x, y, z, score, body, cut in top_table(grid.tops).tolist()
        ]
        clusters: list[dict[str, complex]] = []
        heads = []
        for score, body, name, point, z, cut in sorted(tops, key=lambda top: (top[5], -top[0])):
            near = (c for c in clusters if name not in c and abs(next(iter(c.values())) - point) < CLUSTER_M)
            if (cluster := next(near, None)) is None:
                clusters.append(cluster := {})
                heads.append(Head(0, 0, 0, 0, z, score, body, cut))
            cluster[name] = point
        for head, cluster in zip(heads, clusters, strict=True):
            centre = sum(cluster.values()) / len(cluster)
            head.x, head.y = centre.real, centre.imag
        yield tick.t, counter.update(native_tops(heads), tick.t)
    yield math.inf, counter.finish()


def best_camera(film: Film) -> Results:
    """Whichever counts this film best by itself."""
    alone = [[*clustered(film, [name])] for name in film.places]
    return iter(min(alone, key=lambda results: sum(map(len, _mistakes(film, results)))))


METHODS: dict[str, Callable[[Film], Results]] = {
    "placed": placed,
    "self-aligned": self_aligned,
    "wrong places and clocks": misplaced,
    "without the past term": partial(placed, past=0.0),
    "with the future term": partial(placed, future=1.0),
    "clustered heads": clustered,
    "best single camera": best_camera,
}


@dataclass
class Score:
    """Of crossings; and of people, summed over the frames."""

    crossings: int = 0
    false: int = 0
    missed: int = 0
    people: int = 0
    found: int = 0
    hidden: int = 0
    hidden_found: int = 0
    ghosts: int = 0

    @property
    def wrong(self) -> int:
        return self.false + self.missed

    @property
    def f1(self) -> float:
        return 2 * self.found / (self.people + self.found + self.ghosts)

    def add(self, film: Film, results: Results) -> None:
        kept = [*results]
        false, missed = _mistakes(film, kept)
        self.crossings += len(film.hall.crossings)
        self.false += len(false)
        self.missed += len(missed)
        by_frame = {round(t / TICK_S): result.people for t, result in kept[:-1]}
        for frame, (reported, hidden, rest) in enumerate(film.truth):
            at = np.array([complex(person.x, person.y) for person in by_frame.get(frame, ())], complex)
            right, found = _paired(at, np.concatenate([reported, hidden]), FOUND_M)
            self.people += len(reported) + len(hidden)
            self.found += len(found)
            self.hidden += len(hidden)
            self.hidden_found += int((found >= len(reported)).sum())
            self.ghosts += len(at) - len(right) - len(_paired(np.delete(at, right), rest, OUTSIDER_M)[0])


def _mistakes(film: Film, results: list[tuple[float, Result]]) -> tuple[list[object], list[object]]:
    outcome = match(film.hall.crossings, [crossing for _, result in results for crossing in result.crossings])
    return [*outcome.false], [*outcome.missed]


def _paired(ones: Points, others: Points, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices of as many one-to-one pairs as are within reach."""
    distances = abs(ones[:, None] - others)
    rows, columns = linear_sum_assignment(np.where(distances <= reach_m, distances, 1000))
    near = distances[rows, columns] <= reach_m
    return rows[near], columns[near]


def alignment_errors(film: Film) -> list[tuple[float, float]]:
    """Metres and degrees, for each appliance but the first; infinite for one that was not placed."""
    found = aligned_site(film).places.placements
    slips = [true.inverse() @ found[name] if name in found else None for name, true in [*film.places.items()][1:]]
    return [(abs(slip.origin), abs(slip.heading_deg)) if slip else (math.inf, math.inf) for slip in slips]


def _report(title: str, films: Iterable[tuple[str, Film]]) -> dict[str, dict[str, list[int]]]:
    """Prints a table, and returns the wrong crossings of each method, for each kind of film and seed."""
    scores, errors = {name: Score() for name in METHODS}, []
    wrong: dict[str, dict[str, list[int]]] = {name: {} for name in METHODS}
    for kind, film in films:
        errors += alignment_errors(film)
        for name, score in scores.items():
            before = score.wrong
            score.add(film, METHODS[name](film))
            wrong[name].setdefault(kind, []).append(score.wrong - before)
    print(f"\n{title}: {scores['placed'].crossings} crossings")
    print(f"{'':24} false missed  wrong     F1  hidden found  ghosts | wrong in {', '.join(wrong['placed'])}")
    for name, s in scores.items():
        people = f"{s.f1:6.3f} {s.hidden_found / max(s.hidden, 1):13.1%} {s.ghosts / s.people:7.1%}"
        each = ", ".join(str(sum(counts)) for counts in wrong[name].values())
        print(f"{name:24} {s.false:5} {s.missed:6} {s.wrong / s.crossings:6.2%} {people} | {each}")
    worst_m, worst_deg = np.max(errors, axis=0)
    print(f"self-alignment was at worst {worst_m:.3f} m and {worst_deg:.2f}° out")
    return wrong


@click.command(help=__doc__)
@click.option("--first-seed", default=FIRST_SEED, help="Tune on other seeds than the default.")
@click.option("--save", is_flag=True, help=f"Write {BASELINE.name}, which the tests hold fusion to.")
def main(first_seed: int, save: bool) -> None:
    seeds = range(first_seed, first_seed + SEEDS)
    wrong = {}
    for layout in HALL_LAYOUTS:
        wrong[f"halls, {layout}"] = _report(f"halls, {layout}", (("hall", hall_film(layout, seed)) for seed in seeds))
    if not PEOPLE.is_dir():
        raise click.ClickException(f"{PEOPLE} is absent, so no real crowd was played; see docs/figures.md")
    for layout in OPENING_LAYOUTS:
        films = ((crowd, crowd_film(crowd, layout, seed)) for crowd in CROWDS for seed in seeds)
        wrong[f"crowds, {layout}"] = _report(f"crowds, {layout}", films)
    if save:
        rows = [f' "{title}: {name}": {json.dumps(by[name])}' for title, by in wrong.items() for name in by]
        BASELINE.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
