"""Finds two lines on one doorway that point opposite ways, so that a space's count never changes."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from doorsill.config.schema import Config, LineConfig
from doorsill.shapes import Line

SAME_DOORWAY_M = 1.05  # no room that is worth counting lies between two lines this near
PLACES = 16  # that are tried along a line
OPPOSED_BELOW = -0.5  # the cosine of the angle between two lines


def opposed_lines(config: Config) -> dict[str, str]:
    """What is wrong with each pair, and the remedy, by the name of its second line."""
    lines = {line.name: line for line in config.line if line.role != "passing"}
    own = [(line, False) for line in lines.values() if line.occupancy]
    problems = {
        second: f"lines {first!r} and {second!r} point opposite ways on one doorway, so they cancel in the occupancy; "
        "flip one, or have only one count towards the occupancy"
        for first, second in _opposed_pairs(own)
    }
    for space in config.space:
        here = (door for door in space.doors if door.appliance in ("", config.id) and door.line in lines)
        for first, second in _opposed_pairs([(lines[door.line], door.reversed) for door in here]):
            problems.setdefault(
                second,
                f"lines {first!r} and {second!r} lead opposite ways on one doorway, so they cancel in {space.name!r}; "
                "take one out of that space's doors",
            )
    return problems


def _opposed_pairs(doors: Sequence[tuple[LineConfig, bool]]) -> Iterator[tuple[str, str]]:
    """Each door is a line, and whether it is reversed."""
    shapes = [(line.shape(), -1 if is_reversed else 1) for line, is_reversed in doors]
    for (one, one_sign), (other, other_sign) in combinations(shapes, 2):
        shorter, longer = sorted((one, other), key=_length_m)
        share_heights = max(one.min_height_m, other.min_height_m) < min(one.max_height_m, other.max_height_m)
        if share_heights and _runs_against(shorter, longer, one_sign * other_sign):
            yield one.name, other.name


def _length_m(line: Line) -> float:
    return sum(leg.length_m for leg in line.legs)


def _runs_against(line: Line, other: Line, sign: int) -> bool:
    """Whether most of `line` has `other` beside it, pointing the other way."""
    opposed_m = 0.0
    for leg in line.legs:
        count = max(PLACES // len(line.legs), 1)
        step_m = leg.length_m / count
        against = [it for it in other.legs if sign * (it.ahead / leg.ahead).real < OPPOSED_BELOW]
        for number in range(count):
            place = leg.start + leg.ahead * step_m * (number + 0.5)
            abreast = (it for it in against if 0 <= it.relative(place).real <= it.length_m)
            if any(it.distance_m(place) < SAME_DOORWAY_M for it in abreast):
                opposed_m += step_m
    return opposed_m >= _length_m(line) / 2
