"""People prove the floor: a clip of whatever moves is searched for walking heads over each possible floor."""

import math
from collections import deque
from dataclasses import replace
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
from doorsill.vision.native import NativeDetector

FRAME_EVERY_S = 0.09
MOST_FRAMES, OLDEST_S = 70, 30.0  # of the clip, which bound its memory and how late a crossing is reported
STILL_AFTER_S = 0.6
FIRST_TRIAL_FRAMES, PATIENCE, MOST_TRIAL_FRAMES = 8, 1.1, 600  # each trial in vain waits longer, as beside a curtain
TRIALS_PER_SEARCH = 8  # some ten seconds of walking
COARSE_FOCAL_PX = 95.0  # enough to find heads by
BACKGROUND_FRAMES, BACKGROUND_RANK = 12, 0.7  # the rank allows for people, and for readings that flicker
ADULT_M = (1.4, 2.1)
SURE_SCORE, SURE_BODY = 0.6, 0.3  # the score and the verdict of a head that may vote
PLAIN_BODY = 0.5  # with so good a verdict, it may vote though its hair gives no reading
FEWEST_VOTES, FEWEST_VOTES_TO_OVERTURN = 5, 8  # the second, where the floor in use is believable
HEADLESS_VOTE = 0.3  # where a sure head has 1
# A walk is so long, has so many sightings, is no faster than a run, and keeps its height this well.
WALK_M, FEWEST_STEPS, FASTEST_M_S, LEVEL_M = 0.5, 4, 3.0, 0.12
BETTER_BY = 1.5  # one floor must beat a likelier one by this factor
STAIRS_HANDICAP = 0.7  # steps are too regular to be seen by mistake
UPRIGHT_DEG = 13.0  # walkers lean by less
NOISE_SHIFT = 4  # a reading within a sixteenth of the background's depth is of the background

Sightings = list[tuple[float, list[Head]]]  # the tops of each frame, with its time


class Verdict(NamedTuple):
    floor: Floor
    sightings: Sightings  # of the clip over that floor, but for its last frame
    is_rough: bool  # good enough to count by, but on stairs whose treads have not settled the pose


