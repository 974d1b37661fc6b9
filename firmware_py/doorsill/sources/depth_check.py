"""Why nobody was seen in a recording, where the fault is in its depth values and not in the view."""

from dataclasses import replace
from itertools import islice

import numpy as np

from doorsill.counting.people_counter import PeopleCounter
from doorsill.errors import DoorsillError
from doorsill.sources.source import Source
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import LONGEST_RANGE_M
from doorsill.vision.detector import Detector
from doorsill.vision.floor.planes import HIGH_CEILING_M

NEAREST_VIEW_M, FARTHEST_VIEW_M = 0.3, LONGEST_RANGE_M + 1  # the floor is seen somewhat beyond the heads
BULK_PERCENT = (2, 98)
COMMON_UNITS_M = (0.0001, 0.0002, 0.00025, 0.001, 0.01)
LEAST_MISTAKE = 3.0  # a unit any nearer to the declared one could turn a pet into a person
TRIAL_FRAMES = 600  # are counted again in each other unit
LEAST_SIGHTINGS = 5  # of a person, for a unit to be suggested
NEARLY_AS_MANY = 0.7  # as a share of the sightings in the best unit


def check_range(name: str, samples: Depth, unit_m: float) -> None:
    """Refuse frames that are blank, or that no doorway could give. `samples` are those of the fullest."""
    if not samples.any():
        raise DoorsillError(
            f"{name}: the depth frames are blank or out of range; record it again, or check depth_unit_m in camera.json"
        )
    near_m, far_m = np.percentile(samples[samples > 0], BULK_PERCENT) * unit_m
    if near_m > FARTHEST_VIEW_M or far_m < NEAREST_VIEW_M:
        raise DoorsillError(
            f"{name}: the depth reads from {near_m:.3g} to {far_m:.3g} m, where nobody can be seen; "
            "correct depth_unit_m in camera.json"
        )


def check_unit(name: str, source: Source, detector: Detector) -> None:
    """Refuse a recording that shows nobody in its own unit of depth, but people in another."""
    camera = detector.camera
    pose = detector.pose
    if not camera.pose and pose and detector.condition == "ok" and pose.height_m < HIGH_CEILING_M:
        return  # the floor that it found vouches for the unit
    units_m = [it for it in COMMON_UNITS_M if not 1 / LEAST_MISTAKE < it / camera.depth_unit_m < LEAST_MISTAKE]
    trials = [PeopleCounter(replace(camera, depth_unit_m=unit_m)) for unit_m in units_m]
    sightings = np.zeros(len(trials), int)
    for depth, t in islice(source.frames(), TRIAL_FRAMES):
        sightings += [len(trial.update(depth, t).people) for trial in trials]
    enough = max(LEAST_SIGHTINGS, NEARLY_AS_MANY * sightings.max())
    if better := [f"{unit_m:g}" for unit_m, seen in zip(units_m, sightings, strict=True) if seen >= enough]:
        raise DoorsillError(
            f"{name}: its depth shows nobody, but shows people if one step is about {' or '.join(better)} m; "
            "correct depth_unit_m in camera.json"
        )
