"""What `count` says of the time in which it could not see, and of a line in a mirror."""

import click
import numpy as np

from doorsill.counting.mirrors import advice
from doorsill.counting.people_counter import PeopleCounter
from doorsill.errors import NO_FLOOR, UNCERTAIN, DoorsillError
from doorsill.results import Result
from doorsill.shapes import Line
from doorsill.sources.depth_check import check_range, check_unit
from doorsill.sources.source import Source

FIRST_LOOK_S, LOOK_EVERY_S = 3.0, 1.0


class WatchedTime:
    """For how much of the recording each line was watched."""

    def __init__(self, lines: list[Line]) -> None:
        self._watched = dict.fromkeys((line.name for line in lines), 0)  # at how many looks
        self._causes: dict[str, str] = {}
        self._looks = self._degraded = 0
        self._due_t: float | None = None
        self._has_seen_anyone = False
        self._fullest = np.zeros((1, 1), np.uint16)
        self._most_readings = 0

    def follow(self, counter: PeopleCounter, result: Result, t: float) -> None:
        """Take a frame's result. The first look waits until the detector could have seen that it is blind."""
        if result.people:
            self._has_seen_anyone = True
        elif (
            not self._has_seen_anyone and (readings := np.count_nonzero(counter.detector.samples)) > self._most_readings
        ):
            self._fullest = counter.detector.samples.copy()
            self._most_readings = int(readings)
        if self._due_t is None:
            self._due_t = t + FIRST_LOOK_S
        elif t >= self._due_t:
            self._due_t = t + LOOK_EVERY_S
            self._look(counter)

    def check_depth(self, name: str, source: Source, counter: PeopleCounter) -> None:
        """If nobody was seen, refuse a recording whose depth could not have shown anyone."""
        if not self._has_seen_anyone:
            check_range(name, self._fullest, counter.detector.sample_camera.depth_unit_m)
            check_unit(name, source, counter.detector)

    def conclude(self, counter: PeopleCounter) -> None:
        self._look(counter)
        if self._degraded:
            click.echo(f"The view was degraded for {self._degraded / self._looks:.0%} of the time.", err=True)
        for name, mirror in counter.mirrors.items():
            click.echo(advice(name, mirror), err=True)
        never = []
        for name, cause in self._causes.items():
            if not self._watched[name]:
                never.append(f"line {name!r} was never watched: {cause}")
            elif cause not in (NO_FLOOR, UNCERTAIN):  # those who passed meanwhile have been counted since
                share = 1 - self._watched[name] / self._looks
                click.echo(f"Line {name!r} was unwatched for {share:.0%} of the time: {cause}.", err=True)
        if never:
            raise DoorsillError(". And ".join(never))

    def _look(self, counter: PeopleCounter) -> None:
        unwatched = counter.unwatched().lines
        self._causes |= unwatched
        self._looks += 1
        self._degraded += counter.detector.condition == "degraded"
        for name in self._watched.keys() - unwatched.keys():
            self._watched[name] += 1
