"""A MaixSense-A010 on a pty, with the quirks that its maker's documents and its users describe."""

import json
import os
import random
import select
import struct
import termios
import threading
import time
import tty
from contextlib import suppress

import numpy as np

from helpers.awake_clock import CLOCK

OPTICS = {"cali_mode": 0, "fx": 75 * 2**18, "fy": 75 * 2**18, "u0": 12416896, "v0": 14020326, "k1": -1200, "skew": 0}
SPEEDS = {2: termios.B115200, 5: termios.B921600}


def packet(codes, frame_id, tail=0xDD, spare=0xFF):
    header = (b"\x00\xff", 16 + codes.size, spare, 0, 40, 41, 1000, 0, 0, *codes.shape, frame_id, 0x23, spare)
    body = struct.pack("<2sHBBBBIBBBBHBB", *header) + codes.tobytes()
    return body + bytes([sum(body) % 256, tail])


class Emulator:
    """`scene(n)` gives the nth frame in millimetres. `path` is a link that outlives a replug, as udev's do."""

    def __init__(self, path, scene, uart=False, prefixed=True, boot_s=0.0, busy=False, fps=None, **saved):
        self.path, self.scene, self.uart, self.prefixed, self.boot_s = path, scene, uart, prefixed, boot_s
        self.busy, self.stalled, self.frozen, self.sent, self.commands = busy, False, False, 0, []
        self.fps = fps  # if its link or its exposure allows fewer frames than it takes
        self._saved = {"ISP": 1, "BINN": 1, "DISP": 1, "BAUD": 2, "UNIT": 0, "FPS": 15} | saved
        self._random = random.Random(1)
        self.plug()

    def plug(self):
        self.settings = dict(self._saved)
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.path.symlink_to(os.ttyname(self._slave))
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def unplug(self):
        if not self._unplugged.is_set():
            self._unplugged.set()
            self._thread.join()
            CLOCK.leave(self)
            self.path.unlink()
            os.close(self._master)
            os.close(self._slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    def _run(self):
        heard, awake, due = b"", time.monotonic() + self.boot_s, 0.0
        while not self._unplugged.is_set():
            CLOCK.beat(self)
            if select.select([self._master], [], [], 0.005)[0]:
                *commands, heard = (heard + os.read(self._master, 4096)).split(b"\r")
                for command in commands if time.monotonic() > awake and self._speeds_agree() else ():
                    self._answer(command.decode())
            streaming = self.settings["DISP"] & (4 if self.uart else 2) and self.settings["ISP"]
            if streaming and not (self.busy or self.stalled) and time.monotonic() > due:
                due = time.monotonic() + 1 / (self.fps or self.settings["FPS"])
                self._send_frame()

    def _speeds_agree(self):
        return not self.uart or termios.tcgetattr(self._slave)[4] == SPEEDS[self.settings["BAUD"]]

    def _answer(self, command):
        self.commands.append(command)
        name, _, value = command.removeprefix("AT+").rstrip("?").partition("=")
        if name == "ISP" and self.busy:
            self._send(b"ISP is busy\nDragonfly ISP stop failed\r\nOK\r\n")
        elif name == "COEFF":
            self._send(b"+COEFF=1\r\nOK\r\n" * self.prefixed)
            time.sleep(0.05)
            self._send(json.dumps(OPTICS, indent="\t").encode())
        elif name in self.settings and not value:
            self._send(f"+{name}={' ' * (name == 'UNIT')}{self.settings[name]}\r\nOK\r\n".encode())
        elif name in self.settings:
            self._send(b"Dragonfly ISP stop tranfer\r\nOK\r\nDragonfly ISP start tranfer\r\n")
            self.settings[name] = int(value)

    def _send_frame(self):
        self.sent += 0 if self.frozen else round(self.settings["FPS"] / self.fps) if self.fps else 1
        step, unit, chance = self.settings["BINN"], self.settings["UNIT"], self._random.random()
        depth_mm = self.scene(self.sent)[::step, ::step].astype(float)
        codes = np.round(depth_mm / unit if unit else 5.1 * np.sqrt(depth_mm)).clip(0, 255).astype(np.uint8)
        frame = packet(codes, (4090 + self.sent) % 4096, *self._random.choice([(0xDD, 0xFF), (0xCC, 0)]))
        if chance < 0.1:
            self._send(frame[:99] + bytes([frame[99] ^ 0x55]) + frame[100:])
        elif chance < 0.2:
            self._send(frame[:5000] + b"Dragonfly ISP start tranfer\r\n")
        self._send(frame * (2 if chance > 0.9 else 1))

    def _send(self, data):
        """In pieces. What nobody reads is lost, and the wrong speed garbles it."""
        data = data if self._speeds_agree() else self._random.randbytes(len(data))
        while data and not self._unplugged.is_set() and select.select([], [self._master], [], 1)[1]:
            with suppress(BlockingIOError):
                data = data[os.write(self._master, data[: self._random.choice([1, 7, 512, 4096])]) :]
