"""From ticks of grids to people and crossings: what `aggregate` and `fuse` share."""

from doorsill.config import Config
from doorsill.counting.counter import Counter
from doorsill.fusion.alignment import Alignment, Link
from doorsill.fusion.field import Field, Model, check_extent
from doorsill.fusion.placement import Placement
from doorsill.fusion.timeline import Tick
from doorsill.results import Result


class Site:
    def __init__(self, config: Config, links: dict[str, Link] | None = None) -> None:
        self._counter = Counter(())
        self._model: Model | None = None
        self._placements: dict[str, Placement] | None = None
        self._previous_t: float | None = None
        self.alignment = Alignment(_given(config), links or {})
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Take a changed file. Nobody's track is lost."""
        given = _given(config)
        check_extent(filter(None, given.values()))
        self.names = [*given]
        self.alignment.configure(given)
        self._counter.configure(*config.shapes())
        self._lay_out(Model(past_weight=config.fusion.past_weight, future_weight=config.fusion.future_weight))

    def update(self, tick: Tick) -> tuple[float, Result] | None:
        """A moment and its result: this tick's or, with a future weight, the one before's."""
        assert self._model
        t, grids = tick
        self.alignment.observe(tick)
        if self.alignment.placements is not self._placements:
            self._lay_out(self._model)
        sightings = self.field.update(grids.items())
        moment, self._previous_t = self._previous_t if self._model.future_weight else t, t
        return None if moment is None else (moment, self._counter.update(sightings, moment))

    def finish(self) -> Result:
        """The grids have stopped: settle what that settles."""
        self._previous_t = None
        return self._counter.finish()

    def _lay_out(self, model: Model) -> None:
        placements = self.alignment.placements
        if (model, placements) != (self._model, self._placements):
            self.field, self._previous_t = Field(placements, model), None
        self._model, self._placements = model, placements


def _given(config: Config) -> dict[str, Placement | None]:
    return {
        appliance.id: appliance.position and Placement(appliance.position, appliance.heading_deg or 0.0)
        for appliance in config.appliance
        if not appliance.doors
    }
