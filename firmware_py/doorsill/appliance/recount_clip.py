"""The process that counts a clip again. It gives way to the live counting."""

import os
import sys

import msgspec

from doorsill.appliance.messages import ReplayJob
from doorsill.counting.people_counter import PeopleCounter
from doorsill.sources.recording import Recording

NICENESS = 10  # a tenth of a busy core; at the lowest priority it would hardly finish


def main() -> None:
    os.nice(NICENESS)
    job = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ReplayJob)
    recording = Recording(job.folder)
    counter = PeopleCounter(recording.camera, job.lines, ignored=job.ignored, remembered=job.pose, mirrors=job.mirrors)
    crossings = [crossing for depth, t in recording.frames() for crossing in counter.update(depth, t).crossings]
    sys.stdout.buffer.write(msgspec.msgpack.encode(crossings + counter.finish().crossings, enc_hook=float))
