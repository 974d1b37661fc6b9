"""Notices a line that people keep passing without being counted, whatever the cause.

Patches of a person's size that differ from the usual picture are followed across each line by cext/tracker/passers.c.
Each passage must be accounted for: by a crossing, by a person who was followed throughout, or by a thing that was
plainly seen.
"""

import math
from collections import deque
from collections.abc import Iterable
from statistics import mode
from typing import Any, NamedTuple

from doorsill.counting.counter import Counter
from doorsill.counting.tracker import Pass
from doorsill.results import Crossing
from doorsill.shapes import Line
from doorsill.vision.detector import Detector

LOOK_EVERY_S = 0.13
LEAST_AREA_M2 = 0.12  # less is a stereo camera's shadow or a dog
SAME_S, SAME_PLACE_M = 1.5, 1.0  # a crossing so near accounts for a passage, such as its person's trolley
COUNTED_WITHIN_S = 2.5  # of passing the line
MOST_LOOKS = 0.7  # as a share of those at a patch in its last second
TALLEST_M = 2.4  # anything taller shows that the camera's height or its unit of depth is wrong
PLAIN_FOREGROUND = 0.55  # the share of a patch that must be foreground, for it to be plainly seen
SHARP_OUTLINE = 0.24  # a softer outline suggests a dirty lens
LATEST = 8  # passages are remembered for each line
TOO_MANY = 3  # of those unaccounted for make the line unwatched,
FEW = 1  # until no more than this many are
# Nobody mounts a camera this low to count toddlers alone, but that is how adults look in half their unit of depth.
LOW_MOUNT_M = 2.0
TODDLER_M = 1.0
TODDLERS_RUNNING = 6
FIRST_TODDLERS = 2  # are enough before any adult has crossed, since most such small people are missed

BARELY_COUNTED = "counted, but seen as badly as those who are not"  # two of these stand for one fault
UNCOUNTED = "things of a person's size keep passing it uncounted"
UNREAD = (
    f"{UNCOUNTED}, and give no depth or a false one; look for reflective clothes, or a room beyond the camera's range"
)
BLURRED = f"{UNCOUNTED}, and are too blurred to judge; clean the lens"
GIANTS = f"{UNCOUNTED}, and are over {TALLEST_M} m tall; check the camera's height and depth_unit_m"
DWARFS = f"everyone who crosses it is under {TODDLER_M:g} m tall; check the camera's height and depth_unit_m"


class _Passage(NamedTuple):
    passed: Pass
    fault: str  # what was seen of it, in case nobody is counted for it; "" if that was as it should be


class _Record:
    """What has lately passed one line."""

    def __init__(self) -> None:
        self.cause = ""  # why it is unwatched
        self._faults: deque[str] = deque(maxlen=LATEST)  # "" for each that was accounted for
        self._toddlers = TODDLERS_RUNNING - FIRST_TODDLERS

    def add_person(self, is_oddly_small: bool) -> None:
        self._toddlers = self._toddlers + 1 if is_oddly_small else 0
        self.add("")

    def add(self, fault: str) -> None:
        self._faults.append(fault)
        faults = [it for it in self._faults if it not in ("", BARELY_COUNTED)]
        if len(faults) + (self._faults.count(BARELY_COUNTED) >= 2) >= TOO_MANY:
            self.cause = mode(faults)
        elif self._toddlers >= TODDLERS_RUNNING:
            self.cause = DWARFS
        elif len(faults) <= FEW:
            self.cause = ""


class SecondOpinion:
    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._records: dict[Line, _Record] = {}
        self._waiting: deque[_Passage] = deque()  # for the counter to have its say
        self._crossings: deque[tuple[float, Crossing]] = deque(maxlen=32)  # each with its time on the counter's clock
        self._looked_t = -math.inf

    def configure(self, lines: Iterable[Line]) -> None:
        """A line that has changed starts afresh."""
        self._records = {line: self._records.get(line) or _Record() for line in lines}

    def unwatched(self) -> dict[str, str]:
        return {line.name: record.cause for line, record in self._records.items() if record.cause}

    def update(self, detector: Detector, crossings: list[Crossing]) -> None:
        """Look at the frame that the detector and the counter have just taken."""
        for crossing in crossings:
            self._add_crossing(crossing, detector)
        counter = self._counter
        if counter.t - self._looked_t < LOOK_EVERY_S or not self._records:
            return
        self._looked_t = counter.t
        for passed, passing in counter.tracker.follow(detector.find_movers(), detector.native_tops):
            if passing.median.area_m2 >= LEAST_AREA_M2 and not counter.ignores(*passed.place):
                self._waiting.append(_Passage(passed, _fault_of(passing, passed.line)))
        while self._waiting and counter.t - self._waiting[0].passed.t > COUNTED_WITHIN_S:
            passed, fault = self._waiting.popleft()
            if not (record := self._records.get(passed.line)):
                continue
            if fault == GIANTS or not self._was_counted(passed):  # some part of a giant may pass for a person
                record.add(fault)
            elif fault:
                record.add(BARELY_COUNTED)

    def _add_crossing(self, crossing: Crossing, detector: Detector) -> None:
        self._crossings.append((crossing.t - self._counter.jumped_s, crossing))
        is_low = detector.pose is not None and detector.pose.height_m < LOW_MOUNT_M
        for line, record in self._records.items():
            if line.name == crossing.line:
                record.add_person(is_low and crossing.height_m < TODDLER_M < line.max_height_m)

    def _was_counted(self, passed: Pass) -> bool:
        paths = (
            it.path for t, it in self._crossings if abs(t - passed.t) < SAME_S and it.direction == passed.direction
        )
        return any(math.dist(point, passed.place) < SAME_PLACE_M for path in paths for point in reversed(path))


def _fault_of(passing: Any, line: Line) -> str:
    """From a DsPassing."""
    mover = passing.median
    if mover.top_m > TALLEST_M:
        return GIANTS
    is_plain = mover.foreground >= PLAIN_FOREGROUND
    leaves_some_out = line.min_height_m > 0 or line.max_height_m < math.inf
    if passing.with_person >= MOST_LOOKS and (is_plain or leaves_some_out):
        return ""
    if not (passing.with_top >= 1 - MOST_LOOKS and is_plain):
        return UNREAD
    return BLURRED if mover.outline < SHARP_OUTLINE else ""
