"""One moving top: where it is going, how tall it is, and whether it is a person."""

import math
from collections import deque

from doorsill.counting.lines import Passage
from doorsill.results import Head

ACCELERATION_NOISE = 1.2  # m²/s³ of the constant-velocity Kalman filter
FIRST_SPEED_VARIANCE = 1.5**2
HEAD_VARIANCE, BODY_VARIANCE, CUT_VARIANCE = 0.05**2, 0.09**2, 0.12**2
HEAD_ABOVE_SHOULDERS_M = 0.25
MEMORY_S, THING_MEMORY_S, LATELY_S = 3.0, 1.5, 0.2  # of the evidence on what it is
TRAIL_STEP_M, TRAIL_POINTS = 0.15, 24
MOVED_M = 0.4

Prediction = tuple[float, float, float]  # x, y and their variance


def variance_of(top: Head) -> float:
    return CUT_VARIANCE if top.cut else HEAD_VARIANCE if top.score >= 0.5 else BODY_VARIANCE


class Track:
    def __init__(self, top: Head, t: float, interval_s: float) -> None:
        self.id = 0  # given once it is a person
        self.is_person = self.has_walked = False
        self.x, self.y, self.vx, self.vy = top.x, top.y, 0.0, 0.0
        self.first_top = self.top = top
        self.born_t = self.seen_t = self.rested_t = t
        self.streak = 0  # of frames in which it was seen
        self.belief = self.lately = top.body  # -1 for a thing to 1 for a person, over seconds and just now
        self.height_m = top.z
        self.trail = deque([(top.x, top.y)], TRAIL_POINTS)
        self.passage = Passage(top.x, top.y, t)
        self._rest = (top.x, top.y)
        # Both axes share one covariance of position and velocity.
        self._pp, self._pv, self._vv = variance_of(top), 0.0, FIRST_SPEED_VARIANCE
        self._evidence_s = self._observed_s = self._height_weight = 0.0
        self._weigh(top, interval_s)

    @property
    def speed_m_s(self) -> float:
        return math.hypot(self.vx, self.vy)

    def predict(self, t: float) -> Prediction:
        dt = t - self.seen_t
        variance = self._pp + dt * (2 * self._pv + dt * (self._vv + dt * ACCELERATION_NOISE / 3))
        return self.x + self.vx * dt, self.y + self.vy * dt, variance

    def see(self, top: Head, t: float, interval_s: float, prediction: Prediction) -> None:
        x, y, pp = prediction
        dt = t - self.seen_t
        pv = self._pv + dt * (self._vv + dt * ACCELERATION_NOISE / 2)
        total = pp + variance_of(top)
        gain, speed_gain, dx, dy = pp / total, pv / total, top.x - x, top.y - y
        self.x, self.y = place = x + gain * dx, y + gain * dy
        self.vx += speed_gain * dx
        self.vy += speed_gain * dy
        self._pp, self._pv = pp * (1 - gain), pv * (1 - gain)
        self._vv += dt * ACCELERATION_NOISE - speed_gain * pv
        self.top, self.seen_t = top, t
        self._weigh(top, interval_s)
        if math.dist(place, self.trail[-1]) >= TRAIL_STEP_M:
            self.trail.append(place)
            if math.dist(place, self._rest) >= MOVED_M:
                self._rest, self.rested_t = place, t
                self.has_walked |= self.belief > 0.5  # a coat stand is carried in as a doubtful thing

    def detour_m(self, later: "Track") -> float:
        """How far `later` began from where this one could have got to unseen, walking on or stopping."""
        dx, dy = later.first_top.x - self.x, later.first_top.y - self.y
        vx, vy = (self.vx + later.vx) / 2, (self.vy + later.vy) / 2
        walked_s = max(min((dx * vx + dy * vy) / (vx * vx + vy * vy + 1e-6), 1.8 * (later.born_t - self.seen_t)), 0)
        return math.hypot(dx - vx * walked_s, dy - vy * walked_s)

    def carry_on_from(self, earlier: "Track") -> None:
        self.id, self.passage = earlier.id, earlier.passage
        self.trail = deque([*earlier.trail, *self.trail], TRAIL_POINTS)
        if math.dist(self._rest, earlier._rest) < MOVED_M:
            self.rested_t, self.has_walked = earlier.rested_t, earlier.has_walked
        else:
            self.has_walked = True

    def disown(self) -> None:
        """It was following a person, and has slid onto their hand or bag."""
        self.id, self.is_person, self._evidence_s = 0, False, self.lately * self._observed_s

    def _weigh(self, top: Head, interval_s: float) -> None:
        self.streak += 1
        self.lately += (top.body - self.lately) * interval_s / (interval_s + LATELY_S)
        # Another look at someone who stands still is the same look again.
        look_s = interval_s / 4 if self.is_person and self.vx**2 + self.vy**2 < 0.1 else interval_s
        kept = 1 - look_s / (MEMORY_S if self.is_person else THING_MEMORY_S)
        self._evidence_s = self._evidence_s * kept + look_s * top.body
        self._observed_s = self._observed_s * kept + look_s
        self.belief = self._evidence_s / self._observed_s
        if self.is_person:
            self.is_person = self.belief > 0
        elif self.streak >= (2 if interval_s > 0.15 else 3):  # a blip is never there for several frames running
            self.is_person = self._evidence_s > 0.05 + 0.1 * self._observed_s

        if top.cut:
            if self._height_weight < 0.5 and top.z > self.height_m:
                self.height_m = top.z
        else:
            is_head = top.score >= 0.5
            height_m, weight = (
                (top.z, top.score) if is_head else (top.z + HEAD_ABOVE_SHOULDERS_M * (top.score < 0.1), 0.05)
            )
            self._height_weight = self._height_weight * kept + weight
            self.height_m += (height_m - self.height_m) * weight / self._height_weight
