"""From depth frames to counts."""

import math
from collections.abc import Iterable

from doorsill.counting.counter import Counter
from doorsill.counting.second_opinion import SecondOpinion
from doorsill.results import BlindSpots, Mirror, Result
from doorsill.shapes import Line, Zone
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.detector import Detector
from doorsill.vision.native import HEAD_SCORE
from doorsill.vision.sightlines import Sightlines


class PeopleCounter:
    """Counts people over `lines` and in `zones`, and follows nothing in the `ignored` areas.

    An earlier run's `detector.pose` as `remembered`, with its `detector.landmarks`, keeps the lines in place if the
    camera has been turned since. `mirrors` takes the values of that run's `mirrors`.
    """

    def __init__(
        self,
        camera: Camera,
        lines: Iterable[Line] = (),
        zones: Iterable[Zone] = (),
        ignored: Iterable[Zone] = (),
        remembered: Pose | None = None,
        landmarks: bytes = b"",
        mirrors: Iterable[Mirror] = (),
    ) -> None:
        self.detector = Detector(camera, remembered, landmarks=landmarks)
        self._counter = Counter((), must_walk=True, mirrors=mirrors)
        self._second_opinion = SecondOpinion(self._counter)
        self._findings = self._counter.tracker.findings
        self._standing = self._findings.standing
        self.configure(lines, zones, ignored)

    def update(self, depth: Depth, t: float) -> Result:
        """Take the frame captured at `t` seconds."""
        detector = self.detector
        counter = self._counter
        detector.look(depth, t)
        late = counter.count_again(missed, t) if (missed := detector.take_missed()) else None
        result = counter.update(detector.native_tops, t)
        if late:
            result.crossings[:0] = late
        result.heads = counter.tracker.heads()
        if counter.ignored_tops:
            result.heads += [top for top in counter.ignored_tops if top.score >= HEAD_SCORE]
        detector.learn(self._standing)
        self._second_opinion.update(detector, result.crossings)
        if result.people and detector.condition == "degraded":
            people = self._findings.people
            detector.note_walkers(it.id for it in people.items[0 : people.count] if it.has_surely_walked)
        return result

    @property
    def is_about_to_count(self) -> bool:
        """Whether the next frame or two may settle a crossing."""
        return bool(self._findings.is_about_to_count)

    @property
    def mirrors(self) -> dict[str, Mirror]:
        """By the name of each line that has been found to run on into one."""
        return self._counter.mirrors.by_line

    def unwatched(self) -> BlindSpots:
        """The lines and zones whose counts cannot be trusted just now. Once a second is often enough to ask."""
        unseen = self._sightlines.unwatched(self.detector)
        return BlindSpots(self._second_opinion.unwatched() | unseen.lines, unseen.zones)

    def finish(self) -> Result:
        """Settle the crossings of those last seen past a line. Call it when the frames end."""
        self.detector.finish()
        late = self._counter.count_again(missed, math.inf) if (missed := self.detector.take_missed()) else []
        result = self._counter.finish()
        result.crossings[:0] = late
        return result

    def configure(self, lines: Iterable[Line], zones: Iterable[Zone] = (), ignored: Iterable[Zone] = ()) -> None:
        """Change what is counted, between two frames."""
        lines = list(lines)
        zones = list(zones)
        ignored = list(ignored)
        self._counter.configure(lines, zones, ignored)
        self._second_opinion.configure(lines)
        self._sightlines = Sightlines(lines, zones, ignored)
