"""Finds the floor, has people prove it, and keeps watching that it is still there."""

import math
from collections.abc import Iterable
from dataclasses import replace

from doorsill.results import Condition, Head
from doorsill.vision.camera import Camera, Pose
from doorsill.vision.floor.knocks import KnockWatch
from doorsill.vision.floor.landmarks import Landmarks
from doorsill.vision.floor.planes import (
    CLEAR_SHARE,
    LEAST_SHARE,
    Floor,
    Tolerance,
    coincide,
    find_floors,
    is_upright,
    likely_floors,
    plausibility,
)
from doorsill.vision.floor.proof import FEWEST_VOTES, FRAME_EVERY_S, Proof, Sightings, Verdict
from doorsill.vision.floor.states import IS_FIRM, IS_UNCERTAIN, FloorEvent, FloorState, after
from doorsill.vision.floor.votes import Votes
from doorsill.vision.floor.work import Work, at_once
from doorsill.vision.native import HEAD_SCORE, NativeDetector, Plane, View
from doorsill.vision.visibility import Visibility

MOVED_SHOWN_S = 600.0
PROOF_LASTS_S = 600.0  # then the next person is asked again
UNSETTLED_LASTS_S = 10.0  # likewise, on stairs whose treads have not settled the pose
CHECK_EVERY_S = 1.0  # that the floor is still there
WHILE_BUSY_S = 2.0  # the same while heads are in view, which shows that it is
SOONER_S = 0.5  # while the camera is settling, or its view is poor
AT_ONCE_S = 0.15  # while a knock is suspected
WAIT_FOR_PEOPLE_S = 0.3  # between two looks for something that moves
STIRRED_SHARE = 0.002  # of the picture; a walker at full range stirs about this much
HURRIED_S = 0.8  # from the first frame: until then a search is not spread over frames, so that counting starts at once
SETTLING_S = 2.0  # a camera's first frames can be rubbish, so a change this early is no knock
DAZZLED_SHARE = 0.03  # with so much of the picture close by, a time-of-flight sensor misreads the floor
LARGE_SHARE = 0.12  # of the picture: a floor so large is believed at first sight
RIVAL_SHARE = 0.06  # of the likeliest floor's plausibility: with a rival this good, only people can choose
DOOR_SHARE = 0.003  # of the picture: more than noise puts behind a plane
RECESS_PER_ON = 0.15  # of what lies on a plane: with more beneath it, only people can show that it is the floor
WALKERS = 2  # who must be followed over a floor that has gone dark, before it is trusted again
SEEN_THROUGH_SHARE = 0.3  # a typed floor with so much of the picture beneath it is doubtful
FOUND_AGAIN = Tolerance(3, 0.1)
POOR_FIT, ROUGH_FIT = Tolerance(2.5, 0.1), Tolerance(10, 0.2)  # a change within these may be no knock
ROUGH_SHARE = 0.02  # with so much beneath the floor, as in passive stereo, fits wander
OVERHEAD_DEG = 65.0  # any steeper, and the camera sees little of the room
STILL_THERE = 0.8  # of the most floor that has been seen


