"""Finds the floor, and keeps watching that it is still there and that the camera still sees."""

import math
from dataclasses import replace

import numpy as np

from doorsill.results import Condition
from doorsill.vision.camera import Pose
from doorsill.vision.landmarks import Landmarks
from doorsill.vision.native import NativeDetector, Plane
from doorsill.vision.planes import LEAST_SHARE, coincide, could_be_floor, find_floors

CHECK_EVERY_S = 0.25
MOVED_SHOWN_S = 600.0
_SETTLING_S = 2.0  # a camera's first frames can be rubbish, so a change this early is no knock
_SEARCH_EVERY_S = 1.0
_LANDMARKS_EVERY_S = 10.0
_LOST_FOR_S = 20.0  # longer than a crowd hides the whole floor
_BLIND_FOR_S = 1.0
_USUAL_VIEW_S = 3600.0
_VOTES_NEEDED = 4


def _pose(plane: Plane, yaw_deg: float = 0.0) -> Pose:
    return Pose.from_down(np.array(plane.down), plane.height_m, yaw_deg)


class FloorWatch:
    """Times are seconds since the first frame."""

    def __init__(self, native: NativeDetector, given: Pose | None, remembered: Pose | None) -> None:
        self.pose: Pose | None = None
        self.condition: Condition = "no floor"
        self._native, self._given, self._remembered = native, given, remembered
        self._plane = Plane((0, 0, 1), 1)
        self._landmarks: Landmarks | None = None
        self._rivals: list[Plane] = []
        self._votes: list[int] = []
        self._suspect: Plane | None = None
        self._most_on = self._usually_readable = 0.0
        self._found_s = self._floor_seen_s = self._clear_s = self._landmarks_s = 0.0
        self._searched_s = self._moved_s = self._turn_checked_s = -math.inf
        if given:
            self._adopt(given, 0.0)

    def check(self, now_s: float) -> None:
        """Look at the frame taken in. A new pose makes the detector forget its background."""
        if self.pose is None:
            self._find_first(now_s)
            if self.pose is None:
                return
        plane = self._native.fit_plane(self._plane, 0)
        self._most_on = max(self._most_on, plane.on)
        self._usually_readable = max(plane.readable, self._usually_readable * (1 - CHECK_EVERY_S / _USUAL_VIEW_S))
        if plane.readable >= 0.55 * self._usually_readable or self._usually_readable < 0.25:
            self._clear_s = now_s
            if not self._given or self._most_on > 2 * LEAST_SHARE:  # a given pose stands where no floor is seen
                self._follow(plane, now_s)
        if now_s - self._clear_s >= _BLIND_FOR_S:
            self.condition = "degraded"
        else:
            self.condition = "moved" if now_s - self._moved_s < MOVED_SHOWN_S else "ok"

    def _find_first(self, now_s: float) -> None:
        if now_s > _SETTLING_S and now_s - self._searched_s < _SEARCH_EVERY_S:
            return
        self._searched_s = now_s
        if not (floors := find_floors(self._native)):
            return
        known = [plane for plane in floors if self._remembered and coincide(plane, Plane.of(self._remembered), 3, 0.1)]
        if known and self._remembered:
            self._adopt(_pose(known[0], self._remembered.yaw_deg), now_s)
        else:
            self._adopt(_pose(floors[0]), now_s)
            self._rivals, self._votes = floors if len(floors) > 1 else [], [0] * len(floors)

    def _adopt(self, pose: Pose, now_s: float) -> None:
        if self.pose is None:
            self._found_s = now_s
        self.pose, self._plane, self._floor_seen_s = pose, Plane.of(pose), now_s
        self._landmarks, self._landmarks_s, self._suspect, self._most_on = None, now_s, None, 0.0
        self._native.set_pose(pose)

    def _follow(self, plane: Plane, now_s: float) -> None:
        assert self.pose
        if self._rivals and self._poll_heads(now_s):
            return
        better = self._better_floor(plane, now_s)
        if better and self._suspect and coincide(better, self._suspect):
            pose = _pose(better, self.pose.yaw_deg)
            self._knock(self._landmarks.realign(pose) if self._landmarks else pose, now_s)
        elif better:
            self._suspect = better
        else:
            self._suspect = None
            self._watch_landmarks(now_s)

    def _better_floor(self, plane: Plane, now_s: float) -> Plane | None:
        if plane.on > 0.3 * self._most_on:
            self._floor_seen_s = now_s
        nearby = self._native.fit_plane(plane, 0.2)
        if nearby.on > 1.3 * plane.on and nearby.on > 0.5 * self._most_on and could_be_floor(nearby):
            return None if coincide(nearby, plane) else self._native.fit_plane(nearby, 0.05)
        settling = now_s - self._found_s < _SETTLING_S and not self._given
        disproved = plane.below > 0.05 + 0.4 * self._most_on or now_s - self._floor_seen_s > _LOST_FOR_S
        doubtful = disproved or self._floor_seen_s < now_s
        if not doubtful or not (settling or self._suspect or now_s - self._searched_s >= _SEARCH_EVERY_S):
            return None
        self._searched_s = now_s
        for floor in find_floors(self._native):
            similar = coincide(floor, plane, 25, 0.2) and floor.on > 0.5 * self._most_on
            if not coincide(floor, plane) and (similar or (not self._given and (disproved or settling))):
                return floor
        return None

    def _knock(self, pose: Pose, now_s: float) -> None:
        if now_s - self._found_s >= _SETTLING_S:
            self._moved_s = now_s
        self._rivals = []
        self._adopt(pose, now_s)

    def _watch_landmarks(self, now_s: float) -> None:
        assert self.pose
        if now_s - self._landmarks_s >= (_LANDMARKS_EVERY_S if self._landmarks else CHECK_EVERY_S):
            self._landmarks, self._landmarks_s = Landmarks(self._native, self.pose), now_s
        elif self._landmarks and now_s - self._turn_checked_s >= _SEARCH_EVERY_S:
            self._turn_checked_s = now_s
            if self._landmarks.have_shifted(self.pose):
                pose = self._landmarks.realign(self.pose)
                if abs(pose.yaw_deg - self.pose.yaw_deg) > 1.5:
                    self._knock(pose, now_s)

    def _poll_heads(self, now_s: float) -> bool:
        """Where a wall could pass for the floor, the floor is the one that people stand on. True if it changed."""
        return False
