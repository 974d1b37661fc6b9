"""Shapes that are allowed, but would count nobody: health and the page say so."""

import json

import numpy as np
import pytest

from doorsill import Camera, Line, PeopleCounter, Pose, Zone
from doorsill.fusion.placement import Placement
from helpers.appliance import LINE
from helpers.pages import served
from helpers.sites import Hall, entries
from helpers.stations import cross, problems, running, write_config

MAIN = {"name": "main", "points": [[-1.6, 2.3], [1.6, 2.3]]}
BACKWARDS = {"name": "back", "points": [[1, 2.6], [-1, 2.7]]}


def box(left, bottom, right, top):
    return (left, bottom), (right, bottom), (right, top), (left, top)


@pytest.mark.parametrize(
    ("ignored", "lines", "zones"),
    [
        (box(-2, -2, 2, 2), {"door"}, {"mat"}),
        (box(-0.45, -0.5, 0.45, 0.5), {"door"}, set()),  # the doorway, but not the line's ends
        (box(-2, -0.1, 2, 0.1), {"door"}, set()),
        (box(-2, 0.05, 2, 1), {"door"}, set()),  # nobody is seen to arrive
        (box(0.7, -1, 2, 1), set(), set()),  # a plant beside the door
        (box(-2, 0.4, 2, 1), set(), set()),
    ],
)
def test_a_camera_does_not_watch_what_an_ignored_area_hides(ignored, lines, zones):
    camera = Camera(212, 120, 112, 112, 106, 60, pose=Pose(3.5, 90))
    shapes = [Line("door", (-1, 0), (1, 0))], [Zone("mat", box(-1, -0.5, 1, 0.5))]
    counter = PeopleCounter(camera, *shapes, iter([Zone("ignored", ignored)]))
    counter.update(np.full((120, 212), 3500, np.uint16), 0)
    unwatched = counter.unwatched()
    assert (set(unwatched.lines), set(unwatched.zones)) == (lines, zones)
    assert all("ignored area" in cause for cause in unwatched.lines.values())


def test_nor_does_a_site(tmp_path, monkeypatch):
    cameras = {"a": Placement((0, 0), 0)}
    hall = Hall(tmp_path, monkeypatch, cameras, entries(cameras) + "[[line]]\npoints = [[0, 1], [0, -1]]\n")
    assert hall.health().state == "ok"
    hall.commands.change_settings({"ignore": [{"points": box(-1, -1, 1, 1)}]})
    hall.wait()
    health = hall.health()
    hall.stop()
    assert (health.state, health.details.unwatched.lines) == ("warning", ("main",))
    assert health.problems == ("The line 'main' is unwatched: an ignored area hides it; move that area away from it.",)


def test_health_names_lines_that_cancel_and_no_others(tmp_path):
    def said(line, doors=()):
        spaces = [{"name": "hall", "doors": doors}] if doors else []
        station.change_settings({"line": [MAIN | {"max_height_m": 2}, line], "space": spaces})
        cross(station)
        return problems(station)

    with running(write_config(tmp_path), ticking=False) as station:
        assert "'main' and 'back' point opposite ways" in said(BACKWARDS) and station.health().state == "warning"
        for harmless in (
            {"occupancy": False},
            {"role": "passing"},
            {"min_height_m": 2},
            {"points": BACKWARDS["points"][::-1]},
            {"points": [[1, 4.3], [-1, 4.3]]},  # the room's other door
            {"points": [[3.5, 2.3], [1.7, 2.3]]},  # the next door in the wall
        ):
            assert said(BACKWARDS | harmless) == ""
        apart = BACKWARDS | {"occupancy": False}
        assert "cancel in 'hall'" in said(apart, [{"line": "main"}, {"line": "back"}])
        assert said(apart, [{"line": "main"}, {"line": "back", "reversed": True}]) == ""


def test_the_page_is_told_of_both_before_they_are_saved(tmp_path):
    with served(tmp_path, settings=LINE) as (_, client):

        def warnings(**drawn):
            return json.loads(client.post("/api/coverage", drawn).text)

        assert warnings(line=[MAIN]) == {}
        assert "opposite ways" in warnings(line=[MAIN, BACKWARDS])["back"]
        assert "an ignored area hides it" in warnings(line=[MAIN], ignore=[{"points": box(-1, 2, 1, 3)}])["main"]
