"""The table of points as a BACnet/IP device. An object's instance number is its point's address."""

import asyncio
import contextlib
import logging
import socket
import struct
import zlib
from collections.abc import AsyncIterator
from typing import Any

from bacpypes3.app import Application
from bacpypes3.basetypes import ObjectTypesSupported, ServicesSupported
from bacpypes3.comm import Server, bind
from bacpypes3.errors import PropertyError
from bacpypes3.ipv4.bvll import BVLLCodec
from bacpypes3.ipv4.service import BIPNormal
from bacpypes3.local.analog import AnalogValueObject
from bacpypes3.local.binary import BinaryValueObject
from bacpypes3.local.device import DeviceObject
from bacpypes3.pdu import PDU, Address, IPv4Address

import doorsill
from doorsill.bms.points import HEARTBEAT, DataPoint, DataPoints, PointTable

PROTOCOL_REVISION = 14  # later ones call for an object that describes the network port
SERVICES = ["read-property", "read-property-multiple", "who-has", "who-is"]

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def server(table: PointTable, host: str, port: int) -> AsyncIterator[None]:
    device = _Device(
        objectIdentifier=("device", table.config.bacnet.device_id),
        objectName="doorsill",
        vendorName="doorsill",
        modelName="doorsill people counter",
        firmwareRevision=doorsill.__version__,
        applicationSoftwareVersion=doorsill.__version__,
        protocolRevision=PROTOCOL_REVISION,
        segmentationSupported="no-segmentation",  # bacpypes3 makes segments longer than the client allows
    )
    application = _Application.from_object_list([device])
    application.table = table
    link = BIPNormal()
    udp_port = _Port(IPv4Address((host, port)))
    bind(link, BVLLCodec(), udp_port)
    application.nsap.bind(link, address=udp_port.address)
    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: udp_port, (host, port))
    with contextlib.closing(transport):
        yield


class _Port(Server, asyncio.DatagramProtocol):
    """The UDP port. bacpypes3's own would silently share a busy port, and wait for ever on a wrong address."""

    def __init__(self, address: IPv4Address) -> None:
        super().__init__()
        self.address = address
        self._tasks: set[asyncio.Task[None]] = set()  # asyncio does not hold on to them

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, sender: tuple[str | Any, int]) -> None:
        task = asyncio.create_task(self.response(PDU(data, source=IPv4Address(sender), destination=self.address)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def indication(self, pdu: PDU) -> None:
        """Send an answer. Nothing is ever broadcast."""
        is_unicast = pdu.pduDestination.addrType == Address.localStationAddr
        if is_unicast and not self._transport.get_write_buffer_size():
            host, port = struct.unpack(">4sH", pdu.pduDestination.addrAddr)
            self._transport.sendto(pdu.pduData, (socket.inet_ntoa(host), port))


class _Device(DeviceObject):
    @property
    def protocolObjectTypesSupported(self) -> ObjectTypesSupported:
        return ObjectTypesSupported(["analog-value", "binary-value", "device"])

    @protocolObjectTypesSupported.setter
    def protocolObjectTypesSupported(self, _: object) -> None:
        """bacpypes3 sets every property at the start."""


class _Application(Application):
    table: PointTable
    _points: DataPoints
    _names: tuple[object, ...] = ()
    _has_warned = False

    # bacpypes3 rejects a service that has no method.
    do_WritePropertyMultipleRequest = do_SubscribeCOVRequest = do_ReadRangeRequest = None
    do_ConfirmedCOVNotificationRequest = do_UnconfirmedCOVNotificationRequest = None

    def get_services_supported(self) -> ServicesSupported:
        return ServicesSupported(SERVICES)

    async def do_WritePropertyRequest(self, _: object) -> None:
        raise PropertyError("write-access-denied")

    async def do_IAmRequest(self, apdu: Any) -> None:
        if apdu.iAmDeviceIdentifier == self.device_object.objectIdentifier and not self._has_warned:
            self._has_warned = True
            log.warning("The BACnet device at %s has this [bacnet] device_id too; choose another.", apdu.pduSource)

    async def indication(self, apdu: object) -> None:
        """Handle a request. Before the first tick it gets no answer, and the client asks again."""
        if points := self.table.points():
            self._points = points
            self._list_objects()
            await super().indication(apdu)

    def get_object_id(self, identifier: tuple[int, int]) -> Any:
        """An object takes its value when it is asked for, so nothing is done while nobody asks."""
        found = super().get_object_id(identifier)
        if found is not None and found is not self.device_object:
            point = self._points[identifier[1]]
            found.presentValue = point.value if point.kind.form == "flag" else float(point.value)
            found.reliability = "no-fault-detected" if point.is_reliable else "unreliable-other"
        return found

    def _list_objects(self) -> None:
        config = self.table.config
        device = self.device_object
        names = (config.id, config.name, *((address, point.space_name) for address, point in self._points.items()))
        if names == self._names:
            return
        self._names = names
        for old in [it for it in self.iter_objects() if it is not device]:
            self.delete_object(old)
        device.objectName = f"{config.id} (doorsill)"
        device.description = config.name
        device.databaseRevision = zlib.crc32(repr(names).encode())  # tells a workstation to read the list again
        for address, point in self._points.items():
            self.add_object(_object_for(address, point))


def _object_for(address: int, point: DataPoint) -> Any:
    shared = {"objectName": f"{point.space_name}: {point.kind.name}", "eventState": "normal", "outOfService": False}
    if point.kind.form == "flag":
        return BinaryValueObject(objectIdentifier=("binary-value", address), **shared)
    units = "seconds" if point.kind is HEARTBEAT else "no-units"
    return AnalogValueObject(objectIdentifier=("analog-value", address), units=units, **shared)
