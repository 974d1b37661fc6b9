"""From depth frames to counts."""

from collections.abc import Iterable

from doorsill.counting.counter import Counter
from doorsill.counting.lines import LineMap
from doorsill.counting.second_opinion import SecondOpinion
from doorsill.results import BlindSpots, Mirror, Result
from doorsill.shapes import Line, Zone
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.detector import Detector
from doorsill.vision.sightlines import Sightlines


class PeopleCounter:
    """Counts people over `lines` and in `zones`, and pays no heed to anything in the `ignored` areas."""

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
        self._second_opinion = SecondOpinion()
        self.configure(lines, zones, ignored)

    def update(self, depth: Depth, t: float) -> Result:
        """Take the frame captured at `t` seconds."""
        heads = self.detector.look(depth, t)
        late = self._counter.count_again(self.detector.missed) if self.detector.missed else []
        result = self._counter.update(self.detector.tops, t, self.detector.native_tops)
        if late:
            result.crossings[:0] = late
        self.detector.learn(self._counter.standing())
        self._second_opinion.update(self.detector, result, t)
        if result.people and self.detector.condition in ("uncertain", "degraded"):
            walkers = self._counter.walkers()
            self.detector.note_walkers((it.id for it in walkers), any(it.estimate.is_proved for it in walkers))
        things = self._counter.things
        result.heads = [head for head in heads if head not in things] if things else heads
        return result

    @property
    def is_about_to_count(self) -> bool:
        """Whether the next frame or two may settle a crossing."""
        return self._counter.is_about_to_count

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
        return self._counter.finish()

    def configure(self, lines: Iterable[Line], zones: Iterable[Zone] = (), ignored: Iterable[Zone] = ()) -> None:
        """Change what is counted, between two frames."""
        lines, zones, ignored = list(lines), list(zones), list(ignored)
        self._counter.configure(lines, zones, ignored)
        self._second_opinion.configure(LineMap(lines, ignored))
        self._sightlines = Sightlines(lines, zones, ignored)
