"""Recognises a flight of stairs about a sloping plane, and measures it."""

import math
from typing import NamedTuple

import numpy as np

from doorsill.vision.arrays import Floats, percentiles
from doorsill.vision.camera import Pose
from doorsill.vision.floor.treads import LEANS_DEG, down_of_treads, evenness, outline_of
from doorsill.vision.floor.work import Work
from doorsill.vision.native import Plane, Stairs

STEPS_WITHIN_M = 0.12  # of the slope through them, with noise
FEWEST_POINTS, FEWEST_IN_OUTLINE = 50, 6
REFITS = 3  # enough to bring a plane through three noisy points onto the slope
SLOPES_DEG = (18, 44)  # stairs are built within these
PITCH_M = (0.26, 0.42)  # from one nose to the next
RASTER_M, RASTER_SIDE = 0.08, 96
LEAST_RIPPLE_M, LEAST_RIPPLE_SHARE = 0.008, 0.25  # the second is of the roughness; a flight seen end on shows little
MOST_BENEATH = 0.4  # of its points; a slice through a bush or a crowd has as many just beneath it
NARROWEST_M, SHORTEST_M = 0.5, 0.7  # of a slope: the foot of a wall, or a shelf, has a ripple too
WALL_COSINE = math.cos(math.radians(12))  # a wall so nearly beside a flight gives its direction better than the ripple
LEAST_EVENNESS = 0.28  # risers, and noise, put many points between the treads
LOWEST_FLIGHT_M = 0.4  # three risers
UNSEEN_M = 0.5  # a flight goes on down beyond the sensor's range, where heads are still in it
LEAST_ON_GROUND = 0.8  # of the outline, for the flight and its landings to explain it
END_STEP_M, ON_LANDING_M = 0.02, 0.05  # how finely a landing's height is sought, and how near its points lie
SETTLED_DEG = 2.6  # each half of the flight must give the same way down to within this
INSET_M = 0.15  # the outline is taken this far inside the flight's edges, clear of walls and banisters
RAIL_M = 0.2  # heads pass this far outside the treads that are seen

_WAVES = np.fft.fftfreq(RASTER_SIDE, RASTER_M)[:, None] + 1j * np.fft.rfftfreq(RASTER_SIDE, RASTER_M)
_IS_PITCH = (abs(_WAVES) > 1 / PITCH_M[1]) & (abs(_WAVES) < 1 / PITCH_M[0])


class Slope(NamedTuple):
    """A plane with a regular ripple, in camera axes."""

    plane: Plane
    across: Floats  # along the ripple's crests
    points: Floats  # those near it


class Flight(NamedTuple):
    """A flight in camera axes. Its heights are from the lens, until `under` puts it in a floor frame."""

    down: Floats
    ahead: Floats  # level, and up the flight
    stairs: Stairs
    is_settled: bool

    def height_m(self, points: Floats, fewest_beside: float) -> float:
        """The camera's height over the floor beside the flight if that is seen, or else over the step beneath."""
        stairs = self.stairs
        aside_m = points @ np.cross(self.down, self.ahead)
        beside_m = -points[(aside_m < stairs.left_m) | (aside_m > stairs.right_m)] @ self.down
        ends_m = stairs.low_m, stairs.high_m
        count, ground_m = max((np.sum(abs(beside_m - end_m) < ON_LANDING_M), end_m) for end_m in ends_m)
        if count < fewest_beside:
            ground_m = min(max(stairs.origin_m, stairs.low_m), stairs.high_m)
        return -ground_m

    def under(self, pose: Pose) -> Stairs:
        """The flight, in the floor frame of this pose."""
        up_x, up_y, _ = pose.rotation() @ self.ahead
        stairs = self.stairs
        height_m = pose.height_m
        return stairs._replace(
            up_x=up_x,
            up_y=up_y,
            origin_m=stairs.origin_m + height_m,
            low_m=min(stairs.low_m + height_m, 0),
            high_m=stairs.high_m + height_m,
        )


