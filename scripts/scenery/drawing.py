"""Figures that are made of meshes as well as solids, and a rig that films them."""

from __future__ import annotations

import ctypes
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from doorsill._native import ffi
from numpy.typing import ArrayLike

from doorsill.simulator.figure import ROOT, Figure
from doorsill.simulator.rig import Canvas, Picture, Rig
from doorsill.simulator.world import Actor, World, during
from doorsill.vision.arrays import Floats
from scenery.meshes import Mesh

BUILD = Path(__file__).parents[2] / "build/scenery"


@cache
def _raster() -> ctypes.CDLL:
    source, library = Path(__file__).with_name("raster.c"), BUILD / "raster.so"
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        BUILD.mkdir(parents=True, exist_ok=True)
        fresh = library.with_suffix(f".{os.getpid()}")  # several processes may be building it
        flags = "-O3 -march=native -ffp-contract=off -fno-math-errno -Wall -Wextra -Werror -shared -fPIC"
        subprocess.run(["gcc", *flags.split(), source, "-o", fresh, "-lm"], check=True)
        fresh.replace(library)
    return ctypes.CDLL(str(library))


class _NativeMesh(ctypes.Structure):
    """A `Mesh` of raster.c."""

    _fields_ = [
        *((name, ctypes.c_int) for name in ("vertex_count", "face_count", "joint_count")),
        *((name, ctypes.c_void_p) for name in ("vertices", "faces", "joints", "weights")),
    ]


class Part:
    """A mesh on a figure's joints. With several, each vertex follows four of them by `shares`: indices and weights."""

    def __init__(
        self, mesh: Mesh, joints: list[int], dark: ArrayLike = 0.0, shares: tuple[ArrayLike, ArrayLike] = (0, 0)
    ) -> None:
        self.joints = joints
        self.dark = np.ascontiguousarray(np.broadcast_to(np.asarray(dark), len(mesh.faces)), np.float32)
        self.is_telling = np.zeros(len(mesh.faces), bool)  # the faces of a head and trunk
        kinds = np.float32, np.int32, np.uint8, np.float32
        self._arrays = [np.ascontiguousarray(array, kind) for array, kind in zip((*mesh, *shares), kinds, strict=True)]
        addresses = (array.ctypes.data for array in self._arrays)
        self.native = _NativeMesh(len(mesh.vertices), len(mesh.faces), len(joints), *addresses)


@dataclass(eq=False)
class MeshFigure(Figure):
    meshes: list[Part] = field(default_factory=list)

    @classmethod
    def thing(cls, mesh: Mesh, dark: float = 0.0) -> MeshFigure:
        low, high = mesh.low, mesh.high
        return cls("thing", high[2], -low[0], high[0], max(-low[1], high[1]), meshes=[Part(mesh, [ROOT], dark)])

    def attach(self, mesh: Mesh, joint: int, dark: float = 0.0) -> None:
        """The figure keeps room on the floor for it."""
        self.meshes.append(Part(mesh, [joint], dark))
        low, high = mesh.low, mesh.high
        self.back_m = max(self.back_m, -low[0])
        self.front_m = max(self.front_m, high[0])
        self.half_width_m = max(self.half_width_m, -low[1], high[1])


class MeshCanvas(Canvas):
    def paint(self, actors: list[Actor], times: Floats, names_actors: bool) -> Iterator[Picture]:
        posed = []
        for number, actor in enumerate(actors, 1):
            if isinstance(actor.figure, MeshFigure) and (is_present := actor.present(times)).any():
                states = actor.path.states(times)
                skeleton = actor.figure.skeleton(times, states).astype(np.float32)
                if actor.ground_m:
                    skeleton[..., 2, 3] += actor.ground_m(states[:, 1])[:, None]
                for part in actor.figure.meshes:
                    marks = np.stack([part.dark, np.ones_like(part.dark)])  # as usual, and while it is unread
                    if names_actors:
                        is_telling = part.is_telling | actor.figure.under_cover
                        marks = (number * (is_telling & (marks < 0.5))).astype(np.float32)
                    placements = np.ascontiguousarray(skeleton[:, part.joints])
                    posed.append((part, placements, marks, during(actor.unread, times).astype(int), is_present))
        view = int(ffi.cast("uintptr_t", self.view))
        draw = _raster().draw_mesh
        draw.argtypes = [ctypes.c_void_p] * 6
        for index, picture in enumerate(super().paint(actors, times, names_actors)):
            layers = picture[0].ctypes.data, picture[1].ctypes.data
            for part, placements, marks, is_unread, is_present in posed:
                if is_present[index]:
                    now = placements[index].ctypes.data, marks[is_unread[index]].ctypes.data
                    draw(view, ctypes.addressof(part.native), *now, *layers)
            yield picture


class MeshRig(Rig):
    def canvas(self, world: World) -> Canvas:
        return MeshCanvas(self, world)
