"""Suggested lines, judged by what they then count."""

import json
import math
from dataclasses import replace
from itertools import takewhile

import pytest

from doorsill import Line, PeopleCounter
from doorsill.appliance.sensing import _preview
from doorsill.errors import DoorsillError
from doorsill.simulator.mounts import MOUNTS
from doorsill.sources import open_source
from doorsill.vision.sight import Sight
from doorsill.vision.suggestion import suggest_line
from doorsill.web.preview import obstacles
from helpers.marks import rest_slow, usually


def standing_in(counter, result):
    return json.loads(obstacles(_preview(counter.detector, result), counter.detector.pose).body)["cells"]


def suggested(camera, frames, moments=(-1,)):
    """From what the page would have seen: a step every 8 cm, and the furniture as of each of those frames."""
    counter, walks, standing = PeopleCounter(camera), {}, []
    moments = {moment % len(frames) for moment in moments}
    for index, (depth, t) in enumerate(frames):
        result = counter.update(depth, t)
        for person in result.people:
            walk = walks.setdefault(person.id, [(person.x, person.y)])
            if math.dist(walk[-1], (person.x, person.y)) >= 0.08:
                walk.append((person.x, person.y))
        if index in moments:
            standing.append(standing_in(counter, result))
    sight = Sight.of_camera(camera, counter.detector.pose)
    return [suggest_line([*walks.values()], cells, sight) for cells in standing], sight


def crossings_of(camera, frames, *lines):
    counter = PeopleCounter(camera, lines)
    found = [crossing for depth, t in frames for crossing in counter.update(depth, t).crossings]
    return [[crossing for crossing in found if crossing.line == line.name] for line in lines]


@pytest.mark.parametrize("mount", rest_slow(MOUNTS, 2))
@usually(2, of=4)
def test_it_counts_whom_the_true_line_does_at_their_heights_and_neither_is_warned_of(mount, seed):
    source = open_source(f"simulator:door?mount={mount}&seed={seed}")
    frames = list(takewhile(lambda frame: frame[1] < 40, source.frames()))
    (line,), sight = suggested(source.camera, frames)
    assert sight.problem(line) is None is sight.problem(source.line)
    ours, true = ({it.id: it for it in found} for found in crossings_of(source.camera, frames, line, source.line))
    people = {it.id for it in (*ours.values(), *true.values()) if it.t < 35}  # the rest may still be on their way
    assert len(people) >= 5 and people <= ours.keys() & true.keys()
    assert len({ours[it].direction == true[it].direction for it in people}) == 1  # the page asks which side is inside
    assert all(ours[it].height_m == pytest.approx(true[it].height_m, abs=0.1) for it in people)

    (x0, y0), (x1, y1) = line.start, line.end
    aside = Line("aside", (x0 + 3 * (x1 - x0), y0 + 3 * (y1 - y0)), (x1 + 3 * (x1 - x0), y1 + 3 * (y1 - y0)))
    assert "on both sides of line 'aside'" in sight.problem(aside)


def test_walks_out_and_back_are_enough_whoever_hides_the_furniture_just_then(recordings):
    source = open_source(str(recordings / "lab-queue"))
    frames = list(source.frames())
    lines, sight = suggested(source.camera, frames, range(22, len(frames), 4))
    lines = [replace(line, name=str(number)) for number, line in enumerate(lines)]
    for line, found in zip(lines, crossings_of(source.camera, frames, *lines), strict=True):
        assert sorted(crossing.direction for crossing in found) == ["in"] * 6 + ["out"] * 6
        assert sight.problem(line) is None


def test_people_are_not_taken_for_walls(recordings):
    source = open_source(str(recordings / "lab-queue"))
    counter, under_heads = PeopleCounter(source.camera), []
    for depth, t in source.frames():
        result = counter.update(depth, t)
        cells = standing_in(counter, result)
        under_heads += [any(math.dist(cell, (it.x, it.y)) < 0.1 for cell in cells) for it in result.heads]
    assert len(cells) > 100 and len(under_heads) > 150 and sum(under_heads) < 0.05 * len(under_heads)


@pytest.mark.parametrize("walks", [[], [[(0, 0)] * 9] * 5, [[(0, y / 10) for y in range(30)]] * 2])
def test_too_few_walks_are_told_so(walks):
    with pytest.raises(DoorsillError, match="walk through 3 times"):
        suggest_line(walks, [], Sight([], []))


def test_walks_that_were_seen_only_beyond_the_doorway_put_no_line_there():
    wall = [(side * x / 10, 3) for x in range(6, 20) for side in (-1, 1)]
    beyond, whole = ([[(x / 5, y / 10) for y in range(first, 45)] for x in (-1, 0, 1)] for first in (29, 5))
    with pytest.raises(DoorsillError, match="walk through"):
        suggest_line(beyond, wall, Sight([], []))
    line = suggest_line(whole + beyond, wall, Sight.of_heads([((-5, 0), (5, 0), (5, 5), (-5, 5))]))
    assert line.start == pytest.approx((1, 2.7), abs=0.11) and line.end == pytest.approx((-1, 2.7), abs=0.11)
