"""RabbitMQ sends nothing retained to a wildcard, and hangs up on what it does not allow."""

import shutil

import pytest

from helpers import rabbitmq
from helpers.appliance import LINE
from helpers.broker import wait_for
from helpers.namespaces import ran_isolated
from helpers.stations import cross, keep_watching, problems, running, totals, write_config

BUILDING = '[[space]]\nname = "building"\ndoors = [{appliance = "door"}]\n'


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_late_aggregator_a_new_card_and_a_limited_user(tmp_path, request, doorsill):
    rabbitmq.install()
    if ran_isolated(request):  # it listens on every address
        return

    def settings(user, rest=LINE, id="door"):
        login = f'username = "{user}"\npassword = "{rabbitmq.PASSWORD}"\n'
        return write_config(tmp_path, rabbitmq.RabbitMq.url, login + rest, id=id)

    with rabbitmq.RabbitMq(tmp_path / "rabbit") as broker:
        heard = broker.listen("doorsill/#")
        with running(settings("anything")) as door, keep_watching(door):
            cross(door, *["in"] * 6, *["out"] * 4)
            door.deliver_pending()
            with running(settings("anything", BUILDING, "site"), "site") as building:
                wait_for(lambda: building.health().state == "ok", what=building.health)
                cross(door, "in")
                wait_for(lambda: building.spaces()[1].count == 1, what=building.spaces)

        shutil.rmtree(tmp_path / "door-state")
        with running(settings("anything")) as door:
            wait_for(lambda: totals(door) == (7, 4), what=door.health)
            door.deliver_pending()
        published = [line["in"] for line in heard.payloads("doorsill/door/line/main")]
        assert published == sorted(published)

        with running(path := settings("limited")) as door:
            cross(door, "in")
            heard.wait("doorsill/door/line/main", lambda line: line["in"] == 8, 180)
            heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] == 1, 180)
            wait_for(lambda: "homeassistant/" in problems(door) and door.health().broker, what=door.health)
            assert " id" not in problems(door)
        said = doorsill("doctor", "--config", path).stdout
        assert any(line.startswith("FAULT") and "homeassistant/" in line for line in said.splitlines()), said
