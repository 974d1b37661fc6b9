"""Compares what a person tallied at the door with what was counted."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from doorsill.results import Direction

WINDOW_S = 5.0  # a tap and a count further apart than this are of two people
DIRECTIONS: tuple[Direction, ...] = ("in", "out")
Z_95 = 1.96


class TimedPass(Struct, frozen=True):
    """Someone on the line, in seconds from the start of a test."""

    direction: Direction
    t: float


class Disagreement(TimedPass, frozen=True):
    kind: Literal["missed", "false"]


class Row(Struct, frozen=True):
    right: int
    missed: int
    false: int


class Score(Struct, frozen=True):
    by_direction: dict[Direction, Row]
    total: Row
    accuracy: float | None  # None until someone has passed
    interval: tuple[float, float] | None  # holds the long-run accuracy 95 times in 100
    disagreements: list[Disagreement]


class _Chain(NamedTuple):
    """Pairs of a tap and a count, in order. More of them is better, and then less time between the two."""

    length: int = 0
    closeness: float = 0.0
    last_pair: tuple[int, int] = (-1, -1)
    before: _Chain | None = None


def score(taps: Sequence[TimedPass], counts: Sequence[TimedPass], end_t: float) -> Score:
    """What lies before 0 or after `end_t` may be half of a pair, but is never an error."""
    rows = {}
    disagreements = []
    for direction in DIRECTIONS:
        tapped, counted = (sorted(it.t for it in moments if it.direction == direction) for moments in (taps, counts))
        pairs = _pairs(tapped, counted)
        missed = _left_over(tapped, {tap for tap, _ in pairs}, end_t)
        false = _left_over(counted, {count for _, count in pairs}, end_t)
        rows[direction] = Row(len(pairs), len(missed), len(false))
        disagreements += [Disagreement(direction, t, "missed") for t in missed]
        disagreements += [Disagreement(direction, t, "false") for t in false]
    disagreements.sort(key=lambda it: it.t)
    went_in, went_out = rows["in"], rows["out"]
    total = Row(went_in.right + went_out.right, went_in.missed + went_out.missed, went_in.false + went_out.false)
    people = total.right + total.missed
    if not people:
        return Score(rows, total, None, None, disagreements)
    accuracy = max(people - len(disagreements), 0) / people
    return Score(rows, total, accuracy, _wilson_interval(accuracy, people), disagreements)


def _left_over(times: list[float], paired: set[int], end_t: float) -> list[float]:
    return [t for index, t in enumerate(times) if index not in paired and 0 <= t <= end_t]


def _pairs(taps: list[float], counts: list[float]) -> list[tuple[int, int]]:
    """Taking the first count that fits would, in a queue, blame the last person for the first one's miss."""
    best = [_Chain()]  # best[n] uses only the first n counts
    for tap_index, tap_t in enumerate(taps):
        first, beyond = bisect_left(counts, tap_t - WINDOW_S), bisect_right(counts, tap_t + WINDOW_S)
        best += [best[-1]] * (beyond + 1 - len(best))
        longer = [
            _Chain(chain.length + 1, chain.closeness - (counts[index] - tap_t) ** 2, (tap_index, index), chain)
            for index, chain in enumerate(best[first:beyond], first)
        ]
        for index, chain in enumerate(longer, first):
            best[index + 1] = max(best[index + 1], best[index], chain, key=lambda it: (it.length, it.closeness))
    pairs = []
    chain = best[-1]
    while chain.before:
        pairs.append(chain.last_pair)
        chain = chain.before
    return pairs


def _wilson_interval(share: float, trials: int) -> tuple[float, float]:
    weight = Z_95**2 / trials
    middle = (share + weight / 2) / (1 + weight)
    spread = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(middle - spread, 0.0), min(middle + spread, 1.0)
