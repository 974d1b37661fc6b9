"""Triangle meshes, and the simple shapes that are made as meshes. Axes are a figure's: x forward, y left and z up."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doorsill.simulator.figure import turn
from doorsill.vision.arrays import Floats

Faces = NDArray[np.int32]


class Mesh(NamedTuple):
    vertices: Floats
    faces: Faces

    @property
    def low(self) -> Floats:
        return np.asarray(self.vertices.min(axis=0))

    @property
    def high(self) -> Floats:
        return np.asarray(self.vertices.max(axis=0))

    @property
    def size(self) -> Floats:
        return self.high - self.low

    def moved(self, offset: ArrayLike) -> Mesh:
        return Mesh(self.vertices + np.asarray(offset), self.faces)

    def scaled(self, factors: ArrayLike) -> Mesh:
        return Mesh(self.vertices * np.asarray(factors), self.faces)

    def turned(self, axis: int, radians: float) -> Mesh:
        return Mesh(self.vertices @ turn(axis, radians).T, self.faces)

    def grounded(self) -> Mesh:
        """Standing on the floor, over the origin."""
        low, high = self.low, self.high
        return self.moved(-np.append((low + high)[:2] / 2, low[2]))

    def simplified(self, cell_m: float) -> Mesh:
        """The vertices in each cube of this size become one."""
        cubes = ((self.vertices - self.low) // cell_m).astype(np.int64) @ (1 << 40, 1 << 20, 1)
        _, index, counts = np.unique(cubes, return_inverse=True, return_counts=True)
        vertices = np.column_stack([np.bincount(index, axis) for axis in self.vertices.T]) / counts[:, None]
        faces = np.unique(np.sort(index[self.faces], axis=1), axis=0)
        return Mesh(vertices, faces[(faces[:, 0] != faces[:, 1]) & (faces[:, 1] != faces[:, 2])].astype(np.int32))


def joined(parts: Iterable[Mesh]) -> Mesh:
    vertices, faces, count = [], [], 0
    for part in parts:
        vertices.append(part.vertices)
        faces.append(part.faces + count)
        count += len(part.vertices)
    return Mesh(np.concatenate(vertices), np.concatenate(faces))


@cache
def _tube_faces(rings: int, sides: int) -> Faces:
    corners = np.arange(rings * sides, dtype=np.int32).reshape(rings, sides)
    beside = np.roll(corners, 1, axis=1)
    halves = [(corners[:-1], beside[:-1], corners[1:]), (beside[:-1], beside[1:], corners[1:])]
    return np.concatenate([np.stack(half, axis=-1).reshape(-1, 3) for half in halves])


def lathed(radii: ArrayLike, heights: ArrayLike, sides: int = 14) -> Mesh:
    """An outline turned about the z axis, and closed at both ends. With four sides it is square to the axes."""
    radii = np.concatenate([[0], np.asarray(radii) / (np.cos(np.pi / 4) if sides == 4 else 1), [0]])
    heights = np.asarray(heights, float)[[0, *range(len(radii) - 2), -1]]
    places = np.outer(radii, np.exp(2j * np.pi * (np.arange(sides) + 0.5) / sides)).ravel()
    return Mesh(np.column_stack([places.real, places.imag, heights.repeat(sides)]), _tube_faces(len(radii), sides))


_LATITUDES = np.linspace(-1.35, 1.35, 8)
_BALL = lathed(np.cos(_LATITUDES), np.sin(_LATITUDES))
_BOX = lathed([1, 1], [-1, 1], 4)
_DRUM = lathed([1, 1], [-1, 1])
_STICK = lathed([1, 1], [0, 1], 6)


def ball(centre: ArrayLike, half: ArrayLike) -> Mesh:
    return _BALL.scaled(half).moved(centre)


def box(centre: ArrayLike, half: ArrayLike) -> Mesh:
    return _BOX.scaled(half).moved(centre)


def drum(centre: ArrayLike, half: ArrayLike) -> Mesh:
    return _DRUM.scaled(half).moved(centre)


def stick(start: ArrayLike, end: ArrayLike, radius_m: float) -> Mesh:
    x, y, z = way = np.subtract(end, start)
    upright = _STICK.scaled((radius_m, radius_m, float(np.linalg.norm(way))))
    return upright.turned(1, np.arctan2(np.hypot(x, y), z)).turned(2, np.arctan2(y, x)).moved(start)
