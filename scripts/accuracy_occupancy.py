"""Score the occupancy on six simulated weeks of many kinds of place, on real rooms and on a real building, and the
groups on real paths. It fails if an error has grown since the committed baseline."""

import csv
import gzip
import json
import sys
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from tqdm import tqdm

from accuracy_groups import RIGS, SETS, score_groups
from doorsill import Occupancy
from shared_folder import SHARED
from simulated_weeks import FAULTS, MONDAY_UNIX, PLACES, Faults, Floats, Weeks, count_crossings, simulate

PEOPLE = SHARED / "people"
BASELINE = Path(__file__).with_name("baseline_occupancy.json")
# Tune on other seeds than these.
SEEDS = range(700, 703)
ROOM_SEEDS = range(700, 720)
GROUP_SEED = 100
DAY_S = 86400
WEEK_S = 7 * DAY_S
SAMPLE_S = 431.0  # a step that keeps time with no clock or review
SAMPLES = MONDAY_UNIX + np.arange(2 * WEEK_S, 6 * WEEK_S, SAMPLE_S)
RESET_S = 3 * 3600
LEAST_ERROR = 0.01  # people; less counts as this in a ratio, or one flawless run would decide the geometric mean
TOLERANCE_SHARE, TOLERANCE = 0.1, 0.02  # by which an error may exceed its baseline, as maths libraries differ


class Score(NamedTuple):
    error: float  # the mean, in people
    reset_error: float  # of in less out, with a floor at 0 and a reset at 03:00
    occupied: float  # the share of the time
    seems_empty: float  # the share of the time for which it is occupied, and the count is 0
    in_range: float
    width: float  # high less low


class Room(NamedTuple):
    """A real room's entries and exits, in hours from its first midnight."""

    came: Floats
    left: Floats
    days: int


