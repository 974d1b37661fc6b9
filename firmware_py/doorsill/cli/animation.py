"""Draws what the counter saw on the depth pictures, as a GIF."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import GifImagePlugin, Image, ImageDraw, ImageFont

from doorsill.errors import DoorsillError
from doorsill.results import Crossing, Result
from doorsill.shapes import Line, Zone
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.pictures import PALETTE, SHADES, colourise

LONG_SIDE = 640
HEAD_RADIUS_M, ARROW_M, TRAIL_S = 0.11, 0.3, 2.0
MIN_DELAY_CS, MAX_DELAY_CS = 2, 200  # viewers slow down any frame shorter than 2 centiseconds
INKS = bytes.fromhex("ffffff 40ff80 40d0ff  ff5050 ffe030 30ffe0 ff70ff a0ff40 80a0ff")
BLACK, WHITE, LINE_INK, ZONE_INK, *TRACK_INKS = 0, *range(SHADES + 1, SHADES + 1 + len(INKS) // 3)


class Animation:
    """Writes each picture as the next arrives, so memory does not grow with the recording."""

    def __init__(self, path: str | Path, camera: Camera, lines: Sequence[Line], zones: Sequence[Zone] = ()) -> None:
        if Path(path).suffix.lower() != ".gif":
            raise DoorsillError(f"{path}: the animation is a GIF; end its name with .gif")
        self._camera = camera
        self._lines = lines
        self._zones = zones
        self._scale = LONG_SIDE / max(camera.width, camera.height)
        self._size = round(camera.width * self._scale), round(camera.height * self._scale)
        self._font = ImageFont.load_default(15)
        self._totals: dict[tuple[str, str], int] = defaultdict(int)
        self._trails: dict[int, deque[tuple[float, float, float]]] = {}
        self._held: Image.Image | None = None
        self._held_t = 0.0
        blank = Image.new("P", self._size)
        blank.putpalette(PALETTE + INKS)
        self._file = Path(path).open("wb")  # noqa: SIM115
        self._file.writelines(GifImagePlugin.getheader(blank, info={"loop": 0})[0])

    def add(self, depth: Depth, t: float, result: Result, pose: Pose | None) -> None:
        delay_cs = round(t * 100) - round(self._held_t * 100)
        if self._held is None or delay_cs >= MIN_DELAY_CS:
            self._write_held(min(delay_cs, MAX_DELAY_CS))
            self._held = colourise(depth, self._camera.depth_unit_m).resize(self._size)
            self._held_t = t
            if pose:
                pen = ImageDraw.Draw(self._held)
                self._draw_shapes(pen, pose, result)
                self._draw_people(pen, pose, result, t)
        self.count(result.crossings)

    def count(self, crossings: Iterable[Crossing]) -> None:
        """Add to the totals on the latest picture; for those crossings that the end of the recording settles."""
        for crossing in crossings:
            self._totals[crossing.line, crossing.direction] += 1

    def __enter__(self) -> Animation:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._write_held(MAX_DELAY_CS)
            self._file.write(b";")  # ends a GIF

    def _write_held(self, delay_cs: int) -> None:
        if self._held is not None:
            rows = [f"{self._held_t:.1f} s"]
            for name in (line.name for line in self._lines):
                rows.append(f"{name}: {self._totals[name, 'in']} in, {self._totals[name, 'out']} out")
            self._label(ImageDraw.Draw(self._held), (8, 6), "\n".join(rows), WHITE)
            self._file.writelines(GifImagePlugin.getdata(self._held, duration=10 * delay_cs))

    def _draw_shapes(self, pen: ImageDraw.ImageDraw, pose: Pose, result: Result) -> None:
        for zone in self._zones:
            self._draw_on_floor(pen, pose, [*zone.points, zone.points[0]], ZONE_INK)
            inside = result.zones[zone.name].count if zone.name in result.zones else ""
            for place in self._pixels(pose, [(*np.mean(zone.points, axis=0), 0)]):
                self._label(pen, place, f"{zone.name} {inside}", ZONE_INK)
        for line in self._lines:
            longest = max(line.legs, key=lambda leg: leg.length_m)
            middle = (longest.start + longest.end) / 2
            tip = middle + 1j * longest.ahead * ARROW_M
            self._draw_on_floor(pen, pose, line.points, LINE_INK)
            self._draw_on_floor(pen, pose, [(middle.real, middle.imag), (tip.real, tip.imag)], LINE_INK)
            for place in self._pixels(pose, [(tip.real, tip.imag, 0)]):
                self._label(pen, place, " in", LINE_INK)

    def _draw_people(self, pen: ImageDraw.ImageDraw, pose: Pose, result: Result, t: float) -> None:
        """A ring for each head; for each track a stem down to its trail on the floor, where the lines are."""
        for head in result.heads:
            depth_m = max(self._camera.project(pose, (head.x, head.y, head.z))[2], 0.2)
            u, v, radius = np.array([head.u, head.v, HEAD_RADIUS_M * self._camera.fx / depth_m]) * self._scale
            pen.ellipse((u - radius, v - radius, u + radius, v + radius), outline=WHITE, width=2)
        self._trails = {person.id: self._trails.get(person.id, deque()) for person in result.people}
        for person in result.people:
            trail = self._trails[person.id]
            ink = TRACK_INKS[person.id % len(TRACK_INKS)]
            trail.append((t, person.x, person.y))
            while trail[0][0] < t - TRAIL_S:
                trail.popleft()
            pen.line(self._pixels(pose, [(x, y, 0) for _, x, y in trail]), ink, width=3)
            stem = self._pixels(pose, [(person.x, person.y, person.z), (person.x, person.y, 0)])
            pen.line(stem, ink)
            for place in stem[:1]:
                self._label(pen, place, str(person.id), ink)

    def _draw_on_floor(self, pen: ImageDraw.ImageDraw, pose: Pose, corners: ArrayLike, ink: int) -> None:
        """In short steps, since a part may lie behind the camera."""
        points = np.pad(np.asarray(corners), ((0, 0), (0, 1)))
        for side in np.linspace(points[:-1], points[1:], 16, axis=1):
            pen.line(self._pixels(pose, side), ink, width=2)

    def _pixels(self, pose: Pose, points_m: ArrayLike) -> list[tuple[float, float]]:
        """Where those of the points that are in front of the camera fall in the picture."""
        seen = self._camera.project(pose, points_m)
        return [(u, v) for u, v in (seen[seen[:, 2] > 0.1, :2] * self._scale).clip(-1e4, 1e4).tolist()]

    def _label(self, pen: ImageDraw.ImageDraw, place: tuple[float, float], text: str, ink: int) -> None:
        pen.rectangle(pen.textbbox(place, text, self._font), BLACK)
        pen.text(place, text, ink, self._font)
