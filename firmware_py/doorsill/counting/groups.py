"""Who crossed together: people who walk near each other, at the same pace, over the same line the same way."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from doorsill.counting.track import Track
from doorsill.shapes import Line

# The half-axes of an ellipsoid that holds a companion. Pace tells strangers apart best, as friends match it exactly.
AHEAD_M, ASIDE_M = 1.3, 1.4
FASTER_M_S, SIDEWAYS_M_S = 0.35, 0.7
NEAR_M = 2.5  # nobody further off is in it, even if last seen a moment ago
OPEN_S = 4.0  # a group takes nobody this long after its first, or a steady stream would be one group
STRIDE_S = 0.3  # the latest velocity is noisy, so it counts only for this long beside the mean of the whole walk...
STRAIGHT_S = 6.0  # ...unless that has lasted long enough to hold stops and turns


class _Walk(NamedTuple):
    t: float
    place: complex
    velocity: complex

    @classmethod
    def of(cls, track: Track) -> "_Walk":
        place, velocity, age_s = complex(track.x, track.y), complex(track.vx, track.vy), track.seen_t - track.born_t
        if age_s < STRAIGHT_S:
            walked = place - complex(track.first_top.x, track.first_top.y)
            velocity = (walked + velocity * STRIDE_S) / (age_s + STRIDE_S)
        return cls(track.seen_t, place, velocity)

    def distance(self, other: "_Walk") -> float:
        """Less than 1 for companions."""
        velocity = (self.velocity + other.velocity) / 2
        heading = velocity / abs(velocity) if velocity else 1
        gap = (other.place - self.place - velocity * (other.t - self.t)) / heading
        lead = (other.velocity - self.velocity) / heading
        parts = (gap.real / AHEAD_M, gap.imag / ASIDE_M, lead.real / FASTER_M_S, lead.imag / SIDEWAYS_M_S)
        return sum(part * part for part in parts)


class _Member(NamedTuple):
    group: int
    opened_t: float  # when the group's first crossed
    id: int
    walk: _Walk


class Groups:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._members: dict[tuple[str, bool], list[_Member]] = {}  # by line and direction

    def assign(self, line: Line, is_in: bool, t: float, track: Track, in_view: Iterable[Track]) -> int:
        """The group of a crossing at `t`. The two ends of a row may be linked by someone who has yet to cross."""
        recent = [member for member in self._members.get((line.name, is_in), ()) if t - member.opened_t < OPEN_S]
        members = [member for member in recent if member.id != track.id]
        walk = _Walk.of(track)
        group, opened_t, least = 0, t, 1.0
        if members:
            counted = {track.id, *(member.id for member in recent)}
            near = [other for other in in_view if abs(other.x - track.x) < NEAR_M and abs(other.y - track.y) < NEAR_M]
            others = (_Walk.of(other) for other in near if other.id and other.id not in counted)
            for link in (walk, *(other for other in others if walk.distance(other) < 1)):
                for member in members:
                    if (distance := link.distance(member.walk)) < least:
                        group, opened_t, least = member.group, member.opened_t, distance
        group = group or next(self._numbers)
        self._members[line.name, is_in] = [*recent, _Member(group, opened_t, track.id, walk)]
        return group
