"""People prove the floor: a clip of whatever moves is searched for walking heads over each possible floor."""

import math
from collections import deque
from functools import cached_property
from typing import NamedTuple

import numpy as np

from doorsill.results import Head
from doorsill.vision.arrays import Depth, Floats
from doorsill.vision.camera import Camera
from doorsill.vision.floor.bodies import find_bodies, floors_under_bodies, vertical_of
from doorsill.vision.floor.planes import (
    ALIKE,
    CLEAR_SHARE,
    LEAST_SHARE,
    SAME_SURFACE,
    STEEPEST_STAIRS,
    Floor,
    coincide,
    find_floors,
)
from doorsill.vision.floor.votes import SURE_BODY, Votes
from doorsill.vision.floor.work import Work
from doorsill.vision.native import NativeDetector, heads_of

FRAME_EVERY_S = 0.09
MOST_FRAMES, OLDEST_S = 70, 30.0  # of the clip, which bound its memory and how late a crossing is reported
STILL_AFTER_S = 0.6
FIRST_TRIAL_FRAMES, MOST_TRIAL_FRAMES = 8, 600  # with movement, from one trial to the next
PATIENCE = 1.1  # each trial that proves nothing waits this much longer, as beside a curtain
TRIALS_PER_SEARCH = 8  # some ten seconds of walking
COARSE_FOCAL_PX = 95.0  # enough to find heads by
BACKGROUND_FRAMES, BACKGROUND_RANK = 12, 0.7  # the rank allows for people, and for readings that flicker
FEWEST_VOTES, FEWEST_VOTES_TO_OVERTURN = 5, 8  # the second, where the floor in use is believable
FEWEST_STIRS = 3  # a trial needs a walk, or so many frames in which something moved or was taken for no person
FRAMES_PER_PIECE = 12  # in which to look for bodies
SEARCHES_PER_PIECE = 40  # each frame counts as one search for heads, and each of its tops as one more
SEARCHES_PER_POSE = 10
BETTER_BY = 1.5  # one floor must beat a likelier one by this factor
STAIRS_HANDICAP = 0.7  # steps are too regular to be seen by mistake
UPRIGHT_DEG = 13.0  # walkers lean by less
NOISE_SHIFT = 4  # a reading within a sixteenth of the background's depth is of the background

Frames = list[tuple[float, Depth]]
Sightings = list[tuple[float, list[Head]]]  # the tops of each frame, with its time


class Verdict(NamedTuple):
    floor: Floor
    sightings: Sightings  # of the clip over that floor
    background: Depth  # the picture with nobody in it
    is_rough: bool  # good enough to count by, but on stairs whose treads have not settled the pose


