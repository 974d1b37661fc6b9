"""From depth frames to heads."""

import math
from collections.abc import Iterable

import numpy as np

from doorsill.errors import DoorsillError
from doorsill.results import Condition, Head
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.floor.proof import Sightings
from doorsill.vision.floor.watch import FloorWatch
from doorsill.vision.native import NativeDetector, NativeList, heads_of

_UINT16 = np.dtype(np.uint16)
_LONGEST_STEP_S = 1.0  # a longer gap between frames is a pause, or a clock that jumped


class Detector:
    """Finds heads, and by itself the floor and the background. Use one from one thread at a time.

    `remembered` is the pose of an earlier run, which keeps the floor frame in place if the camera was knocked then.
    With that run's `landmarks`, a camera that has been turned since is noticed too.
    `kernels` forces "scalar", "avx2" or "neon", as the environment's DOORSILL_KERNELS does.
    """

    def __init__(
        self, camera: Camera, remembered: Pose | None = None, kernels: str | None = None, landmarks: bytes = b""
    ) -> None:
        self.camera = camera
        self._native = NativeDetector(camera, kernels)
        self.kernels = self._native.kernels
        self.native_tops = self._native.tops
        # The subsampled picture of the last frame; 0 < samples < limit is foreground.
        self.sample_camera = self._native.camera
        self.samples = self._native.samples
        self.limit = self._native.limit
        self.background = self._native.background  # the same picture, as it has learnt it with nobody there
        self._shape = (camera.height, camera.width)
        self._floor = FloorWatch(self._native, camera, remembered, landmarks)
        self._last_t = math.inf
        self._elapsed_s = self._unchecked_s = self._check_after_s = 0.0

    @property
    def tops(self) -> list[Head]:
        """All that was found in the last frame: heads, doubtful heads, headless bodies and things."""
        return heads_of(self.native_tops)

    @property
    def pose(self) -> Pose | None:
        """How the camera hangs, or None until the floor is found."""
        return self._floor.floor.pose if self._floor.floor else None

    @property
    def condition(self) -> Condition:
        return self._floor.condition

    @property
    def is_blind(self) -> bool:
        """Whether the view is so degraded that nobody could be seen."""
        return self._floor.visibility.is_blind

    @property
    def landmarks(self) -> bytes:
        return b"" if self.condition == "uncertain" else self._floor.landmarks.points

    def ground_m(self, x: float, y: float) -> float:
        """The height of the ground in the floor frame, which is 0 except on stairs."""
        return self._native.ground_m(x, y)

    def relearn(self) -> None:
        """Find the floor and the background afresh."""
        self._floor = FloorWatch(self._native, self.camera, self.pose, b"")
        self._unchecked_s = self._check_after_s = 0.0

    def detect(self, depth: Depth, t: float) -> list[Head]:
        """The heads in a frame taken at `t` seconds. There are none while `pose` is None."""
        self.look(depth, t)
        self._native.pick_heads()
        self.learn(self._native.heads)
        return heads_of(self._native.heads)

    def look(self, depth: Depth, t: float) -> None:
        """Find the tops in a frame. This is the first half of `detect`, for a caller that tracks people itself."""
        if not isinstance(depth, np.ndarray) or depth.dtype != _UINT16 or depth.shape != self._shape:
            found = f"{depth.dtype} of shape {depth.shape}" if isinstance(depth, np.ndarray) else type(depth).__name__
            raise DoorsillError(f"depth must be a numpy uint16 array of the camera's shape {self._shape}, not {found}")
        if not math.isfinite(t):
            raise DoorsillError(f"t must be the frame's time in seconds, not {t}")
        flags = depth.flags
        self._native.sample(depth if flags.c_contiguous and flags.aligned else depth.copy())
        t = float(t)
        floor = self._floor
        self._elapsed_s = min(max(t - self._last_t, 0.0), _LONGEST_STEP_S)
        self._last_t = t
        self._unchecked_s += self._elapsed_s
        if self._unchecked_s >= self._check_after_s:
            self._check_after_s = floor.look(t, self._unchecked_s, self.tops)
            self._unchecked_s = 0.0
        if floor.work:
            floor.do_a_piece()
        sees_only_a_board = floor.visibility.is_screened and floor.visibility.is_blind
        if floor.floor and not sees_only_a_board:
            self._native.find_tops()
        else:
            self.native_tops.count = 0

    def take_missed(self) -> Sightings:
        """If a new floor has just been proved, the tops over it in the frames that led up to that."""
        missed = self._floor.missed
        if missed:
            self._floor.missed = []
        return missed

    def finish(self) -> None:
        """The frames have ended, so complete the search for the floor."""
        self._floor.finish()

    def find_movers(self) -> NativeList:
        """Find the patches that differ from the usual picture. There are none while the counts are already in doubt."""
        if self._floor.condition in ("ok", "moved"):
            self._native.find_movers()
        else:
            self._native.movers.count = 0
        return self._native.movers

    def note_walkers(self, ids: Iterable[int]) -> None:
        """These people have been followed for some way, which may end the condition `degraded`."""
        self._floor.note_walkers(ids)

    def learn(self, people: NativeList) -> None:
        """Update the background from the last frame, except beneath these people."""
        if self._floor.floor:
            elapsed_s = 0.0 if self._floor.visibility.is_covered else self._elapsed_s
            self._native.learn_background(elapsed_s, people)