def find_slope(points: Floats, plane: Plane) -> Slope | None:
    """Look for steps about a plane. They make a regular ripple in it, which is a peak in its spectrum."""
    for _ in range(REFITS):
        near = points.compress(_is_near(points, plane), axis=0)
        if len(near) < FEWEST_POINTS:
            return None
        inverse = 1 / near[:, 2]  # it is linear in the rays, and has even noise
        rays = near.T * inverse
        slant = np.linalg.solve(rays @ rays.T + 1e-9 * np.eye(3), rays @ inverse)
        height_m = 1 / math.hypot(*slant)
        plane = Plane(tuple(slant * height_m), height_m)
    off_m = near @ plane.down - height_m
    if np.sum(_is_near(points, plane._replace(height_m=height_m + 2 * STEPS_WITHIN_M))) > MOST_BENEATH * len(near):
        return None
    # Noise moves a reading along its ray, but not the place where that ray meets the plane.
    places_m = near.T * (height_m / (height_m + off_m))
    variances, axes = np.linalg.eigh(np.cov(places_m))
    if off_m.std() < LEAST_RIPPLE_M or 12 * variances[1] < NARROWEST_M**2:  # as for points spread evenly
        return None
    rows, columns = (axes[:, 1:].T @ places_m // RASTER_M).astype(int) % RASTER_SIDE
    raster = np.bincount(rows * RASTER_SIDE + columns, off_m - off_m.mean(), RASTER_SIDE**2).reshape(RASTER_SIDE, -1)
    ripples_m = 2 * abs(np.fft.rfft2(raster)[_IS_PITCH]) / len(near)
    if ripples_m.max() < max(LEAST_RIPPLE_M, LEAST_RIPPLE_SHARE * off_m.std()):
        return None
    wave = _WAVES[_IS_PITCH][ripples_m.argmax()]
    along = axes[:, 1:] @ (wave.real, wave.imag) / abs(wave)
    if np.ptp(_extent(near @ along, near @ np.cross(along, plane.down))) < SHORTEST_M:
        return None
    return Slope(plane, np.cross(along, plane.down), near)


def find_flight(points: Floats, slope: Slope, walls: list[Plane]) -> Work[Flight | None]:
    """Measure the flight on a slope, or return None if it has no treads. `points` are all those of the picture."""
    across = slope.across
    for wall in walls[::-1]:
        if abs(across @ wall.down) > WALL_COSINE:
            across = np.array(wall.down)
            points = points.compress(points @ across < wall.height_m - STEPS_WITHIN_M, axis=0)
    along = np.cross(slope.plane.down, across)
    along /= np.linalg.norm(along)
    normal = np.cross(across, along)
    aside_m = points @ across
    plane = Plane(tuple(normal), float(np.median(slope.points @ normal)))
    sides_m = _extent(slope.points @ across, slope.points @ along)
    strip = points.compress((aside_m > sides_m[0] + INSET_M) & (aside_m < sides_m[1] - INSET_M), axis=0)
    yield
    outline = outline_of(strip, normal, along)
    first_m, last_m = percentiles(slope.points @ along, 2, 98)
    steps = outline[_is_near(outline, plane) & (outline @ along > first_m) & (outline @ along < last_m)]
    if len(steps) < FEWEST_IN_OUTLINE:
        return None

    yield
    ways = [(down_of_treads(outline, normal, uphill), uphill) for uphill in (along, -along)]
    down, uphill = max(ways, key=lambda way: evenness(steps @ way[0]))
    heights_m = -steps @ down
    if evenness(heights_m) < LEAST_EVENNESS:
        return None
    cosine = float(normal @ down)
    sine = float(-uphill @ down)
    if not LEANS_DEG[1] < math.degrees(math.asin(sine)) < LEANS_DEG[-2]:  # the best may lie beyond those tried
        return None
    ahead = cosine * uphill + sine * normal
    yield
    ground = _fit_ground(
        outline @ ahead, -outline @ down, sine / cosine, -plane.height_m / cosine, np.median(heights_m)
    )
    if not ground:
        return None

    is_left = strip @ across < np.median(strip @ across)
    is_settled = True
    for half in (strip[is_left], strip[~is_left]):
        yield
        half_down = down_of_treads(outline_of(half, normal, along), normal, uphill)
        is_settled &= math.degrees(math.dist(half_down, down)) < SETTLED_DEG
    left_m, right_m = sorted(sides_m * (across @ np.cross(down, ahead)))
    stairs = Stairs(0, 1, *ground, left_m - RAIL_M, right_m + RAIL_M)
    return Flight(down, ahead, stairs, is_settled)


def _fit_ground(
    ahead_m: Floats, seen_m: Floats, slope: float, origin_m: float, middle_m: float
) -> tuple[float, float, float, float] | None:
    """Fit a slope between two landings to an outline. Returns its `slope`, `origin_m`, `low_m` and `high_m`."""
    for _ in range(REFITS):
        sloping_m = origin_m + slope * ahead_m
        low_m, high_m = -_top_landing_m(-seen_m, -sloping_m, -middle_m), _top_landing_m(seen_m, sloping_m, middle_m)
        is_on = abs(seen_m - sloping_m.clip(low_m, high_m)) < STEPS_WITHIN_M
        is_step = is_on & (sloping_m > low_m) & (sloping_m < high_m)  # the landings bent the rough slope
        if is_step.sum() < FEWEST_IN_OUTLINE:
            return None
        slope, origin_m = _line_through_treads(ahead_m[is_step], seen_m[is_step])
    is_flight = SLOPES_DEG[0] < math.degrees(math.atan(slope)) < SLOPES_DEG[1] and high_m - low_m > LOWEST_FLIGHT_M
    if low_m < min(origin_m, sloping_m.min() + STEPS_WITHIN_M):  # it falls away, and no landing is seen
        low_m -= UNSEEN_M
    return (slope, origin_m, low_m, high_m) if is_flight and is_on.mean() >= LEAST_ON_GROUND else None


def _line_through_treads(ahead_m: Floats, seen_m: Floats) -> Floats:
    """Fit a line to the treads. A gap is taken to be as low as its lower end, since each nose hides the tread below."""
    order = np.argsort(ahead_m)
    ahead_m = ahead_m[order]
    seen_m = seen_m[order]
    middles_m = (ahead_m[1:] + ahead_m[:-1]) / 2
    treads_m = np.minimum(seen_m[1:], seen_m[:-1])
    return np.asarray(np.polyfit(middles_m, treads_m, 1, w=np.sqrt(np.diff(ahead_m))))


def _top_landing_m(seen_m: Floats, sloping_m: Floats, middle_m: float) -> float:
    """The height at which the ground best stops following the slope. With no landing, it is the last step seen."""
    ends_m = np.arange(middle_m, max(seen_m.max(), middle_m) + END_STEP_M, END_STEP_M)
    misfits_m = np.minimum(abs(seen_m - np.minimum(sloping_m, ends_m[:, None])), STEPS_WITHIN_M)
    return float(ends_m[misfits_m.sum(axis=1).argmin()])


def _is_near(points: Floats, plane: Plane) -> np.ndarray:
    return np.asarray(abs(points @ plane.down - plane.height_m) < STEPS_WITHIN_M)


def _extent(values: Floats, across: Floats) -> Floats:
    """The range of `values`, among the points in the middle of `across`, which are clear of walls and floor."""
    middle = values[np.argsort(across)[len(values) * 3 // 10 : len(values) * 7 // 10]]
    return percentiles(middle, 1, 99)
