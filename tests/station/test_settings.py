"""A save is merged with whatever else has changed, or refused, and is checked whole before it is written."""

import json

import pytest

from doorsill.config.file import load
from helpers.appliance import LINE
from helpers.pages import served

SIDE = {"name": "side", "points": [[0, 1], [1, 1]]}
TILL = {"name": "till", "points": [[0, 0], [1, 0], [1, 1]]}


def names(shapes):
    return [shape.name for shape in shapes]


def moved(line, y):
    return line | {"points": [[-1, y], [1, y]]}


def test_two_tabs_and_an_editor_each_keep_their_change(tmp_path):
    with served(tmp_path) as (station, client):
        read = client.json("/api/settings")
        (main,), base = read["line"], {"revision": read["revision"]}
        assert client.post("/api/settings", base | {"line": [main, SIDE]}).status == 200
        with station.config_path.open("a") as file:
            file.write(LINE.replace("main", "typed") + "# by hand\n")
        assert client.post("/api/settings", base | {"line": [moved(main, 3)], "zone": [TILL]}).status == 200
        assert client.post("/api/settings", base | {"timezone": "Asia/Tokyo", "line": [main]}).status == 200
        config = station.config()
    assert (names(config.line), config.line[0].points[0], names(config.zone)) == (
        ["main", "side", "typed"],
        (-1, 3),
        ["till"],
    )
    assert config.shapes() == load(station.config_path).shapes() and "# by hand" in station.config_path.read_text()


@pytest.mark.parametrize("second", [-2.0, None], ids=["moved", "deleted"])
def test_two_changes_to_one_shape_are_refused_also_after_a_restart(tmp_path, second):
    with served(tmp_path) as (station, client):
        (main,) = client.json("/api/settings")["line"]
        client.post("/api/settings", {"line": [moved(main, -1.0)]})
        base = {"revision": client.json("/api/settings")["revision"]}
        assert client.post("/api/settings", base | {"line": [moved(main, second)] if second else []}).status == 200
        assert client.json("/api/settings")["revision"] != base["revision"]  # -1.0 and -2.0 have the same hash
        saved = station.config_path.read_text()
        refused = client.post("/api/settings", base | {"line": [moved(main, 5)]})
        assert refused.status == 409 and "line 'main' has changed meanwhile" in refused.text
        assert station.config_path.read_text() == saved
    with served(tmp_path) as (_, client):
        assert client.post("/api/settings", base | {"line": []}).status == 409
        base = {"revision": client.json("/api/settings")["revision"]}
    with served(tmp_path) as (_, client):
        assert client.post("/api/settings", base | {"zone": [TILL]}).status == 200


def test_a_file_that_an_editor_has_broken_is_named_and_left_alone(tmp_path):
    with served(tmp_path) as (station, client):
        station.config_path.write_text(broken := station.config_path.read_text() + "colour = 1\n")
        assert "unknown key `colour`" in client.post("/api/settings", {"zone": [TILL]}).text
        assert station.config_path.read_text() == broken


def test_a_site_that_could_not_start_is_not_saved(tmp_path):
    near = '[[appliance]]\nid = "a"\nposition = [0, 0]\nheading_deg = 0\nrecording = "clip"\n'
    with served(tmp_path, settings=near, role="site") as (station, client):
        saved, (first,) = station.config_path.read_text(), client.json("/api/settings")["appliance"]
        far = {"id": "b", "position": [900, 900], "heading_deg": 0}
        response = client.post("/api/settings", {"appliance": [first, far]})
        assert response.status == 400 and response.text.startswith("Not saved: the appliances span")
        assert station.config_path.read_text() == saved
        assert client.post("/api/settings", {"appliance": [first | {"recording": "/etc"}]}).status == 400
        assert client.post("/api/settings", {"appliance": [first, far | {"position": [9, 9]}]}).status == 200
        assert station.config().appliance[0].recording == str(tmp_path / "clip")
        assert "clip" not in json.dumps(client.json("/api/settings"))


def test_a_key_is_in_the_file_only_while_it_is_set(tmp_path):
    with served(tmp_path) as (station, client):
        read = client.json("/api/settings")
        del read["has_broker_password"], read["has_broker_files"], read["has_push_headers"]
        assert client.post("/api/settings", read | {"line": [*read["line"], SIDE]}).status == 200
        assert not any(key in station.config_path.read_text() for key in ("counts_only", "occupancy", "timezone"))
        for is_set in (True, False):
            client.post("/api/settings", {"counts_only": is_set})
            assert ("counts_only" in station.config_path.read_text()) == is_set
