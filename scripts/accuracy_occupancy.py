"""Score the occupancy on six simulated weeks of many kinds of place and on a real building, and the groups on real
paths. It fails if an error has grown since the committed baseline."""

import csv
import gzip
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from tqdm import tqdm

from accuracy_groups import RIGS, SETS, score_groups
from doorsill import Occupancy
from simulated_weeks import FAULTS, MONDAY_UNIX, OTHER_PLACES, PLACES, TUNING_PLACES, Floats, Weeks, simulate

PEOPLE = Path(__file__).resolve().parents[2] / "shared" / "people"
BASELINE = Path(__file__).with_name("baseline_occupancy.json")
SEEDS = (100, 101, 102)  # tune on others
DAY_S = 86400
SAMPLES = MONDAY_UNIX + np.arange(14 * DAY_S, 42 * DAY_S, 431.0)  # a step that keeps time with no clock or review
RESET_S = 3 * 3600
LEAST_ERROR = 0.01  # people; less counts as this in a ratio, or one flawless run would decide the geometric mean
TOLERANCE_SHARE, TOLERANCE = 0.1, 0.02  # by which an error may exceed its baseline, as maths libraries differ


class Score(NamedTuple):
    error: float  # the mean, in people
    reset_error: float  # of in less out, with a floor at 0 and a reset at 03:00
    seems_empty: float  # the share of the occupied time
    in_range: float
    width: float  # high less low
    fixed_width: float  # of the narrowest range of one width round the count that holds the truth nine times in ten


def with_reset(crossings: Sequence[tuple[float, int]], samples: Floats) -> Floats:
    resets = [(MONDAY_UNIX + day * DAY_S + RESET_S, 0) for day in range(42)]
    count, times, counts = 0, [], []
    for t, change in sorted([*crossings, *resets]):
        count = max(count + change, 0) if change else 0
        times.append(t)
        counts.append(count)
    return np.array(counts, float)[np.searchsorted(times, samples, "right") - 1]


def score_weeks(weeks: Weeks) -> Score:
    occupancy, crossings = Occupancy(), weeks.crossings()
    for t, change in crossings:
        occupancy.add(t, change)
    count, low, high = np.array([(now.count, now.low, now.high) for now in map(occupancy.at, SAMPLES.tolist())]).T
    truth = weeks.truth(SAMPLES)
    errors = abs(count - truth)
    return Score(
        error=errors.mean(),
        reset_error=abs(with_reset(crossings, SAMPLES) - truth).mean(),
        seems_empty=(count[truth > 0] == 0).mean(),
        in_range=((low <= truth) & (truth <= high)).mean(),
        width=(high - low).mean(),
        fixed_width=2 * float(np.quantile(errors, 0.9)),
    )


def mean_score(scores: Iterable[Score]) -> Score:
    return Score(*np.mean(list(scores), axis=0).tolist())


def error_ratio(scores: Iterable[Score]) -> float:
    """The geometric mean."""
    errors = np.log(np.maximum([(it.error, it.reset_error) for it in scores], LEAST_ERROR))
    return float(np.exp(np.mean(errors[:, 0] - errors[:, 1])))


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


def print_places(title: str, scores: dict[str, dict[str, Score]]) -> None:
    heads = ("faultless", "error", "reset's", "ratio", "worst", "seems empty", "in range", "width", "fixed width")
    print(f"\n{title:16}" + "".join(f"{head:>12}" for head in heads))
    for name, group in [*((place, [by_fault]) for place, by_fault in scores.items()), ("all", list(scores.values()))]:
        erring = [score for by_fault in group for fault, score in by_fault.items() if fault != "none"]
        mean, faultless = mean_score(erring), max(by_fault["none"].error for by_fault in group)
        worst = max(score.error - score.reset_error for score in erring)
        cells = [f"{value:.2f}" for value in (faultless, mean.error, mean.reset_error, error_ratio(erring), worst)]
        cells += [f"{mean.seems_empty:.2%}", f"{mean.in_range:.1%}", f"{mean.width:.2f}", f"{mean.fixed_width:.2f}"]
        print(f"{name:16}" + "".join(f"{cell:>12}" for cell in cells))


def print_real() -> None:
    for is_spread in (True, False):
        nights = building_nights(PEOPLE / "building-counts.csv.gz", is_spread)
        how = "spread" if is_spread else "at one instant"
        print(f"Real building, {how}: 5 or fewer at 04:00 on {sum(n <= 5 for n in nights)} of {len(nights)} nights")
    for name in SETS:
        for mount in RIGS:
            score = score_groups(PEOPLE / f"{name}.csv.gz", mount, SEEDS[0])
            print(
                f"Groups, {name}, {mount}: F1 {score['f1']:.2f} on {score['pairs']} pairs of {score['counted']} people"
            )


@click.command(help=__doc__)
@click.option("-p", "--place", "places", multiple=True, type=click.Choice(list(PLACES)), help="Only this; repeatable.")
@click.option("--real/--no-real", default=True, help="Score the real data too, if it is there.")
@click.option("--save", is_flag=True, help="Make these errors the baseline.")
def main(places: Sequence[str], real: bool, save: bool) -> None:
    scores = {
        place: {
            fault: mean_score(score_weeks(simulate(place, faults, seed)) for seed in SEEDS)
            for fault, faults in FAULTS.items()
        }
        for place in tqdm(places or PLACES, disable=None, leave=False)
    }
    for title, kinds in (("Tuned on", TUNING_PLACES), ("Not tuned on", OTHER_PLACES)):
        if chosen := {place: by_fault for place, by_fault in scores.items() if place in kinds}:
            print_places(title, chosen)
    if real and PEOPLE.is_dir():
        print_real()
    errors = {f"{place}, {fault}": round(it.error, 3) for place in scores for fault, it in scores[place].items()}
    baseline = json.loads(BASELINE.read_bytes())
    if save:
        BASELINE.write_text(json.dumps(baseline | errors, indent=0) + "\n", encoding="utf-8")
    elif worse := [key for key, error in errors.items() if error > baseline[key] * (1 + TOLERANCE_SHARE) + TOLERANCE]:
        sys.exit(f"Worse than the baseline: {'; '.join(worse)}")


if __name__ == "__main__":
    main()
