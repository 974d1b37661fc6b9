"""One moving top: where it is going, how tall it is, and whether it is a person."""

import math
from collections import deque

from doorsill.results import Head

ACCELERATION_NOISE = 1.2  # m²/s³ of the constant-velocity Kalman filter
FIRST_SPEED_VARIANCE = 1.5**2
HEAD_VARIANCE, BODY_VARIANCE, CUT_VARIANCE = 0.05**2, 0.09**2, 0.12**2
HEAD_ABOVE_SHOULDERS_M = 0.25
MEMORY_S = 2.0  # of the evidence on what it is
STRAIGHT_ON_S = 0.8  # how long someone unseen is taken to keep walking
TRAIL_STEP_M, TRAIL_POINTS = 0.15, 24
MOVED_M = 0.4


def variance_of(top: Head) -> float:
    return CUT_VARIANCE if top.cut else HEAD_VARIANCE if top.score >= 0.5 else BODY_VARIANCE


class Track:
    def __init__(self, top: Head, t: float, interval_s: float) -> None:
        self.id = 0  # given once it is a person
        self.is_person = False
        self.x, self.y, self.vx, self.vy = top.x, top.y, 0.0, 0.0
        self.top = top
        self.seen_t = self.rested_t = t
        self.has_moved = False
        self.hits = 0
        self.height_m = self.top_m = top.z
        self.trail = deque([(top.x, top.y)], TRAIL_POINTS)
        self._rest = (top.x, top.y)
        # Both axes share one covariance of position and velocity.
        self._pp, self._pv, self._vv = variance_of(top), 0.0, FIRST_SPEED_VARIANCE
        self._evidence_s = self._observed_s = self._height_weight = 0.0
        self._weigh(top, interval_s)

    def predict(self, t: float) -> tuple[float, float, float]:
        """x, y and their variance."""
        dt = t - self.seen_t
        if dt > STRAIGHT_ON_S:
            dt = STRAIGHT_ON_S + 0.3 * (dt - STRAIGHT_ON_S)
        variance = self._pp + dt * (2 * self._pv + dt * (self._vv + dt * ACCELERATION_NOISE / 3))
        return self.x + self.vx * dt, self.y + self.vy * dt, variance

    def see(self, top: Head, t: float, interval_s: float, prediction: tuple[float, float, float]) -> None:
        x, y, pp = prediction
        dt = t - self.seen_t
        pv = self._pv + dt * (self._vv + dt * ACCELERATION_NOISE / 2) if dt <= STRAIGHT_ON_S else 0.0
        total = pp + variance_of(top)
        gain, speed_gain, dx, dy = pp / total, pv / total, top.x - x, top.y - y
        self.x, self.y = x, y = x + gain * dx, y + gain * dy
        self.vx += speed_gain * dx
        self.vy += speed_gain * dy
        self._pp, self._pv = pp * (1 - gain), pv * (1 - gain)
        self._vv += dt * ACCELERATION_NOISE - speed_gain * pv
        self.top, self.seen_t = top, t
        self._weigh(top, interval_s)
        if math.dist((x, y), self.trail[-1]) >= TRAIL_STEP_M:
            self.trail.append((x, y))
            if math.dist((x, y), self._rest) >= MOVED_M:
                self._rest, self.rested_t, self.has_moved = (x, y), t, True

    def _weigh(self, top: Head, interval_s: float) -> None:
        self.hits += 1
        kept = 1 - interval_s / MEMORY_S
        self._evidence_s = self._evidence_s * kept + interval_s * top.body
        self._observed_s = self._observed_s * kept + interval_s
        needed_s = 0.03 if self.is_person else 0.1
        self.is_person = self._evidence_s > needed_s + 0.1 * self._observed_s and self.hits >= (
            2 if interval_s > 0.15 else 3
        )

        self.top_m += 0.5 * (top.z - self.top_m)
        if top.cut:
            height_m, weight = max(top.z, self.height_m), 0.01
        elif top.score >= 0.5:
            height_m, weight = top.z, top.score
        else:
            height_m, weight = top.z + HEAD_ABOVE_SHOULDERS_M * (top.score < 0.1), 0.05
        self._height_weight = self._height_weight * kept + weight
        self.height_m += (height_m - self.height_m) * weight / self._height_weight
