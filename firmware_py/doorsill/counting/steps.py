"""Who has just stepped over a line. A crossing is settled only half a metre later, which is too late for a light."""

import math
from collections.abc import Iterable, Iterator, Sequence

from doorsill.counting.lines import LineMap
from doorsill.results import Crossing, Direction, Person
from doorsill.shapes import Line

REPEAT_S = 0.7  # while they stay over it, unsettled


class Steps:
    def __init__(self, lines: Iterable[Line]) -> None:
        self._lines = LineMap(lines)
        self._people: dict[int, Person] = {}
        self._over: dict[tuple[int, str], tuple[Direction, float]] = {}  # by person and line: when it was last told

    def update(self, people: Sequence[Person], crossings: Sequence[Crossing], t: float) -> list[tuple[str, Direction]]:
        """The lines that someone has stepped over, or still stands over, and which way."""
        before = self._people
        self._people = {person.id: person for person in people}
        for person in people:
            for name, direction in self._stepped_over(before.get(person.id, person), person):
                if not self._over.pop((person.id, name), None):  # otherwise they have turned back
                    self._over[person.id, name] = direction, -math.inf
        for crossing in crossings:
            self._over.pop((crossing.id, crossing.line), None)
        steps = []
        for (person_id, name), (direction, told_t) in list(self._over.items()):
            if person_id not in self._people:
                del self._over[person_id, name]
            elif t - told_t >= REPEAT_S:
                self._over[person_id, name] = direction, t
                steps.append((name, direction))
        return steps

    def _stepped_over(self, before: Person, after: Person) -> Iterator[tuple[str, Direction]]:
        step = (before.x, before.y), (after.x, after.y)
        for line in self._lines.near(*step):
            if line.min_height_m <= after.z < line.max_height_m and (meeting := line.meeting(*step)):
                yield line.name, "in" if meeting.side > 0 else "out"
