"""Whether the camera sees as much as it usually does."""

import numpy as np

from doorsill.vision.camera import Camera
from doorsill.vision.floor.planes import CLEAR_SHARE
from doorsill.vision.native import NativeDetector, View

GRACE_S = 1.0  # someone may pass just before the lens
USUAL_VIEW_S = 3600.0  # a lasting change becomes the usual view in about this time
LEAST_USUAL = 0.05  # the readable share that any camera should have
BLIND_BELOW, DIMMED_BELOW = 0.2, 0.55  # the readings that are left, as shares of the usual ones
FLOOR_LEFT = 0.7  # a view is not dimmed while this share of its floor is left
# Shares of the picture that something near may fill: anything, and anything new that is no person.
COVERED_SHARE, BLOCKED_SHARE = 0.75, 0.4
# A small ToF sensor on a high mount reads nothing but people. So does a dead one, so people vouch for it for a while.
SMALL_TOF_WIDTH = 160
SOMEONE_SHARE = 0.01  # of the picture
VOUCHED_FOR_S = 60.0
EVERY = 4  # rows and columns, of which it keeps what was lost
WALKED_OVER = 0.1  # of what was lost; this much must have shown people


class _Loss:
    """Tells a dark floor, over which people are still read, from sun or dirt, which hide them too."""

    def __init__(self, native: NativeDetector) -> None:
        self._samples = native.samples[::EVERY, ::EVERY]
        self._limit = native.limit[::EVERY, ::EVERY]
        self._lost, self._has_shown = np.zeros((2, *self._samples.shape), bool)
        self.start_again()

    def start_again(self) -> None:
        np.greater(self._samples, 0, out=self._lost)  # until they are seen to read the room again
        self._has_shown.fill(False)

    def update(self) -> None:
        self._lost &= self._samples < self._limit
        self._has_shown |= self._samples > 0

    def is_walked_over(self, missing_share: float) -> bool:
        """Sun flickers, so little of it stays lost. People must show in enough of all that is missing now."""
        missing = max(self._lost.sum(), missing_share * self._lost.size)
        return bool((self._lost & self._has_shown).sum() > WALKED_OVER * missing)


class Visibility:
    def __init__(self, camera: Camera, native: NativeDetector) -> None:
        self.is_clear, self.is_covered, self.is_screened = True, False, False  # at the last look
        self._may_read_nothing = camera.width <= SMALL_TOF_WIDTH
        self._usually_readable = self._unclear_s = self._covered_s = 0.0
        self._usually_blocked = 1.0
        self._blank_s = VOUCHED_FOR_S
        self._looks = 0
        self._loss = _Loss(native)
        self._readable = 0.0
        self._is_only_dark = False

    @property
    def is_degraded(self) -> bool:
        return self._unclear_s > GRACE_S

    @property
    def is_blind(self) -> bool:
        return self._covered_s > GRACE_S

    def accept_dark_floor(self) -> bool:
        """Take what is read now for the usual view, if all that is lost is the floor beneath people."""
        if not (self._is_only_dark and self._loss.is_walked_over(self._usually_readable - self._readable)):
            return False
        self._usually_readable = self._readable
        self._is_only_dark = False
        return True

    def update(self, view: View, on: float, most_on: float, is_busy: bool, elapsed_s: float) -> None:
        """Judge the last frame. `on` is the share of it that is floor, and `most_on` the greatest share so far."""
        sees_floor = most_on > CLEAR_SHARE
        if sees_floor or not self._may_read_nothing:
            # People give readings where a shiny floor gives none.
            readable = on if is_busy else view.readable
            self._usually_readable = max(self._usually_readable, readable, LEAST_USUAL)
        left = view.readable / self._usually_readable if self._usually_readable else 1.0
        self._blank_s = 0.0 if view.readable > SOMEONE_SHARE else self._blank_s + elapsed_s
        self._looks += 1
        if self._looks > 1:  # nothing is steady at the first
            self._usually_blocked = min(self._usually_blocked, view.blocked)

        is_dark = self._blank_s >= VOUCHED_FOR_S or (left < BLIND_BELOW and on <= BLIND_BELOW * most_on)
        is_dimmed = left < DIMMED_BELOW and not (sees_floor and on >= FLOOR_LEFT * most_on)
        is_blocked = view.blocked > self._usually_blocked + BLOCKED_SHARE
        self.is_screened = view.covered > COVERED_SHARE
        self.is_covered = is_dark or self.is_screened
        self.is_clear = not (self.is_covered or is_dimmed or is_blocked)
        self._covered_s = self._covered_s + elapsed_s if self.is_covered else 0.0
        self._unclear_s = 0.0 if self.is_clear else self._unclear_s + elapsed_s
        self._readable = view.readable
        self._is_only_dark = not (self.is_clear or self.is_screened or is_blocked)
        if self._is_only_dark:
            self._loss.update()
        if self.is_clear and not is_busy:  # someone on a dark mat can make the view seem clear for a moment
            self._loss.start_again()
        if self.is_clear:
            self._usually_readable *= 1 - elapsed_s / USUAL_VIEW_S
            self._usually_blocked += (view.blocked - self._usually_blocked) * elapsed_s / USUAL_VIEW_S
