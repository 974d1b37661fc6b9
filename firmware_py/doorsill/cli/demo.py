"""`doorsill demo`."""

import logging
import secrets
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import click
import numpy as np

from doorsill.appliance.health import CameraDetails
from doorsill.appliance.supervisor import Supervisor
from doorsill.cli.private_broker import LOOPBACK, free_port, private_broker
from doorsill.cli.service import Service, open_service
from doorsill.config.file import edit
from doorsill.config.schema import Role, WebConfig
from doorsill.errors import DoorsillError
from doorsill.mqtt.topics import topic
from doorsill.simulator.hall import LINE as HALL_LINE
from doorsill.sources import open_source
from doorsill.sources.simulated import HALL_CAMERAS, Simulated, open_simulated
from doorsill.station.commands import Commands
from doorsill.station.loop import Unavailable
from doorsill.station.station import Station
from doorsill.uris import is_device, resolve_uri
from doorsill.vision.sight import HEAD_HEIGHT_M
from doorsill.web.credentials import Credentials
from doorsill.web.gate import is_loopback

DOOR = "door?mount=facing&seed=1"
STEADY_S = 0.4  # a count and its truth change at slightly different moments, so a row waits this long
Settings = dict[str, object]


def _open(stack: ExitStack, folder: Path, name: str, role: Role, settings: Settings, lines: list[Settings]) -> Service:
    """Open one device of the demo. On a second run in the same folder, it has the same id, totals and lines."""
    path = folder / f"demo-{name}.toml"
    if not path.exists():
        path.write_text(f'id = "demo-{name}-{secrets.token_hex(3)}"\nstate_dir = "demo-{name}"\n')
        settings = settings | {"line": lines}
    edit(path, settings, role)
    return stack.enter_context(open_service(path, role))


def _line(*points: tuple[float, float]) -> list[Settings]:
    return [{"name": "main", "points": np.round(points, 2).tolist()}]


def _commands(service: Service) -> Commands:
    return Commands(service.station, "the demo")


class _Truth:
    """What has really crossed, as far as a camera's pictures have got."""

    def __init__(self, simulation: Simulated, camera: Service, counter: Service) -> None:
        self._simulation = simulation
        self._camera = _commands(camera)
        went_in, went_out = counter.station.ledger.totals.get("main", (0, 0))
        self._totals = {"in": went_in, "out": went_out}
        self._restarts: int | None = None

    def totals(self) -> dict[str, int]:
        details = self._camera.snapshot().health.details
        assert isinstance(details, CameraDetails)
        if details.restarts != self._restarts:  # a new sensing process starts the simulation again
            self._restarts, self._first_frame = details.restarts, 0 if self._restarts is None else details.frames
            self._coming = self._simulation.crossings()
            self._next = next(self._coming)
        while self._next.to_t <= (details.frames - self._first_frame) / self._simulation.camera.fps:
            self._totals[self._next.direction] += 1
            self._next = next(self._coming)
        return self._totals


def _draw_first_line(commands: Commands, supervisor: Supervisor) -> bool:
    """Draw a line across the middle of the view. Returns False until the floor has been found."""
    state = commands.call(supervisor.camera_state)
    corners = state.camera.footprint(state.pose, HEAD_HEIGHT_M) if state.camera and state.pose else []
    if corners:
        y = (min(y for _, y in corners) + max(y for _, y in corners)) / 2
        commands.change_settings({"line": _line((-2, y), (2, y))})
        click.echo("A line now runs across the middle of the view; move it on the page.")
    return bool(corners)


def _print_counts(service: Service, truth: _Truth | None, stopped: threading.Event) -> None:
    commands = _commands(service)
    text = ""
    shown = ""
    with suppress(Unavailable):  # the demo is stopping
        config = commands.config()
        click.echo(f"The page is at {service.page_url}")
        click.echo(f"MQTT is at {config.mqtt.url}, under {topic(config.id)}/. Ctrl-C stops the demo.")
        has_line = bool(config.line)
        while not stopped.wait(STEADY_S):
            if not has_line and isinstance(service.producer, Supervisor):
                has_line = _draw_first_line(commands, service.producer)
            counts = ["{}: in {}, out {}".format(line.name, *line.lifetime) for line in commands.snapshot().lines]
            if truth:
                counts.append("truth: in {in}, out {out}".format_map(truth.totals()))
            before = text
            text = "    ".join(counts)
            if before == text != shown:
                click.echo(shown := text)


