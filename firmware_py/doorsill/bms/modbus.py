"""The table of points as Modbus TCP registers."""

import asyncio
import contextlib
import errno
import socket
import struct
import time
from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import Any, cast

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from doorsill.bms.points import DataPoints, PointTable

READ_FUNCTIONS = (3, 4)
EXCEPTION_BIT = 0x80  # in the function's code
ANY_UNIT = 0
WORD = 2**16
MOST_CLIENTS = 32
MOST_BYTES_AT_ONCE = 2048  # a request for registers has 12


@contextlib.asynccontextmanager
async def server(table: PointTable, host: str, port: int) -> AsyncIterator[None]:
    socket.create_server((host, port)).close()  # since pymodbus does not say why it cannot listen
    registers = SimData(0, count=WORD - 1, datatype=DataType.REGISTERS, readonly=True)
    listener = _Listener(SimDevice(ANY_UNIT, registers, action=partial(_fill, table)), address=(host, port))
    if not await listener.listen():
        raise OSError(errno.EADDRINUSE, "Address already in use")
    try:
        yield
    finally:
        await listener.shutdown()


async def _fill(
    table: PointTable, _function: int, _start: int, first: int, count: int, registers: list[int], _written: object
) -> ExcCodes | None:
    """Fill the registers for a read. A read of nothing but gaps is refused, or a deleted space would look empty."""
    if not (points := table.points()):
        return ExcCodes.DEVICE_BUSY
    words = [_word(points, address) for address in range(first, first + count)]
    if all(word is None for word in words):
        return ExcCodes.ILLEGAL_ADDRESS
    registers[first : first + count] = [word or 0 for word in words]
    return None


def _word(points: DataPoints, address: int) -> int | None:
    if point := points.get(address):
        return point.value // WORD % WORD if point.kind.form == "total" else min(point.value, WORD - 1)
    before = points.get(address - 1)
    return before.value % WORD if before and before.kind.form == "total" else None


class _Client(ServerRequestHandler):
    """Adds the limits that pymodbus lacks. Its classes change between releases, so its version is bounded."""

    heard_at = 0.0  # until it has sent something

    def hang_up(self) -> None:
        cast(asyncio.Transport, self.transport).abort()
        self.close()

    def callback_connected(self) -> None:
        """When there is no room, drop the client that has been silent longest. One that lost power never hangs up."""
        super().callback_connected()
        clients = cast(Iterable[_Client], self.server.active_connections.values())
        others = [it for it in clients if it.transport and it is not self]
        if len(others) >= MOST_CLIENTS:
            min(others, key=lambda it: it.heard_at).hang_up()

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        if len(data) > MOST_BYTES_AT_ONCE:
            self.hang_up()
        else:
            super().data_received(data)

    def pause_writing(self) -> None:
        """Drop a client that asks without reading the answers, which would fill the memory."""
        self.hang_up()

    async def handle_request(self, pdu: Any, addr: Any = None) -> None:
        """Refuse all but reads. Left alone, pymodbus would obey diagnostic commands, and pretend to write files."""
        if pdu.function_code & ~EXCEPTION_BIT in READ_FUNCTIONS:
            return await super().handle_request(pdu, addr)
        refusal = bytes([pdu.dev_id, pdu.function_code | EXCEPTION_BIT, ExcCodes.ILLEGAL_FUNCTION])
        self.send(struct.pack(">HHH", pdu.transaction_id, 0, len(refusal)) + refusal)


class _Listener(ModbusTcpServer):
    def callback_new_connection(self) -> _Client:
        return _Client(self, None, None, None)
