"""Who crossed together: people who walk near each other, at the same pace, over the same line the same way."""

import math
from itertools import count
from typing import Any, NamedTuple

from doorsill.counting.tracker import Pass
from doorsill.results import Person

# The half-axes of an ellipsoid that holds a companion. Pace tells strangers apart best, as friends match it exactly.
AHEAD_M, ASIDE_M = 1.3, 1.4
FASTER_M_S, SIDEWAYS_M_S = 0.35, 0.7
NEAR_M = 2.5  # nobody further off is in it, even if last seen a moment ago
OPEN_S = 4.0  # a group takes nobody this long after its first, or a steady stream would be one group


class _Walk(NamedTuple):
    t: float
    place: complex
    velocity: complex

    @classmethod
    def of(cls, person: Any) -> "_Walk":
        """From a DsPerson."""
        place, pace = person.seen_at, person.pace
        return cls(person.seen_t, complex(place.x, place.y), complex(pace.x, pace.y))

    def distance(self, other: "_Walk") -> float:
        """Less than 1 for companions."""
        velocity = (self.velocity + other.velocity) / 2
        heading = velocity / abs(velocity) if velocity else 1
        gap = (other.place - self.place - velocity * (other.t - self.t)) / heading
        lead = (other.velocity - self.velocity) / heading
        return math.hypot(gap.real / AHEAD_M, gap.imag / ASIDE_M, lead.real / FASTER_M_S, lead.imag / SIDEWAYS_M_S)


class _Member(NamedTuple):
    group: int
    opened_t: float  # when the group's first crossed
    id: int
    walk: _Walk


class Groups:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._members: dict[tuple[str, str], list[_Member]] = {}  # by line and direction

    def assign(self, passed: Pass, person: Any, people: list[Person], native_people: Any) -> int:
        """The group of a DsPerson who crosses. One of `people` who has yet to cross may link the ends of a row."""
        t, person_id, way = passed.t, person.id, (passed.line.name, passed.direction)
        recent = [member for member in self._members.get(way, ()) if t - member.opened_t < OPEN_S]
        members = [member for member in recent if member.id != person_id]
        walk = _Walk.of(person)
        group, opened_t, least = 0, t, 1.0
        if members:
            counted = {person_id, *(member.id for member in recent)}
            x, y = walk.place.real, walk.place.imag
            others = [
                _Walk.of(native_people[index])
                for index, other in enumerate(people)
                if abs(other.x - x) < NEAR_M and abs(other.y - y) < NEAR_M and other.id not in counted
            ]
            for link in (walk, *(other for other in others if walk.distance(other) < 1)):
                for member in members:
                    if (distance := link.distance(member.walk)) < least:
                        group, opened_t, least = member.group, member.opened_t, distance
        group = group or next(self._numbers)
        self._members[way] = [*recent, _Member(group, opened_t, person_id, walk)]
        return group
