"""Which planes in a picture could be the floor."""

import math
import random
from typing import NamedTuple

import numpy as np

from doorsill.vision.arrays import Floats
from doorsill.vision.camera import Pose
from doorsill.vision.floor.stairs import Flight, find_flight, find_slope
from doorsill.vision.floor.work import Work, at_once
from doorsill.vision.native import NativeDetector, Plane, Stairs

LOWEST_MOUNT_M, HIGHEST_MOUNT_M = 0.92, 7.3
HIGH_CEILING_M = 4.5  # few cameras hang higher, but many face a wall that is farther
OVER_HEADS_M = 1.6  # a camera that is lower must be about level, or it would see no head
ANY_ROLL_DEG = 76.0  # any steeper, and the roll says nothing of which way up the camera is
# Shares of the picture that lie on a plane.
TRACE_SHARE = 0.012  # enough for people to prove it
LEAST_SHARE = 0.04  # enough to take it for the floor by its looks
CLEAR_SHARE = 0.08  # enough to rely on its slant
BLURRED_TILT_DEG = 45.0  # a camera that looks more steeply at a slope sees its steps
STRAY_SHARE, BELOW_PER_ON = 0.03, 0.3  # noise and a shiny floor put so much beneath it
# Components of the way down, in camera axes.
LEVEL = 0.9  # with more along the picture's height, the camera is about level
ON_ITS_SIDE = 0.7  # with less, it lies on its side or looks steeply down
LOOKS_UP, LOOKS_DOWN = -0.1, 0.2  # along its view
# A floor is likelier the more upright and the steeper it makes the camera, up to a point.
UPRIGHT_WEIGHT, STEEP_WEIGHT = 3, 2
ENOUGH = 0.5  # of either component
UNUSUAL_HEIGHT = 0.3  # multiplies the score of a floor that puts the camera very low or high
REACHES_M = (0.07, 0.1)  # of the fits that refine a plane: tight first, so that a wall's foot does not tip it
DEPTHS_M = (0.25, 6.0)  # other readings are too rough to fit...
HALL_M, HALL_SHARE = 8.0, 0.25  # ...unless this share of the picture is between there and here, as beneath a high mount
LATTICE_POINTS = 2500  # of the picture are searched for planes
TRIALS = 300  # of RANSAC
MOST_PLANES = 7
PLANES_IN_FIRST_PIECE = 2  # the later ones have fewer trials left to go through
NEIGHBOURS = 5  # lattice steps: three points so near each other are likely to share a surface, even a small one
ON_M, ON_SHARE = 0.03, 0.01  # a point is on a plane within this, and this share of its depth
DESK_M = 0.3  # a plane this far over a parallel one is furniture...
WALL_LEAN = 0.3  # the sine of the angle by which a plane may be off upright, and be taken for a wall
MIRRORED = 1.85  # ...unless the lower is this many times as far, and so the ceiling's reflection
# For each trial, a point and three steps from it. Importing numpy.random for these would cost 3 MB.
_DRAWS = np.array(random.Random(2).choices(range(1 << 30), k=7 * TRIALS)).reshape(7, TRIALS)


class Tolerance(NamedTuple):
    degrees: float
    metres: float


SAME_SURFACE = Tolerance(8, 0.15)
WARPED = Tolerance(20, 0.45)  # a sensor bends a wide floor by so much
PARALLEL = Tolerance(6, math.inf)
ALIKE = Tolerance(20, math.inf)  # bodies tell no finer than this, and no stairs are so gentle
STEEPEST_STAIRS = Tolerance(45, math.inf)


class Floor(NamedTuple):
    """A candidate for the ground beneath the camera: a plane, perhaps with stairs, which `plane.on` includes."""

    plane: Plane
    pose: Pose
    stairs: Stairs | None = None
    is_unsettled: bool = False  # it has the ripple of steps, but no treads that show for sure which way is down


def coincide(a: Plane, b: Plane, within: Tolerance) -> bool:
    angle_deg = math.degrees(math.dist(a.down, b.down))  # near enough for the small angles that matter
    return angle_deg < within.degrees and abs(a.height_m - b.height_m) < within.metres


def is_in_reach(plane: Plane) -> bool:
    """Whether a camera could count people over it at all."""
    return LOWEST_MOUNT_M < plane.height_m < HIGHEST_MOUNT_M and plane.down[2] > 2 * LOOKS_UP


def is_upright(plane: Plane) -> bool:
    """Whether a camera over this floor would hang as cameras usually do."""
    sideways, upright, steepness = plane.down
    return upright > abs(sideways) or steepness > math.sin(math.radians(ANY_ROLL_DEG))


