"""A clip that is no longer being written: its frames, and counting it again."""

import subprocess
from bisect import bisect_right
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from doorsill.appliance.messages import ReplayJob
from doorsill.errors import DoorsillError
from doorsill.results import Crossing, Mirror
from doorsill.shapes import Line, Zone
from doorsill.station.process import python_command
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, Pose

REPLAY_PATIENCE_S = 15 * 60


class SavedClip:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        times_path = folder / "times.txt"
        self.camera = Camera.from_file(folder / "camera.json")
        listed = times_path.read_text("ascii", errors="replace").split("\n")
        self.times_s = [float(line) for line in listed[:-1]]
        while self.times_s and not self._path(len(self.times_s) - 1).exists():
            self.times_s.pop()
        if len(self.times_s) < len(listed) - 1 or listed[-1]:  # it was cut off between a frame's time and its picture
            times_path.write_text("".join(f"{line}\n" for line in listed[: len(self.times_s)]))
        if not self.times_s:
            raise DoorsillError("the clip holds no frame")

    def frame_at(self, time_s: float) -> Depth:
        path = self._path(max(bisect_right(self.times_s, time_s) - 1, 0))
        with Image.open(path) as picture:
            return np.asarray(picture)

    def replay(
        self, pose: Pose | None, lines: list[Line], ignored: list[Zone], mirrors: list[Mirror]
    ) -> list[Crossing]:
        """Count the clip with these lines. That runs in a process of its own, whose memory is freed when it ends."""
        job = msgspec.msgpack.encode(ReplayJob(str(self.folder), pose, lines, ignored, mirrors))
        try:
            done = subprocess.run(
                python_command("doorsill.appliance.recount_clip"),
                input=job,
                capture_output=True,
                timeout=REPLAY_PATIENCE_S,
            )
        except subprocess.TimeoutExpired:
            raise DoorsillError("the device is too busy to replay the clip; download it instead") from None
        if done.returncode:
            raise DoorsillError("the clip cannot be replayed; download it, and `doorsill count` will say why")
        return msgspec.msgpack.decode(done.stdout, type=list[Crossing])

    def _path(self, index: int) -> Path:
        return self.folder / "depth" / f"{index:06}.png"
