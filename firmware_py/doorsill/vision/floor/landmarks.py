"""Notices a camera that has turned about the vertical. The floor looks the same then, but walls and furniture do not.

A landmark is a point on one of those. People can only hide it. If the camera sees past it, it or the camera has moved.
"""

import math

from doorsill.vision.native import LANDMARK_BYTES, NativeDetector

FEWEST = 6
RENEWED_EVERY_S = 10.0
KEPT_FOR_S = 40.0  # while some are gone: as long as it takes to put a camera back
TRIED_EVERY_S = 15.0  # or as soon as more are gone
SOME_GONE, MANY_GONE = 0.06, 0.2  # shares that start a search: from above, and from a tilt, where far walls are noisy
FINE_M, COARSE_M = 0.02, 0.12  # a camera that is put back is also shifted a little
NUDGES_DEG = [step / 2 for step in range(-24, 25)]
LEAST_NUDGE_DEG = 1.5
# From above, the only landmark may be a door leaf, which makes small turns by itself.
SWINGS_DEG = range(20, 341, 2)
PLATEAU_DEG = 45
SAME_TURN_DEG = 5  # two checks running must agree
LEAST_FIT = 0.4  # after a knock that the floor shows
LEAST_OF_USUAL_FIT = 0.7  # without one. It is a share of the fit at rest, which is poor for a noisy camera.
FIRST_USUAL_FIT = 0.7  # until that has been measured
LEAST_UNPROMPTED_SWING_FIT = 0.7  # less, and a cabinet that is slid past the camera turns the lines
CLEARLY_BETTER, AS_WELL = 1.25, 0.8  # ratios of two fits
RESTORED_SHARE = 0.4  # of those that are gone, for a swing to be believed


class Landmarks:
    def __init__(self, native: NativeDetector, points: bytes) -> None:
        self._native = native
        self.points = points
        self._renewed_s = self._matched_s = 0.0
        self._tried_s = -math.inf
        self._suspected_deg = self._tried_gone = 0.0
        self._usual_fit = FIRST_USUAL_FIT

    def forget(self) -> None:
        self.points = b""

    def watch(self, now_s: float, looks_down: bool) -> float:
        """Check the landmarks against the last frame, and return the yaw by which the camera has turned, or 0."""
        has_enough = len(self.points) >= FEWEST * LANDMARK_BYTES
        fit, gone = self._match(0, FINE_M) if has_enough else (FIRST_USUAL_FIT, 0.0)
        if gone < (SOME_GONE if looks_down else MANY_GONE):
            self._matched_s = now_s
            self._usual_fit = fit
            self._suspected_deg = 0.0
            self._tried_gone = 0.0
            if not self.points or now_s - self._renewed_s >= RENEWED_EVERY_S:
                self._renew(now_s)
        elif now_s - self._matched_s > KEPT_FOR_S:
            self._renew(now_s)
        elif self._suspected_deg or now_s - self._tried_s >= TRIED_EVERY_S or gone > self._tried_gone + SOME_GONE:
            self._tried_s = now_s
            self._tried_gone = gone
            before_deg = self._suspected_deg
            if looks_down:
                self._suspected_deg = self._swing_deg(LEAST_UNPROMPTED_SWING_FIT)
            else:
                self._suspected_deg = self._nudge_deg(max(LEAST_OF_USUAL_FIT * self._usual_fit, LEAST_FIT))
            if abs(before_deg) > LEAST_NUDGE_DEG and abs(before_deg - self._suspected_deg) < SAME_TURN_DEG:
                return self._suspected_deg
        return 0.0

    def turn_after_knock_deg(self) -> float:
        """After a knock, the yaw that puts the landmarks back in place, or 0 if none is clearly better."""
        if len(self.points) < FEWEST * LANDMARK_BYTES:
            return 0.0
        return self._swing_deg(LEAST_FIT) or self._nudge_deg(LEAST_FIT)

    def _renew(self, now_s: float) -> None:
        self.points = self._native.find_landmarks()
        self._renewed_s = now_s
        self._matched_s = now_s

    def _match(self, turn_deg: float, slack_m: float) -> tuple[float, float]:
        return self._native.match_landmarks(self.points, turn_deg, slack_m)

    def _nudge_deg(self, least_fit: float) -> float:
        """Search the small turns, finely."""
        fit, turn_deg = max((self._match(turn, FINE_M)[0], turn) for turn in NUDGES_DEG)
        return turn_deg if fit > max(least_fit, CLEARLY_BETTER * self._match(0, FINE_M)[0]) else 0.0

    def _swing_deg(self, least_fit: float) -> float:
        """Search the large turns, coarsely."""
        fits = {turn: self._match(turn, COARSE_M)[0] for turn in SWINGS_DEG}
        best_deg = max(fits, key=fits.__getitem__)
        fit = max(fits.values())
        # A flat top fits about as well over a range of turns.
        about = [turn for turn in fits if abs(turn - best_deg) < PLATEAU_DEG and fits[turn] >= AS_WELL * fit]
        unturned, gone = self._match(0, COARSE_M)
        nudged = max(self._match(turn, COARSE_M)[0] for turn in NUDGES_DEG[::4])
        is_clear = gone > SOME_GONE and fit > max(least_fit, unturned + RESTORED_SHARE * gone, nudged)
        return sum(about) / len(about) if is_clear else 0.0
