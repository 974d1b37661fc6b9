"""Notices a line that people keep passing without being counted, whatever the cause.

Patches of a person's size that differ from the usual picture are followed across each line, crudely. Each passage must
be accounted for: by a crossing, by a person who was followed throughout, or by a thing that was plainly seen.
"""

import math
from collections import deque
from collections.abc import Sequence
from statistics import mean, median, mode
from typing import NamedTuple

from doorsill.counting.lines import LineMap, Passage, Settled
from doorsill.results import Crossing, Head, Person, Result
from doorsill.shapes import Line
from doorsill.vision.detector import Detector
from doorsill.vision.native import Mover

LOOK_EVERY_S = 0.13
LOOKS = 7  # the last of a passage, by which it is judged
JITTER_M, FASTEST_M_S, LOST_AFTER_S = 0.3, 2.0, 0.45  # to follow a patch from one look to the next
# Less is flicker, a stereo camera's shadow or a dog.
FEWEST_LOOKS, LEAST_WALK_M, LEAST_AREA_M2 = 4, 0.7, 0.12
SAME_S, SAME_PLACE_M = 1.5, 1.0  # a crossing so near accounts for a passage, such as its person's trolley
COUNTED_WITHIN_S = 2.5  # of passing the line
NEAR_M = 0.7  # from a patch to its person or its top
MOST_LOOKS = 0.7  # as a share
TALLEST_M, PLAIN_FOREGROUND, SHARP_OUTLINE = 2.4, 0.55, 0.24  # of a thing that is plainly seen
# A line is unwatched once so many of its latest passages are not accounted for, and until so few are not.
LATEST, TOO_MANY, FEW = 8, 3, 1
# Nobody mounts a camera this low to count toddlers alone, but that is how adults look in half their unit of depth.
LOW_MOUNT_M, TODDLER_M, TODDLERS_RUNNING = 2.0, 1.0, 6
DOWN_DEG, HEADROOM_M = 60.0, 1.9  # no adult could pass under a lower camera that looks down, so one toddler is enough

BARELY_COUNTED = "counted, but seen as badly as those who are not"  # two of these stand for one fault
UNCOUNTED = "things of a person's size keep passing it uncounted"
UNREAD = (
    f"{UNCOUNTED}, and give no depth or a false one; look for reflective clothes, or a room beyond the camera's range"
)
BLURRED = f"{UNCOUNTED}, and are too blurred to judge; clean the lens"
GIANTS = f"{UNCOUNTED}, and are over {TALLEST_M} m tall; check the camera's height and depth_unit_m"
DWARFS = f"everyone who crosses it is under {TODDLER_M:g} m tall; check the camera's height and depth_unit_m"


class _Look(NamedTuple):
    mover: Mover
    people: list[Person]
    tops: list[Head]


class _Walk:
    def __init__(self, mover: Mover, t: float) -> None:
        self.start = self.place = mover.x, mover.y
        self.seen_t = t
        self.passage = Passage(mover.x, mover.y, t)
        self.looks: deque[_Look] = deque(maxlen=LOOKS)


