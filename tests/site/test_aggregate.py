"""`doorsill aggregate` against a real mosquitto."""

import os
import signal
import sys
import time

import numpy as np
import pytest

from doorsill.fusion.placement import Placement
from doorsill.mqtt.link import MANY_GRIDS
from doorsill.simulator.hall import build_hall
from doorsill.sources.writer import RecordingWriter
from doorsill.vision.grid import encode
from helpers.appliance import Appliance
from helpers.broker import wait_for
from helpers.grids import grid_of, wander
from helpers.sites import aggregator, entries, replay
from released import RELEASE_0_1, RELEASE_0_2, released_python
from scenery.crowds import facing_rigs

PLACES = {"west": Placement((0, 0), 0), "east side": Placement((3, 0.2), 97)}
TOPICS = {"west": "doorsill/west/grid", "east side": "doorsill/east%20side/grid"}
SHAPES = """
[[line]]
points = [[1.5, 1.5], [1.5, -1.5]]
[[zone]]
name = "west"
points = [[-1, -1], [0, -1], [0, 1], [-1, 1]]
[[zone]]
name = "east"
points = [[3, -1], [4, -1], [4, 1], [3, 1]]
"""
PLACED = """
[[appliance]]
id = "west"
position = [0, 0]
heading_deg = 0
[[appliance]]
id = "east side"
position = [3, 0.2]
heading_deg = 97
"""
UNPLACED = '[[appliance]]\nid = "west"\n[[appliance]]\nid = "east side"\n'


def crossing_walk(start_s=0.0):
    """One person from west to east, through both views."""
    return [(start_s + tick / 10, [(complex(-1.5 + 0.15 * tick, 0.3), 1.75)]) for tick in range(40)]


def keep_alive(heard, names, until):
    """Send grids of an empty floor until something is so."""

    def send():
        for name in names:
            heard.client.publish(TOPICS[name], encode(grid_of(time.monotonic())))
        return until()

    return wait_for(send, what=lambda: heard.last("doorsill/hall/health"))


def test_one_person_in_two_views_counts_once_whatever_the_clocks_and_the_network(tmp_path, broker):
    with aggregator(tmp_path, broker, PLACED + SHAPES) as heard:
        started, held = time.monotonic(), []
        for t, people in crossing_walk():
            time.sleep(max(started + t - time.monotonic(), 0))  # live grids are timed by their arrival
            heard.client.publish(TOPICS["west"], encode(grid_of(t + 5 * 3600, people, PLACES["west"])))
            held.append(encode(grid_of(t, people, PLACES["east side"])))
            for payload in held[:-4:-1] if len(held) % 2 else ():  # late, reordered and repeated
                heard.client.publish(TOPICS["east side"], payload)
        heard.wait("doorsill/hall/line/main", lambda line: line["in"])
    heard.wait("doorsill/hall/status", lambda status: status == b"offline")
    assert [crossing["direction"] for crossing in heard.payloads("doorsill/hall/crossing")] == ["in"]
    assert max(len(heads["people"]) for heads in heard.payloads("doorsill/hall/heads")) == 1


def test_a_silent_appliance_is_named_and_its_floor_has_no_data(tmp_path, broker):
    with aggregator(tmp_path, broker, PLACED + SHAPES) as heard:

        def health():
            return heard.last("doorsill/hall/health")

        def count(zone):
            return (heard.last(f"doorsill/hall/zone/{zone}") or {}).get("count")

        keep_alive(heard, PLACES, lambda: health()["state"] == "ok" and count("east") == 0)
        keep_alive(heard, ["west"], lambda: health()["silent"] == ["east side"] and count("east") is None)
        assert count("west") == 0
        assert health()["unwatched"] == {"lines": [], "zones": ["east"]}
        assert "'east side'" in health()["problems"][0]

        for rubbish in (b"", b"{}", bytes(2_000_000)):
            heard.publish(TOPICS["west"], rubbish)
        keep_alive(heard, PLACES, lambda: "'west' was refused" in str(health()["problems"]) and count("east") == 0)


def test_it_aligns_an_appliance_and_remembers_the_place(tmp_path, broker):
    with aggregator(tmp_path, broker, UNPLACED + SHAPES) as heard:
        replay(heard, PLACES, wander(1, 4, 7, 4, 1))
        heard.wait("doorsill/hall/health", lambda health: health["appliances"]["east side"] == "aligning")
        replay(heard, PLACES, wander(1, 4, 7, 4, 60), run=2)
        heard.wait("doorsill/hall/health", lambda health: "east side" in health["aligned"])
    before = heard.wait("doorsill/hall/line/main")["in"]

    with aggregator(tmp_path, broker, UNPLACED + SHAPES) as heard:
        replay(heard, PLACES, crossing_walk())
        found = heard.wait("doorsill/hall/health", lambda health: not health["silent"])["aligned"]["east side"]
        assert found == pytest.approx({"x": 3, "y": 0.2, "heading_deg": 97}, abs=0.1)
        heard.wait("doorsill/hall/line/main", lambda line: line["in"] > before)


