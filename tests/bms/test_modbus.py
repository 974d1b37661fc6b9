"""The registers of real processes, as mbpoll reads them."""

import contextlib
import os
import signal
import socket
import struct

from helpers.appliance import Appliance
from helpers.broker import free_port, wait_for
from helpers.controllers import mbpoll, modbus_table, registers, space_table, watching_door

READ_COUNT = struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, 2, 1)


def wait_for_registers(port, first, wanted):
    def read():
        return registers(port, first, len(wanted))

    wait_for(lambda: read() == wanted, what=read)


def test_a_door_gives_its_counts_to_both_functions_and_refuses_all_else(tmp_path):
    port = free_port()
    with watching_door(tmp_path, "", modbus_table(port) + space_table("yard", "{reversed = true}")) as door:
        wait_for_registers(port, 0, [1])
        for options in (["-t", 4], ["-t", 3], ["-a", 247]):
            assert registers(port, 2, 6, *options) == [1, 1, 0, 2, 0, 1]
        assert registers(port, 104, 2, "-t", "3:int", "-B") == [1, 2]
        assert registers(port, 0, 125)[100] == 1
        (heartbeat,) = registers(port, 1)
        wait_for(lambda: registers(port, 1)[0] > heartbeat)

        assert "Illegal data address" in mbpoll(port, "-r", 112)
        for table, written in ((4, [9]), (4, [9, 9]), (0, [1]), (0, [1, 1]), (0, []), (1, [])):
            assert "Illegal function" in mbpoll(port, "-t", table, "-r", 2, written=written)
        with socket.create_connection(("127.0.0.1", port), 60) as client:
            only_listen, write_file = bytes([8, 0, 4, 0, 0]), bytes([21, 9, 6, 0, 1, 0, 0, 0, 1, 0, 9])
            for request in (only_listen, write_file):
                client.sendall(struct.pack(">HHHB", 7, 0, len(request) + 1, 1) + request)
                assert client.recv(99) == struct.pack(">HHHBBB", 7, 0, 3, 1, request[0] | 0x80, 1)
        assert registers(port, 2) == [1]
        door.stop()


def test_a_loop_that_hangs_is_not_trusted_and_its_heartbeat_stops(tmp_path):
    port = free_port()
    with watching_door(tmp_path, "", modbus_table(port) + space_table("hall")) as door:
        wait_for_registers(port, 0, [1])
        settings = door.config.read_text()
        door.config.unlink()
        os.mkfifo(door.config)  # reading it blocks, as a dying disk would
        door.process.send_signal(signal.SIGHUP)
        wait_for_registers(port, 0, [0])
        hung = registers(port, 0, 104)
        assert (hung[2], hung[100]) == (1, 0)
        assert all(registers(port, 0, 104) == hung for _ in range(20))
        door.config.write_text(settings)
        wait_for_registers(port, 0, [1])
        assert registers(port, 1)[0] >= hung[1] + 5


def test_a_building_is_trusted_only_while_its_doors_count_and_keeps_their_totals(tmp_path, broker):
    port = free_port()
    doors = '{appliance = "north"}, {appliance = "south"}'
    settings = modbus_table(port) + space_table("all", doors) + space_table("wing", '{appliance = "north"}')
    with Appliance(tmp_path, broker, None, settings, id="site") as site:
        wait_for_registers(port, 100, [0])
        with watching_door(tmp_path, broker, id="north"), watching_door(tmp_path, broker, id="south") as south:
            wait_for_registers(port, 100, [1])
            wait_for_registers(port, 102, [2, 1, 0, 4, 0, 2])
            assert registers(port, 0) == [0]  # its own space has no door
            wait_for(lambda: "Running as" in south.said)  # the registers may still show its earlier run
            south.stop()
            wait_for_registers(port, 100, [0])
            assert registers(port, 110) == [1]
        site.stop()
        broker.stop()
        site.start()
        assert wait_for(lambda: registers(port, 104, 4)) == [0, 4, 0, 2]


def test_slow_and_rude_clients_hold_up_neither_others_nor_the_stop(tmp_path):
    port = free_port()
    with Appliance(tmp_path, "", None, modbus_table(port), id="site") as site, contextlib.ExitStack() as opened:

        def connect():
            return opened.enter_context(socket.create_connection(("127.0.0.1", port), 60))

        wait_for(lambda: registers(port, 0))
        said, steady = site.said, connect()
        steady.sendall(READ_COUNT)
        answer = steady.recv(99)
        for _ in range(120):
            connect()
        connect().sendall(READ_COUNT[:5])
        connect().sendall(b"GET / HTTP/1.1\r\n\r\n")
        deaf, is_cut_off = connect(), False
        while not is_cut_off:
            try:
                deaf.sendall(READ_COUNT * 100)
            except ConnectionError:
                is_cut_off = True
        assert registers(port, 2) == [0]
        steady.sendall(READ_COUNT)
        assert steady.recv(99) == answer
        site.stop()
        assert "modbus" not in site.said.removeprefix(said).lower()
