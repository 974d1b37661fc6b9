"""`doorsill fuse`, through the real detector."""

import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from doorsill.simulator.hall import build_hall
from doorsill.sources.writer import RecordingWriter
from scenery.crowds import facing_rigs

LINE = "[[line]]\npoints = [[0.6, 2], [0.6, -2]]\n"


def entry(name, recording, rig=None):
    place = f"position = {list(map(float, rig.position))}\nheading_deg = {rig.heading_deg}\n" if rig else ""
    return f'[[appliance]]\nid = "{name}"\nrecording = {json.dumps(str(recording))}\n{place}'


def fuse(doorsill, folder, text):
    (folder / "site.toml").write_text(text)
    done = doorsill("fuse", "--config", folder / "site.toml", "--jsonl", folder / "ticks.jsonl")
    assert done.returncode == 0, done.stderr
    return done, [json.loads(line) for line in (folder / "ticks.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Two cameras at different frame rates, whose clocks are a day apart; and one in another hall."""
    folder, rigs = tmp_path_factory.mktemp("hall"), facing_rigs(np.random.default_rng(7))
    hall, elsewhere = (build_hall(rigs, seed, 25, people=3) for seed in (7, 8))
    for name, scene, index, fps, clock_s in (
        ("a", hall, 0, 15, 0),
        ("b", hall, 1, 6, 86400),
        ("c", elsewhere, 1, 6, 0),
    ):
        with RecordingWriter(folder / name, replace(rigs[index].camera, fps=fps)) as writer:
            for depth, t in replace(scene, times=np.arange(0, 25, 1 / fps)).frames(index):
                writer.add(depth, t, wait=True)
        (folder / name / "times.txt").write_text("".join(f"{clock_s + t}\n" for t in np.arange(0, 25, 1 / fps)))
    return folder, hall


def totals(hall):
    directions = [crossing.direction for crossing in hall.crossings]
    return f"main: {directions.count('in')} in, {directions.count('out')} out"


def test_placed_recordings_are_counted_in_the_site_s_frame(doorsill, recorded):
    folder, hall = recorded
    done, ticks = fuse(doorsill, folder, LINE + entry("a", "a", hall.rigs[0]) + entry("b", "b", hall.rigs[1]))
    assert totals(hall) in done.stdout
    assert ticks[0]["t"] == 0 and ticks[0].keys() == {"frame", "t", "people", "crossings"}
    assert sum(len(tick["crossings"]) for tick in ticks) == len(hall.crossings) > 3
    misses_m = [
        min(math.hypot(true.x - person["x"], true.y - person["y"]) for true in hall.people(tick["t"]))
        for tick in ticks
        for person in tick["people"]
    ]
    assert np.median(misses_m) < 0.1
    assert not (folder / "state").exists()


def test_one_is_aligned_and_one_that_overlaps_nothing_is_reported(doorsill, recorded):
    folder, hall = recorded
    done, _ = fuse(doorsill, folder, LINE + entry("a", "a", hall.rigs[0]) + entry("b", "b") + entry("c", "c"))
    x, y, heading_deg = map(float, re.search(r"b: position = \[(.*), (.*)\], heading_deg = (.*)", done.stdout).groups())
    assert math.dist((x, y), hall.rigs[1].position) < 0.1
    assert heading_deg == pytest.approx(hall.rigs[1].heading_deg, abs=2)
    assert totals(hall) in done.stdout
    assert "'c' is left out" in done.stderr


def test_a_line_that_was_never_watched_is_named_after_the_totals(doorsill, recorded):
    folder, hall = recorded
    far = '[[line]]\nname = "far"\npoints = [[20, 2], [20, -2]]\n'
    (folder / "far.toml").write_text(LINE + far + entry("a", "a", hall.rigs[0]))
    done = doorsill("fuse", "--config", folder / "far.toml")
    assert done.returncode == 1 and re.search(r"main: [1-9]\d* in, [1-9]\d* out\nfar: 0 in", done.stdout)
    assert "'far' was never watched" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINE, "nothing to fuse"),
        ('[[appliance]]\nid = "a"\n', "'a' has no `recording`"),
        (entry("a", "absent"), "absent does not exist"),
        (entry("a", "a") + "position = [1, 2]\n", "both position and heading_deg"),
        (
            "".join(entry(n, "a") + f"position = [{n}000, {n}000]\nheading_deg = 0\n" for n in (1, 3)),
            "position in metres",
        ),
    ],
)
def test_a_faulty_site_gets_one_line(doorsill, recorded, text, cause):
    path = recorded[0] / "faulty.toml"
    path.write_text(text)
    done = doorsill("fuse", "--config", path)
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_the_real_corridor_aligns_itself_and_holds_one_person(doorsill, recordings, tmp_path):
    done, ticks = fuse(doorsill, tmp_path, "".join(entry(name, recordings / f"corridor-{name}") for name in "ab"))
    assert "b: position" in done.stdout and len(ticks) == 100
    seen_by_both = [len(ticks[frame]["people"]) for frame in (*range(17, 20), 40, 41, *range(59, 62), *range(72, 91))]
    assert seen_by_both.count(1) >= 0.9 * len(seen_by_both)


def test_a_recording_that_shows_no_floor_is_named_after_the_totals(doorsill, recorded, tmp_path):
    folder, hall = recorded
    camera = hall.rigs[0].camera
    with RecordingWriter(tmp_path / "wall", camera) as writer:
        for t in range(20):
            writer.add(np.full((camera.height, camera.width), 700, np.uint16), t / 5, wait=True)
    entries = entry("a", folder / "a", hall.rigs[0]) + entry("b", tmp_path / "wall", hall.rigs[1])
    (tmp_path / "site.toml").write_text(entries + LINE)
    done = doorsill("fuse", "--config", tmp_path / "site.toml")
    assert done.returncode == 1 and "main: " in done.stdout and "wall: the camera sees no floor" in done.stderr
