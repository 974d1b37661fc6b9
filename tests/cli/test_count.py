"""`doorsill count` on real recordings, and on recordings as people really save them."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from doorsill import Pose
from helpers.counts import door
from helpers.orbbec_file import write_orbbec_file
from helpers.ros_bags import write_bag
from helpers.walkers import walkers

ROOT = Path(__file__).parents[2]
LABELLED = ["lab-queue", "corridor-a", "corridor-b", "overhead-tof"]
LAB_LINE = "--line=-1.6,2.3,1.6,2.3"
CAMERA = {"width": 64, "height": 48, "fx": 50, "fy": 50, "cx": 32, "cy": 24, "depth_unit_m": 0.001, "fps": 10}


@pytest.fixture(scope="module")
def counted(recordings, doorsill, tmp_path_factory):
    """Each real recording's truth, printed totals and frames, counted from a copy that has no labels."""
    results = {}
    for name in [*LABELLED, "patio-stereo"]:
        folder = tmp_path_factory.mktemp(name)
        for part in ("camera.json", "depth"):
            (folder / part).symlink_to(recordings / name / part)
        truth = json.loads((recordings / name / "truth.json").read_text())
        lines = ["--line=" + ",".join(map(str, truth["line"]))] if "line" in truth else []
        done = doorsill("count", folder, *lines, "--jsonl", folder / "out.jsonl", check=True)
        results[name] = truth, done.stdout, [json.loads(row) for row in (folder / "out.jsonl").read_text().splitlines()]
    return results


def test_head_f1(recordings, counted):
    score = runpy.run_path(str(recordings.parent / "score.py"))
    tallies = [score["score_heads"](recordings / name, counted[name][2]) for name in LABELLED]
    assert score["f1"](*np.sum(tallies, axis=0)) >= 0.995


@pytest.mark.parametrize("name", ["lab-queue", "overhead-tof", "patio-stereo"])
def test_counts_are_exact(counted, name):
    truth, printed, frames = counted[name]
    directions = [crossing["direction"] for frame in frames for crossing in frame["crossings"]]
    assert (directions.count("in"), directions.count("out")) == (truth["in"], truth["out"])
    assert f"main: {truth['in']} in, {truth['out']} out" in printed


@pytest.mark.parametrize("name", ["lab-queue", "overhead-tof"])
def test_the_floor_is_found(counted, name):
    truth, printed, _ = counted[name]
    words = printed.replace("°", "").replace(",", "").split()
    found = Pose(float(words[1]), float(words[5]), float(words[7]))
    true = Pose(truth["height_m"], truth["tilt_deg"], truth["roll_deg"])
    assert found.height_m == pytest.approx(true.height_m, abs=0.05)
    assert found.down() @ true.down() > np.cos(np.radians(2))


def test_the_animation_has_a_picture_for_each_frame(recordings, doorsill, tmp_path):
    doorsill("count", recordings / "lab-queue", LAB_LINE, "--draw", tmp_path / "out.gif", check=True)
    with Image.open(tmp_path / "out.gif") as animation:
        assert animation.n_frames == 108


def test_untidy_names_and_stray_files_change_nothing(recordings, doorsill, counted, tmp_path):
    (tmp_path / "Depth").mkdir()
    for number, frame in enumerate(sorted((recordings / "lab-queue" / "depth").iterdir())):
        (tmp_path / "Depth" / f"cam2 frame_{number}.{'PNG' if number % 2 else 'png'}").symlink_to(frame)
    for stray in (".DS_Store", "._000001.png", "Thumbs.db", "notes 1.txt", "preview.png"):
        (tmp_path / "Depth" / stray).write_bytes(b"\0\5\x16\7")
    camera = (recordings / "lab-queue" / "camera.json").read_text()
    (tmp_path / "Camera.JSON").write_text(camera, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "times.txt").write_text("".join(f"{n / 5}\n" for n in range(108)) + "\n", "utf-8-sig", newline="\r\n")
    doorsill("count", tmp_path, LAB_LINE, "--jsonl", tmp_path / "out.jsonl", check=True)
    assert [json.loads(row) for row in (tmp_path / "out.jsonl").read_text().splitlines()] == counted["lab-queue"][2]


@pytest.fixture
def empty_room(tmp_path):
    (tmp_path / "depth").mkdir()
    (tmp_path / "camera.json").write_text(json.dumps(CAMERA))
    for number in range(3):
        Image.fromarray(np.full((48, 64), 2800, np.uint16)).save(tmp_path / "depth" / f"{number}.png")
    return tmp_path


def camera_with(**changes):
    return lambda folder: (folder / "camera.json").write_text(json.dumps(CAMERA | changes))