@pytest.mark.slow
@pytest.mark.parametrize("release", [RELEASE_0_1, RELEASE_0_2])
def test_places_pass_from_an_earlier_release_to_this_one_and_back(tmp_path, broker, release):
    def count_one_more(heard, run):
        before = heard.wait("doorsill/hall/line/main")["in"]
        replay(heard, PLACES, crossing_walk(), run)
        heard.wait("doorsill/hall/line/main", lambda line: line["in"] == before + 1)
        return heard.wait("doorsill/hall/health", lambda health: health["aligned"])["aligned"]

    with aggregator(tmp_path, broker, UNPLACED + SHAPES, python=released_python(release)) as heard:
        replay(heard, PLACES, wander(1, 4, 7, 4, 60))
        aligned = heard.wait("doorsill/hall/health", lambda health: health["aligned"])["aligned"]
    for run, python in enumerate([sys.executable, released_python(release), sys.executable], 2):
        with aggregator(tmp_path, broker, python=python) as heard:
            assert count_one_more(heard, run) == aligned


@pytest.mark.slow
def test_the_last_release_counts_in_coordinates_that_this_one_has_changed(tmp_path, broker):
    with aggregator(tmp_path, broker, UNPLACED + SHAPES) as heard:
        replay(heard, PLACES, wander(1, 4, 7, 4, 60))
        heard.wait("doorsill/hall/health", lambda health: health["aligned"] and len(health["silent"]) == 2)
    path = tmp_path / "site.toml"
    path.write_text(
        path.read_text().replace('"west"\n', '"west"\nposition = [9, 0]\nheading_deg = 0\npinned = true\n', 1)
    )
    for run, python in enumerate([sys.executable, released_python(RELEASE_0_2), sys.executable], 2):
        with aggregator(tmp_path, broker, python=python) as heard:
            before = heard.wait("doorsill/hall/line/main")["in"]
            replay(heard, PLACES, crossing_walk(), run)
            heard.wait("doorsill/hall/line/main", lambda line, before=before: line["in"] == before + 1)
            assert heard.last("doorsill/hall/health")["aligned"]["east side"]["x"] == pytest.approx(12, abs=0.1)


@pytest.mark.slow
def test_real_appliances_that_replay_a_hall_from_its_first_frame(tmp_path, broker):
    hall = build_hall(facing_rigs(np.random.default_rng(9)), 9, 20, people=3)
    site, appliances = "[[line]]\npoints = [[0.6, 2], [0.6, -2]]\n", []
    for index, rig in enumerate(hall.rigs):
        with RecordingWriter(tmp_path / f"{index}", rig.camera) as writer:
            for depth, t in hall.frames(index):
                writer.add(depth, t, wait=True)
        appliances.append(Appliance(tmp_path, broker, tmp_path / f"{index}", "", id=f"camera-{index}", speed=3))
        site += f'[[appliance]]\nid = "camera-{index}"\nposition = {list(rig.position)}\n'
        site += f"heading_deg = {rig.heading_deg}\n"
    with aggregator(tmp_path, broker, site) as heard, appliances[0], appliances[1]:
        for appliance in appliances:
            appliance.finish()
        heard.wait("doorsill/hall/health", lambda health: len(health["silent"]) == 2)
    counted = [crossing["direction"] for crossing in heard.payloads("doorsill/hall/crossing")]
    assert sorted(counted) == sorted(crossing.direction for crossing in hall.crossings)
    assert len(counted) > 3


def test_a_changed_file_applies_live_and_an_impossible_one_changes_nothing(tmp_path, broker):
    with aggregator(tmp_path, broker, SHAPES) as heard:

        def reload(settings):
            (tmp_path / "site.toml").write_text(text + settings)
            os.kill(heard.pid, signal.SIGHUP)

        text = (tmp_path / "site.toml").read_text()
        heard.wait("doorsill/hall/health", lambda health: "no appliances" in str(health["problems"]))
        reload(PLACED)
        keep_alive(heard, PLACES, lambda: heard.last("doorsill/hall/health")["state"] == "ok")
        reload(PLACED.replace("[3, 0.2]", "[3000, 200]"))
        heard.wait("doorsill/hall/health", lambda health: "old settings stay" in str(health["problems"]))
        replay(heard, PLACES, crossing_walk(), run=2)
        heard.wait("doorsill/hall/line/main", lambda line: line["in"] == 1)


def test_it_starts_on_an_impossible_file_and_counts_once_that_is_put_right(tmp_path, broker):
    with aggregator(tmp_path, broker, PLACED.replace("[3, 0.2]", "[900, 900]") + SHAPES) as heard:
        heard.wait("doorsill/hall/health", lambda health: "Nothing is fused, since the appliances span" in str(health))
        path = tmp_path / "site.toml"
        path.write_text(path.read_text().replace("[900, 900]", "[3, 0.2]"))
        os.kill(heard.pid, signal.SIGHUP)
        keep_alive(heard, PLACES, lambda: heard.last("doorsill/hall/health")["state"] == "ok")
        replay(heard, PLACES, crossing_walk(), run=2)
        heard.wait("doorsill/hall/line/main", lambda line: line["in"] == 1)


def test_a_site_that_lets_its_many_grids_gather_counts_and_delivers(tmp_path, broker):
    places = {f"camera {number}": Placement((20 * number, 0), 0) for number in range(MANY_GRIDS)}
    with aggregator(tmp_path, broker, entries(places) + SHAPES) as heard:
        replay(heard, places, [*crossing_walk(), *((4 + tick / 10, []) for tick in range(20))])
        assert heard.wait("doorsill/hall/crossing", bool)["direction"] == "in"
    assert len(heard.payloads("doorsill/hall/crossing")) == 1
