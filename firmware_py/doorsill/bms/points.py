"""The one table of points. The station's loop fills it at each tick, and the servers' threads only read it."""

import logging
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from doorsill.config.schema import Config
from doorsill.ledger.history import OWN_SPACE
from doorsill.ledger.tally import Totals, totals_of
from doorsill.station.spaces.space import Space
from doorsill.station.spaces.visits import Door
from doorsill.station.station import Station

ADDRESSES_KEY = "point addresses"  # in the ledger's memory
FIRST_FURTHER_ADDRESS = 100
ADDRESSES_PER_SPACE = 10
STALE_AFTER_S = 5.0  # without a tick, after which the loop is taken to have hung

log = logging.getLogger(__name__)


class Kind(NamedTuple):
    offset: int  # from its space's address
    name: str
    form: Literal["flag", "number", "total"]  # a total needs 32 bits


TRUSTED = Kind(0, "trusted", "flag")
HEARTBEAT = Kind(1, "heartbeat", "number")
COUNT = Kind(2, "count", "number")
OCCUPIED = Kind(3, "occupied", "flag")
WENT_IN = Kind(4, "in", "total")
WENT_OUT = Kind(6, "out", "total")


class DataPoint(NamedTuple):
    space_name: str
    kind: Kind
    value: int
    is_reliable: bool


DataPoints = Mapping[int, DataPoint]  # by address


class PointTable:
    def __init__(self, station: Station) -> None:
        self._station = station
        self.config = station.settings.config
        self._addresses: dict[str, int] = {}  # by the space's key
        self._logged: set[tuple[str, int]] = set()
        self._started_at = time.monotonic()
        # One value, so that a reader never has parts of two ticks.
        self._latest: tuple[float, DataPoints] = (self._started_at, {})

    def configure(self, config: Config) -> None:
        """Give each new space an address. None is ever given twice, or a fan would follow the wrong room."""
        ledger = self._station.ledger
        addresses = ledger.recall(ADDRESSES_KEY, dict[str, int]) or {}  # a restore may have brought others
        for space in config.space:
            if space.key not in addresses:
                addresses[space.key] = FIRST_FURTHER_ADDRESS + ADDRESSES_PER_SPACE * len(addresses)
                ledger.remember(ADDRESSES_KEY, addresses)
            if (space.name, addresses[space.key]) not in self._logged:
                log.info("The points of the space %r start at %d", space.name, addresses[space.key])
        self._logged = {(space.name, addresses[space.key]) for space in config.space}
        self._addresses = {OWN_SPACE: 0} | addresses
        self.config = config

    def tick(self) -> None:
        now = time.monotonic()
        points = {}
        heartbeat = int(now - self._started_at) % 2**16
        for space in self._station.recorder.spaces.all():
            state = space.state()
            is_trusted = not state.uncertain
            went_in, went_out = self._totals(space)
            counted = {COUNT: state.count, OCCUPIED: state.occupied, WENT_IN: went_in, WENT_OUT: went_out}
            for kind, value in ({TRUSTED: is_trusted, HEARTBEAT: heartbeat} | counted).items():
                point = DataPoint(space.name, kind, int(value), is_reliable=is_trusted or kind not in counted)
                points[self._addresses[space.key] + kind.offset] = point
        self._latest = now, points

    def points(self) -> DataPoints:
        """The latest points, for any thread. There are none until the first tick."""
        ticked_at, points = self._latest
        if time.monotonic() - ticked_at < STALE_AFTER_S:
            return points
        return {address: _stale(point) for address, point in points.items()}

    def _totals(self, space: Space) -> Totals:
        went_in = went_out = 0
        for door, membership in space.doors.items():
            totals = self._totals_of_line(door)
            door_in, door_out = totals if membership.sign > 0 else totals[::-1]
            went_in += door_in
            went_out += door_out
        return went_in, went_out

    def _totals_of_line(self, door: Door) -> Totals:
        if door.device:
            return self._station.remote.totals(door)
        return totals_of(self._station.ledger.published.get(door.key, {}))


def _stale(point: DataPoint) -> DataPoint:
    return point._replace(value=0) if point.kind is TRUSTED else point._replace(is_reliable=False)
