"""From tops to people, crossings and zone counts, for an appliance and for a site alike."""

import math
from collections.abc import Iterable

from doorsill.counting.crush import retrace
from doorsill.counting.groups import Groups
from doorsill.counting.lines import LineMap
from doorsill.counting.loads import MOST_CARRIED_S
from doorsill.counting.mirrors import Mirrors
from doorsill.counting.track import SURE_BELIEF, NativeTop, Track
from doorsill.counting.tracker import Tracker
from doorsill.counting.zones import ZoneWatch
from doorsill.errors import DoorsillError
from doorsill.results import Crossing, Direction, Head, Mirror, Person, Result, ZoneCount
from doorsill.shapes import Line, Zone
from doorsill.vision.native import HEAD_SCORE

WALKED_OFF_S = 0.7  # someone who vanishes in mid-stride, or at the edge, has been last seen; anyone else is only hidden
IN_STRIDE_M_S = 0.5
BREAK_S = 3.0  # after a longer gap between frames, nobody can be recognised
JUMP_S = 3600.0  # and a longer one still is a clock that was set
FIRST_INTERVAL_S, LONGEST_INTERVAL_S = 0.05, 0.3  # what one frame counts for, until the rate is known and at most
CLEARLY_A_THING, HARDLY_A_PERSON, STILL_A_PERSON = -0.4, 0.1, 0.25  # beliefs
WALKER_HEIGHT_M, WALKED_M = 1.2, 0.6
# How long the background is kept from swallowing what has just appeared, what has never walked, and a person.
NEWBORN_S, NEVER_WALKED_S, STANDS_STILL_S = 0.5, 12.0, 3600.0


def _may_be_someone(track: Track, t: float) -> bool:
    if not track.looks_human:
        return t - track.born_t < NEWBORN_S and track.top.body > SURE_BELIEF
    is_proved = track.has_walked and track.belief > STILL_A_PERSON
    return t - track.rested_t < (STANDS_STILL_S if is_proved else NEVER_WALKED_S)


def _has_surely_walked(track: Track) -> bool:
    is_sure = track.has_walked and track.belief > SURE_BELIEF and track.height_m > WALKER_HEIGHT_M
    return is_sure and math.dist(track.trail[0], track.trail[-1]) > WALKED_M


