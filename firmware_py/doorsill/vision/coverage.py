"""Whether the camera can follow people across a line."""

import math
from collections.abc import Sequence

import numpy as np

from doorsill.shapes import Line, Polygon, Zone
from doorsill.vision.camera import Camera, Pose

HEAD_HEIGHT_M = 1.75
APPROACH_M = 0.3  # a head must be in view this far to each side, to be found before the line and seen to pass it
MIN_COVERED = 0.7  # lines are drawn from wall to wall, and heads keep clear of walls


def head_view(camera: Camera, pose: Pose) -> Polygon:
    """The floor over which heads are in view."""
    return tuple(camera.footprint(pose, HEAD_HEIGHT_M))


def covered_share(footprints: Sequence[Polygon], line: Line) -> float:
    """Along how much of the line both approaches lie in one of these polygons."""
    views = [Zone("view", polygon) for polygon in footprints if len(polygon) >= 3]
    dx, dy = np.subtract(line.end, line.start) * APPROACH_M / math.dist(line.start, line.end)

    def seen(x: float, y: float) -> bool:
        return any(view.contains(x, y) for view in views)

    along = np.linspace(line.start, line.end, 50).tolist()
    return sum(seen(x - dy, y + dx) and seen(x + dy, y - dx) for x, y in along) / len(along)


def line_problem(camera: Camera, pose: Pose, line: Line) -> str | None:
    """What keeps this line from counting well, with the remedy; None if nothing does."""
    return site_line_problem([head_view(camera, pose)], line)


def site_line_problem(footprints: Sequence[Polygon], line: Line) -> str | None:
    """The same, for cameras that see heads over these polygons in the line's frame."""
    covered = covered_share(footprints, line)
    if covered >= MIN_COVERED:
        return None
    share = f"only {covered:.0%}" if covered else "none"
    return (
        f"heads are in view {APPROACH_M} m to both sides along {share} of line {line.name!r}; "
        "move it towards the middle of the view, shorten it, or mount the camera higher"
    )
