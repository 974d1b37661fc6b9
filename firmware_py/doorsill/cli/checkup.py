"""The checks behind `doorsill doctor`. None of them changes any state."""

import multiprocessing
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from doorsill.appliance.health import CONDITIONS
from doorsill.appliance.messages import CameraState
from doorsill.appliance.status import Status, read_status
from doorsill.appliance.supervisor import OPEN_S
from doorsill.config.file import role_of
from doorsill.config.schema import Config
from doorsill.counting.mirrors import advice
from doorsill.counting.people_counter import PeopleCounter
from doorsill.errors import BLIND, UNCERTAIN, DoorsillError
from doorsill.mqtt.broker_test import try_broker
from doorsill.results import BlindSpots
from doorsill.simulator.scenes import build_scene
from doorsill.sources import open_source
from doorsill.sources.writer import SPARE_DISK_MB
from doorsill.station.clock import is_synchronised
from doorsill.station.process import stored_id
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.sight import HEAD_HEIGHT_M, Sight

WATCH_S = 4.0
SLOWEST_FPS = 5.0
SMALLEST_VIEW_M = 0.6
USUAL_CAMERA = Camera(848, 480, 424, 424, 424, 240)


class Finding(NamedTuple):
    verdict: Literal["ok", "warning", "FAULT"]
    subject: str
    text: str


def check_all(config: Config) -> Iterator[Finding]:
    state_dir = Path(config.state_dir)
    if role_of(config) == "appliance":
        status = read_status(state_dir) if state_dir.is_dir() else None
        state, findings = _ask_service(status) if status else _try_camera(config)
        yield from findings
        if state.camera and state.pose:
            yield from _check_view(state.camera, state.pose)
            if not state.is_blind:
                yield from _check_shapes(state.camera, state.pose, state.unwatched, config)
        yield _check_speed(state.camera or USUAL_CAMERA)
    yield _check_broker(config)
    yield _check_clock()
    yield _check_disk(state_dir)


def _ask_service(status: Status) -> tuple[CameraState, list[Finding]]:
    camera = status.camera.camera
    findings = [Finding("ok", "service", "it is running and holds the camera, so this is what it reports")]
    if camera and status.counting:
        findings.append(Finding("ok", "camera", f"{camera.width}x{camera.height}, counting"))
    elif not status.problems:
        findings.append(Finding("warning", "service", f"it is {status.state}, and not counting; try again later"))
    findings += (Finding("warning" if status.counting else "FAULT", "service", text) for text in status.problems)
    findings += (Finding("warning", "line", advice(name, mirror)) for name, mirror in status.camera.mirrors.items())
    return status.camera, findings


def _try_camera(config: Config) -> tuple[CameraState, list[Finding]]:
    """Watch the camera for a moment. That runs in another process, since a camera's driver can hang."""
    uri = config.source.uri
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(_watch, [config]).get(OPEN_S)
        except DoorsillError as error:
            problem = str(error)
        except multiprocessing.TimeoutError:
            problem = f"{uri or 'it'} hangs or crashes its driver; unplug it for a moment, and check the power supply"
    return CameraState(), [Finding("FAULT", "camera", problem)]


def _watch(config: Config) -> tuple[CameraState, list[Finding]]:
    uri = config.source.uri
    with closing(open_source(uri)) as source:
        camera = source.camera.with_pose(config.source.pose)
        counter = PeopleCounter(camera, *config.shapes())
        times = []
        readable = 0.0
        detector = counter.detector
        for depth, t in source.frames():
            counter.update(depth, t)
            times.append(t)
            readable = max(readable, np.count_nonzero(detector.samples) / detector.samples.size)
            if t - times[0] >= WATCH_S:
                break
    fps = (len(times) - 1) / (times[-1] - times[0]) if times[-1] > times[0] else camera.fps
    text = f"{uri or 'it'} gives {camera.width}x{camera.height} at {fps:.0f} frames a second, {readable:.0%} readable"
    if round(fps) < SLOWEST_FPS:
        findings = [Finding("warning", "camera", f"{text}; that is too slow for brisk walkers, so check its cable")]
    else:
        findings = [Finding("ok", "camera", text)]
    findings += (Finding("warning", "link", warning) for warning in source.warnings)
    if source.live and not source.warnings:
        findings.append(Finding("ok", "link", "fast enough for the camera's best mode"))
    state = CameraState(camera, detector.pose, detector.condition, (), detector.is_blind, counter.unwatched())
    if state.is_blind:
        findings.append(Finding("FAULT", "camera", BLIND))
    elif state.condition != "ok":
        findings.append(Finding("warning" if state.pose else "FAULT", "floor", CONDITIONS[state.condition]))
    return state, findings


