"""`doorsill count` inside the test's own process, which spares each of many cases its start-up."""

import functools
import json
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from doorsill import DoorsillError
from doorsill.cli.count import count as command
from doorsill.sources.recording import Recording
from helpers.walkers import walkers


def crossings(recording):
    """Each one's direction and frame, over the line of `walkers()` and of lab-queue."""
    with tempfile.TemporaryDirectory() as folder:
        jsonl = Path(folder, "out.jsonl")
        arguments = [str(recording), "--line=-1.6,2.3,1.6,2.3", "--jsonl", str(jsonl)]
        done = CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        frames = map(json.loads, jsonl.read_text().splitlines())
        return [(crossing["direction"], frame["frame"]) for frame in frames for crossing in frame["crossings"]]


def directions(recording):
    return [direction for direction, _ in crossings(recording)]


def refusal(recording):
    with pytest.raises(DoorsillError) as error:
        crossings(recording)
    assert "\n" not in str(error.value)
    return str(error.value)


@functools.cache
def door():
    """The camera, frames and crossings of `walkers()` as PNGs."""
    recording, counted = Recording(walkers()), crossings(walkers())
    assert sorted(direction for direction, _ in counted) == ["in", "in", "out"]
    return recording.camera, list(recording.frames()), counted
