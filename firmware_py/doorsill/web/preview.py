"""What the camera covers, and its latest picture, as it sees it and from above. With no picture, the answer is null."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from msgspec import Struct

from doorsill.appliance.messages import Preview
from doorsill.shapes import Point
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.pictures import colourise
from doorsill.vision.sight import HEAD_HEIGHT_M
from doorsill.web.messages import Response, json_response

RING_M = 0.14
MAX_HEADS = 100
CELL_M = 0.08
LOWEST_M, HIGHEST_M = 0.55, 1.9  # above what the detector leaves in the background, such as shins, and below a lintel
MIN_POINTS = 4


class CameraView(Struct, frozen=True, omit_defaults=True):
    width: int
    height: int
    pose: Pose | None
    projection: list[list[float]] | None = None  # from the floor frame to the picture
    footprint: Sequence[Point] | None = None  # where heads are seen
    floor: Sequence[Point] | None = None


def view_of(camera: Camera, pose: Pose | None) -> CameraView:
    if pose is None:
        return CameraView(camera.width, camera.height, None)
    optics = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]) @ pose.rotation().T
    projection = np.column_stack([optics, -pose.height_m * optics[:, 2]]).tolist()
    footprint = camera.footprint(pose, HEAD_HEIGHT_M)
    floor = camera.footprint(pose, 0)
    return CameraView(camera.width, camera.height, pose, projection, footprint, floor)


def _depth(pixels: bytes, camera: Camera) -> Depth:
    return np.frombuffer(pixels, np.uint16).reshape(camera.height, -1)


def png_of(depth: Depth, camera: Camera) -> bytes:
    file = BytesIO()
    colourise(depth, camera.depth_unit_m).save(file, "PNG", compress_level=1)
    return file.getvalue()


def picture(preview: Preview | None, pose: Pose | None) -> Response:
    """The picture as a PNG. Its heads are in a header, as u, v and radius, so that they stay with their frame."""
    if not preview:
        return json_response(None)
    camera = preview.camera
    rings = []
    if pose:
        for head in preview.heads[:MAX_HEADS]:
            depth_m = camera.project(pose, (head.x, head.y, head.z))[2]
            rings.append((head.u, head.v, camera.fx * RING_M / max(depth_m, RING_M)))
    return Response(
        png_of(_depth(preview.depth, camera), camera), "image/png", headers={"Heads": str(np.round(rings, 1).tolist())}
    )


def obstacles(preview: Preview | None, pose: Pose | None) -> Response:
    """The floor's cells on which something stands. They come from the background, so that people do not show."""
    if not (preview and pose):
        return json_response(None)
    depth_m = _depth(preview.background, preview.camera) * preview.camera.depth_unit_m
    v, u = np.nonzero((depth_m > 0) & (depth_m < preview.camera.range_m(pose)))
    x, y, z = pose.rotation() @ (preview.camera.rays(u, v).T * depth_m[v, u])
    standing = (z + pose.height_m > LOWEST_M) & (z + pose.height_m < HIGHEST_M)
    cells, points = np.unique(np.round((x + 1j * y)[standing] / CELL_M), return_counts=True)
    centres = [(round(cell.real, 2), round(cell.imag, 2)) for cell in (cells[points >= MIN_POINTS] * CELL_M).tolist()]
    return json_response({"cell_m": CELL_M, "cells": centres})
