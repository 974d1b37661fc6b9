"""Solids on a jointed skeleton. A figure's own axes are x forward, y to its left and z up, in metres."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorsill._native import lib
from doorsill.vision.arrays import Floats

Triple = tuple[float, float, float]
Solids = NDArray[np.float32]  # (..., 4, 4), laid out as the ray caster's `sim_solid`
MARK, SHOWN = (..., 3, 2), (..., 3, 3)
ROOT = 0
_ZERO = (0.0, 0.0, 0.0)


class Joint(NamedTuple):
    """Angles are radians about x, y and z: a positive y leans a trunk forward, and swings a hanging limb back."""

    parent: int
    offset: Triple
    rest: Triple = _ZERO
    bend: Triple = _ZERO  # added at a full stride
    swing: Triple = _ZERO  # with each stride
    fidget: Triple = _ZERO  # slowly, whether walking or not
    lag: float = 0.0  # of the swing and the fidget


def turn(axis: int, angles: Floats | float) -> Floats:
    """Rotation matrices about x, y or z."""
    matrices = np.zeros((*np.shape(angles), 3, 3))
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrices[..., axis, axis] = 1
    matrices[..., i, i] = matrices[..., j, j] = np.cos(angles)
    matrices[..., j, i] = np.sin(angles)
    matrices[..., i, j] = -matrices[..., j, i]
    return matrices


@dataclass(eq=False)
class Figure:
    """A person or a thing. `dark` is the share of a part's readings that are lost."""

    kind: str
    height_m: float
    back_m: float  # with the next two, the rectangle of floor that it keeps for itself
    front_m: float
    half_width_m: float
    stride_m: float = 1.0  # two steps at an ordinary pace
    bob_m: float = 0.0
    under_cover: bool = False  # an umbrella hides the person, and shows that they are there
    joints: list[Joint] = field(default_factory=lambda: [Joint(ROOT, _ZERO)])
    part_joints: list[int] = field(default_factory=list)
    _parts: list[Floats] = field(default_factory=list)

    def joint(self, joint: Joint) -> int:
        self.joints.append(joint)
        return len(self.joints) - 1

    def ellipsoid(self, centre: Triple, half: Triple, joint: int = ROOT, dark: float = 0.0) -> None:
        self._add(lib.SIM_CAPSULE, centre, np.diag(half), joint, dark)

    def box(self, centre: Triple, half: Triple, joint: int = ROOT, dark: float = 0.0) -> None:
        self._add(lib.SIM_BOX, centre, np.diag(half), joint, dark)

    def cylinder(self, centre: Triple, half: Triple, joint: int = ROOT) -> None:
        self._add(lib.SIM_CYLINDER, centre, np.diag(half), joint, 0.0)

    def pill(self, centre: Triple, half: Triple, cap_m: float, joint: int = ROOT, dark: float = 0.0) -> None:
        """An upright elliptic capsule, whose rounded ends are each `cap_m` of its height."""
        self._add(lib.SIM_CAPSULE, centre, np.diag([*half[:2], cap_m]), joint, dark, max(half[2] / cap_m - 1, 0))

    def rod(self, start: Triple, end: Triple, radius_m: float, joint: int = ROOT) -> None:
        x, y, z = half = np.subtract(end, start) / 2
        axes = turn(2, np.arctan2(y, x)) @ turn(1, np.arctan2(np.hypot(x, y), z)) * radius_m
        self._add(lib.SIM_CAPSULE, tuple(half + start), axes, joint, 0.0, float(np.linalg.norm(half)) / radius_m)

    def _add(self, shape: int, centre: Triple, axes: Floats, joint: int, dark: float, stretch: float = 0.0) -> None:
        part = np.empty((4, 4))
        part[:3, :3] = axes
        part[:3, 3] = centre
        part[3] = (shape, stretch, dark, 1)
        self._parts.append(part)
        self.part_joints.append(joint)

    def skeleton(self, t: Floats, states: Floats) -> Floats:
        """The joints' placements in the world, as (time, joint, 4, 4), given a trajectory's states at those times."""
        x, y, heading, paces_m, speed = states.T
        offset, rest, bend, swing, fidget = np.array([joint[1:6] for joint in self.joints]).transpose(1, 0, 2)
        lag = np.array([joint.lag for joint in self.joints])
        phase = 2 * np.pi * paces_m / self.stride_m
        vigour = np.minimum(speed / 1.3, 1.7)
        angles = rest + vigour[:, None, None] * (bend + swing * np.sin(phase[:, None] + lag)[..., None])
        angles += fidget * np.sin(t[:, None, None] * np.array([1.7, 1.1, 0.7]) + lag[:, None])
        placed = np.zeros((len(t), len(lag), 4, 4))
        placed[..., :3, :3] = turn(2, angles[..., 2]) @ turn(1, angles[..., 1]) @ turn(0, angles[..., 0])
        placed[..., :3, 3] = offset
        placed[..., 3, 3] = 1
        placed[:, ROOT, :3] = turn(2, heading) @ placed[:, ROOT, :3]
        placed[:, ROOT, :3, 3] += np.stack([x, y, -self.bob_m * vigour * np.sin(phase) ** 2], axis=-1)
        for index, joint in enumerate(self.joints[1:], 1):
            placed[:, index] = placed[:, joint.parent] @ placed[:, index]
        return placed

    @cached_property
    def _stacked(self) -> tuple[Floats, Floats]:
        parts = np.array(self._parts)
        traits = parts[:, 3].copy()
        parts[:, 3] = (0, 0, 0, 1)
        return parts, traits

    def solids(self, t: Floats, states: Floats) -> Solids:
        """The parts in the world at those times, as (time, part, 4, 4)."""
        parts, traits = self._stacked
        solids = self.skeleton(t, states)[:, self.part_joints] @ parts
        solids[:, :, 3] = traits
        return solids.astype(np.float32)
