"""The real release 0.2 goes on counting after a failed update, and this one after the next."""

import csv
import sys
import time

import pytest

from helpers.appliance import LINE, Appliance
from helpers.stations import cross, keep_watching, running, write_config
from helpers.walkers import walkers
from released import released_python

ROOM = '[[space]]\nname = "room"\ndoors = [{line = "main"}]\n'


def went_in(doorsill, path, *options):
    """By line or space."""
    sums = {}
    for _, name, count, *_ in [*csv.reader(doorsill("export", "--config", path, *options).stdout.splitlines())][1:]:
        sums[name] = sums.get(name, 0) + int(count or 0)
    return sums


def test_a_door_loses_no_crossing_that_either_has_counted_or_has_yet_to_deliver(tmp_path, broker, doorsill):
    heard, appliance = broker.listen(), Appliance(tmp_path, broker, walkers(), LINE + ROOM, speed=100)

    def count_on(python):
        with appliance.start(python):
            appliance.finish()
        assert "ledger" not in appliance.said

    count_on(released_python())
    count_on(sys.executable)
    broker.stop()
    with running(appliance.config) as station:
        station.change_settings({"zone": [{"name": "till", "points": [[0, 0], [1, 0], [1, 1]]}]})
        cross(station, "in", "in", "in")
    broker.start()
    count_on(released_python())
    heard.wait("doorsill/door/line/main", lambda line: (line["in"], line["out"]) == (9, 3))
    count_on(sys.executable)
    heard.wait("doorsill/door/line/main", lambda line: (line["in"], line["out"]) == (11, 4))
    heard.wait("doorsill/door/status", lambda status: status == b"offline")
    assert len({(it["ledger"], it["seq"]) for it in heard.payloads("doorsill/door/crossing")}) == 15
    assert went_in(doorsill, appliance.config) == {"main": 11}
    assert went_in(doorsill, appliance.config, "--spaces") == {"door": 11, "room": 11}


@pytest.mark.slow
def test_a_building_loses_nobody_who_passes_during_an_update_or_its_undoing(tmp_path, broker, doorsill):
    heard = broker.listen("doorsill/site/#")
    site = Appliance(tmp_path, broker, None, '[[appliance]]\nid = "door"\ndoors = ["main"]\n', id="site")
    with running(write_config(tmp_path, broker.url)) as door, keep_watching(door):
        for python, unheard, inside in (
            (released_python(), 0, 1),
            (sys.executable, 3, 5),
            (released_python(), 4, 10),
            (sys.executable, 2, 13),
        ):
            cross(door, *["in"] * unheard)
            door.deliver_pending()
            with site.start(python):
                heard.wait("doorsill/site/health", lambda health: health["state"] == "ok")
                time.sleep(0.5)  # the release says so before it has heard the door's totals
                cross(door, "in")
                heard.wait("doorsill/site/occupancy", lambda said, inside=inside: said["count"] == inside)
                site.stop()
            heard.wait("doorsill/site/health", lambda health: health["state"] == "down")
    assert went_in(doorsill, site.config, "--spaces") == {"site": 13}
