"""The mean field over a site's floor: grids in, one top for each person or thing out."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from doorsill._native import ffi, lib
from doorsill.fusion.placement import Placement
from doorsill.vision.grid import MAX_TOPS, Grid
from doorsill.vision.native import NativeList, empty_list

CUES_PER_GRID = 3 * MAX_TOPS  # its tops, and as many people of the tick before and of the tick after


class Weights(Struct, frozen=True):
    """The weights of the ticks before and after, from 0 to 1."""

    past: float = 1.0
    future: float = 0.0


class Field:
    def __init__(self, appliances: int, weights: Weights) -> None:
        self._capacity = CUES_PER_GRID * max(appliances, 1)
        field = lib.fusion_new(self._capacity, weights.past, weights.future)
        if not field:
            raise MemoryError
        self._field = ffi.gc(field, lib.fusion_free)
        self._people = empty_list("DsTop", self._capacity)
        self._places: dict[str, object] = {}

    def place(self, placements: dict[str, Placement], groups: dict[str, int]) -> None:
        """Put the appliances in these places. Those of different groups may see one person in two spots."""
        self._places = {
            name: ffi.new("fusion_place *", (*place.position, place.turn.real, place.turn.imag, groups[name]))
            for name, place in placements.items()
        }

    def update(self, step_s: float, grids: Iterable[tuple[str, Grid, float]]) -> NativeList:
        """The people of this tick or, with a future weight, of the one before. Unplaced appliances are left out.

        With each grid comes how long after the tick it was captured.
        """
        placed = [(self._places[name], grid, late_s) for name, grid, late_s in grids if name in self._places]
        lib.fusion_begin(self._field, step_s)
        for place, grid, late_s in placed:
            tops = ffi.from_buffer("fusion_top[]", grid.tops)
            lib.fusion_add_tops(self._field, place, late_s, tops, len(tops))
        for place, grid, _ in placed:
            corners = ffi.from_buffer("fusion_corner[]", grid.footprint)
            lib.fusion_add_cells(self._field, place, grid.window, grid.cells, corners, len(corners))
        self._people.count = lib.fusion_infer(self._field, self._people.items, self._capacity)
        return self._people

    def probabilities(self) -> list[tuple[float, float, float]]:
        """(x, y, probability) for every cell of the last answer that is not as good as empty."""
        cells = np.empty((self._capacity, 3), np.float32)
        count = lib.fusion_map(self._field, ffi.from_buffer("float[]", cells), self._capacity)
        return [(x, y, q) for x, y, q in cells[:count].tolist()]