def frames_of(pixels, numbers=(1,)):
    return lambda folder: [Image.fromarray(pixels).save(folder / "depth" / f"{n}.png") for n in numbers]


def file_of(name, text):
    return lambda folder: (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: (folder / "camera.json").unlink(), ["camera.json", "No such file"]),
        (file_of("camera.json", "{width: 64"), ["camera.json", "line 1"]),
        (file_of("camera.json", "[]"), ["camera.json", "object"]),
        (camera_with(fx=None), ["camera.json", "fx"]),
        (camera_with(fx=0), ["camera.json", "fx"]),
        (camera_with(fps="fast"), ["camera.json", "fps"]),
        (camera_with(depth_unit_m=1), ["camera.json", "depth_unit_m"]),
        (camera_with(height_m=2.5), ["camera.json", "tilt_deg"]),
        (frames_of(np.zeros((48, 64), np.uint8)), ["1.png", "8-bit"]),
        (frames_of(np.zeros((48, 64, 3), np.uint8)), ["1.png", "colour"]),
        (frames_of(np.zeros((50, 64), np.uint16)), ["1.png", "64x50", "64x48"]),
        (frames_of(np.zeros((48, 64), np.uint16), range(3)), ["blank"]),
        (frames_of(np.full((48, 64), 900, np.uint16), range(3)), ["no floor", "height_m"]),
        (file_of("depth/1.png", "not a picture"), ["1.png", "not a readable PNG"]),
        (file_of("depth/01.png", ""), ["01.png", "same number"]),
        (lambda folder: shutil.rmtree(folder / "depth"), ["depth", "no frames"]),
        (file_of("times.txt", "0\n0.1\n"), ["times.txt", "2 times for 3 frames"]),
        (file_of("times.txt", "0\n0,1\n0,2\n"), ["times.txt", "line 2"]),
        (file_of("times.txt", "0\n2\n1\n"), ["times.txt", "backwards"]),
    ],
)
def test_a_bad_recording_gets_one_clear_line(doorsill, empty_room, spoil, words):
    spoil(empty_room)
    done = doorsill("count", empty_room, "--line=-1,0,1,0")
    assert done.returncode and not done.stdout
    assert len(done.stderr.splitlines()) == 1
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1,2,3", "four numbers"),
        ("1,1,1,1", "zero length"),
        ("nan,0,1,1", "x and y"),
        ("0,0,1,1,1,0,0,1", "crosses itself"),
    ],
)
def test_a_bad_line_gets_one_clear_line(doorsill, empty_room, line, words):
    done = doorsill("count", empty_room, f"--line={line}")
    assert done.returncode and words in done.stderr and len(done.stderr.splitlines()) == 1


def test_lines_come_from_the_file_and_the_command(doorsill, empty_room):
    (empty_room / "door.toml").write_text('[[line]]\nname = "main"\npoints = [[-1, 0], [1, 0]]\n')
    done = doorsill("count", empty_room, "--config", empty_room / "door.toml", "--line=0,-1,0,0,0.5,1", check=True)
    assert done.stdout.splitlines()[1:] == ["main: 0 in, 0 out", "line2: 0 in, 0 out"]


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_with_no_extras_counts_and_names_those_that_sources_need(tmp_path, route):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    pip, package = [tmp_path / "env/bin/pip", "--quiet"], f"git+file://{ROOT}"
    if route == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("doorsill-*-cp310-abi3-*.whl")
    subprocess.run([*pip, "install", "--no-compile", package], check=True)

    def count(source):
        command = [tmp_path / "env/bin/doorsill", "count", source, LAB_LINE]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "main: 2 in, 1 out" in count(walkers()).stdout
    assert list(tmp_path.glob("env/lib/*/site-packages/doorsill/sources/orbbec.xml"))
    camera, frames, _ = door()
    for extra, source in [
        ("realsense", "realsense"),
        ("orbbec", "orbbec"),
        ("orbbec", write_orbbec_file(tmp_path / "gemini.bag", camera, frames[:1])),
        ("ros", write_bag(tmp_path / "robot.bag", camera, frames[:1])),
        ("ros", write_bag(tmp_path / "robot", camera, frames[:1], storage="MCAP")),
    ]:
        (said,) = count(source).stderr.splitlines()
        assert f"doorsill[{extra}]" in said


def test_a_line_that_was_never_watched_is_no_zero(doorsill):
    done = doorsill("count", walkers(), LAB_LINE, "--line=0,240,640,240")
    assert "main: 2 in, 1 out" in done.stdout and done.returncode == 1
    assert "'line2' was never watched: it is out of the camera's view" in done.stderr and "'main'" not in done.stderr
