"""Guesses the floor from the people on it, for where none of it can be seen."""

from collections.abc import Sequence

import numpy as np

from doorsill.vision.arrays import Depth, Floats, percentiles
from doorsill.vision.camera import Camera
from doorsill.vision.floor.planes import along_walls, is_in_reach
from doorsill.vision.floor.work import Work
from doorsill.vision.native import Plane

FOREGROUND_M = 0.2  # nearer than the background
EVERY = 2  # rows and columns
FEWEST_POINTS, FEWEST_FRAMES = 60, 4
BODY_RADIUS_M = 1.1  # round its middle; other foreground is noise, or someone else
LENGTH_SD_M, WIDEST_SD_M = (0.3, 0.6), 0.22  # of the points of one whole person
WAY_SD_M, MOST_LEAN = 0.35, 0.15  # a way that is shorter, or slopes by more than this sine, tells nothing
WELL_INSIDE = 0.45  # of the picture from its middle; a head farther out may be cut off
STRAY_EVERY = 200  # one point in so many, at either end of a body, is taken for noise
LOWEST_GUESS_M = 1.0
STATURES_M, USUAL_STATURE_M = (1.5, 2.05), 1.72


def find_bodies(camera: Camera, frames: Sequence[Depth], background: Depth) -> list[Floats]:
    """The points of the main figure in each frame that has one."""
    rows, columns = np.ogrid[: camera.height : EVERY, : camera.width : EVERY]
    rays = camera.rays(columns, rows).reshape(-1, 3) * camera.depth_unit_m
    limit = background[::EVERY, ::EVERY].ravel().astype(float) - FOREGROUND_M / camera.depth_unit_m
    bodies = (_body(rays, frame[::EVERY, ::EVERY].ravel(), limit) for frame in frames)
    return [body for body in bodies if len(body) >= FEWEST_POINTS]


def vertical_of(bodies: list[Floats]) -> Floats | None:
    """The vertical, either way up, from the long axes of bodies. None if they are seen from above."""
    if len(bodies) < FEWEST_FRAMES:
        return None
    variances, all_axes = np.linalg.eigh([_covariance(body) for body in bodies])
    _, widths_m, lengths_m = np.sqrt(abs(variances)).T
    axes = all_axes[(lengths_m > LENGTH_SD_M[0]) & (lengths_m < LENGTH_SD_M[1]) & (widths_m < WIDEST_SD_M), :, -1]
    return np.linalg.eigh(axes.T @ axes)[1][:, -1] if len(axes) >= FEWEST_FRAMES else None


def floors_under_bodies(
    camera: Camera, bodies: list[Floats], axis: Floats | None, walls: list[Plane]
) -> Work[list[Plane]]:
    """Guess a floor at each end of their vertical `axis`, and one straight ahead for a camera that looks down."""
    if len(bodies) < FEWEST_FRAMES:
        return []
    downs = [np.array([0.0, 0.0, 1.0])]
    if axis is not None:
        downs += [_across_the_way(camera, bodies, axis), _across_the_way(camera, bodies, -axis)]
    floors = []
    for down in downs:
        yield
        floors.append(_floor_under(bodies, along_walls(down, walls)))
    return [floor for floor in floors if is_in_reach(floor)]


def _body(rays: Floats, samples: Depth, limit: Floats) -> Floats:
    (near,) = np.nonzero((samples > 0) & (samples < limit))
    if len(near) < FEWEST_POINTS:
        return rays[:0]
    points = rays.take(near, axis=0) * samples[near, None]
    offsets = points - np.partition(points, len(points) // 2, axis=0)[len(points) // 2]
    return points.compress(np.einsum("ij,ij->i", offsets, offsets) < BODY_RADIUS_M**2, axis=0)


def _covariance(body: Floats) -> Floats:
    """The covariance of a body's points, each weighted by the area that it stands for."""
    areas = body[:, 2] ** 2 / (body[:, 2] @ body[:, 2])
    offsets = body - areas @ body
    return np.asarray(offsets.T * areas @ offsets)


def _across_the_way(camera: Camera, bodies: list[Floats], down: Floats) -> Floats:
    """Correct `down` to be square to the path of the heads. People lean forward, but their heads keep level."""
    heads = np.array([body[(body @ down).argmin()] for body in bodies])
    off_centre = abs(heads[:, :2] / heads[:, 2:]) * (camera.fx / camera.width, camera.fy / camera.height)
    heads = heads[off_centre.max(axis=1) < WELL_INSIDE]
    if len(heads) < FEWEST_FRAMES:
        return down
    variances, axes = np.linalg.eigh(np.cov(heads.T))
    lean = down @ axes[:, -1]
    if variances[-1] > WAY_SD_M**2 and abs(lean) < MOST_LEAN:
        down = down - lean * axes[:, -1]
    return np.asarray(down / np.linalg.norm(down))


def _floor_under(bodies: list[Floats], down: Floats) -> Plane:
    """A floor at their feet if those are seen, and otherwise a usual height beneath their heads."""
    drops_m = [np.sort(body @ down) for body in bodies]
    heads_m, feet_m = np.transpose([(it[len(it) // STRAY_EVERY], it[-1 - len(it) // STRAY_EVERY]) for it in drops_m])
    head_m, foot_m = *percentiles(heads_m, 15), *percentiles(feet_m, 90)  # the picture often cuts either off
    sees_feet = STATURES_M[0] < foot_m - head_m < STATURES_M[1]
    return Plane(tuple(down), max(float(foot_m if sees_feet else head_m + USUAL_STATURE_M), LOWEST_GUESS_M))
