"""Which planes in a picture could be the floor."""

import math

import numpy as np

from doorsill.results import Head
from doorsill.vision.camera import Camera, Depth
from doorsill.vision.native import NativeDetector, Plane

LOWEST_MOUNT_M, HIGHEST_MOUNT_M = 1.6, 6.0
LEAST_SHARE, CLEAR_SHARE = 0.04, 0.08  # of the picture: to find a floor by, and to rely on
_TRIALS = 400
_MOST_PLANES = 5
_VOTES_NEEDED, _PLACE_M = 4, 0.15


def angle_deg(a: Plane, b: Plane) -> float:
    return math.degrees(math.dist(a.down, b.down))  # near enough for the small angles that matter


def coincide(a: Plane, b: Plane, within_deg: float = 1.2, within_m: float = 0.05) -> bool:
    return angle_deg(a, b) < within_deg and abs(a.height_m - b.height_m) < within_m


def could_be_floor(plane: Plane) -> bool:
    """Large, well beneath the camera, and with next to nothing beneath itself."""
    return (
        LOWEST_MOUNT_M <= plane.height_m <= HIGHEST_MOUNT_M
        and plane.down[2] > (-0.1 if abs(plane.down[1]) > 0.7 else 0.2)  # not level and on its side: that is a wall
        and plane.on >= LEAST_SHARE
        and plane.below <= 0.03 + 0.3 * plane.on
    )


def _plausibility(plane: Plane) -> float:
    """A wall is also large with nothing behind it, but as a floor it puts the camera upside down or on its side."""
    _, upright, steepness = plane.down
    return plane.on * math.exp(3 * min(upright, 0.5) + min(steepness, 0.5) * 2)


class Poll:
    """Where a wall could pass for the floor, the floor is the one that people walk on. The first is in use."""

    def __init__(self, camera: Camera, floors: list[Plane], depth: Depth) -> None:
        self._floors = floors
        self._trials = [NativeDetector(camera) for _ in floors[1:]]
        self._places: list[set[tuple[int, int]]] = [set() for _ in floors]  # where each has had a head over it
        for floor, trial in zip(floors[1:], self._trials, strict=True):
            trial.set_pose(floor.pose())
            trial.sample(depth)
            trial.learn_background(0, [])

    def winner(self, depth: Depth, tops: list[Head], elapsed_s: float) -> Plane | None:
        """`tops` are what was last found over the floor in use."""
        found = [tops]
        for trial in self._trials:
            trial.sample(depth)
            found.append(trial.find_tops())
            trial.learn_background(elapsed_s, [])
        for places, seen in zip(self._places, found, strict=True):
            heads = (top for top in seen if min(top.score, top.body) > 0.8 and top.z > 1.4 and not top.cut)
            places.update((round(top.x / _PLACE_M), round(top.y / _PLACE_M)) for top in heads)
        votes = [len(places) for places in self._places]
        if votes[0] >= _VOTES_NEEDED:
            return self._floors[0]
        return self._floors[votes.index(max(votes))] if max(votes) >= _VOTES_NEEDED * (1 + votes[0]) else None


def find_floors(native: NativeDetector) -> list[Plane]:
    """The planes of the frame taken in that could be the floor, likeliest first."""
    camera, every = native.camera, max(1, round(math.sqrt(native.samples.size / 1200)))
    rows, columns = np.ogrid[: camera.height : every, : camera.width : every]
    lattice = camera.rays(columns, rows) * (native.samples[::every, ::every, None] * camera.depth_unit_m)
    readable = (lattice[..., 2] > 0.25) & (lattice[..., 2] < 6)
    points = lattice[readable].astype(np.float32)
    if len(points) < LEAST_SHARE * readable.size:
        return []

    # Three points near each other in the picture are likely to share a surface, even a small one.
    random = np.random.default_rng(0)
    picks = np.argwhere(readable)[random.integers(len(points), size=_TRIALS)] + random.integers(-5, 6, (3, _TRIALS, 2))
    a, b, c = lattice[tuple(np.moveaxis(picks.clip(0, np.array(readable.shape) - 1), -1, 0))]
    downs = np.cross(b - a, c - a)
    downs /= np.linalg.norm(downs, axis=1, keepdims=True) + 1e-12
    heights_m = (downs * a).sum(axis=1)
    downs *= np.sign(heights_m)[:, None]
    heights_m = np.abs(heights_m)
    usable = (heights_m > LOWEST_MOUNT_M - 0.3) & (heights_m < HIGHEST_MOUNT_M) & (downs[:, 2] > -0.2)
    downs, heights_m = downs[usable].astype(np.float32), heights_m[usable].astype(np.float32)
    on = np.abs(downs @ points.T - heights_m[:, None]) < 0.03 + 0.01 * points[:, 2]

    floors: list[Plane] = []
    for _ in range(_MOST_PLANES if len(on) else 0):
        best = on.sum(axis=1).argmax()
        if on[best].sum() < LEAST_SHARE / 2 * readable.size:
            break
        plane = native.fit_plane(Plane(tuple(downs[best]), heights_m[best]), 0.07)
        plane = native.fit_plane(plane, 0.1)
        on &= ~on[best] & (np.abs(points @ np.array(plane.down) - plane.height_m) > 0.03 + 0.01 * points[:, 2])
        if could_be_floor(plane) and not any(coincide(plane, other, 8, 0.15) for other in floors):
            floors.append(plane)
    desks = [a for a in floors for b in floors if angle_deg(a, b) < 6 and b.height_m > a.height_m + 0.3]
    return sorted((floor for floor in floors if floor not in desks), key=_plausibility, reverse=True)
