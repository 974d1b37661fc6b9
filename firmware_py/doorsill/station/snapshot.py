"""A station's state at one moment, for the page and the metrics. Nothing in it changes later."""

from collections.abc import Mapping

from msgspec import Struct

from doorsill.config.schema import Config, Role
from doorsill.results import Person, ZoneCount
from doorsill.station.health import Health
from doorsill.station.spaces.space import SpaceState
from doorsill.station.walk_tests import WalkTest


class LineCounts(Struct, frozen=True):
    name: str
    lifetime: tuple[int, int]  # in and out, with any that the disk has refused
    today: tuple[int, int]
    published: tuple[int, int] | None  # lifetime counts that can never fall; None while the broker may know better


class Snapshot(Struct, frozen=True):
    role: Role
    config: Config  # as it is in use, with the id filled in
    revision: str
    lines: tuple[LineCounts, ...]
    today: tuple[int, int] | None  # in and out, each person once; None until something is observed
    occupancy: SpaceState  # the device's own
    zones: Mapping[str, ZoneCount | None]  # None where nothing is known
    people: tuple[Person, ...]
    health: Health
    walk_test: WalkTest | None  # the latest of this run
