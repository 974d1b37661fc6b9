"""Walking heads vote for the floor that they were found over. Over a wrong one, they stay put or rise and fall."""

import math

from doorsill.results import Head

ADULT_M = (1.4, 2.1)
SURE_SCORE, SURE_BODY = 0.6, 0.3  # the score and the verdict of a head that may vote
PLAIN_BODY = 0.5  # with so good a verdict, it may vote though its hair gives no reading
HEADLESS_VOTE = 0.3  # where a sure head has 1
# What makes a walk.
WALK_M = 0.5  # its least length
FEWEST_STEPS = 4  # sightings
FASTEST_M_S = 3.0
LEVEL_M = 0.12  # the head's height changes by less
GAP_S = 0.6  # the longest between two sightings


class _Walk:
    def __init__(self, top: Head, t: float) -> None:
        self.first = self.last = top
        self.t = t
        self.steps = 0
        self.weight = 0.0

    def goes_on_to(self, top: Head, t: float) -> bool:
        is_near = math.hypot(top.x - self.last.x, top.y - self.last.y) < FASTEST_M_S * (t - self.t)
        return is_near and abs(top.z - self.first.z) < LEVEL_M

    def votes(self) -> float:
        is_long = math.hypot(self.last.x - self.first.x, self.last.y - self.first.y) > WALK_M
        return self.weight if is_long and self.steps >= FEWEST_STEPS else 0.0


class Votes:
    """Counts a vote for each sighting of an adult's head on a walk. With `anyone`, children and bodies vote too."""

    def __init__(self, anyone: bool) -> None:
        self._anyone = anyone
        self._walks: list[_Walk] = []
        self._of_ended_walks = 0.0

    def add(self, t: float, tops: list[Head]) -> None:
        for ended in [walk for walk in self._walks if not 0 <= t - walk.t < GAP_S]:
            self._walks.remove(ended)
            self._of_ended_walks += ended.votes()
        for top in tops:
            if top.body > SURE_BODY and (self._anyone or _is_adults(top)):
                walk = self._walk_to(top, t)
                walk.last = top
                walk.t = t
                walk.steps += 1
                walk.weight += max(top.score, HEADLESS_VOTE)

    def total(self) -> float:
        return self._of_ended_walks + sum(walk.votes() for walk in self._walks)

    def _walk_to(self, top: Head, t: float) -> _Walk:
        fitting = [walk for walk in self._walks if walk.goes_on_to(top, t)]
        if fitting:
            return min(fitting, key=lambda walk: math.hypot(top.x - walk.last.x, top.y - walk.last.y))
        self._walks.append(_Walk(top, t))
        return self._walks[-1]


def _is_adults(top: Head) -> bool:
    return (top.score > SURE_SCORE or top.body > PLAIN_BODY) and ADULT_M[0] < top.z < ADULT_M[1]
