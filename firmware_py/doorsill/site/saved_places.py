"""Keeps a site's places in the ledger, in step with the shapes in the site file and with the heat map.

A renumbering changes the file and the ledger, and the power may fail between the two. So it is first noted in the
ledger, then the file is written, and it takes effect once settings arrive that have the carried shapes in them.
"""

import logging
import math
import secrets
from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct

from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.fusion.placement import as_corners, as_points
from doorsill.fusion.places import Places, SavedPlaces
from doorsill.fusion.renumbering import Renumbering
from doorsill.fusion.site import Plan
from doorsill.migrations.places import readable_by_0_2, upgraded_places
from doorsill.shapes import Polygon
from doorsill.site.plan import edits_for
from doorsill.station.recorder import Recorder

KEY = "places"
VERSION = 1
SAVE_EVERY_S = 300.0  # while places are only being refined; any other change is saved at once

ChangeSettings = Callable[[Mapping[str, object]], None]

log = logging.getLogger(__name__)


class _Carrying(Struct, frozen=True):
    renumbering: Renumbering
    shapes: list[Polygon]  # those that it moves, in their new coordinates


class _Stored(SavedPlaces, frozen=True):
    version: int = VERSION
    shapes: tuple[Polygon, ...] = ()  # as the site file last had them
    typed_shapes: tuple[Polygon, ...] = ()  # those that came with the last new place, and so are in its coordinates
    carrying: _Carrying | None = None


class PlaceKeeper:
    def __init__(self, recorder: Recorder, plan: Plan) -> None:
        self._recorder = recorder
        upgraded = upgraded_places(recorder.ledger, plan.places)
        stored = msgspec.convert(upgraded, _Stored) if upgraded else recorder.ledger.recall(KEY, _Stored) or _Stored()
        self.places = Places(stored)
        self.refusal = ""  # why the site file could not take the carried shapes
        self._shapes = set(stored.shapes)
        self._typed_shapes = set(stored.typed_shapes)
        self._carrying = stored.carrying
        self._saved = (b"", b"")  # the outline and the whole
        self._saved_at = -math.inf

    def note_plan(self, plan: Plan) -> None:
        """Finish a renumbering once its shapes are in the settings. Call it before the site is given the plan."""
        shapes = plan.outlines()
        if self._carrying and (shapes.intersection(self._carrying.shapes) or not self._carrying.shapes):
            self._apply(self._carrying.renumbering)
        elif self.places.retyped(plan.places, plan.pinned):
            self._typed_shapes = shapes - self._shapes
        self._shapes = shapes
        self._carrying = None
        self.refusal = ""

    def renumber(self, renumbering: Renumbering, config: Config, change_settings: ChangeSettings) -> None:
        self.places.settle()
        nodes = self.places.nodes | self.places.removed
        carried = {shape: renumbering.carry_shape(nodes, shape) for shape in self._shapes - self._typed_shapes}
        carried = {old: new for old, new in carried.items() if new != old}
        self._carrying = _Carrying(renumbering, sorted(carried.values()))
        self.save()
        try:
            if edits := edits_for(config, carried, renumbering.guesses(self.places.nodes)):
                change_settings(edits)
                log.info("The site's coordinates have changed, and its lines and areas have been carried along.")
            else:
                self._apply(renumbering)
        except DoorsillError as error:
            self.refusal = f"The site keeps its old coordinates, since its shapes cannot be carried along: {error}."
        self._carrying = None
        self.save()

    def save(self, now: float = math.inf) -> None:
        """Store the places if they have changed. With `now`, a mere refinement waits a while, to spare the card."""
        places = self.places
        if places.has_new_frame:
            places.has_new_frame = False
            self._recorder.heat.clear()
            self._note_new_coordinates()
        outline = msgspec.json.encode(places.outline())
        if outline == self._saved[0] and now < self._saved_at + SAVE_EVERY_S:
            return
        saved = places.saved()
        shapes = tuple(sorted(self._shapes)), tuple(sorted(self._typed_shapes))
        stored = _Stored(saved.places, saved.removed, saved.fits, VERSION, *shapes, self._carrying)
        whole = msgspec.json.encode(stored)
        if whole != self._saved[1]:
            ledger = self._recorder.ledger
            ledger.remember(KEY, readable_by_0_2(ledger, msgspec.to_builtins(stored)))
            self._recorder.save()
        self._saved = outline, whole
        self._saved_at = now if now < math.inf else self._saved_at

    def _apply(self, renumbering: Renumbering) -> None:
        nodes = self.places.nodes | self.places.removed
        self._recorder.heat.move(lambda points: as_corners(renumbering.carry(nodes, as_points(points))))
        self.places.renumber(renumbering)
        self._carrying = None
        self._note_new_coordinates()

    def _note_new_coordinates(self) -> None:
        """Give the coordinates a new random label, by which a restore tells that they differ from its backup's."""
        self._recorder.ledger.remember("coordinates", secrets.token_hex(8))
        self._recorder.remember_heat()
