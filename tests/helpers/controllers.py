"""What a building's controller does, by a client that shares no code with the server: mbpoll, on libmodbus."""

import re
import subprocess

from helpers.appliance import LINE, Appliance
from helpers.walkers import walkers


def modbus_table(port):
    return f'[modbus]\nlisten = "127.0.0.1:{port}"\n'


def space_table(name, doors='{line = "main"}'):
    return f'[[space]]\nname = "{name}"\ndoors = [{doors}]\n'


def mbpoll(port, *arguments, written=()):
    command = ["mbpoll", "-1", "-0", "-o", "10", "-p", port, *arguments, "127.0.0.1", *written]
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def registers(port, first, count=1, *options):
    """Empty if they are refused."""
    said = mbpoll(port, "-r", first, "-c", count, *options)
    return [int(value) for value in re.findall(r"^\[\d+]:\s+(\d+)", said, re.MULTILINE)]


def watching_door(folder, broker="", settings="", **options):
    """Not yet started. It has counted two in and one out, and then watches an empty doorway until it is stopped."""
    with Appliance(folder, broker, walkers(), LINE + settings, speed=100, **options) as counting:
        counting.finish()
    return Appliance(folder, broker, walkers(()), LINE + settings, loop=True, **options)