class FloorWatch:
    """`landmarks` are those of an earlier run, in the floor frame of its `remembered` pose."""

    def __init__(self, native: NativeDetector, camera: Camera, remembered: Pose | None, landmarks: bytes) -> None:
        self.floor: Floor | None = None
        self.condition: Condition = "no floor"
        self.visibility = Visibility(camera, native)
        self.landmarks = Landmarks(native, landmarks)
        self.missed: Sightings = []  # what people did while they proved another floor, for the caller to take
        self._native = native
        self._typed = camera.pose
        self._remembered = remembered
        self._knocks: KnockWatch | None = None
        self._proof: Proof | None = None
        self.work: Work[None] | None = None  # a search or a trial that is under way
        self._glimpsed: Plane | None = None
        self._state = FloorState.FIRM if camera.pose else FloorState.REMEMBERED if landmarks else FloorState.SOUGHT
        self._walkers: set[int] = set()  # since the view became degraded
        self._votes = Votes(anyone=False)  # over this floor, while it is doubtful
        # Seconds since the first frame. Only a clear view counts towards settling.
        self._now_s = self._checked_s = self._check_due_s = self._proof_due_s = self._settled_s = 0.0
        self._moved_s = -math.inf
        if camera.pose:
            self._adopt(Floor(Plane.of(camera.pose), camera.pose))

    def look(self, t: float, elapsed_s: float, tops: list[Head]) -> float:
        """Look at the last frame, and return how soon to look again. `tops` are those of the frame before it."""
        now_s = self._now_s = self._now_s + elapsed_s
        view = self._native.look_over()
        if now_s >= self._check_due_s:
            wait_s = self._check(view, now_s - self._checked_s, tops)
            self._checked_s = now_s
            self._check_due_s = now_s + wait_s - 1e-6
        wait_s = self._check_due_s - now_s
        if now_s >= self._proof_due_s:
            proof = self._proof = self._proof or Proof(self._native.camera, self._state in IS_FIRM)
            proof.record(self._native.samples, t, tops, view.stirred > STIRRED_SHARE)
            # People keep their height over a slope too, so on stairs their walking settles nothing.
            if self._state is FloorState.DOUBTFUL and self.floor and not (self.floor.stairs or self.floor.is_unsettled):
                self._votes.add(t, tops)
                if self._votes.total() > FEWEST_VOTES:
                    self._state = after(self._state, FloorEvent.WALKED_ON)
            if not self.work and proof.is_due:
                self.work = self._try(proof)
            wait_s = min(wait_s, FRAME_EVERY_S if proof.is_recording else WAIT_FOR_PEOPLE_S)
        self._update_condition()
        return wait_s

    def do_a_piece(self) -> None:
        if self.work and next(self.work, "done"):
            self.work = None
            self._update_condition()

    def finish(self) -> None:
        """The frames have ended, so try what they showed at once."""
        while self.work:
            self.do_a_piece()
        if self._proof and self._proof.has_evidence and not self.missed:
            at_once(self._try(self._proof))
            self._update_condition()

    def note_walkers(self, ids: Iterable[int]) -> None:
        """These people were followed across a degraded view. Enough of them show that only the floor has gone dark."""
        self._walkers.update(ids)
        if len(self._walkers) >= WALKERS and self._knocks and self.visibility.accept_dark_floor():
            self._knocks.most_on = self._knocks.plane.on
        while len(self._walkers) > WALKERS:  # the condition may last for months
            self._walkers.pop()

    def _note_looks(self, is_doubtful: bool) -> None:
        self._state = after(self._state, FloorEvent.LOOKS_DOUBTFUL if is_doubtful else FloorEvent.LOOKS_RIGHT)

    def _update_condition(self) -> None:
        if (condition := self._judge()) != self.condition:
            self.condition = condition
            self._walkers.clear()

    def _judge(self) -> Condition:
        if not self.floor:
            return "no floor"
        if self.visibility.is_degraded:
            return "degraded"
        if self._state in IS_UNCERTAIN:
            return "uncertain"
        return "moved" if self._now_s - self._moved_s < MOVED_SHOWN_S else "ok"

    def _check(self, view: View, elapsed_s: float, tops: list[Head]) -> float:
        if not self.floor and self._now_s < HURRIED_S:
            at_once(self._find_first())
        elif not (self.floor or self.work or (self._proof and self._proof.is_due)):
            self.work = self._find_first()
        if not (self.floor and self._knocks):
            return AT_ONCE_S if self._now_s < SETTLING_S or self._glimpsed else SOONER_S
        knocks = self._knocks
        is_first = not elapsed_s
        sees_heads = any(top.score >= HEAD_SCORE for top in tops)
        knocks.tally(self._now_s, sees_heads)
        if is_first and self._typed:
            self._hold_typed_pose(self._typed, knocks.plane)
        self.visibility.update(view, knocks.plane.on, knocks.most_on, bool(tops), elapsed_s)
        if not self.visibility.is_clear:
            return SOONER_S
        is_settling = self._settled_s < SETTLING_S
        # Walls may be close by for good, so only someone who comes and goes puts the check off.
        if view.close < DAZZLED_SHARE or not tops:
            self._settled_s += elapsed_s
            self._follow(self.floor, knocks, is_settling)
        if self._knocks.suspicions:
            return AT_ONCE_S
        if is_settling:
            return SOONER_S
        return WHILE_BUSY_S if sees_heads else CHECK_EVERY_S

    def _find_first(self) -> Work[None]:
        floors = likely_floors((yield from find_floors(self._native)))
        glimpsed = self._glimpsed
        self._glimpsed = floors[0].plane if floors else None
        if not floors:
            return
        best, *rivals = floors
        # A small plane may be someone's back, so it must be there twice.
        if best.plane.on < LARGE_SHARE and not (glimpsed and coincide(best.plane, glimpsed, FOUND_AGAIN)):
            return
        is_doubtful = any(_is_rival(it, best) for it in rivals) or _looks_odd(best)
        before = self._remembered
        if before and (known := [it for it in floors if coincide(it.plane, Plane.of(before), FOUND_AGAIN)]):
            best = _turned(known[0], before.yaw_deg)
            is_doubtful &= not self.landmarks.points
        elif best.stairs:  # one frame's noise can pass for treads that lean by 10°
            best = best._replace(is_unsettled=True)
            is_doubtful = True
        self._note_looks(is_doubtful)
        self._adopt(best)

    def _hold_typed_pose(self, pose: Pose, plane: Plane) -> None:
        flights = [floor for floor in at_once(find_floors(self._native, pose)) if floor.stairs and floor.pose == pose]
        if flights:
            self._adopt(flights[0])
        self._note_looks(not flights and plane.below > max(SEEN_THROUGH_SHARE, plane.on))

    def _adopt(self, floor: Floor) -> None:
        """Start using this floor, which clears the background."""
        self.floor = floor
        self._walkers.clear()
        self._votes = Votes(anyone=False)
        self._knocks = KnockWatch(self._native, floor.plane, floor.pose == self._typed, self._now_s)
        self._native.set_pose(floor.pose, floor.stairs)

    def _try(self, proof: Proof) -> Work[None]:
        in_use = self.floor
        verdict = yield from proof.trial(in_use, self._state in IS_UNCERTAIN or not in_use)
        if verdict and self.floor is in_use:  # or else the camera was knocked meanwhile
            self._accept(verdict)

    def _accept(self, verdict: Verdict) -> None:
        if verdict.floor is not self.floor:
            if self._state in IS_FIRM and self.floor and verdict.floor.pose != self.floor.pose:
                self._moved_s = self._now_s
            self._adopt(verdict.floor)
            self._native.start_background(verdict.background)  # or it would take in whoever is there now
            self.landmarks.forget()
            self.missed = verdict.sightings
            self._settled_s = SETTLING_S
        self._state = after(self._state, FloorEvent.PROVED_ROUGHLY if verdict.is_rough else FloorEvent.PROVED)
        self._proof = None
        self._proof_due_s = self._now_s + (UNSETTLED_LASTS_S if verdict.is_rough else PROOF_LASTS_S)

    def _follow(self, floor: Floor, knocks: KnockWatch, is_settling: bool) -> None:
        """Follow a camera that is knocked or turned. On stairs, or with little floor in view, only turns show."""
        can_fit = knocks.most_on > (CLEAR_SHARE if self._typed else LEAST_SHARE) and not floor.stairs
        if can_fit and (plane := knocks.better_floor(self._now_s, is_settling)):
            better = Floor(plane, plane.pose(floor.pose.yaw_deg))
            is_rough = plane.below > ROUGH_SHARE or knocks.plane.on > STILL_THERE * knocks.most_on
            is_refit = coincide(plane, floor.plane, ROUGH_FIT if is_rough else POOR_FIT)
            self._adopt(better)
            if not is_refit:
                self._note_looks(not is_upright(plane))
            if not (is_settling or is_refit):
                self._turn(better, self.landmarks.turn_after_knock_deg())
            elif not (is_settling and self._remembered):
                self.landmarks.forget()
        elif not knocks.suspicions and (
            turn_deg := self.landmarks.watch(self._now_s, floor.pose.tilt_deg > OVERHEAD_DEG)
        ):
            self._turn(floor, turn_deg)

    def _turn(self, floor: Floor, turn_deg: float) -> None:
        self._moved_s = self._now_s
        self._proof = None
        self._proof_due_s = self._now_s
        self._adopt(_turned(floor, turn_deg))


def _looks_odd(floor: Floor) -> bool:
    """Whether it may be a wall. Only noise and reflections lie beneath a floor, but a wall has recesses."""
    return not is_upright(floor.plane) or floor.is_unsettled or floor.plane.below > RECESS_PER_ON * floor.plane.on


def _is_rival(floor: Floor, best: Floor) -> bool:
    """Whether it could be the floor in place of the best. A wall gives itself away by what is seen through its door."""
    has_door = floor.plane.below > best.plane.below + DOOR_SHARE
    return is_upright(floor.plane) and not has_door and plausibility(floor) > RIVAL_SHARE * plausibility(best)


def _turned(floor: Floor, turn_deg: float) -> Floor:
    pose = replace(floor.pose, yaw_deg=(floor.pose.yaw_deg + turn_deg + 180) % 360 - 180)
    stairs = floor.stairs
    if stairs:
        up = complex(stairs.up_x, stairs.up_y) * 1j ** (turn_deg / 90)
        stairs = stairs._replace(up_x=up.real, up_y=up.imag)
    return floor._replace(pose=pose, stairs=stairs)
