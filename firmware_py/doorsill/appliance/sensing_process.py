"""The sensing process, as the supervisor holds it."""

import select
import socket
import subprocess
import threading
import time
from pathlib import Path

import msgspec

from doorsill.appliance.messages import Channel, Ended, SensingRequest, Update
from doorsill.station.process import python_command

REAPED_S = 1.0


class SensingProcess:
    def __init__(self, request: SensingRequest, state_dir: Path) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*python_command("doorsill.appliance.sensing"), str(theirs.fileno()), state_dir],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the supervisor
            )
        self._channel: Channel[Update | Ended] = Channel(ours, msgspec.msgpack.Decoder(Update | Ended))
        self.started_at = self.heard_at = time.monotonic()
        self.frames = self.dropped = 0
        self.has_spoken = False
        self.request = request
        self._channel.send(request)

    def file(self) -> tuple[int, bool]:
        return self._channel.link.fileno(), bool(self._channel.unsent)

    def ask(self, request: SensingRequest) -> None:
        if request != self.request:
            self.request = request
            self._channel.send(request)

    def receive(self, wait_s: float = 0.0) -> list[Update | Ended]:
        """The messages that have come from the process. Raises EOFError once it has died."""
        self._channel.flush()
        if wait_s > 0:
            select.select([self._channel.link], [], [], wait_s)
        if messages := self._channel.receive():
            self.heard_at = time.monotonic()
            self.has_spoken = True
        return messages

    def kill(self) -> None:
        self._process.kill()
        self._channel.link.close()
        reaper = threading.Thread(target=self._process.wait, daemon=True)
        reaper.start()
        reaper.join(REAPED_S)  # stuck in the kernel, it dies only when the driver lets go