@contextmanager
def _beside(work: Callable[[], None], stop: Callable[[], None], main: Station) -> Iterator[None]:
    """Do the work on a thread. If it ends, or fails, so does the demo."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        future.add_done_callback(lambda _: main.stop())
        try:
            yield
        finally:
            stop()
    future.result()


def _open_hall(stack: ExitStack, folder: Path, shared: Settings) -> tuple[Service, _Truth]:
    cameras = []
    placed = []
    for index in range(HALL_CAMERAS):
        spec = f"hall?camera={index}"
        simulation = open_simulated(spec)
        own: Settings = {"source": {"uri": f"simulator:{spec}"}, "web": {"listen": ""}}
        cameras.append(
            _open(stack, folder, f"camera{index + 1}", "appliance", shared | own, _line((-1.5, 0), (1.5, 0)))
        )
        x, y, heading_deg = np.round([*simulation.rig.position, simulation.rig.heading_deg], 2).tolist()
        placed.append({"id": cameras[-1].station.settings.config.id, "position": (x, y), "heading_deg": heading_deg})
    site = _open(stack, folder, "hall", "site", shared | {"appliance": placed}, _line(HALL_LINE.start, HALL_LINE.end))
    for camera in cameras:
        stack.enter_context(_beside(camera.run, camera.station.stop, site.station))
    return site, _Truth(simulation, cameras[1], site)


def _open_door(stack: ExitStack, folder: Path, shared: Settings, uri: str) -> tuple[Service, _Truth | None]:
    uri = resolve_uri(uri, Path.cwd())
    simulation = None
    if not is_device(uri):  # a camera may come later, but a bad recording is refused before the page opens
        with closing(open_source(uri)) as opened:
            simulation = opened if isinstance(opened, Simulated) else None
    line = _line(simulation.line.start, simulation.line.end) if simulation else []
    door = _open(stack, folder, "door", "appliance", shared | {"source": {"uri": uri, "loop": True}}, line)
    return door, _Truth(simulation, door, door) if simulation else None


@click.command()
@click.option("--source", metavar="URI", help="A camera or a recording, in place of the simulated door.")
@click.option("--hall", is_flag=True, help="Three simulated appliances and an aggregator.")
@click.option("--listen", metavar="ADDRESS:PORT", help="For the page. By default 127.0.0.1:8080, or any free port.")
@click.option("--keep", type=click.Path(path_type=Path, file_okay=False), help="A folder to keep the demo's state in.")
def demo(source: str | None, hall: bool, listen: str | None, keep: Path | None) -> None:
    """Try it: a simulated doorway, a private broker and the page.

    It prints the counts, with the truth beside them. It has an id and totals of its own, which are thrown away at the
    end. Off loopback, it also prints a password for the page. Ctrl-C stops it.
    """
    if source and hall:
        raise DoorsillError("the hall is simulated; give --source or --hall, not both")
    try:
        web = WebConfig(listen or f"{LOOPBACK}:{free_port(8080)}")
    except DoorsillError as error:
        raise DoorsillError(f"--{error}") from None
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until there is a station to stop
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="doorsill-demo-")))
        folder.mkdir(parents=True, exist_ok=True)
        broker_url = stack.enter_context(private_broker(folder))
        shared: Settings = {"mqtt": {"url": broker_url}, "web": {"listen": web.listen}}
        credentials = Credentials(folder / ("demo-hall" if hall else "demo-door"))
        if not is_loopback(web.address[0]) and not credentials.has_password():
            credentials.set_password(password := secrets.token_urlsafe(9))
            click.echo(f"The page's password is {password}")
        truth: _Truth | None
        if hall:
            service, truth = _open_hall(stack, folder, shared)
        else:
            service, truth = _open_door(stack, folder, shared, source or f"simulator:{DOOR}")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: service.station.stop())
        stopped = threading.Event()
        stack.enter_context(_beside(partial(_print_counts, service, truth, stopped), stopped.set, service.station))
        service.run()
