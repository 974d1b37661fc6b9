"""From tops to people, crossings and zone counts, for an appliance and for a site alike."""

import math
from collections.abc import Iterable

from doorsill.counting.mirrors import Mirrors
from doorsill.counting.tracker import Tracker, path_of
from doorsill.counting.zones import ZoneWatch
from doorsill.errors import DoorsillError
from doorsill.results import Crossing, Head, Mirror, Result, Step, ZoneCount
from doorsill.shapes import Line, Zone
from doorsill.vision.native import NativeList, heads_of, native_tops

BREAK_S = 3.0  # after a longer gap between frames, nobody can be recognised
JUMP_S = 3600.0  # and a longer one still is a clock that was set
FIRST_INTERVAL_S, LONGEST_INTERVAL_S = 0.05, 0.3  # what one frame counts for, until the rate is known and at most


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
        self.mirrors = Mirrors(mirrors)
        self.tracker = Tracker(must_walk)
        self.t = 0.0  # the tracker's time, which never jumps...
        self.jumped_s = 0.0  # ...and how far the caller's is ahead of it
        self.ignored_tops: list[Head] = []  # of the last frame
        self._zones: list[ZoneWatch] = []
        self._interval_s = FIRST_INTERVAL_S
        self._counted_t = -math.inf
        self.configure(lines, zones, ignored)

    def configure(self, lines: Iterable[Line], zones: Iterable[Zone] = (), ignored: Iterable[Zone] = ()) -> None:
        """Change what is counted. Crossings and stays in progress go on where their line or zone is unchanged."""
        lines = list(lines)
        zones = list(zones)
        for kind, names in (("lines", [line.name for line in lines]), ("zones", [zone.name for zone in zones])):
            if len(set(names)) < len(names):
                raise DoorsillError(f"two {kind} are called {max(names, key=names.count)!r}; rename one")
        self._ignored = list(ignored)
        self.ignored_tops = []
        self.tracker.set_lines(lines)
        self.mirrors.configure(lines)
        known = {watch.zone.name: watch for watch in self._zones if watch.zone in zones}
        self._zones = [known.get(zone.name) or ZoneWatch(zone) for zone in zones]

    def update(self, tops: NativeList, t: float) -> Result:
        """Take everything seen at `t` seconds. `heads` of the result is left empty."""
        step_s = float(t) - self.jumped_s - self.t
        if step_s < -BREAK_S or step_s > JUMP_S:
            step_s = self._interval_s
            self.jumped_s = float(t) - self.t - step_s
        result = self.finish() if step_s > BREAK_S else Result()
        if step_s > 0:
            self._interval_s = step_s if step_s < LONGEST_INTERVAL_S else LONGEST_INTERVAL_S
        self.t += step_s if step_s > 0 else 1e-6
        if self._ignored:
            seen = heads_of(tops)
            self.ignored_tops = [top for top in seen if self.ignores(top.x, top.y)]
            if self.ignored_tops:
                tops = native_tops([top for top in seen if top not in self.ignored_tops])
        self.tracker.track(tops, self.t, self._interval_s)
        result.people = self.tracker.people()
        self._take_crossings(result)
        if self._ignored:
            result.people = [person for person in result.people if not self.ignores(person.x, person.y)]
        for watch in self._zones:
            result.zones[watch.zone.name] = watch.update(result.people, self.t, result.visits)
        return result

    def count_again(self, frames: list[tuple[float, list[Head]]], until_t: float) -> list[Crossing]:
        """Forget everyone, and go over the tops of recent frames afresh, from after the last crossing."""
        self.tracker.give_up_all()
        frames = [(t, tops) for t, tops in frames if self._counted_t + self.jumped_s < t < until_t]
        if frames:
            self.t = frames[0][0] - self.jumped_s - self._interval_s
        return [crossing for t, tops in frames for crossing in self.update(native_tops(tops), t).crossings]

    def finish(self) -> Result:
        """The input has ended: settle what that settles, and forget everyone."""
        result = Result()
        self.tracker.give_up_all()
        self._take_crossings(result)
        for watch in self._zones:
            watch.update([], math.inf, result.visits)
            result.zones[watch.zone.name] = ZoneCount(0, 0.0)
        return result

    def ignores(self, x: float, y: float) -> bool:
        return any(area.contains(x, y) for area in self._ignored)

    def _take_crossings(self, result: Result) -> None:
        for passed, found in self.tracker.crossings():
            line = passed.line
            direction = passed.direction
            person = found.person
            height_m = round(person.height_m, 2)
            if not line.min_height_m <= height_m < line.max_height_m or self.ignores(*passed.place):
                continue
            if not found.is_settled:
                result.steps.append(Step(line.name, direction))
            elif not self.mirrors.is_double(passed, height_m):
                t = passed.t + self.jumped_s
                group = self.tracker.join_group(found)
                result.crossings.append(Crossing(line.name, direction, person.id, t, height_m, path_of(found), group))
                self._counted_t = self.t
