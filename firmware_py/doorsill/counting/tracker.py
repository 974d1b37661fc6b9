"""Follows every top from frame to frame. Things get tracks too, so that they never pass for a person who is hidden."""

import math
from bisect import bisect_left
from collections import Counter
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from doorsill.counting.track import Track, variance_of
from doorsill.results import Head

FASTEST_M_S = 5.0
HIDDEN_FOR_S = 2.5  # a person lost in mid-picture is waited for this long
GONE_AFTER_S = 0.4  # and one lost at its edge, or anything else, this long
NEW_TRACK_COST = 6.0  # what a pairing must beat, as a negative log-likelihood

Pairing = tuple[int, int, float]  # track, top, gain


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._ids = count(1)

    def update(self, tops: list[Head], t: float, interval_s: float) -> list[Track]:
        """Take a frame's tops, `interval_s` after the frame before. Returns the tracks that have ended."""
        tracks = self.tracks
        predictions = [track.predict(t) for track in tracks]
        fresh = dict(enumerate(tops))
        for track, top, _ in _best(self._pairings(predictions, tops, t)) if tracks and tops else ():
            tracks[track].see(fresh.pop(top), t, interval_s, predictions[track])

        self.tracks, ended = [Track(top, t, interval_s) for top in fresh.values()], []
        for track in tracks:
            if track.is_person and not track.id:
                track.id = next(self._ids)
            patience_s = HIDDEN_FOR_S if track.is_person and not self._left_the_picture(track) else GONE_AFTER_S
            (ended if t - track.seen_t > patience_s else self.tracks).append(track)
        return ended

    def end_all(self) -> list[Track]:
        ended, self.tracks = self.tracks, []
        return ended

    @staticmethod
    def _left_the_picture(track: Track) -> bool:
        return track.top.cut and math.hypot(track.vx, track.vy) > 0.3

    def _pairings(self, predictions: list[tuple[float, float, float]], tops: list[Head], t: float) -> list[Pairing]:
        # Sorting along a slant keeps the search short in a hall that is long in x or in y.
        order = sorted((0.8 * top.x + 0.6 * top.y, index) for index, top in enumerate(tops))
        order.append((math.inf, 0))
        pairings = []
        for number, (track, (x, y, variance)) in enumerate(zip(self.tracks, predictions, strict=True)):
            reach_m = min(0.45 + 3 * variance**0.5, 0.4 + FASTEST_M_S * (t - track.seen_t), 1.6)
            at = bisect_left(order, (0.8 * x + 0.6 * y - reach_m,))
            until = 0.8 * x + 0.6 * y + reach_m
            while order[at][0] < until:
                index = order[at][1]
                at += 1
                top = tops[index]
                squared_m2 = (top.x - x) ** 2 + (top.y - y) ** 2
                if squared_m2 > reach_m * reach_m:
                    continue
                total = variance + variance_of(top)
                cost = 3 * math.log1p(squared_m2 / (4 * total)) + 0.5 * math.log(total / 0.01)
                rise_m = abs(top.z - track.top_m)
                alike = not (top.cut or track.top.cut) and top.score >= 0.5 and track.top.score >= 0.5
                cost += min(rise_m * 12, 3.0) if alike else min(rise_m * 2, 1.5)
                if track.is_person:
                    cost += 0.75 * (1 - top.body) - 1
                if cost < NEW_TRACK_COST:
                    pairings.append((number, index, NEW_TRACK_COST - cost))
        return pairings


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