def _check_view(camera: Camera, pose: Pose) -> Iterator[Finding]:
    mount = f"{pose.height_m:.2f} m below, at a tilt of {pose.tilt_deg:.0f} and a roll of {pose.roll_deg:.0f} degrees"
    yield Finding("ok", "floor", mount + (", as given" if camera.pose else ""))
    view = camera.footprint(pose, HEAD_HEIGHT_M)
    corners = np.array(view or [(0, 0)])
    x0, y0 = corners.min(axis=0)
    x1, y1 = corners.max(axis=0)
    where = f"from x = {x0:.1f} to {x1:.1f} and y = {y0:.1f} to {y1:.1f} m" if view else "nowhere"
    text = f"heads {HEAD_HEIGHT_M} m high are in view {where}"
    if min(x1 - x0, y1 - y0) < SMALLEST_VIEW_M:
        yield Finding("FAULT", "coverage", f"{text}; mount the camera higher, or aim it further ahead")
    else:
        yield Finding("ok", "coverage", text)


def _check_shapes(camera: Camera, pose: Pose, unwatched: BlindSpots, config: Config) -> Iterator[Finding]:
    lines, zones, _ = config.shapes()
    if not lines and not zones:
        yield Finding("warning", "line", "there is none, so nothing is counted; draw one on the page")
    sight = Sight.of_camera(camera, pose)
    for line in lines:
        share = sight.covered_share(line)
        problem = sight.problem(line)
        cause = unwatched.lines.get(line.name)
        if cause and cause != UNCERTAIN:
            yield Finding("FAULT", "line", f"{line.name!r} is unwatched: {cause}")
        elif problem:
            yield Finding("warning" if share else "FAULT", "line", problem)
        else:
            yield Finding("ok", "line", f"people are in view to both sides along {share:.0%} of {line.name!r}")
    for name, cause in unwatched.zones.items():
        if cause != UNCERTAIN:
            yield Finding("FAULT", "zone", f"{name!r} is unwatched: {cause}")


def _check_speed(camera: Camera) -> Finding:
    """Time the counter on simulated traffic, since the real door may be empty just now."""
    scene = build_scene("file", "facing", 0)
    times = np.arange(0, scene.times[-1], 0.1)
    scene = replace(scene, rig=replace(scene.rig, camera=replace(camera, pose=scene.rig.pose)), times=times)
    counter = PeopleCounter(scene.camera, [scene.line])
    frames = scene.frames()
    costs_ms = []
    while batch := list(islice(frames, 20)):  # so that no frame is still in the cache from being drawn
        for depth, t in batch:
            start_s = time.thread_time()
            counter.update(depth, t)
            costs_ms.append((time.thread_time() - start_s) * 1000)
    cost_ms = float(np.quantile(costs_ms, 0.9))
    load = cost_ms * camera.fps / 1000
    text = (
        f"{cost_ms:.2f} ms from a busy {camera.width}x{camera.height} frame to counts, with {counter.detector.kernels} "
        f"kernels: {load:.1%} of a core at {camera.fps:g} frames a second"
    )
    if load > 0.5:
        return Finding("warning", "speed", f"{text}; check the board's cooling and power supply")
    return Finding("ok", "speed", text)


def _check_broker(config: Config) -> Finding:
    if not config.mqtt.url:
        return Finding("ok", "broker", "none is set; counts are on the page only")
    try:
        try_broker(config, config.id or stored_id(Path(config.state_dir)) or "doctor", role_of(config))
    except DoorsillError as error:
        return Finding("FAULT", "broker", str(error))
    return Finding("ok", "broker", f"{config.mqtt.url} takes messages")


def _check_clock() -> Finding:
    now = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    if not is_synchronised():
        remedy = "history may land in the wrong hours; run `timedatectl set-ntp true`, and let it reach a time server"
        return Finding("warning", "clock", f"it says {now} but is not synchronised, so {remedy}")
    return Finding("ok", "clock", f"{now}, synchronised")


def _check_disk(state_dir: Path) -> Finding:
    nearest = next(folder for folder in (state_dir, *state_dir.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding("FAULT", "disk", f"{state_dir} cannot be written by this user; change its owner, or state_dir")
    free_mb = shutil.disk_usage(nearest).free / 1e6
    text = f"{free_mb:,.0f} MB free for {state_dir}"
    if free_mb < SPARE_DISK_MB:
        return Finding("FAULT", "disk", f"{text}; free at least {SPARE_DISK_MB} MB")
    return Finding("ok", "disk", text)