def could_be_floor(plane: Plane) -> bool:
    """Whether a plane is large, is well beneath the camera, and has next to nothing beneath itself."""
    _, upright, steepness = plane.down
    return (
        (LOWEST_MOUNT_M if upright > LEVEL else OVER_HEADS_M) <= plane.height_m <= HIGHEST_MOUNT_M
        and steepness > (LOOKS_UP if abs(upright) > ON_ITS_SIDE else LOOKS_DOWN)  # level and on its side is a wall
        and plane.on >= LEAST_SHARE
        and plane.below <= STRAY_SHARE + BELOW_PER_ON * plane.on
    )


def plausibility(floor: Floor) -> float:
    """Score a floor. A wall is large too, but taken for a floor it puts the camera low, upside down or sideways."""
    _, upright, steepness = floor.plane.down
    usual_height = 1 if OVER_HEADS_M <= floor.plane.height_m <= HIGH_CEILING_M else UNUSUAL_HEIGHT
    attitude = UPRIGHT_WEIGHT * min(upright, ENOUGH) + STEEP_WEIGHT * min(steepness, ENOUGH)
    return floor.plane.on * usual_height * math.exp(attitude)


def likely_floors(floors: list[Floor]) -> list[Floor]:
    """The candidates that could be the floor by their looks alone, likeliest first."""
    floors = [floor for floor in floors if could_be_floor(floor.plane)]
    unlikely = []
    for upper in floors:
        for lower in floors:
            if coincide(upper.plane, lower.plane, PARALLEL) and lower.plane.height_m > upper.plane.height_m + DESK_M:
                is_mirrored = lower.plane.height_m > MIRRORED * max(upper.plane.height_m, OVER_HEADS_M)
                unlikely.append(lower if is_mirrored else upper)
    return sorted((floor for floor in floors if floor not in unlikely), key=plausibility, reverse=True)


def find_flat_floors(native: NativeDetector) -> list[Floor]:
    """Find the planes in the last frame, and return each as a candidate floor."""
    lattice, readable = _coarse_lattice(native)
    planes, _ = at_once(_find_planes(native, lattice, readable, _points_of(lattice, readable)))
    return [Floor(plane, plane.pose()) for plane in planes]


def find_floors(native: NativeDetector, known: Pose | None = None) -> Work[list[Floor]]:
    """As `find_flat_floors`, but also find any stairs. Stairs that agree with a `known` pose are given that pose."""
    lattice, readable = _coarse_lattice(native)
    points = _points_of(lattice, readable)
    planes, rough = yield from _find_planes(native, lattice, readable, points)
    floors = [Floor(plane, plane.pose()) for plane in planes]
    large = [plane for plane in planes if plane.on > CLEAR_SHARE]
    is_off = [abs(points @ it.down - it.height_m) > ON_M + ON_SHARE * points[:, 2] for it in large]
    tried: list[Plane] = []
    # Where the likeliest floor is upright, a flight's slope or landing is among those that pass for a floor.
    grounds = [floor.plane for floor in likely_floors(floors)]
    grounds = [*filter(is_upright, grounds)] if grounds and is_upright(grounds[0]) else []
    for plane in rough:
        if grounds and not any(coincide(plane, it, STEEPEST_STAIRS) for it in grounds):
            continue
        yield
        # Walls and landings would drown the ripple of a small flight.
        others = [off for it, off in zip(large, is_off, strict=True) if not coincide(it, plane, ALIKE)]
        slope = find_slope(points[np.all(others, axis=0)] if others else points, plane)
        if not slope or any(coincide(slope.plane, it, SAME_SURFACE) for it in tried):
            continue
        tried.append(slope.plane)
        yield
        if flight := (yield from find_flight(_points_of(*_lattice(native, 1)), slope, large)):
            height_m = flight.height_m(points, LEAST_SHARE * readable.size)
            treads = Plane(tuple(flight.down), height_m, len(slope.points) / readable.size)
            if is_in_reach(treads):
                return _with_flight(floors, flight, treads, known)
    blurred = [slope for slope in tried if slope.down[2] < math.sin(math.radians(BLURRED_TILT_DEG))]
    return [
        it._replace(is_unsettled=any(coincide(it.plane, slope, SAME_SURFACE) for slope in blurred)) for it in floors
    ]


def _with_flight(floors: list[Floor], flight: Flight, treads: Plane, known: Pose | None) -> list[Floor]:
    """Put a flight in place of the planes that it explains: its slope, its landings, and any that cuts both."""
    walls = [floor for floor in floors if not coincide(floor.plane, treads, STEEPEST_STAIRS)]
    landings_on = sum(floor.plane.on for floor in floors if coincide(floor.plane, treads, PARALLEL))
    pose = known if known and coincide(Plane.of(known), treads, PARALLEL) else treads.pose()
    plane = Plane.of(pose)._replace(on=max(treads.on + landings_on, LEAST_SHARE))
    return [Floor(plane, pose, flight.under(pose), not flight.is_settled and pose is not known), *walls]


def _coarse_lattice(native: NativeDetector) -> tuple[Floats, np.ndarray]:
    return _lattice(native, max(1, round(math.sqrt(native.samples.size / LATTICE_POINTS))))


