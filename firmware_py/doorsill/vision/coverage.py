"""Whether the camera can follow people across a line."""

import math

import numpy as np

from doorsill.counting.shapes import Line
from doorsill.vision.camera import Camera, Pose

HEAD_HEIGHT_M = 1.75
APPROACH_M = 0.3  # a head must be in view this far to each side, to be found before the line and seen to pass it
MIN_COVERED = 0.7  # lines are drawn from wall to wall, and heads keep clear of walls


def line_problem(camera: Camera, pose: Pose, line: Line) -> str | None:
    """What keeps this line from counting well, with the remedy; None if nothing does."""
    along = np.linspace(line.start, line.end, 101)
    dx, dy = np.subtract(line.end, line.start) / math.dist(line.start, line.end)
    sides = along + np.array([[[-dy, dx]], [[dy, -dx]]]) * APPROACH_M
    heads = np.concatenate([sides, np.full((*sides.shape[:2], 1), HEAD_HEIGHT_M)], axis=-1)
    covered = float(camera.sees(pose, heads).all(axis=0).mean())
    if covered >= MIN_COVERED:
        return None
    share = f"only {covered:.0%}" if covered else "none"
    return (
        f"heads are in view {APPROACH_M} m to both sides along {share} of line {line.name!r}; "
        "move it towards the middle of the view, shorten it, or mount the camera higher"
    )
