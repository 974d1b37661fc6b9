"""Opens the ports that the settings name. Each is served by a thread of its own, so no client holds up the loop."""

import asyncio
import contextlib
import importlib
import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future

from doorsill.bms.points import PointTable
from doorsill.errors import DoorsillError
from doorsill.station.station import Station

LIBRARIES = {"modbus": "pymodbus", "bacnet": "bacpypes3"}  # by the name of the settings' table, module and extra

log = logging.getLogger(__name__)


@contextlib.contextmanager
def serving(station: Station) -> Iterator[None]:
    table = PointTable(station)
    path = station.settings.path
    with contextlib.ExitStack() as opened:
        for name, library in LIBRARIES.items():
            if not (listen := getattr(table.config, name).listen):
                continue
            # They would log a traceback for each packet that makes no sense.
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)
            host, _, port = listen.rpartition(":")
            try:
                module = importlib.import_module(f"doorsill.bms.{name}")
                opened.enter_context(_in_thread(module.server(table, host, int(port))))
            except ImportError:
                raise DoorsillError(f"{path}: [{name}] needs {library}; run: pip install 'doorsill[{name}]'") from None
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno else error
                raise DoorsillError(f"{path}: [{name}] listen = {listen!r}: {cause}; choose another") from None
        station.on_configure.append(table.configure)
        station.on_tick.append(table.tick)
        yield


@contextlib.contextmanager
def _in_thread(server: contextlib.AbstractAsyncContextManager[None]) -> Iterator[None]:
    """Run a server on a thread of its own. Whatever keeps it from opening is raised here."""
    opened = Future[None]()
    closing = Future[None]()

    async def serve() -> None:
        asyncio.get_running_loop().set_exception_handler(lambda _, context: log.debug("%s", context))
        try:
            async with server:
                opened.set_result(None)
                await asyncio.wrap_future(closing)
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
    thread.start()
    try:
        opened.result()
        yield
    finally:
        closing.set_result(None)
        thread.join()