class _Record:
    """What has lately passed one line."""

    def __init__(self) -> None:
        self.cause = ""  # why it is unwatched
        self._faults: deque[str] = deque(maxlen=LATEST)  # "" for each that was accounted for
        self._toddlers = 0

    def add_person(self, toddlers: int) -> None:
        """As so many toddlers beneath a low camera, or with 0 as anyone else."""
        self._toddlers = self._toddlers + toddlers if toddlers else 0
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
    def __init__(self) -> None:
        self._records: dict[Line, _Record] = {}
        self._walks: list[_Walk] = []
        self._waiting: deque[tuple[Settled, list[_Look]]] = deque()  # for the counter to have its say
        self._crossings: deque[Crossing] = deque(maxlen=32)
        self._looked_t = -math.inf

    def configure(self, lines: LineMap) -> None:
        """A line that has changed starts afresh."""
        self._map = lines
        self._records = {line: self._records.get(line) or _Record() for line in lines.lines}

    def unwatched(self) -> dict[str, str]:
        return {line.name: record.cause for line, record in self._records.items() if record.cause}

    def update(self, detector: Detector, result: Result, t: float) -> None:
        for crossing in result.crossings:
            self._add_crossing(crossing, detector)
        if 0 <= t - self._looked_t < LOOK_EVERY_S or not self._records:
            return
        if t < self._looked_t:  # the clock was set back
            self._walks.clear()
            self._waiting.clear()
        self._looked_t = t
        movers = detector.find_movers()
        if movers or self._walks:
            self._follow(movers, result.people, detector.tops, t)
        while self._waiting and t - self._waiting[0][0].t > COUNTED_WITHIN_S:
            passed, looks = self._waiting.popleft()
            is_large = median(look.mover.area_m2 for look in looks) >= LEAST_AREA_M2
            if not (is_large and passed.line in self._records):
                continue
            if median(look.mover.top_m for look in looks) > TALLEST_M:  # some part of a giant may pass for a person
                self._records[passed.line].add(GIANTS)
            elif not self._was_counted(passed):
                self._records[passed.line].add(_fault_of(looks, passed.line))
            elif _fault_of(looks, passed.line):
                self._records[passed.line].add(BARELY_COUNTED)

    def _add_crossing(self, crossing: Crossing, detector: Detector) -> None:
        self._crossings.append(crossing)
        pose = detector.pose
        if pose is None or pose.height_m >= LOW_MOUNT_M or crossing.height_m >= TODDLER_M:
            toddlers = 0
        else:
            toddlers = TODDLERS_RUNNING if pose.tilt_deg > DOWN_DEG and pose.height_m < HEADROOM_M else 1
        for line, record in self._records.items():
            if line.name == crossing.line:
                record.add_person(toddlers if line.max_height_m > TODDLER_M else 0)

    def _follow(self, movers: list[Mover], people: list[Person], tops: list[Head], t: float) -> None:
        unseen, self._walks = self._walks, []
        for mover in movers:
            place, walk, least_m = (mover.x, mover.y), None, math.inf
            for other in unseen:
                if (apart_m := math.dist(other.place, place)) < least_m:
                    walk, least_m = other, apart_m
            if walk and least_m < JITTER_M + FASTEST_M_S * min(t - walk.seen_t, LOST_AFTER_S):
                unseen.remove(walk)
                walk.place = place
                walk.seen_t = t
                walk.passage.advance(self._map, mover.x, mover.y, t)
            else:
                walk = _Walk(mover, t)
            walk.looks.append(_Look(mover, people, tops))
            self._walks.append(walk)
            if walk.passage.settled:
                self._take_passages(walk)
        for walk in unseen:
            if t - walk.seen_t < LOST_AFTER_S:
                self._walks.append(walk)
            else:
                walk.passage.lose()
                self._take_passages(walk)

    def _take_passages(self, walk: _Walk) -> None:
        if len(walk.looks) >= FEWEST_LOOKS and math.dist(walk.start, walk.place) >= LEAST_WALK_M:
            self._waiting += ((passed, list(walk.looks)) for passed in walk.passage.settled)
        walk.passage.settled.clear()

    def _was_counted(self, passed: Settled) -> bool:
        paths = (
            crossing.path
            for crossing in self._crossings
            if abs(crossing.t - passed.t) < SAME_S and (crossing.direction == "in") == passed.is_in
        )
        return any(math.dist(point, passed.place) < SAME_PLACE_M for path in paths for point in reversed(path))


def _fault_of(looks: list[_Look], line: Line) -> str:
    """What was seen of a passage that nobody was counted for; "" if that was as it should be."""
    movers = [look.mover for look in looks]
    is_plain = median(it.foreground for it in movers) >= PLAIN_FOREGROUND
    is_followed = mean(_is_near(look.mover, look.people) for look in looks) >= MOST_LOOKS
    leaves_some_out = line.min_height_m > 0 or line.max_height_m < math.inf
    if is_followed and (is_plain or leaves_some_out):
        return ""
    has_top = mean(_is_near(look.mover, look.tops) for look in looks) >= 1 - MOST_LOOKS
    if not (has_top and is_plain):
        return UNREAD
    return BLURRED if median(it.outline for it in movers) < SHARP_OUTLINE else ""


def _is_near(mover: Mover, others: Sequence[Person | Head]) -> bool:
    return any(math.hypot(other.x - mover.x, other.y - mover.y) < NEAR_M for other in others)