class Proof:
    def __init__(self, camera: Camera, is_firm: bool) -> None:
        """`camera` is that of the subsampled picture. A pose in use `is_firm` if it was typed, or proved before."""
        self._is_firm = is_firm
        step = self._step = max(int(min(camera.fx / COARSE_FOCAL_PX, camera.width / 16, camera.height / 16)), 1)
        optics = {key: getattr(camera, key) / step for key in ("fx", "fy", "cx", "cy")}
        self._camera = replace(camera, width=-(-camera.width // step), height=-(-camera.height // step), **optics)
        self._clip: deque[tuple[float, Depth]] = deque(maxlen=MOST_FRAMES)
        self._still: Depth | None = None  # the last frame in which nothing stirred
        self._stirred_t = -math.inf
        self._untried = 0
        self._trial_frames = float(FIRST_TRIAL_FRAMES)
        self._seen: list[Floor] = []
        self._seen_over: Floor | None = None  # the floor that was in use then
        self._trials_left = 0
        self.is_recording = False

    def watch(
        self, samples: Depth, is_stirred: bool, t: float, in_use: Floor | None, is_doubtful: bool
    ) -> Verdict | None:
        """Take a frame, and say which floor is proved, if one now is."""
        if is_stirred:
            self._stirred_t = t
        while self._clip and not 0 <= t - self._clip[0][0] < OLDEST_S:
            self._clip.popleft()
        self.is_recording = 0 <= t - self._stirred_t < STILL_AFTER_S
        frame = samples[:: self._step, :: self._step].copy()
        if not self.is_recording:
            self._still = frame
            return None
        self._clip.append((t, frame))
        self._untried += 1
        if self._untried < self._trial_frames:
            return None
        self._untried, self._trial_frames = 0, min(self._trial_frames * PATIENCE, MOST_TRIAL_FRAMES)
        return self._try(in_use, is_doubtful or not in_use)

    def _try(self, in_use: Floor | None, is_doubtful: bool) -> Verdict | None:
        native, background = NativeDetector(self._camera), self._background()
        best, most_votes = None, 0.0
        candidates = self._candidates(native, background, in_use, is_doubtful)
        flights = [floor for floor, _ in candidates if floor.stairs]
        for floor, handicap in candidates:
            native.set_pose(floor.pose, floor.stairs)
            native.sample(background)
            native.learn_background(0, [])
            sightings = []
            for t, frame in self._clip:
                native.sample(frame)
                sightings.append((t, native.find_tops()))
            is_favoured = bool(floor.stairs) if flights else floor is in_use and not is_doubtful
            votes = _votes(sightings, is_favoured)
            needed = 0 if is_favoured else FEWEST_VOTES if is_doubtful else FEWEST_VOTES_TO_OVERTURN
            if votes > needed and votes / handicap > most_votes:
                best, most_votes = Verdict(floor, sightings[:-1], self._is_rough(floor, in_use)), votes / handicap
        return best

    def _is_rough(self, floor: Floor, in_use: Floor | None) -> bool:
        """A landing, or a guess from people who lean, says little where more is seen of a slope with blurred steps."""
        if floor.stairs:
            return floor.is_unsettled
        if self._is_firm and floor is in_use:
            return False
        slopes = [it.plane for it in self._seen if it.is_unsettled and it.plane.on > floor.plane.on]
        return any(
            coincide(it, floor.plane, STEEPEST_STAIRS) and not coincide(it, floor.plane, SAME_SURFACE) for it in slopes
        )

    def _some_frames(self) -> list[Depth]:
        return [frame for _, frame in self._clip][:: max(len(self._clip) // BACKGROUND_FRAMES, 1)]

    def _steadied(self, background: Depth) -> Depth:
        """The mean of the readings that agree with it, in which blurred steps show."""
        frames, noise = np.array(self._some_frames()), background >> NOISE_SHIFT
        agrees = (frames > 0) & (frames - (background - noise) <= 2 * noise)  # a nearer reading wraps round
        total = (frames * agrees).sum(axis=0, dtype=np.float32) + background
        return np.asarray(total / (agrees.sum(axis=0, dtype=np.uint8) + 1), np.uint16)

    def _background(self) -> Depth:
        """People only make a sample nearer, and no reading is the farthest of all."""
        chosen = self._some_frames()
        if self._still is not None:  # someone who walks at the camera is in the same place in all the others
            chosen += [self._still] * (len(chosen) // 2 + 1)
        frames = np.array(chosen)
        frames[frames == 0] = np.iinfo(np.uint16).max
        frames.sort(axis=0)
        return np.asarray(frames[int(BACKGROUND_RANK * len(frames))])

    def _floors_seen(
        self, native: NativeDetector, background: Depth, in_use: Floor | None, is_doubtful: bool
    ) -> list[Floor]:
        """A room changes little, so a search that raised no doubt serves for several trials."""
        is_plain = not (is_doubtful or any(it.stairs or it.is_unsettled for it in self._seen))
        self._trials_left -= 1
        if self._trials_left <= 0 or not is_plain or in_use is not self._seen_over:
            native.sample(self._steadied(background))
            settled = [it for it in self._seen if it.stairs and not it.is_unsettled]
            self._seen = find_floors(native, in_use.pose if in_use and self._is_firm else None)
            if not any(it.stairs and not it.is_unsettled for it in self._seen):  # someone may hide its treads now
                self._seen = settled + [it for it in self._seen if not (settled and it.stairs)]
            self._seen_over, self._trials_left = in_use, TRIALS_PER_SEARCH
        native.sample(background)
        return self._seen

    def _candidates(
        self, native: NativeDetector, background: Depth, in_use: Floor | None, is_doubtful: bool
    ) -> list[tuple[Floor, float]]:
        """Each with the factor by which it must win: the floor in use, then those seen, then those guessed."""
        bodies = find_bodies(self._camera, [frame for _, frame in self._clip], background)
        vertical = vertical_of(bodies)
        seen = self._floors_seen(native, background, in_use, is_doubtful)
        walls = [floor.plane for floor in seen if floor.plane.on > CLEAR_SHARE]
        # A guess would make an adult of any child, so it gives way to a floor like it that is known.
        known = [*walls, in_use.plane] if in_use else walls
        candidates = []
        for guess in floors_under_bodies(self._camera, bodies, vertical, walls):
            if native.fit_plane(guess, 0).below < LEAST_SHARE and not any(coincide(guess, it, ALIKE) for it in known):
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
        return [(floor, handicap) for floor, handicap in candidates if not _is_belied(floor, seen, vertical)]


def _is_belied(floor: Floor, seen: list[Floor], vertical: Floats | None) -> bool:
    """Heads keep their height over the slope of a flight too, and over its landing alone they nearly do."""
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
    """Neither the same plane, nor the slope of its stairs."""
    if in_use.stairs:
        return coincide(floor.plane, in_use.plane, ALIKE) or not coincide(floor.plane, in_use.plane, STEEPEST_STAIRS)
    return not coincide(floor.plane, in_use.plane, SAME_SURFACE)


def _votes(sightings: Sightings, is_favoured: bool) -> float:
    """One for each sure head on a walk. Over a wrong floor, what passes for a head stays put, or rises and falls.

    Stairs, or else a believable floor in use, also have those of children, and of people whose heads are not seen.
    """
    walks: list[list[tuple[float, Head]]] = []
    for t, tops in sightings:
        for top in tops:
            is_adult = (top.score > SURE_SCORE or top.body > PLAIN_BODY) and ADULT_M[0] < top.z < ADULT_M[1]
            if top.body > SURE_BODY and (is_adult or is_favoured):
                walk = next((walk for walk in reversed(walks) if _continues(walk, t, top)), None)
                if walk:
                    walk.append((t, top))
                else:
                    walks.append([(t, top)])
    votes = 0.0
    for walk in walks:
        (_, first), (_, last) = walk[0], walk[-1]
        if len(walk) >= FEWEST_STEPS and math.hypot(last.x - first.x, last.y - first.y) > WALK_M:
            votes += sum(max(top.score, HEADLESS_VOTE) for _, top in walk)
    return votes


def _continues(walk: list[tuple[float, Head]], t: float, top: Head) -> bool:
    (_, first), (last_t, last) = walk[0], walk[-1]
    is_near = math.hypot(top.x - last.x, top.y - last.y) < FASTEST_M_S * (t - last_t)
    return is_near and t - last_t < STILL_AFTER_S and abs(top.z - first.z) < LEVEL_M
