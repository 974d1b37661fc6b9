"""The mean field over a site's floor: grids in, one sighting for each person out."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from doorsill._native import ffi, lib
from doorsill.errors import DoorsillError
from doorsill.fusion.placement import Placement
from doorsill.results import Head
from doorsill.vision.camera import Floats
from doorsill.vision.grid import CELL_M, MAX_SIDE, MAX_TOPS, Grid

MAX_AREA_M2 = 250_000
REACH_M = (MAX_SIDE / 2 * math.sqrt(2) + 6) * CELL_M  # of any grid from its origin, with the field's own margin
CANDIDATES_PER_GRID, SPARE_CANDIDATES = 512, 8192  # a person takes about 25 cells


class Model(Struct, frozen=True):
    """As fusion_options in cext/fusion/api.h."""

    birth: float = 0.011
    stay: float = 0.25
    past_weight: float = 1.0
    future_weight: float = 0.0
    head_radius_m: float = 0.185
    body_radius_m: float = 0.3


def _bounds(placements: Iterable[Placement]) -> tuple[Floats, Floats]:
    """The lowest corner and the size of the floor that they might see."""
    positions = np.array([placement.position for placement in placements] or [(0, 0)])
    low = np.floor((positions.min(axis=0) - REACH_M) / CELL_M) * CELL_M
    return low, positions.max(axis=0) + REACH_M - low


def check_extent(placements: Iterable[Placement]) -> None:
    width_m, length_m = _bounds(placements)[1]
    if width_m * length_m > MAX_AREA_M2:
        raise DoorsillError(
            f"the appliances span {width_m:.0f} by {length_m:.0f} m, but a site covers at most {MAX_AREA_M2:,} m²; "
            "give each position in metres, or run one aggregator for each area"
        )


class Field:
    def __init__(self, placements: dict[str, Placement], model: Model) -> None:
        low, size_m = _bounds(placements.values())
        self._x0, self._y0 = low.tolist()
        self._places = {
            name: ffi.new(
                "fusion_place *", (p.origin.real - self._x0, p.origin.imag - self._y0, p.turn.real, p.turn.imag)
            )
            for name, p in placements.items()
        }
        self._capacity = CANDIDATES_PER_GRID * len(placements) + SPARE_CANDIDATES
        options = [getattr(model, name) for name in model.__struct_fields__]
        field = lib.fusion_new(*(math.ceil(side_m / CELL_M) for side_m in size_m), self._capacity, options)
        if not field:
            raise MemoryError
        self._field = ffi.gc(field, lib.fusion_free)
        self._people = ffi.new("fusion_person[]", MAX_TOPS * max(len(placements), 1))

    def update(self, grids: Iterable[tuple[str, Grid]]) -> list[Head]:
        """The people of this tick or, with a future weight, of the one before. Unplaced appliances are left out."""
        for name, grid in grids:
            if (place := self._places.get(name)) is not None:
                tops = ffi.from_buffer("fusion_top[]", grid.tops)
                lib.fusion_add(self._field, place[0], grid.window, grid.cells, tops, len(tops))
        count = lib.fusion_update(self._field, self._people, len(self._people))
        return [
            Head(0, 0, p.x + self._x0, p.y + self._y0, p.z, p.score, p.body, bool(p.cut)) for p in self._people[0:count]
        ]

    def probabilities(self) -> list[tuple[float, float, float]]:
        """(x, y, probability) for every cell of the last answer that is not as good as empty."""
        cells = np.empty((self._capacity, 3), np.float32)
        count = lib.fusion_map(self._field, ffi.from_buffer("float[]", cells), self._capacity)
        return [(x + self._x0, y + self._y0, q) for x, y, q in cells[:count].tolist()]
