"""Follows every top from frame to frame. Things get tracks too, so that they never pass for a person who is hidden."""

import math
from itertools import count

from doorsill.counting.pairing import pair
from doorsill.counting.track import Track
from doorsill.results import Head

COAST_S = 0.35  # a track unseen for longer is lost: it takes no more tops, since it would take anyone's
HIDDEN_FOR_S = 2.5  # how long a lost person may be found again, as a new track that fits
REACH_M = 0.55  # from a head to its owner's hand or bag
ON_A_THING = -0.3


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.lost: list[Track] = []
        self._ids = count(1)

    def update(self, tops: list[Head], t: float, interval_s: float) -> list[Track]:
        """Take a frame's tops, `interval_s` after the frame before. Returns the people who are given up."""
        tracks = self.tracks
        predictions = [track.predict(t) for track in tracks]
        fresh = dict(enumerate(tops))
        for number, top, _ in pair(tracks, predictions, tops, t) if tracks and tops else ():
            tracks[number].see(fresh.pop(top), t, interval_s, predictions[number])

        self.tracks, newcomers = [Track(top, t, interval_s) for top in fresh.values()], []
        for track in tracks:
            if track.seen_t < t:
                track.streak = 0
                if t - track.seen_t > max(COAST_S, 1.5 * interval_s) or track.seen_t == track.born_t:
                    self.lost += [track] * track.is_person
                    continue
            elif track.is_person and not track.id:
                newcomers.append(track)
            elif track.is_person and track.lately < ON_A_THING and any(_owns(other, track) for other in tracks):
                track.disown()
            self.tracks.append(track)
        for track in newcomers:
            self._identify(track, t)
        given_up = []
        while self.lost and t - self.lost[0].seen_t > HIDDEN_FOR_S:
            given_up.append(self.lost.pop(0))
        return given_up

    def give_up_all(self) -> list[Track]:
        people, self.tracks, self.lost = self.lost + [track for track in self.tracks if track.is_person], [], []
        return people

    def _identify(self, track: Track, t: float) -> None:
        """A track that has just proved to be a person is someone lost, or someone new."""
        missing = self.lost + [other for other in self.tracks if other.id and (other.seen_t < t or other.lately < 0)]
        earlier = min(missing, key=lambda other: _misfit(other, track), default=None)
        if earlier and _misfit(earlier, track) < 1:
            (self.lost if earlier in self.lost else self.tracks).remove(earlier)
            track.carry_on_from(earlier)
        else:
            track.id = next(self._ids)


def _owns(person: Track, other: Track) -> bool:
    return bool(person.id) and person.lately > 0.5 and math.hypot(person.x - other.x, person.y - other.y) < REACH_M


def _misfit(earlier: Track, later: Track) -> float:
    """Under 1 where both can be one person's."""
    if earlier.seen_t == later.seen_t:  # it slid onto a hand or a bag, and the head got a new track
        return math.hypot(earlier.x - later.x, earlier.y - later.y) / REACH_M
    unseen_s = later.born_t - earlier.seen_t
    turned_back = earlier.vx * later.vx + earlier.vy * later.vy < -0.2
    if unseen_s < -0.15 or turned_back:
        return math.inf
    misfit = earlier.detour_m(later) / (0.35 + 0.1 * unseen_s)
    return misfit + max(0, abs(earlier.height_m - later.height_m) - 0.25) * 3
