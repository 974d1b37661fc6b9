"""Follows every top from frame to frame. Things get tracks too, so that they never pass for a person who is hidden.

A track is a person, and has an id, once it looks like one, is walking, and is nobody's load.
"""

import math
from itertools import count
from operator import attrgetter

from msgspec.structs import astuple

from doorsill._native import ffi
from doorsill.counting.loads import LOAD_AFTER_S, PUSHED_M, find_owner
from doorsill.counting.nearby import Nearby
from doorsill.counting.pairing import Pairer
from doorsill.counting.track import NativeTop, Track
from doorsill.results import Head

COAST_S, COAST_FRAMES = 0.35, 1.5  # a track unseen for longer is lost: it takes no more tops, or it would take anyone's
HIDDEN_FOR_S = 2.5  # how long a lost person may be found again, as a new track that fits
FOUND_WITHIN_M = 6.0  # and how far off, at least
STILL_M_S = 0.32  # the noise in the speed of someone who stands
REACH_M = 0.55  # from a head to its owner's hand or bag
HUG_M = 0.6  # someone who vanishes this near to another may be hidden by them...
LONGEST_HUG_S = 15.0  # ...for this long
PROBATION_S = 2.0  # a person this new may yet turn out to be a load
# How a new track may differ from the lost one that it carries on.
OVERLAP_S = 0.35
TURNED_BACK = -0.2  # m²/s², the product of their velocities
MOST_LEAD_M = 0.2  # whoever turns up farther behind a lost walker is the next in the file
DETOUR_M, CUT_DETOUR_M, DETOUR_M_S = 0.35, 0.55, 0.1
HEIGHTS_WITHIN_M, HEIGHT_MISFIT_PER_M = 0.25, 3.0
_TOPS = ffi.typeof("DsTop[]")
_BELIEF = attrgetter("belief")


class Tracker:
    def __init__(self, must_walk: bool) -> None:
        self._must_walk = must_walk
        self.tracks: list[Track] = []
        self.lost: list[Track] = []  # people, and those who look like people and have yet to walk
        self._ids = count(1)
        self._pairer = Pairer()

    def update(self, tops: list[Head], t: float, interval_s: float, native_tops: NativeTop = None) -> list[Track]:
        """Take a frame's tops, `interval_s` after the frame before. Returns the people who are given up."""
        if not (tops or self.tracks or self.lost):
            return []
        tracks, unpaired = self.tracks, dict(enumerate(tops))
        if native_tops is None:
            native_tops = ffi.new(_TOPS, list(map(astuple, tops)))
        if tracks and tops:
            for number, index, _ in self._pairer.pair(tracks, native_tops, len(tops), t):
                tracks[number].see(unpaired.pop(index), native_tops + index, t, interval_s)

        self.tracks = []
        for index, top in unpaired.items():
            self.tracks.append(Track(top, native_tops + index, t, interval_s))
        candidates, nearby = [], Nearby(tracks, PUSHED_M)
        for track in tracks:
            if track.seen_t < t:
                track.estimate.streak = 0
                if t - track.seen_t > max(COAST_S, COAST_FRAMES * interval_s) or track.seen_t == track.born_t:
                    if track.looks_human and (track.id or track.is_standing):
                        self.lost.append(track)
                    continue
            elif track.looks_human and (
                not (track.id and track.has_walked) or track.owner or t - track.born_t < PROBATION_S
            ):
                candidates.append(track)
            self.tracks.append(track)
        if candidates:
            self._review(candidates, nearby, t, interval_s)
        if not self.lost or t - self.lost[0].seen_t <= HIDDEN_FOR_S:
            return []
        given_up = [it for it in self.lost if t - it.seen_t > HIDDEN_FOR_S and not _is_in_a_hug(it, nearby, t)]
        self.lost = [track for track in self.lost if track not in given_up]
        return [track for track in given_up if track.id]

    def give_up_all(self) -> list[Track]:
        people = [track for track in self.lost + self.tracks if track.id and track.looks_human]
        self.tracks, self.lost = [], []
        return people

    def _review(self, candidates: list[Track], nearby: Nearby, t: float, interval_s: float) -> None:
        """Each looks like a person, and is someone lost, someone's load, someone new, or nobody yet."""
        unseen = [track for track in self.tracks if track.id and (track.seen_t < t or track.lately < 0)]
        missing = Nearby(self.lost + unseen, FOUND_WITHIN_M)
        for track in sorted(candidates, key=_BELIEF, reverse=True):
            if not track.looks_human:  # another has just carried on from it
                continue
            if track.neighbours is None:
                track.neighbours = [it.top for it in nearby.to(track) if it.looks_human and it is not track]
            if not track.id and self._find_again(track, missing.to(track)):
                continue
            find_owner(track, nearby.to(track), interval_s)
            if track.id and track.carried_s >= LOAD_AFTER_S:
                track.id = 0
            elif not (track.id or track.owner) and (track.is_walking or not self._must_walk):
                track.id = next(self._ids)

    def _find_again(self, track: Track, were_missing: list[Track]) -> bool:
        missing = [other for other in were_missing if other.id or (other.looks_human and other in self.lost)]
        earlier = min(missing, key=lambda other: _misfit(other, track), default=None)
        if not earlier or _misfit(earlier, track) >= 1:
            return False
        (self.lost if earlier in self.lost else self.tracks).remove(earlier)
        track.carry_on_from(earlier)
        return True


def _is_in_a_hug(lost: Track, nearby: Nearby, t: float) -> bool:
    """One other person is right where they vanished. In a crowd there is always someone, so that says nothing."""
    if not lost.id or t - lost.seen_t > LONGEST_HUG_S:
        return False
    distances_m = [it.distance_m(lost) for it in nearby.to(lost) if it.id and it.distance_m(lost) < PUSHED_M]
    return len(distances_m) == 1 and distances_m[0] < HUG_M


def _misfit(earlier: Track, later: Track) -> float:
    """Under 1 where both can be one person's."""
    if earlier.seen_t == later.seen_t:  # it slid onto a hand or a bag, and the head got a new track
        return earlier.distance_m(later) / REACH_M
    if later.owner is earlier:  # only the load is still seen
        return 0.0 if later.seen_t - earlier.seen_t > COAST_S else math.inf
    unseen_s = later.born_t - earlier.seen_t
    if unseen_s < -OVERLAP_S or earlier.vx * later.vx + earlier.vy * later.vy < TURNED_BACK:
        return math.inf
    if unseen_s > COAST_S and earlier.speed_m_s > STILL_M_S and earlier.lead_m(later) > MOST_LEAD_M:
        return math.inf
    if earlier.top.cut or later.top.cut:
        return earlier.detour_m(later) / (CUT_DETOUR_M + DETOUR_M_S * unseen_s)
    misfit = earlier.detour_m(later) / (DETOUR_M + DETOUR_M_S * unseen_s)
    return misfit + max(0, abs(earlier.height_m - later.height_m) - HEIGHTS_WITHIN_M) * HEIGHT_MISFIT_PER_M
