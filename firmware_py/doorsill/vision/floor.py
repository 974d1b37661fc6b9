"""Finds the floor, and keeps watching that it is still there."""

import math
from dataclasses import replace

from doorsill.results import Condition, Head
from doorsill.vision.camera import Camera, Depth, Pose
from doorsill.vision.native import NativeDetector, Plane
from doorsill.vision.planes import CLEAR_SHARE, LEAST_SHARE, Poll, coincide, could_be_floor, find_floors
from doorsill.vision.visibility import Visibility

MOVED_SHOWN_S = 600.0
_CHECK_EVERY_S, _RECHECK_AFTER_S = 0.5, 0.15
_SETTLING_S = 2.0  # a camera's first frames can be rubbish, so a change this early is no knock
_SEARCH_EVERY_S = 1.0
_LANDMARKS_EVERY_S = 10.0
_HIDDEN_FOR_S = 2.5  # longer than a passing group hides most of the floor
_LOST_FOR_S = 20.0  # longer than a crowd hides the whole floor
_SEES_THE_ROOM_DEG = 65.0  # any steeper, and the only landmark may be a door leaf, which turns by itself
_TURNS_DEG = [step / 2 for step in range(-24, 25)]


class FloorWatch:
    """Times are seconds since the first frame."""

    def __init__(self, native: NativeDetector, camera: Camera, remembered: Pose | None) -> None:
        self.pose: Pose | None = None
        self.condition: Condition = "no floor"
        self.visibility = Visibility(camera)
        self._native, self._camera, self._remembered = native, camera, remembered
        self._plane = Plane((0, 0, 1), 1)
        self._suspect: Plane | None = None  # a better floor, which the next check must confirm
        self._poll: Poll | None = None
        self._most_on = 0.0
        self._now_s = self._found_s = self._floor_seen_s = self._landmarks_due_s = 0.0
        self._searched_s = self._moved_s = self._turn_tried_s = -math.inf
        if camera.pose:
            self._adopt(camera.pose)

    def check(self, elapsed_s: float, depth: Depth, tops: list[Head]) -> float:
        """Look at the frame taken in, and say how soon to look again. A new pose clears the background."""
        now_s = self._now_s = self._now_s + elapsed_s
        if self.pose is None:
            self._find_first(depth)
        if self.pose is None:
            return _RECHECK_AFTER_S if now_s < _SETTLING_S or self._suspect else _CHECK_EVERY_S
        if self._poll and (winner := self._poll.winner(depth, tops, elapsed_s)):
            self._poll = None
            if not coincide(winner, self._plane, 8, 0.15):
                self._poll = Poll(self._camera, [winner, self._plane], depth)  # it must prove itself in turn
                self._adopt(winner.pose())

        plane = self._native.fit_plane(self._plane, 0)
        self._most_on = max(self._most_on, plane.on)
        self.visibility.update(plane, self._most_on, elapsed_s)
        # A given pose stands where no floor is seen.
        if self.visibility.is_clear and (self._most_on > CLEAR_SHARE or not self._camera.pose):
            self._follow(self.pose, plane)
        if self.visibility.is_degraded:
            self.condition = "degraded"
        else:
            self.condition = "moved" if now_s - self._moved_s < MOVED_SHOWN_S else "ok"
        return _RECHECK_AFTER_S if self._suspect else _CHECK_EVERY_S * (1 if self._settling or self._poll else 2)

    @property
    def _settling(self) -> bool:
        return self._now_s - self._found_s < _SETTLING_S

    def _find_first(self, depth: Depth) -> None:
        floors, suspect = find_floors(self._native), self._suspect
        self._suspect = floors[0] if floors else None
        # A small plane may be someone's back, so it must be there twice.
        if not floors or (floors[0].on < 3 * LEAST_SHARE and not (suspect and coincide(floors[0], suspect, 3, 0.1))):
            return
        self._found_s, before = self._now_s, self._remembered
        if before and (known := [floor for floor in floors if coincide(floor, Plane.of(before), 3, 0.1)]):
            self._adopt(known[0].pose(before.yaw_deg))
        else:
            self._adopt(floors[0].pose())
            self._poll = Poll(self._camera, floors, depth) if len(floors) > 1 else None

    def _adopt(self, pose: Pose) -> None:
        self.pose, self._plane, self._suspect, self._most_on = pose, Plane.of(pose), None, 0.0
        self._floor_seen_s, self._landmarks_due_s = self._now_s, self._now_s + _RECHECK_AFTER_S
        self._native.set_pose(pose)

    def _follow(self, pose: Pose, plane: Plane) -> None:
        better, suspect = self._better_floor(plane), self._suspect
        self._suspect = better
        if better and suspect and coincide(better, suspect):
            pose = better.pose(pose.yaw_deg)
            is_rough = better.below > 0.02  # as with passive stereo, whose fits wander
            if coincide(better, plane, 10 if is_rough else 2.5, 0.1):  # no knock: the last fit was poor
                return self._adopt(pose)
            self._native.set_pose(pose)
            self._knock(pose, self._turn_deg(least_fit=0.4))
        elif not better:
            self._watch_landmarks(pose)

    def _better_floor(self, plane: Plane) -> Plane | None:
        if plane.on > 0.3 * self._most_on:
            self._floor_seen_s = self._now_s
        if plane.on < 0.9 * self._most_on or self._settling or self._suspect:
            nearby = self._native.fit_plane(plane, 0.2)
            if nearby.on > max(1.2 * plane.on, 0.5 * self._most_on) and could_be_floor(nearby):
                return None if self._agrees(nearby) else self._native.fit_plane(nearby, 0.1)
        disproved = plane.below > 0.05 + 0.4 * self._most_on or self._now_s - self._floor_seen_s > _LOST_FOR_S
        rested = self._settling or self._suspect or self._now_s - self._searched_s >= _SEARCH_EVERY_S
        hidden_s = self._now_s - self._floor_seen_s
        if not (rested and (disproved or hidden_s > (0 if self._settling else _HIDDEN_FOR_S))):
            return None
        self._searched_s = self._now_s
        any_will_do = not self._camera.pose and (disproved or self._settling)
        for floor in find_floors(self._native):
            similar = coincide(floor, plane, 25, 0.2) and floor.on > 0.5 * self._most_on
            if not self._agrees(floor) and (similar or any_will_do):
                return floor
        return None

    def _agrees(self, floor: Plane) -> bool:
        """A pose that the owner gave yields only to a clear difference."""
        return (
            coincide(floor, self._plane, 2.5, 0.12) if self.pose == self._camera.pose else coincide(floor, self._plane)
        )

    def _knock(self, pose: Pose, turn_deg: float) -> None:
        self._poll = None
        if not self._settling:
            self._moved_s = self._now_s
            pose = replace(pose, yaw_deg=(pose.yaw_deg + turn_deg + 180) % 360 - 180)
        self._adopt(pose)

    def _watch_landmarks(self, pose: Pose) -> None:
        """A turn about the vertical leaves the floor as it was. People only hide a wall; they never push it back."""
        if self._now_s >= self._landmarks_due_s:
            self._native.remember_landmarks()
            self._landmarks_due_s = self._now_s + (_CHECK_EVERY_S if self._settling else _LANDMARKS_EVERY_S)
        elif pose.tilt_deg > _SEES_THE_ROOM_DEG or self._now_s - self._turn_tried_s < 2 * _SEARCH_EVERY_S:
            return
        elif self._native.match_landmarks(0)[1] > 0.2:
            self._turn_tried_s = self._now_s
            if abs(turn_deg := self._turn_deg(least_fit=0.6)) > 1.5:
                self._knock(pose, turn_deg)

    def _turn_deg(self, least_fit: float) -> float:
        """The yaw that puts the landmarks back, or 0 if none is clearly better."""
        fit, turn_deg = max((self._native.match_landmarks(turn)[0], turn) for turn in _TURNS_DEG)
        return turn_deg if fit > max(least_fit, 1.25 * self._native.match_landmarks(0)[0]) else 0.0
