import shutil
import signal
import time

import pytest

from helpers import home_assistant
from helpers.appliance import LINE, Appliance
from helpers.broker import Broker, wait_for
from helpers.namespaces import ran_isolated
from helpers.walkers import walkers

ZONE = '[[zone]]\nname = "till #1/a"\npoints = [[-2, 1], [2, 1], [2, 3], [-2, 3]]\n'


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_home_assistant_finds_the_device_and_books_the_true_count_across_restarts_cards_and_renames(
    tmp_path, request, doorsill
):
    home_assistant.install()
    if ran_isolated(request):  # it listens on every address, and probes a public one
        return
    began_s = time.time()
    with Broker(tmp_path) as broker, home_assistant.HomeAssistant(tmp_path / "home", broker) as home:
        heard = broker.listen()

        def shows(entity, state):
            wait_for(lambda: home.state(entity) == state, 180, lambda: f"{entity} = {state} in {home.ask('states')}")

        def idle(settings=LINE + ZONE):
            return Appliance(tmp_path, broker, walkers(()), settings, loop=True)

        def two_in_and_one_out(settings=LINE + ZONE):
            with Appliance(tmp_path, broker, walkers(), settings, speed=3) as appliance:
                appliance.finish()

        with idle():
            shows("sensor.door_main_in", "0")
            shows("sensor.door_till_1_a_people", "0")
            shows("sensor.door_health", "ok")
            shows("binary_sensor.door_problem", "off")
        shows("sensor.door_main_in", "unavailable")
        two_in_and_one_out()
        broker.stop()
        two_in_and_one_out()
        broker.start()
        with idle():
            shows("sensor.door_main_in", "4")
        home.stop()
        two_in_and_one_out()
        with idle() as appliance:
            home.start()
            shows("sensor.door_main_in", "6")
            shows("sensor.door_occupancy", "3")

            home.ask("call", "number", "set_value", {"entity_id": "number.door_set_occupancy", "value": 250})
            shows("sensor.door_occupancy", "250")
            home.ask("call", "button", "press", {"entity_id": "button.door_relearn_the_room"})
            heard.wait("doorsill/door/reply", lambda reply: reply["command"] == "relearn" and reply["ok"])
            home.ask("call", "switch", "turn_on", {"entity_id": "switch.door_pause"})
            shows("switch.door_pause", "on")
            shows("sensor.door_main_in", "unavailable")
            home.ask("call", "switch", "turn_off", {"entity_id": "switch.door_pause"})
            shows("sensor.door_main_out", "3")

            idle(LINE)
            appliance.process.send_signal(signal.SIGHUP)
            shows("sensor.door_till_1_a_people", None)
            assert doorsill("backup", tmp_path / "backup.zip", "--config", appliance.config).returncode == 0
        two_in_and_one_out()

        for is_restored, total in ((True, 10), (False, 12)):  # the card is replaced, twice
            shutil.rmtree(appliance.state)
            if is_restored:
                assert doorsill("restore", tmp_path / "backup.zip", "--config", appliance.config).returncode == 0
            two_in_and_one_out()
            with idle():
                shows("sensor.door_main_in", str(total))
                shows("sensor.door_main_out", str(total // 2))

        renamed = LINE.replace("main", "front")
        two_in_and_one_out(renamed)
        with idle(renamed):
            shows("sensor.door_main_in", "14")
        assert doorsill("restore", tmp_path / "backup.zip", "--config", appliance.config).returncode == 0
        two_in_and_one_out()
        with idle():
            shows("sensor.door_main_in", "16")
            shows("sensor.door_main_out", "8")
        sums = home.ask("sums", began_s)
        assert (sums["sensor.door_main_in"], sums["sensor.door_main_out"]) == (16, 8)
        assert not [entity for entity in home.ask("states") if "front" in entity or entity.endswith("_2")]
        assert "door" not in home.log.read_text().replace("doorsill/home-assistant", "").replace(str(tmp_path), "")
