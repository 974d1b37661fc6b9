"""Tells a renamed line from a new one, and two lines on one doorway from two doorways."""

import math
from collections.abc import Iterable, Mapping

from doorsill.shapes import Line, Point

SAME_PLACE_M = 0.5  # a line is often nudged in the same save as it is renamed
SAME_DOORWAY_M = 1.0

Ends = tuple[Point, Point]


def renamed_lines(before: Mapping[str, Ends], after: Mapping[str, Ends]) -> dict[str, str]:
    """New names by old ones: a line that has gone, and the nearest new one if that lies in its place."""
    gone, new = before.keys() - after.keys(), after.keys() - before.keys()
    renamed: dict[str, str] = {}
    for apart_m, old_name, new_name in sorted((_apart_m(before[a], after[b]), a, b) for a in gone for b in new):
        if apart_m <= SAME_PLACE_M and old_name not in renamed and new_name not in renamed.values():
            renamed[old_name] = new_name
    return renamed


def repeated_lines(lines: Iterable[Line]) -> set[str]:
    """Those that count the same people at the same doorway as an earlier one."""
    kept: list[Line] = []
    repeated = set()
    for line in sorted(lines, key=lambda line: (line.min_height_m, -line.max_height_m)):
        if any(
            _apart_m((line.start, line.end), (other.start, other.end)) <= SAME_DOORWAY_M
            and line.min_height_m < other.max_height_m
            for other in kept
        ):
            repeated.add(line.name)
        else:
            kept.append(line)
    return repeated


def _apart_m(one: Ends, other: Ends) -> float:
    """Of their ends, on average, whichever way each is drawn."""
    return min(sum(map(math.dist, one, ends)) / 2 for ends in (other, other[::-1]))
