"""The latest depth picture, as the camera sees it and from above. Each is empty while there is none."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from doorsill.producer import Preview
from doorsill.vision.camera import RANGE_M, Depth

if TYPE_CHECKING:
    from doorsill.station import Station

CELL_M = 0.08
LOWEST_M, HIGHEST_M = 0.4, 1.9  # above the floor's noise, and below a door's lintel
MIN_POINTS = 4


def _depth(preview: Preview) -> Depth:
    return np.frombuffer(preview.depth, np.uint16).reshape(preview.camera.height, -1)


def picture(station: Station) -> bytes:
    from doorsill.pictures import colourise  # Pillow is loaded only once somebody looks

    preview, file = station.producer.preview(), BytesIO()
    if preview:
        colourise(_depth(preview), preview.camera.depth_unit_m).save(file, "PNG", compress_level=1)
    return file.getvalue()


def obstacles(station: Station) -> bytes:
    """The floor's cells on which something stands."""
    preview = station.producer.preview()
    view: Any = station.producer.view()
    if not (preview and view.pose):
        return b""
    depth_m = _depth(preview) * preview.camera.depth_unit_m
    v, u = np.nonzero((depth_m > 0) & (depth_m < RANGE_M))
    x, y, z = view.pose.rotation() @ (preview.camera.rays(u, v).T * depth_m[v, u])
    standing = (z + view.pose.height_m > LOWEST_M) & (z + view.pose.height_m < HIGHEST_M)
    cells, points = np.unique(np.round((x + 1j * y)[standing] / CELL_M), return_counts=True)
    centres = [(round(cell.real, 2), round(cell.imag, 2)) for cell in (cells[points >= MIN_POINTS] * CELL_M).tolist()]
    return msgspec.json.encode({"cell_m": CELL_M, "cells": centres})
