"""`doorsill run` and `aggregate`: wires a station, its producer and its page together."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from doorsill.cli.main import config_option
from doorsill.config.file import Check
from doorsill.config.schema import Config, Role
from doorsill.station.commands import Commands
from doorsill.station.mqtt_commands import MqttCommands
from doorsill.station.process import start_log
from doorsill.station.producer import Producer
from doorsill.station.station import Station
from doorsill.web.role import RolePage

if TYPE_CHECKING:
    from doorsill.board.further_doors import FurtherDoors

log = logging.getLogger(__name__)


@dataclass
class Service:
    station: Station
    producer: Producer
    page_url: str
    further_doors: FurtherDoors | None  # a board's first door has them

    def run(self) -> None:
        if self.further_doors:
            self.further_doors.start(urlsplit(self.page_url).port or 0)
        self.station.run(self.producer)

    def stop(self) -> None:
        """Stop the station and its further doors. Any thread or signal handler may call it."""
        self.station.stop()
        if self.further_doors:
            self.further_doors.stop()


def run_service(path: Path, role: Role, first_port: int | None = None) -> None:
    """With `first_port`, it is a further door of the board whose first door has its page there."""
    start_log()
    with open_service(path, role, first_port) as service:
        station = service.station
        signal.signal(signal.SIGTERM, lambda *_: service.stop())
        signal.signal(signal.SIGINT, lambda *_: service.stop())
        signal.signal(signal.SIGHUP, lambda *_: station.loop.post(station.reload))
        if service.page_url:
            log.info("The page is at %s", service.page_url)
        if first_port is not None:
            threading.Thread(target=_stop_with_first_door, args=[service], daemon=True).start()
        try:
            service.run()
        finally:
            if service.producer.has_ended and (doors := service.further_doors) and doors.processes:
                log.warning("%s. The other doors go on.", service.producer.failure or "The recording has ended")
                doors.wait()


def _stop_with_first_door(service: Service) -> None:
    """Stop when standard input closes. The first door holds its other end, so this works even if that is killed."""
    os.read(sys.stdin.fileno(), 1)
    service.stop()


def check_for(role: Role) -> Check | None:
    """The producer's check of the settings. Its import is local, so that neither role loads the other's code."""
    if role == "appliance":
        return None
    from doorsill.site.plan import plan_of

    return plan_of


@contextlib.contextmanager
def open_service(path: Path, role: Role, first_port: int | None = None) -> Iterator[Service]:
    with contextlib.ExitStack() as opened:
        station = opened.enter_context(Station(path, role, check_for(role)))
        MqttCommands(station)
        commands = Commands(station, "the page")
        doors = None
        if role == "site":
            producer, role_page = _site(station, commands)
        else:
            producer, role_page, doors = _appliance(station, commands, first_port)
        _open_building_ports(station, opened)
        page_url = ""
        if station.settings.config.web.listen:
            from doorsill.web.server import serve

            page_url = opened.enter_context(contextlib.closing(serve(commands, role_page))).url
        if doors:
            opened.callback(doors.close)
        yield Service(station, producer, page_url, doors)


def _open_building_ports(station: Station, opened: contextlib.ExitStack) -> None:
    """Start Modbus and BACnet if they are set. Their addresses stay as they are until the next start."""
    started = station.settings.config

    def note_change(config: Config) -> None:
        if (config.modbus, config.bacnet) != (started.modbus, started.bacnet):
            log.warning("The change to [modbus] or [bacnet] waits for the next start.")

    station.on_configure.append(note_change)
    if started.modbus.listen or started.bacnet.listen:
        from doorsill.bms.servers import serving

        opened.enter_context(serving(station))


def _appliance(
    station: Station, commands: Commands, first_port: int | None
) -> tuple[Producer, RolePage, FurtherDoors | None]:
    from doorsill.appliance.supervisor import Supervisor
    from doorsill.board.further_doors import FurtherDoors
    from doorsill.web.doors import DoorPage

    config = station.settings.config
    supervisor = Supervisor(station.recorder, station.link.subscriptions, Path(config.state_dir))
    if first_port is not None:
        return supervisor, DoorPage(commands, supervisor, first_port), None
    doors = FurtherDoors(config)
    station.on_configure.append(doors.configure)
    return supervisor, DoorPage(commands, supervisor, doors), doors


def _site(station: Station, commands: Commands) -> tuple[Producer, RolePage]:
    from doorsill.site.aggregator import Aggregator
    from doorsill.web.site import SitePage

    aggregator = Aggregator(station.recorder, station.link.subscriptions, station.remote.devices)
    return aggregator, SitePage(commands, aggregator)


@click.command()
@config_option
@click.option("--first-port", type=int, hidden=True, help="This is a further door; the first's page is on that port.")
def run(path: Path, first_port: int | None) -> None:
    """Be the appliance: count, record and publish. It also runs the further doors of this board.

    SIGTERM stops it cleanly, and SIGHUP makes it read the file again.
    """
    run_service(path, "appliance", first_port)


@click.command()
@config_option
def aggregate(path: Path) -> None:
    """Merge several appliances into one floor, live over MQTT."""
    run_service(path, "site")