class Counter:
    """With `must_walk`, what has never walked is not a person. That is for one camera's tops, which include things."""

    def __init__(
        self,
        lines: Iterable[Line],
        zones: Iterable[Zone] = (),
        ignored: Iterable[Zone] = (),
        must_walk: bool = False,
        mirrors: Iterable[Mirror] = (),
    ) -> None:
        self.things: list[Head] = []  # tops of the last frame that pass for heads, but whose tracks know better
        self.mirrors = Mirrors(mirrors)
        self._tracker = Tracker(must_walk)
        self._groups = Groups()
        self._zones: list[ZoneWatch] = []
        self._t = self._jumped_s = 0.0  # time that never jumps, and how far the caller's is ahead of it
        self._interval_s = FIRST_INTERVAL_S
        self._counted_t = -math.inf
        self.configure(lines, zones, ignored)

    def configure(self, lines: Iterable[Line], zones: Iterable[Zone] = (), ignored: Iterable[Zone] = ()) -> None:
        """Change what is counted. Crossings and stays in progress go on where their line or zone is unchanged."""
        lines, zones = list(lines), list(zones)
        for kind, names in (("lines", [line.name for line in lines]), ("zones", [zone.name for zone in zones])):
            if len(set(names)) < len(names):
                raise DoorsillError(f"two {kind} are called {max(names, key=names.count)!r}; rename one")
        self._map = LineMap(lines, ignored)
        self.mirrors.configure(lines)
        known = {watch.zone.name: watch for watch in self._zones if watch.zone in zones}
        self._zones = [known.get(zone.name) or ZoneWatch(zone) for zone in zones]

    def update(self, sightings: list[Head], t: float, native_tops: NativeTop = None) -> Result:
        """Take everything seen at `t` seconds. `heads` of the result is left empty.

        `native_tops` is the same as a C array, which saves making one.
        """
        step_s = float(t) - self._jumped_s - self._t
        if step_s < -BREAK_S or step_s > JUMP_S:
            self._jumped_s, step_s = float(t) - self._t - self._interval_s, self._interval_s
        result = self.finish() if step_s > BREAK_S else Result([], [], [], {}, [])
        if step_s > 0:
            self._interval_s = min(step_s, LONGEST_INTERVAL_S)
        t = self._t = self._t + max(step_s, 1e-6)
        for area in self._map.ignored:
            sightings, native_tops = [top for top in sightings if not area.contains(top.x, top.y)], None

        last_seen = self._tracker.update(sightings, t, self._interval_s, native_tops)
        self.things = []
        for track in self._tracker.tracks:
            if track.seen_t == t:
                if track.neighbours and track.id:
                    retrace(track, self._map)
                track.passage.advance(self._map, track.x, track.y, t)
            if track.id and track.looks_human:
                if track.passage.settled and not track.owner:
                    result.crossings += self._take_crossings(track)
                x, y = (track.x, track.y) if track.seen_t == t else track.place_at(t)
                if not (self._map.ignored and self._map.ignores(x, y)):
                    result.people.append(Person(track.id, x, y, track.height_m))
                continue
            if track.top.score >= HEAD_SCORE and track.is_known_thing:
                self.things.append(track.top)
            if track.belief < CLEARLY_A_THING or track.carried_s >= MOST_CARRIED_S:
                track.passage.settled.clear()  # or it would count if it later passed for a person
        for track in self._tracker.lost:
            is_due = track.id and t - step_s <= track.seen_t + WALKED_OFF_S < t
            if is_due and (track.top.cut or track.speed_m_s > IN_STRIDE_M_S):
                last_seen.append(track)
        if last_seen:
            result.crossings += self._settle(last_seen)
        if result.crossings:
            self._counted_t = t
        for watch in self._zones:
            result.zones[watch.zone.name] = watch.update(result.people, t, result.visits)
        return result

    def count_again(self, frames: list[tuple[float, list[Head]]]) -> list[Crossing]:
        """Forget everyone, and go over the tops of recent frames afresh, from after the last crossing."""
        self.finish()
        frames = [(t, tops) for t, tops in frames if t - self._jumped_s > self._counted_t]
        if frames:
            self._t = frames[0][0] - self._jumped_s - self._interval_s
        return [crossing for t, tops in frames for crossing in self.update(tops, t).crossings]

    def finish(self) -> Result:
        """The input has ended: settle what that settles, and forget everyone."""
        result = Result([], [], self._settle(self._tracker.give_up_all()), {}, [])
        for watch in self._zones:
            watch.update([], math.inf, result.visits)
            result.zones[watch.zone.name] = ZoneCount(0, 0.0)
        return result

    @property
    def is_about_to_count(self) -> bool:
        return any(track.passage.is_nearly_past for track in self._tracker.tracks if track.id)

    def standing(self) -> list[Head]:
        """Where the background must not be learnt."""
        return [track.top for track in self._tracker.tracks if _may_be_someone(track, self._t)]

    def walkers(self) -> list[Track]:
        """Those who surely are people, and have been followed for some way."""
        return [track for track in self._tracker.tracks if track.id and _has_surely_walked(track)]

    def _settle(self, last_seen: list[Track]) -> list[Crossing]:
        for track in last_seen:
            if track.estimate.is_proved or track.belief > HARDLY_A_PERSON:
                track.passage.lose()
        return [crossing for track in last_seen for crossing in self._take_crossings(track)]

    def _take_crossings(self, track: Track) -> list[Crossing]:
        settled, track.passage.settled = track.passage.settled, []
        if not settled:
            return []
        path = [(round(x * 100) / 100, round(y * 100) / 100) for x, y in (*track.trail, (track.x, track.y))]
        height_m = round(track.height_m, 2)
        crossings = []
        for crossing in settled:
            line, is_in, t, _ = crossing
            is_wanted = line in self._map.lines and line.min_height_m <= height_m < line.max_height_m
            if is_wanted and not self.mirrors.is_double(crossing, height_m):
                group = self._groups.assign(line, is_in, t, track, self._tracker.tracks)
                direction: Direction = "in" if is_in else "out"
                crossings.append(Crossing(line.name, direction, track.id, t + self._jumped_s, height_m, path, group))
        return crossings
