"""Where on the floor people spend their time."""

import heapq
import math
from collections.abc import Callable, Iterable

from msgspec import Struct

from doorsill.results import Person
from doorsill.shapes import Point

CELL_M = 0.2
MAX_CELLS = 20_000
HALF_LIFE_S = 7 * 86400
FADED_S = 0.02

Cells = list[tuple[int, int, float]]


class HeatMap(Struct, frozen=True):
    cell_m: float
    cells: list[tuple[float, float, float]]  # a cell's centre, and the seconds spent in it, older ones fading


class Heat:
    def __init__(self, saved: Cells) -> None:
        self._seconds = {(column, row): seconds for column, row, seconds in saved}
        self.is_changed = False  # since it was saved

    def add(self, people: Iterable[Person], seconds: float) -> None:
        self.is_changed = True
        for person in people:
            self._spend(person.x, person.y, seconds)
        if len(self._seconds) > MAX_CELLS:
            self._seconds = dict(heapq.nlargest(MAX_CELLS * 3 // 4, self._seconds.items(), key=lambda item: item[1]))

    def fade(self, elapsed_s: float) -> None:
        self.is_changed = bool(self._seconds)
        factor = 0.5 ** (elapsed_s / HALF_LIFE_S)
        self._seconds = {cell: seconds * factor for cell, seconds in self._seconds.items() if seconds > FADED_S}

    def move(self, carry: Callable[[list[Point]], Iterable[Point]]) -> None:
        """Give the floor new coordinates. `carry` takes points in the old ones."""
        self.is_changed |= bool(self._seconds)
        before = self._seconds
        self._seconds = {}
        centres = [((column + 0.5) * CELL_M, (row + 0.5) * CELL_M) for column, row in before]
        for (x, y), seconds in zip(carry(centres), before.values(), strict=True):
            self._spend(x, y, seconds)

    def clear(self) -> None:
        self.is_changed |= bool(self._seconds)
        self._seconds = {}

    def cells(self) -> Cells:
        return [(column, row, round(seconds, 2)) for (column, row), seconds in self._seconds.items()]

    def map(self) -> HeatMap:
        cells = [(round((x + 0.5) * CELL_M, 2), round((y + 0.5) * CELL_M, 2), s) for x, y, s in self.cells()]
        return HeatMap(CELL_M, cells)

    def _spend(self, x: float, y: float, seconds: float) -> None:
        cell = math.floor(x / CELL_M), math.floor(y / CELL_M)
        self._seconds[cell] = self._seconds.get(cell, 0.0) + seconds
