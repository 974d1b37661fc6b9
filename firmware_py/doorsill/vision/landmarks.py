"""How far a knocked camera has turned over the floor, which the floor alone cannot tell."""

from dataclasses import replace

import numpy as np

from doorsill.vision.camera import Floats, Pose
from doorsill.vision.native import NativeDetector

_TURNS_DEG = np.arange(-12, 12.1, 0.5)
_FEWEST = 40


class Landmarks:
    """Points of the walls and furniture, in the floor frame."""

    def __init__(self, native: NativeDetector, pose: Pose) -> None:
        self._native = native
        every = max(1, round((native.samples.size / 600) ** 0.5))
        standing = native.background[::every, ::every] < native.horizon[::every, ::every]
        self._points_m = native.points(native.background, every)[standing] @ pose.rotation().T + [0, 0, pose.height_m]

    def _misfit(self, pose: Pose, points_m: Floats) -> Floats:
        """How much farther than expected each point is seen, in tolerances; NaN where it is not seen."""
        camera = self._native.camera
        u, v, expected_m = np.moveaxis(camera.project(pose, points_m), -1, 0)
        column, row = (u + 0.5).clip(0, camera.width - 1).astype(int), (v + 0.5).clip(0, camera.height - 1).astype(int)
        seen_m = self._native.samples[row, column] * camera.depth_unit_m
        known = (seen_m > 0) & (np.abs(column - u) <= 1) & (np.abs(row - v) <= 1)
        return np.where(known, (seen_m - expected_m) / (0.02 + 0.01 * expected_m), np.nan)

    def have_shifted(self, pose: Pose) -> bool:
        """People only come in front of a wall, so a wall seen farther off means a change."""
        enough = len(self._points_m) >= _FEWEST
        return enough and bool((self._misfit(pose, self._points_m) > 1).mean() > 0.2)

    def realign(self, pose: Pose) -> Pose:
        """The pose with the yaw that puts the landmarks back, or unchanged if no yaw is clearly better."""
        if len(self._points_m) < _FEWEST:
            return pose
        x, y, z = self._points_m.T
        turned = (x + 1j * y) * np.exp(-1j * np.radians(_TURNS_DEG))[:, None]
        misfit = self._misfit(pose, np.stack(np.broadcast_arrays(turned.real, turned.imag, z), axis=-1))
        fit = np.nan_to_num(np.exp(-(misfit**2))).mean(axis=1)
        if fit.max() < max(0.35, 1.25 * fit[len(fit) // 2]):
            return pose
        return replace(pose, yaw_deg=(pose.yaw_deg + float(_TURNS_DEG[fit.argmax()]) + 180) % 360 - 180)