class Proof:
    def __init__(self, camera: Camera, is_firm: bool) -> None:
        """`camera` is that of the subsampled picture. A pose in use `is_firm` if it was typed, or proved before."""
        self._is_firm = is_firm
        step = self._step = max(int(min(camera.fx / COARSE_FOCAL_PX, camera.width / 16, camera.height / 16)), 1)
        self._camera = camera.thinned(step)
        self._clip: deque[tuple[float, Depth]] = deque(maxlen=MOST_FRAMES)
        self._still: Depth | None = None  # the last frame in which nothing stirred
        self._stirred_t = -math.inf
        self._forget_evidence()
        self._searches = 0
        self._trial_frames = float(FIRST_TRIAL_FRAMES)
        self._seen: list[Floor] = []
        self._seen_over: Floor | None = None  # the floor that was in use then
        self._trials_left = 0
        self.is_recording = False

    @cached_property
    def _native(self) -> NativeDetector:
        return NativeDetector(self._camera)

    @property
    def has_evidence(self) -> bool:
        """Whether anything has happened since the last trial. People who only stand about would prove nothing."""
        return bool(self._clip) and (self._stirs >= FEWEST_STIRS or self._live_votes.total() > 0)

    @property
    def is_due(self) -> bool:
        return self.is_recording and self._untried >= self._trial_frames and self.has_evidence

    def record(self, samples: Depth, t: float, tops: list[Head], is_stirred: bool) -> None:
        """Take a frame, with the `tops` that were last found over the floor in use."""
        if is_stirred or tops:
            self._stirred_t = t
        while self._clip and not 0 <= t - self._clip[0][0] < OLDEST_S:
            self._clip.popleft()
        self.is_recording = 0 <= t - self._stirred_t < STILL_AFTER_S
        frame = samples[:: self._step, :: self._step].copy()
        if self.is_recording:
            self._clip.append((t, frame))
            self._live_votes.add(t, tops)
            self._untried += 1
            is_unexplained = bool(tops) and all(top.body <= SURE_BODY for top in tops)
            self._stirs += is_stirred or is_unexplained
        else:
            self._still = frame

    def trial(self, in_use: Floor | None, is_doubtful: bool) -> Work[Verdict | None]:
        """Search the clip for walking heads over each candidate, and return the floor that they prove, if any."""
        self._forget_evidence()
        self._trial_frames = min(self._trial_frames * PATIENCE, MOST_TRIAL_FRAMES)
        clip = list(self._clip)
        background = self._background(clip)
        candidates = yield from self._candidates(clip, background, in_use, is_doubtful)
        has_flight = any(floor.stairs for floor, _ in candidates)
        best = None
        most_votes = 0.0
        for floor, handicap in candidates:
            is_favoured = bool(floor.stairs) if has_flight else floor is in_use and not is_doubtful
            votes = Votes(anyone=is_favoured)
            for t, tops in (yield from self._replay(floor, background, clip)):
                votes.add(t, tops)
            needed = 0 if is_favoured else FEWEST_VOTES if is_doubtful else FEWEST_VOTES_TO_OVERTURN
            if votes.total() > needed and votes.total() / handicap > most_votes:
                best = floor
                most_votes = votes.total() / handicap
        if not best:
            return None
        # The caller counts those again who passed over a new floor, up to the frame in which the trial ends.
        sightings = [] if best is in_use else (yield from self._replay(best, background, clip, to_now=True))
        whole = background.repeat(self._step, axis=0).repeat(self._step, axis=1)
        return Verdict(best, sightings, whole, self._is_rough(best, in_use))

    def _forget_evidence(self) -> None:
        self._untried = self._stirs = 0  # frames
        self._live_votes = Votes(anyone=True)

    def _replay(self, floor: Floor, background: Depth, clip: Frames, to_now: bool = False) -> Work[Sightings]:
        self._native.set_pose(floor.pose, floor.stairs)
        self._native.start_background(background)
        self._searches += SEARCHES_PER_POSE
        sightings = []
        while clip:
            for t, frame in clip:
                if self._searches >= SEARCHES_PER_PIECE:
                    self._searches = 0
                    yield
                self._native.sample(frame)
                self._native.find_tops()
                sightings.append((t, heads_of(self._native.tops)))
                self._searches += 1 + self._native.tops.count
            clip = [(t, frame) for t, frame in self._clip if to_now and t > sightings[-1][0]]
        return sightings

    def _is_rough(self, floor: Floor, in_use: Floor | None) -> bool:
        """Whether this floor may be only a landing or a guess, beside a larger slope whose steps are blurred."""
        if floor.stairs:
            return floor.is_unsettled
        if self._is_firm and floor is in_use:
            return False
        slopes = [it.plane for it in self._seen if it.is_unsettled and it.plane.on > floor.plane.on]
        return any(
            coincide(it, floor.plane, STEEPEST_STAIRS) and not coincide(it, floor.plane, SAME_SURFACE) for it in slopes
        )

    def _background(self, clip: Frames) -> Depth:
        """Estimate the empty room from the clip's farthest readings, since people only make a sample nearer."""
        frames = _some_frames(clip)
        if self._still is not None:  # someone who walks at the camera is in the same place in all the others
            frames += [self._still] * (len(frames) // 2 + 1)
        # This keeps the farthest few readings of each sample in order, which is much quicker than sorting them all.
        farthest = np.zeros((len(frames) - int(BACKGROUND_RANK * len(frames)), *frames[0].shape), np.uint16)
        for frame in frames:
            rest = frame - 1  # no reading wraps round
            for kept in farthest:
                nearer = np.minimum(kept, rest)
                np.maximum(kept, rest, out=kept)
                rest = nearer
        return np.asarray(np.minimum(farthest[-1], np.iinfo(np.uint16).max - 1) + 1)

    def _floors_seen(
        self, clip: Frames, background: Depth, in_use: Floor | None, is_doubtful: bool
    ) -> Work[list[Floor]]:
        """The candidates in the background. A search that raised no doubt is reused for several trials."""
        is_plain = not (is_doubtful or any(it.stairs or it.is_unsettled for it in self._seen))
        self._trials_left -= 1
        if self._trials_left <= 0 or not is_plain or in_use is not self._seen_over:
            self._native.sample(_steadied(background, clip))
            yield
            settled = [it for it in self._seen if it.stairs and not it.is_unsettled]
            self._seen = yield from find_floors(self._native, in_use.pose if in_use and self._is_firm else None)
            if not any(it.stairs and not it.is_unsettled for it in self._seen):  # someone may hide its treads now
                self._seen = settled + [it for it in self._seen if not (settled and it.stairs)]
            self._seen_over = in_use
            self._trials_left = TRIALS_PER_SEARCH
        self._native.sample(background)
        return self._seen

    def _candidates(
        self, clip: Frames, background: Depth, in_use: Floor | None, is_doubtful: bool
    ) -> Work[list[tuple[Floor, float]]]:
        """The floors to try, each with the factor by which it must win: the one in use, those seen, those guessed."""
        seen = yield from self._floors_seen(clip, background, in_use, is_doubtful)
        bodies = []
        for first in range(0, len(clip), FRAMES_PER_PIECE):
            yield
            bodies += find_bodies(self._camera, [it for _, it in clip[first : first + FRAMES_PER_PIECE]], background)
        yield
        vertical = vertical_of(bodies)
        walls = [floor.plane for floor in seen if floor.plane.on > CLEAR_SHARE]
        # A guess would make an adult of any child, so it gives way to a floor like it that is known.
        known = [*walls, in_use.plane] if in_use else walls
        candidates = []
        for guess in (yield from floors_under_bodies(self._camera, bodies, vertical, walls)):
            if self._native.fit_plane(guess, 0).below < LEAST_SHARE and not any(
                coincide(guess, it, ALIKE) for it in known
            ):
                candidates.append((Floor(guess, guess.pose()), BETTER_BY**2))
        for floor in seen:
            if floor.stairs:
                candidates.append((floor, STAIRS_HANDICAP))
            elif not in_use or (_is_another(floor, in_use) and (is_doubtful or not floor.is_unsettled)):
                candidates.append((floor, BETTER_BY))
        is_outdone = in_use and in_use.stairs and in_use.is_unsettled and any(it.stairs for it in seen)
        if in_use and not is_outdone:  # stairs that are not seen again were a fluke of one frame
            candidates.insert(0, (in_use, BETTER_BY**2 if in_use.stairs and not self._is_firm else 1.0))
        if in_use and in_use.stairs and (not in_use.is_unsettled or any(it.is_unsettled for it in seen)):
            seen = [*seen, in_use]  # people may hide the treads that it was found by
        return [(floor, handicap) for floor, handicap in candidates if not _is_ruled_out(floor, seen, vertical)]


def _some_frames(clip: Frames) -> list[Depth]:
    return [frame for _, frame in clip[:: max(len(clip) // BACKGROUND_FRAMES, 1)]]


def _steadied(background: Depth, clip: Frames) -> Depth:
    """The background, averaged over the frames that agree with it. With less noise, blurred steps show."""
    noise = background >> NOISE_SHIFT
    total = background.astype(np.uint32)
    count = np.ones_like(background)
    for frame in _some_frames(clip):
        agrees = (frame > 0) & (frame - (background - noise) <= 2 * noise)  # a nearer reading wraps round
        total += frame * agrees
        count += agrees
    return np.asarray(total // count, np.uint16)


def _is_ruled_out(floor: Floor, seen: list[Floor], vertical: Floats | None) -> bool:
    """Whether this is the slope or the landing of a flight. Heads keep their height over those too."""
    if floor.stairs:
        return False
    beside = [it for it in seen if coincide(it.plane, floor.plane, STEEPEST_STAIRS)]
    if any(it.stairs for it in beside):
        return True
    if vertical is None:
        return floor.is_unsettled
    if not _leans(floor, vertical):
        return False
    return floor.is_unsettled or any(it.is_unsettled or not _leans(it, vertical) for it in beside)


def _leans(floor: Floor, vertical: Floats) -> bool:
    return abs(float(vertical @ floor.plane.down)) < math.cos(math.radians(UPRIGHT_DEG))


def _is_another(floor: Floor, in_use: Floor) -> bool:
    """Whether this is neither the floor in use, nor the slope of its stairs."""
    if in_use.stairs:
        return coincide(floor.plane, in_use.plane, ALIKE) or not coincide(floor.plane, in_use.plane, STEEPEST_STAIRS)
    return not coincide(floor.plane, in_use.plane, SAME_SURFACE)
