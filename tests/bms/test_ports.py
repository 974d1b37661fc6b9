"""When the ports open, what a mistake gets, and what the addresses outlast."""

import signal
import socket

import psutil
import pytest

from doorsill.board.board import Board
from doorsill.config.file import load
from doorsill.config.schema import BacnetConfig, ModbusConfig
from helpers.appliance import Appliance
from helpers.broker import free_port, wait_for
from helpers.controllers import modbus_table, registers, space_table
from helpers.pages import served
from helpers.stations import write_config

BOTH = '[modbus]\nlisten = "127.0.0.1:1502"\n[bacnet]\nlisten = "127.0.0.1:47808"\ndevice_id = 7\n'
OFF = ModbusConfig(), BacnetConfig()


def ports_of(config):
    return config.modbus, config.bacnet


def refusal(folder, settings, **environment):
    site = Appliance(folder, "", None, settings, id="site")
    with site.start(**environment):
        assert site.process.wait(60) != 0
    (line,) = site.said.splitlines()
    return line


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('[modbus]\nlisten = "502"', "such as 0.0.0.0:502 in `modbus`"),
        ('[modbus]\nlisten = "127.0.0.1:65536"', "a port from 1 to 65535"),
        ('[bacnet]\nlisten = "here:47808"\ndevice_id = 1', "such as 0.0.0.0:47808 in `bacnet`"),
        ('[bacnet]\nlisten = "127.0.0.1:47808"', "give a device_id"),
        ('[bacnet]\nlisten = "127.0.0.1:47808"\ndevice_id = 4194303', "device_id` must be at most 4194302"),
    ],
)
def test_a_bad_setting_gets_one_line(tmp_path, settings, cause):
    assert cause in refusal(tmp_path, settings)


@pytest.mark.parametrize(
    ("name", "more", "kind", "library"),
    [("modbus", "", socket.SOCK_STREAM, "pymodbus"), ("bacnet", "device_id = 1", socket.SOCK_DGRAM, "bacpypes3")],
)
def test_a_busy_port_or_a_missing_extra_gets_one_line(tmp_path, name, more, kind, library):
    with socket.socket(type=kind) as busy:
        busy.bind(("127.0.0.1", 0))
        listen = f"127.0.0.1:{busy.getsockname()[1]}"
        settings = f'[{name}]\nlisten = "{listen}"\n{more}'
        assert f"[{name}] listen = '{listen}': Address already in use" in refusal(tmp_path, settings)
    (tmp_path / f"{library}.py").touch()  # hides the real one
    assert f"[{name}] needs {library}" in refusal(tmp_path, settings, PYTHONPATH=str(tmp_path))


def test_while_off_nothing_is_imported_and_a_reload_opens_no_port(tmp_path):
    site = Appliance(tmp_path, "", None, "", id="site")
    with site.start(PYTHONVERBOSE="1"):
        wait_for(lambda: "Running as" in site.said)
        site.config.write_text(site.config.read_text() + modbus_table(free_port()))
        site.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "waits for the next start" in site.said)
        assert not psutil.Process(site.process.pid).net_connections()
        assert "import 'doorsill.station.station'" in site.said
        assert not [it for it in ("doorsill.bms", "pymodbus", "bacpypes3") if f"import '{it}" in site.said]


def test_an_address_outlasts_renames_deletions_restarts_and_a_new_card(tmp_path, doorsill):
    port = free_port()

    def spaces(**doors):
        return modbus_table(port) + "".join(space_table(it, f'{{appliance = "{doors[it]}"}}') for it in doors)

    def in_use():
        return [first for first in range(100, 150, 10) if registers(port, first)]

    with Appliance(tmp_path / "old", "", None, spaces(hall="a", shop="b", yard="c"), id="site") as old:
        wait_for(lambda: in_use() == [100, 110, 120])
        Appliance(tmp_path / "old", "", None, spaces(attic="d", garden="c", shop="b"), id="site")
        old.process.send_signal(signal.SIGHUP)
        wait_for(lambda: in_use() == [110, 120, 130])
    wanted = [f"{name!r} start at {first}" for name, first in (("attic", 130), ("garden", 120), ("shop", 110))]
    with old.start():
        wait_for(lambda: in_use() == [110, 120, 130])
        assert all(line in old.said for line in wanted)
        old.stop()
    assert doorsill("backup", "--config", old.config, tmp_path / "backup.zip").returncode == 0
    with Appliance(tmp_path / "new", "", None, spaces(shop="b"), id="spare") as new:
        wait_for(lambda: in_use() == [100])
        new.stop()
        assert doorsill("restore", "--config", new.config, tmp_path / "backup.zip").returncode == 0
        new.start()
        wait_for(lambda: in_use() == [110, 120, 130])
        assert all(line in new.said for line in wanted)


def test_only_a_whole_restore_by_command_brings_the_ports(tmp_path, doorsill):
    for name in ("old", "page", "new"):
        (tmp_path / name).mkdir()
    backup = tmp_path / "backup.zip"
    with served(tmp_path / "old", settings=BOTH) as (station, client):
        wanted = ports_of(station.config())
        backup.write_bytes(client.get("/api/backup.zip").body)
    with served(tmp_path / "page") as (station, client):
        for query in ("", "?access=true"):
            assert "[modbus] and [bacnet] differ" in client.post(f"/api/restore{query}", backup.read_bytes()).text
            assert ports_of(load(station.config_path)) == OFF

    def restored(path, *options):
        assert doorsill("restore", "--config", path, backup, *options).returncode == 0
        return ports_of(load(path))

    path = write_config(tmp_path / "new")
    assert restored(path, "--shared", "--access") == OFF
    assert restored(path) == wanted
    write_config(tmp_path / "new")  # the owner closes them
    assert restored(path) == OFF
    assert restored(path, "--access") == wanted


def test_a_further_door_inherits_neither(tmp_path):
    board = Board(load(write_config(tmp_path, settings=BOTH, top='timezone = "Asia/Tokyo"')))
    board.make_ready("side")
    assert board.settings("side").timezone == "Asia/Tokyo"
    assert ports_of(board.settings("side")) == OFF