def with_reset(crossings: Sequence[tuple[float, int]], samples: Floats) -> Floats:
    resets = [(MONDAY_UNIX + day * DAY_S + RESET_S, 0) for day in range(int(samples[-1] - MONDAY_UNIX) // DAY_S + 1)]
    count = 0
    times, counts = [], []
    for t, change in sorted([*crossings, *resets]):
        count = max(count + change, 0) if change else 0
        times.append(t)
        counts.append(count)
    return np.array(counts, float)[np.searchsorted(times, samples, "right") - 1]


def played(weeks: Weeks) -> Occupancy:
    occupancy = Occupancy()
    for t, change in weeks.crossings():
        occupancy.add(t, change)
    return occupancy


def score_weeks(weeks: Weeks, samples: Floats = SAMPLES) -> Score:
    estimates = map(played(weeks).at, samples.tolist())
    count, low, high = np.array([(now.count, now.low, now.high) for now in estimates]).T
    truth = weeks.truth(samples)
    return Score(
        error=abs(count - truth).mean(),
        reset_error=abs(with_reset(weeks.crossings(), samples) - truth).mean(),
        occupied=(truth > 0).mean(),
        seems_empty=((truth > 0) & (count == 0)).mean(),
        in_range=((low <= truth) & (truth <= high)).mean(),
        width=(high - low).mean(),
    )


def worst_faultless_error(weeks: Weeks, days: int = 42) -> int:
    """At any moment from the start. With a faultless counter, the error is the sum of the corrections so far."""
    changes = played(weeks).changes(MONDAY_UNIX, MONDAY_UNIX + days * DAY_S)
    return int(abs(np.cumsum([0, *(change.after - change.before for change in changes)])).max())


def read_rooms(path: Path, first_day: int = 0) -> dict[str, Room]:
    """Whole weeks with no record are cut out. The days before `first_day` are moved to the end."""
    rows: dict[str, list[tuple[float, int]]] = {}
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows.setdefault(row["room"], []).append((np.datetime64(row["time"], "s").astype(float), int(row["inside"])))
    rooms = {}
    for name, changes in rows.items():
        times, inside = np.array(changes).T
        times -= np.cumsum(np.diff(times, prepend=times[0]) // WEEK_S * WEEK_S) + times[0] // DAY_S * DAY_S
        days = int(times[-1] // DAY_S) + 1
        hours = (times - first_day * DAY_S) % (days * DAY_S) / 3600
        order = np.argsort(hours, kind="stable")
        steps = np.diff(inside[order], prepend=0).astype(int)
        rooms[name] = Room(np.repeat(hours[order], steps.clip(0)), np.repeat(hours[order], (-steps).clip(0)), days)
    return rooms


def count_room(room: Room, faults: Faults, seed: int) -> Weeks:
    rng = np.random.default_rng([seed, zlib.crc32(f"{len(room.came)} {faults}".encode())])
    return count_crossings(rng, room.came, room.left, faults)


def score_room(room: Room, faults: Faults, seed: int) -> Score:
    """From its second week on."""
    return score_weeks(count_room(room, faults, seed), MONDAY_UNIX + np.arange(WEEK_S, room.days * DAY_S, SAMPLE_S))


def mean_score(scores: Iterable[Score]) -> Score:
    return Score(*np.mean(list(scores), axis=0).tolist())


def error_ratio(scores: Iterable[Score]) -> float:
    """The geometric mean."""
    errors = np.log(np.maximum([(it.error, it.reset_error) for it in scores], LEAST_ERROR))
    return float(np.exp(np.mean(errors[:, 0] - errors[:, 1])))


def is_worse(error: float, baseline: float) -> bool:
    return error > baseline * (1 + TOLERANCE_SHARE) + TOLERANCE


def building_nights(path: Path, is_spread: bool) -> list[int]:
    """The count at each 04:00. Each half hour's crossings are spread over it, or all come at its start."""
    occupancy, nights = Occupancy(), []
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            start = np.datetime64(row["time"], "s").astype(float)
            for change, number in ((1, int(row["in"])), (-1, int(row["out"]))):
                for index in range(number):
                    occupancy.add(start + (1800 * (index + 0.5) / number if is_spread else 0), change)
            if row["time"].endswith("04:00"):
                nights.append(occupancy.at(start).count)
    return nights


def print_scores(title: str, scores: dict[str, dict[str, Score]]) -> None:
    """`scores` is by place and then by fault. "Worst" is how much the worst fault's error exceeds the reset's."""
    heads = ("faultless", "error", "reset's", "geo. ratio", "worst", "seems empty", "in range", "width")
    print(f"\n{title:24}" + "".join(f"{head:>12}" for head in heads))
    for name, group in [*((place, [by_fault]) for place, by_fault in scores.items()), ("all", list(scores.values()))]:
        erring = [score for by_fault in group for fault, score in by_fault.items() if fault != "none"]
        mean = mean_score(erring)
        faultless = max(by_fault["none"].error for by_fault in group)
        worst = max(score.error - score.reset_error for score in erring)
        cells = [f"{value:.2f}" for value in (faultless, mean.error, mean.reset_error, error_ratio(erring), worst)]
        cells += [f"{mean.seems_empty / mean.occupied:.2%}", f"{mean.in_range:.1%}", f"{mean.width:.2f}"]
        print(f"{name:24}" + "".join(f"{cell:>12}" for cell in cells))


def print_faultless(places: Iterable[str], seeds: range) -> None:
    worst = {
        (place, seed): worst_faultless_error(simulate(place, FAULTS["none"], seed))
        for place in tqdm(places, disable=None, leave=False)
        for seed in seeds
    }
    print(f"Of {len(worst)} runs, {sum(error == 0 for error in worst.values())} are exact throughout")
    for (place, seed), error in worst.items():
        if error > 1:
            print(f"{place}, seed {seed}: off by up to {error}")


def print_rooms() -> None:
    scores = {
        name: {
            fault: mean_score(score_room(room, faults, seed) for seed in ROOM_SEEDS) for fault, faults in FAULTS.items()
        }
        for name, room in tqdm(read_rooms(PEOPLE / "room-occupancy.csv.gz").items(), disable=None, leave=False)
    }
    print_scores("Real rooms", scores)


def print_real() -> None:
    print_rooms()
    for is_spread in (True, False):
        nights = building_nights(PEOPLE / "building-counts.csv.gz", is_spread)
        how = "spread" if is_spread else "at one instant"
        print(f"Real building, {how}: 5 or fewer at 04:00 on {sum(n <= 5 for n in nights)} of {len(nights)} nights")
    for name in SETS:
        for mount in RIGS:
            score = score_groups(PEOPLE / f"{name}.csv.gz", mount, GROUP_SEED)
            print(
                f"Groups, {name}, {mount}: F1 {score['f1']:.2f} on {score['pairs']} pairs of {score['counted']} people"
            )


@click.command(help=__doc__)
@click.option("-p", "--place", "places", multiple=True, type=click.Choice(list(PLACES)), help="Only this; repeatable.")
@click.option("--real/--no-real", default=True, help="Score the real data too, if it is there.")
@click.option("--save", is_flag=True, help="Make these errors the baseline.")
@click.option("--faultless", type=(int, int), help="Only try a faultless counter, on the seeds from this up to that.")
def main(places: Sequence[str], real: bool, save: bool, faultless: tuple[int, int] | None) -> None:
    if faultless:
        print_faultless(places or PLACES, range(*faultless))
        return
    scores = {
        place: {
            fault: mean_score(score_weeks(simulate(place, faults, seed)) for seed in SEEDS)
            for fault, faults in FAULTS.items()
        }
        for place in tqdm(places or PLACES, disable=None, leave=False)
    }
    print_scores("Simulated places", scores)
    if real and PEOPLE.is_dir():
        print_real()
    errors = {f"{place}, {fault}": round(it.error, 3) for place in scores for fault, it in scores[place].items()}
    baseline = json.loads(BASELINE.read_bytes())
    if save:
        BASELINE.write_text(json.dumps(baseline | errors, indent=0) + "\n", encoding="utf-8")
    elif worse := [key for key, error in errors.items() if is_worse(error, baseline[key])]:
        sys.exit(f"Worse than the baseline: {'; '.join(worse)}")


if __name__ == "__main__":
    main()
