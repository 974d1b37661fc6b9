"""Whether the camera sees as much as it usually does."""

from doorsill.vision.camera import Camera
from doorsill.vision.native import Plane
from doorsill.vision.planes import CLEAR_SHARE

_BLIND_FOR_S = 1.0
_USUAL_VIEW_S = 3600.0
_SMALL_TOF_WIDTH = 160


class Visibility:
    def __init__(self, camera: Camera) -> None:
        self.is_clear, self.is_covered = True, False
        # A small ToF sensor on a high mount reads nothing but people, so for it few readings are no fault.
        self._may_read_nothing = camera.width <= _SMALL_TOF_WIDTH
        self._usually_readable = self._unclear_s = 0.0

    @property
    def is_degraded(self) -> bool:
        return self._unclear_s > _BLIND_FOR_S

    def update(self, floor: Plane, most_on: float, elapsed_s: float) -> None:
        """`most_on` is the greatest share of the picture that has been floor."""
        sees_floor = most_on > CLEAR_SHARE
        share = floor.readable / self._usually_readable if self._usually_readable else 1.0
        if sees_floor or not self._may_read_nothing:
            self._usually_readable = max(self._usually_readable, floor.readable, 0.1)
        self.is_covered = floor.covered > 0.6 or (share < 0.2 and floor.on <= 0.2 * most_on)
        self.is_clear = not self.is_covered and (share >= 0.55 or (sees_floor and floor.on >= 0.7 * most_on))
        self._unclear_s = 0.0 if self.is_clear else self._unclear_s + elapsed_s
        if self.is_clear:
            self._usually_readable *= 1 - elapsed_s / _USUAL_VIEW_S