def _lattice(native: NativeDetector, every: int) -> tuple[Floats, np.ndarray]:
    """The points of every so many rows and columns, and which of them are of use."""
    camera = native.camera
    rows, columns = np.ogrid[: camera.height : every, : camera.width : every]
    lattice = camera.rays(columns, rows) * (native.samples[::every, ::every, None] * camera.depth_unit_m)
    depth_m = lattice[..., 2]
    is_hall = np.mean((depth_m > DEPTHS_M[1]) & (depth_m < HALL_M)) > HALL_SHARE
    return lattice, (depth_m > DEPTHS_M[0]) & (depth_m < (HALL_M if is_hall else DEPTHS_M[1]))


def _points_of(lattice: Floats, readable: np.ndarray) -> Floats:
    return lattice.reshape(-1, 3).compress(readable.ravel(), axis=0)


def _find_planes(
    native: NativeDetector, lattice: Floats, readable: np.ndarray, points: np.ndarray
) -> Work[tuple[list[Plane], list[Plane]]]:
    """Find planes by RANSAC, largest first. Returns those that could be a floor, and all of them unrefined."""
    points = points.astype(np.float32)
    if len(points) < TRACE_SHARE * readable.size:
        return [], []
    picks = np.argwhere(readable)[_DRAWS[0] % len(points)]
    picks = picks + _DRAWS[1:].reshape(3, TRIALS, 2) % (2 * NEIGHBOURS + 1) - NEIGHBOURS
    a, b, c = lattice[tuple(np.moveaxis(picks.clip(0, np.array(readable.shape) - 1), -1, 0))]
    downs = np.cross(b - a, c - a)
    downs /= np.linalg.norm(downs, axis=1, keepdims=True) + 1e-12
    heights_m = (downs * a).sum(axis=1)
    downs *= np.sign(heights_m)[:, None]
    usable = (abs(heights_m) > LOWEST_MOUNT_M - DESK_M) & (abs(heights_m) < HIGHEST_MOUNT_M)
    downs = downs[usable].astype(np.float32)
    heights_m = abs(heights_m[usable]).astype(np.float32)
    yield
    within_m = ON_M + ON_SHARE * points[:, 2]
    # For each trial, a bit for each point that is on it. A few trials at a time stay in the processor's cache.
    trials = np.array_split(np.column_stack([downs, -heights_m]), TRIALS // 20)
    scaled = np.vstack([points.T, np.ones_like(within_m)]) / within_m
    on = dict(enumerate(bits for some in trials for bits in _as_bits(abs(some @ scaled) < 1)))

    yield
    fewest = TRACE_SHARE / 2 * readable.size
    planes: list[Plane] = []
    rough: list[Plane] = []
    for number in range(MOST_PLANES):
        if number == PLANES_IN_FIRST_PIECE:
            yield
        counts = {trial: bits.bit_count() for trial, bits in on.items()}
        best = max(counts, key=counts.__getitem__, default=None)
        if best is None or counts[best] < fewest:
            break
        plane = Plane(tuple(downs[best]), heights_m[best])
        rough.append(plane)
        for reach_m in REACHES_M:
            plane = native.fit_plane(plane, reach_m)
        taken = on[best] | _as_bits(abs(points @ np.array(plane.down) - plane.height_m)[None] <= within_m)[0]
        on = {trial: bits & ~taken for trial, bits in on.items() if counts[trial] >= fewest}
        is_surface = plane.on > TRACE_SHARE and plane.below < max(plane.on, LEAST_SHARE)
        if is_surface and is_in_reach(plane) and not any(coincide(plane, it, WARPED) for it in planes):
            squared = plane if plane.on > CLEAR_SHARE else _squared_up(plane, points, planes)
            planes.append(squared if is_in_reach(squared) else plane)
    return planes, rough


def _as_bits(rows: np.ndarray) -> list[int]:
    return [int.from_bytes(row, "big") for row in np.packbits(rows, axis=1)]


def _squared_up(plane: Plane, points: np.ndarray, larger: list[Plane]) -> Plane:
    """Turn a small plane square to the walls, since a few patches give its place better than its slant."""
    patches = points[abs(points @ plane.down - plane.height_m) < ON_M + ON_SHARE * points[:, 2]]
    down = along_walls(np.array(plane.down), larger)
    return plane._replace(down=tuple(down), height_m=float(np.median(patches @ down))) if len(patches) else plane


def along_walls(down: Floats, planes: list[Plane]) -> Floats:
    """Correct a rough `down`, so that it runs along each large plane that is nearly upright."""
    for wall in planes[::-1]:
        lean = down @ wall.down
        if wall.on > CLEAR_SHARE and abs(lean) < WALL_LEAN:
            down = down - lean * np.array(wall.down)
    return np.asarray(down / np.linalg.norm(down))
