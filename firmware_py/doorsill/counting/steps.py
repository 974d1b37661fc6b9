"""Who has just stepped over a line. A crossing is settled only half a metre later, which is too late for a light."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from doorsill.results import Crossing, Direction, Person
from doorsill.shapes import Line

CELL_M = 2.0  # more than anyone walks between two looks
LONGEST_LINE_CELLS = 200
REPEAT_S = 0.7  # while they stay over it, unsettled


class Steps:
    def __init__(self, lines: Iterable[Line]) -> None:
        self._near: defaultdict[tuple[int, int], list[Line]] = defaultdict(list)
        for line in lines:
            for cell in _cells_near(line):
                self._near[cell].append(line)
        self._people: dict[int, Person] = {}
        self._over: dict[tuple[int, str], tuple[Direction, float]] = {}  # by person and line: when it was last told

    def update(self, people: Sequence[Person], crossings: Sequence[Crossing], t: float) -> list[tuple[str, Direction]]:
        """The lines that someone has stepped over, or still stands over, and which way."""
        before, self._people = self._people, {person.id: person for person in people}
        for person in people:
            if last := before.get(person.id):
                for line in self._near.get((int(person.x // CELL_M), int(person.y // CELL_M)), ()):
                    direction = _passes(last, person, line)
                    if direction and not self._over.pop((person.id, line.name), None):  # or they have turned back
                        self._over[person.id, line.name] = direction, -math.inf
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


def _cells_near(line: Line) -> set[tuple[int, int]]:
    (x0, y0), (x1, y1) = line.start, line.end
    count = min(math.ceil(math.dist(line.start, line.end) / CELL_M), LONGEST_LINE_CELLS)
    points = ((x0 + (x1 - x0) * step / count, y0 + (y1 - y0) * step / count) for step in range(count + 1))
    return {
        (int(x // CELL_M) + dx, int(y // CELL_M) + dy) for (x, y), dx, dy in product(points, (-1, 0, 1), (-1, 0, 1))
    }


def _passes(before: Person, after: Person, line: Line) -> Direction | None:
    (x0, y0), (x1, y1) = line.start, line.end
    dx, dy = x1 - x0, y1 - y0
    was_left, is_left = dx * (before.y - y0) - dy * (before.x - x0), dx * (after.y - y0) - dy * (after.x - x0)
    if (was_left > 0) == (is_left > 0) or not line.min_height_m <= after.z < line.max_height_m:
        return None
    share = was_left / (was_left - is_left)
    x, y = before.x + share * (after.x - before.x), before.y + share * (after.y - before.y)
    if not 0 <= dx * (x - x0) + dy * (y - y0) <= dx * dx + dy * dy:
        return None
    return "in" if is_left > 0 else "out"
