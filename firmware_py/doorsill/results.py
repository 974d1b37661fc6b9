"""What the detector and the counter return. Positions are metres in the floor frame; times are the caller's seconds."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

MAX_OCCUPANCY = 1_000_000

Direction = Literal["in", "out"]
Condition = Literal["ok", "no floor", "uncertain", "moved", "degraded"]


class Head(Struct, gc=False):
    """The top of something that stands on the floor: u, v is its centre in pixels and z its height."""

    u: float
    v: float
    x: float
    y: float
    z: float
    score: float  # 0 to 1: how well it passes the tests for a head
    body: float = 0.0  # -1 to 1: whether the whole shape is a thing's or a person's, even with no head in sight
    cut: bool = False  # the picture's edge hides its top, so z is too low and x, y are rough


class Person(Struct, gc=False):
    """A confirmed track."""

    id: int
    x: float
    y: float
    z: float


class Crossing(Struct):
    line: str
    direction: Direction
    id: int
    t: float  # when the person was on the line, a little before the crossing was settled
    height_m: float
    path: list[tuple[float, float]]
    group: int = 0  # equal for people who crossed together, and unlike any other of this counter's; never 0


class Step(Struct, gc=False):
    """Someone has stepped over a line, or still stands beyond it, and may yet turn back."""

    line: str
    direction: Direction


class ZoneCount(Struct, gc=False):
    count: int
    dwell_s: float  # the longest stay among those inside now


class Visit(Struct, gc=False):
    """A stay in a zone that has just ended."""

    zone: str
    id: int
    dwell_s: float


class Mirror(Struct, frozen=True):
    """Where a line meets a wall mirror."""

    x: float
    y: float
    reach_m: float  # people this far from the glass have been seen with their reflections


class BlindSpots(Struct, frozen=True):
    """The lines and zones whose counts are no data just now: by name, the cause and its remedy."""

    lines: dict[str, str] = {}
    zones: dict[str, str] = {}


class Unwatched(Struct, frozen=True):
    """The names of the lines and zones that cannot be seen, as `health` lists them."""

    lines: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()

    @classmethod
    def of(cls, lines: Iterable[str], zones: Iterable[str]) -> "Unwatched":
        return cls(tuple(sorted(lines)), tuple(sorted(zones)))


ALL_WATCHED = Unwatched()


class Result(Struct):
    heads: list[Head] = []
    people: list[Person] = []
    crossings: list[Crossing] = []
    zones: dict[str, ZoneCount] = {}
    visits: list[Visit] = []
    steps: list[Step] = []
