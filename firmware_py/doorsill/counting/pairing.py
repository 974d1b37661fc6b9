"""Which top belongs to which track."""

import math
from bisect import bisect_left
from collections import Counter

import numpy as np

from doorsill.counting.assignment import linear_sum_assignment
from doorsill.counting.track import Prediction, Track, variance_of
from doorsill.results import Head

FASTEST_M_S = 4.5
DOUBTFUL_REACH_M = 0.35  # a person follows what does not look like one only where they were expected
NEW_TRACK_COST = 6.0  # what a pairing must beat, as a negative log-likelihood

Pairing = tuple[int, int, float]  # track, top, gain


def pair(tracks: list[Track], predictions: list[Prediction], tops: list[Head], t: float) -> list[Pairing]:
    # Sorting along a slant keeps the search short in a hall that is long in x or in y.
    order = sorted([(0.8 * top.x + 0.6 * top.y, index) for index, top in enumerate(tops)])
    order.append((math.inf, 0))
    pairings = []
    for number, track in enumerate(tracks):
        x, y, variance = predictions[number]
        reach_m = min(0.35 + 3 * variance**0.5, 0.3 + FASTEST_M_S * (t - track.seen_t), 1.6)
        slant_m, last = 0.8 * x + 0.6 * y, track.top
        at = bisect_left(order, (slant_m - reach_m,))
        while order[at][0] < slant_m + reach_m:
            index = order[at][1]
            at += 1
            top = tops[index]
            squared_m2 = (top.x - x) ** 2 + (top.y - y) ** 2
            if squared_m2 > (reach_m if top.body > 0.3 or not track.is_person else DOUBTFUL_REACH_M) ** 2:
                continue
            total = variance + variance_of(top)
            cost = 3 * math.log1p(squared_m2 / (4 * total)) + 0.5 * math.log(total / 0.01)
            both_heads = top.score >= 0.5 and last.score >= 0.5 and not (top.cut or last.cut)
            cost += min(abs(top.z - last.z) * 12, 3.0) if both_heads else min(abs(top.z - last.z) * 2, 1.5)
            cost += 1.25 * abs(top.body - track.belief) - track.is_person
            if cost < NEW_TRACK_COST:
                pairings.append((number, index, NEW_TRACK_COST - cost))
    return _best(pairings)


def _best(pairings: list[Pairing]) -> list[Pairing]:
    """The one-to-one choice with the most gain. Only pairings that compete go to the solver."""
    if len({pairing[0] for pairing in pairings}) == len({pairing[1] for pairing in pairings}) == len(pairings):
        return pairings
    by_track, by_top = Counter(pairing[0] for pairing in pairings), Counter(pairing[1] for pairing in pairings)
    chosen: list[Pairing] = []
    rows: dict[int, int] = {}
    columns: dict[int, int] = {}
    contested = {}
    for pairing in pairings:
        track, top, _ = pairing
        if by_track[track] == by_top[top] == 1:
            chosen.append(pairing)
        else:
            contested[rows.setdefault(track, len(rows)), columns.setdefault(top, len(columns))] = pairing
    gains = np.zeros((len(rows), len(columns)))
    for place, pairing in contested.items():
        gains[place] = pairing[2]
    best_rows, best_columns = linear_sum_assignment(gains, maximize=True)
    places = zip(best_rows.tolist(), best_columns.tolist(), strict=True)
    return chosen + [contested[place] for place in places if place in contested]
