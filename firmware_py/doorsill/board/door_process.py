"""Keeps one further door running, as systemd keeps the first: a process that is restarted if it ends or hangs."""

import logging
import os
import select
import signal
import socket
import subprocess
import threading
import time

from doorsill.board.board import Board
from doorsill.errors import DoorsillError
from doorsill.station.process import is_claimed, python_command
from doorsill.uris import is_device

LOOK_EVERY_S = 0.5
RESTART_S = 3.0
SILENCE_S = 120.0  # its loop reports every second
STOP_S = 30.0
READ_BYTES = 1 << 16

log = logging.getLogger(__name__)


class DoorProcess:
    """Other threads only read its attributes and set its flags, so a signal handler may too."""

    def __init__(self, board: Board, key: str, first_port: int) -> None:
        self.is_ready = self.should_reload = self.should_stop = False
        self.failure = ""  # why it is not running
        self._board = board
        self._key = key
        self._first_port = first_port
        self._last_line = ""
        self.thread = threading.Thread(target=self._keep_running, name=f"door {key}", daemon=True)
        self.thread.start()

    def _keep_running(self) -> None:
        while not self.should_stop:
            try:
                if self._run_once():
                    self.failure = "Its recording has ended."
                    return
            except (DoorsillError, OSError) as error:
                if not self.should_stop and str(error) != self.failure:
                    log.warning("%s: %s", self._key, error)
                self.failure = str(error)
            restart_at = time.monotonic() + RESTART_S
            while time.monotonic() < restart_at and not self.should_stop:
                time.sleep(LOOK_EVERY_S)

    def _run_once(self) -> bool:
        """Run the door until its process ends. Returns True if it has played a recording to its end."""
        path = self._board.file(self._key)
        if is_claimed(path.parent):  # as it is for a moment, after the first door was killed
            raise DoorsillError(f"{path.parent} is in use by another doorsill; this door starts once that has stopped")
        self._hand_down()
        self._board.place_page(self._key)
        command = [*python_command("doorsill.cli.main"), "run", f"--config={path}", f"--first-port={self._first_port}"]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as reports:
            reports.bind("")  # the kernel makes up a name
            environment = os.environ | {"NOTIFY_SOCKET": f"@{reports.getsockname()[1:].decode()}"}
            environment.pop("DOORSILL_UPDATE_DIR", None)  # updates are the first door's to take
            pipe = subprocess.PIPE
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment, start_new_session=True
            ) as process:
                try:
                    self._follow(process, reports)
                finally:
                    self.is_ready = False
                    process.kill()
        if process.returncode:
            has_said_why = process.returncode > 0 and self._last_line
            raise DoorsillError(self._last_line if has_said_why else "It crashed or hung, and is being started again.")
        return not (self.should_stop or is_device(self._board.settings(self._key).source.uri))

    def _follow(self, process: subprocess.Popen[bytes], reports: socket.socket) -> None:
        """Pass on the process's log, and watch its reports, until it ends or must be killed."""
        assert process.stdin and process.stdout
        output = process.stdout.fileno()
        give_up_at = time.monotonic() + SILENCE_S
        while time.monotonic() < give_up_at:
            readable = select.select([output, reports.fileno()], [], [], LOOK_EVERY_S)[0]
            if output in readable:
                self._log(text := os.read(output, READ_BYTES))
                if not text and process.poll() is not None:
                    return
            elif process.poll() is not None:
                return
            if reports.fileno() in readable:
                if reports.recv(READ_BYTES) == b"READY=1":
                    self.is_ready = True
                    self.failure = ""
                if not process.stdin.closed:
                    give_up_at = time.monotonic() + SILENCE_S
            if self.should_stop and not process.stdin.closed:
                process.stdin.close()  # as happens if this process is killed
                give_up_at = time.monotonic() + STOP_S
            elif self.should_reload and self.is_ready and not self.should_stop:
                self._hand_down()
                process.send_signal(signal.SIGHUP)

    def _hand_down(self) -> None:
        self.should_reload = False
        try:
            self._board.hand_down(self._key)
        except (DoorsillError, OSError) as error:
            if self.is_ready:  # or its start is about to say the same
                log.warning("%s: %s", self._key, error)

    def _log(self, text: bytes) -> None:
        for line in text.decode(errors="replace").splitlines():
            self._last_line = line.removeprefix("doorsill: ")
            if self._last_line == line:  # the line that it ends with is logged once, as its failure
                log.info("%s: %s", self._key, line)
