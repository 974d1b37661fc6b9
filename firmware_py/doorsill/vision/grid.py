"""The `grid` message: what one appliance makes of its floor at one moment.

It is binary and little-endian, of at most 999 bytes:

    2 bytes, uint8         "DG", and the version: 1
    2 bool                 replayed; degraded
    uint32, float64        a number drawn at each start; the frame's time in seconds
    2 int8, 2 uint8        the first column and row; how many columns and rows (96 at most)
    2 uint8                how many tops (48 at most) and corners (8 at most). The rest is one zlib stream.
    6 int16 for a top      x, y and z in mm; head score and body score in percent; cut by the picture's edge
    2 int16 for a corner   of the footprint at head height, in mm
    int8 for a cell        row by row, in half nats; 0 where it cannot see

A cell is centred on 0.165 m times its column and row, in the appliance's floor frame.
"""

import struct
import zlib
from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from doorsill._native import ffi, lib
from doorsill.errors import DoorsillError
from doorsill.results import Head
from doorsill.shapes import Point

CELL_M: float = lib.FUSION_CELL_MM / 1000
TICK_S = 0.1
MAX_BYTES = 999
MAX_SIDE = 96  # cells
MAX_TOPS = 48
MAX_CORNERS = 8
MAX_TIME_S = 1e11

_MAGIC = b"DG"
_VERSION = 1
_HEADER = struct.Struct("<2sB??IdbbBBBB")
_TOP = struct.Struct("<6h")
_CORNER = struct.Struct("<2h")
assert (_TOP.size, _CORNER.size) == (ffi.sizeof("fusion_top"), ffi.sizeof("fusion_corner"))
_FURTHEST_M = 32  # that fits in an int16 of millimetres


class Grid(Struct, gc=False):
    """One appliance's message to a site: the tops and the foreground that it sees, in its own floor frame and time."""

    run: int  # drawn afresh whenever that clock may have restarted
    t: float
    replayed: bool  # `t` is a recording's, which other appliances replaying the same scene share
    degraded: bool
    window: tuple[int, int, int, int]  # first column, first row, columns, rows
    cells: bytes  # int8 log-odds, row by row; 0 where it cannot see
    tops: bytes
    footprint: bytes

    def corners(self) -> list[Point]:
        """The convex polygon over which it sees heads."""
        return [(x / 1000, y / 1000) for x, y in _CORNER.iter_unpack(self.footprint)]


def _millimetres(*lengths_m: float) -> list[int]:
    return [round(min(max(length_m, -_FURTHEST_M), _FURTHEST_M) * 1000) for length_m in lengths_m]


def pack_tops(tops: Iterable[Head]) -> bytes:
    best = sorted(tops, key=lambda top: -max(top.score, top.body))[:MAX_TOPS]
    return b"".join(
        _TOP.pack(*_millimetres(top.x, top.y, top.z), round(top.score * 100), round(top.body * 100), top.cut)
        for top in best
    )


def top_table(tops: bytes) -> NDArray[np.int16]:
    """A row for each top: x, y and z in millimetres, score and body in percent, and whether it is cut."""
    return np.frombuffer(tops, "<i2").reshape(-1, 6)


def pack_footprint(corners: list[Point]) -> bytes:
    return b"".join(_CORNER.pack(*_millimetres(*corner)) for corner in corners[:MAX_CORNERS])


def encode(grid: Grid) -> bytes:
    """Encode a grid in at most MAX_BYTES. The cells of a crowded floor are made coarser until they fit."""
    counts = len(grid.tops) // _TOP.size, len(grid.footprint) // _CORNER.size
    header = _HEADER.pack(_MAGIC, _VERSION, grid.replayed, grid.degraded, grid.run, grid.t, *grid.window, *counts)
    cells = grid.cells
    step = 2
    while len(payload := header + zlib.compress(grid.tops + grid.footprint + cells)) > MAX_BYTES:
        cells = (np.round(np.frombuffer(grid.cells, np.int8) / step) * step).clip(-127, 127).astype(np.int8).tobytes()
        step *= 2
    return payload


def decode(payload: bytes) -> Grid:
    """Raises DoorsillError for anything but a whole grid, and never inflates more than a grid can hold."""
    if not _HEADER.size < len(payload) <= MAX_BYTES:
        raise DoorsillError(f"a grid has {_HEADER.size + 1} to {MAX_BYTES} bytes")
    magic, version, replayed, degraded, run, t, column0, row0, columns, rows, tops, corners = _HEADER.unpack_from(
        payload
    )
    if magic != _MAGIC:
        raise DoorsillError("it is not a grid")
    if version != _VERSION:
        raise DoorsillError(f"it has version {version}, not {_VERSION}; give both ends the same release")
    if max(columns, rows) > MAX_SIDE or tops > MAX_TOPS or corners > MAX_CORNERS or not abs(t) < MAX_TIME_S:
        raise DoorsillError("its header is out of range")
    tops_end = tops * _TOP.size
    corners_end = tops_end + corners * _CORNER.size
    size = corners_end + columns * rows
    inflater = zlib.decompressobj()
    try:
        body = inflater.decompress(payload[_HEADER.size :], size + 1)
    except zlib.error:
        body = b""
    if len(body) != size or not inflater.eof or inflater.unused_data:
        raise DoorsillError("it is damaged")
    window = column0, row0, columns, rows
    return Grid(run, t, replayed, degraded, window, body[corners_end:], body[:tops_end], body[tops_end:corners_end])
