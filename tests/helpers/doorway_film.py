"""Pictures for an emulated camera: an empty doorway, through which people pass whenever the test says so."""

import time
from dataclasses import replace

import numpy as np

from doorsill import Camera
from doorsill.simulator.scenes import build_scene
from helpers.broker import wait_for
from helpers.maixsense_emulator import OPTICS

A010 = Camera(100, 100, *(OPTICS[key] / 2**18 for key in ("fx", "fy", "u0", "v0")), fps=15)
D435 = Camera(424, 240, 212, 212, 212, 120)
TRIES = 5
PAUSE_S = 0.4


def doorway(camera):
    """The first scene in which the camera can find its own floor."""
    mount = "tof" if camera.width == A010.width else "facing"
    scene = next(scene for seed in range(99) if not (scene := build_scene("file", mount, seed)).camera.pose)
    return replace(scene, rig=replace(scene.rig, camera=camera), times=np.arange(0, scene.times[-1], 1 / camera.fps))


def pictures(camera, folder, every=1):
    """People pass once each time that the file `walk` appears, which is removed when they have gone.

    If this machine holds them up on their way, the file `paused` says so.
    """
    scene, walk = doorway(camera), folder / "walk"
    scene = replace(scene, times=scene.times[::every])
    empty = next(iter(scene.frames()))[0].copy()
    while True:
        if walk.exists():
            shown_at = time.monotonic()
            for depth, _ in scene.frames():
                yield depth
                if time.monotonic() - shown_at > PAUSE_S:
                    (folder / "paused").touch()
                shown_at = time.monotonic()
            walk.unlink()
        yield empty


def assert_counts_a_walk(camera, folder, heard, device, patience_s=120):
    """Returns the totals. If a pause of this machine spoils a walk, the people walk again."""
    true = [sum(crossing.direction == way for crossing in doorway(camera).crossings) for way in ("in", "out")]
    health, line = f"doorsill/{device}/health", f"doorsill/{device}/line/main"
    assert sum(true) > 0

    def walk():
        before, start = heard.wait(health, lambda it: it["counting"], patience_s), heard.wait(line, timeout=patience_s)
        (folder / "paused").unlink(missing_ok=True)
        (folder / "walk").touch()
        wait_for(lambda: not (folder / "walk").exists(), patience_s)
        settled = len(heard.payloads(health)) + 2

        def counted():
            return [heard.last(line)[way] - start[way] for way in ("in", "out")]

        wait_for(lambda: counted() == true or len(heard.payloads(health)) >= settled, patience_s)
        lost_frames = any(before[key] != heard.last(health)[key] for key in ("restarts", "dropped"))
        assert counted() == true or lost_frames or (folder / "paused").exists(), f"counted {counted()} of {true}"
        return counted() == true

    assert any(walk() for _ in range(TRIES)), f"this machine paused in each of {TRIES} walks"
    return heard.last(line)["in"], heard.last(line)["out"]
