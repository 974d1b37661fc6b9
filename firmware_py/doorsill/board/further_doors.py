"""A board's further doors while it runs: started with the first door, added and removed, and stopped with it."""

import contextlib
import threading
from collections.abc import Iterator

from doorsill.board.board import Board
from doorsill.board.door_process import DoorProcess
from doorsill.config.schema import Config


class FurtherDoors:
    def __init__(self, first: Config) -> None:
        self.board = Board(first)
        self.processes: dict[str, DoorProcess] = {}
        self._first_port: int | None = None  # until it is started
        self._is_stopping = False
        self._lock = threading.Lock()

    def start(self, first_port: int) -> None:
        with self._lock:
            self._first_port = first_port
            self._start_missing()

    def configure(self, first: Config) -> None:
        self.board.first = first
        for process in list(self.processes.values()):
            process.should_reload = True

    def add(self, name: str, camera: str) -> None:
        with self._lock:
            self.board.add(name, camera)
            self._start_missing()

    def remove(self, key: str) -> None:
        """Returns once the door has saved everything and let go of its camera."""
        with self._lock:
            self.board.remove(key)
            self._stop(key)

    @contextlib.contextmanager
    def stopped(self, key: str) -> Iterator[None]:
        """Keep a door stopped for a while. Afterwards it is started, even if it is new."""
        with self._lock:
            self._stop(key)
            try:
                yield
            finally:
                self._start_missing()

    def stop(self) -> None:
        """Ask every door to stop. Any thread or signal handler may call it."""
        self._is_stopping = True
        for process in list(self.processes.values()):
            process.should_stop = True

    def wait(self) -> None:
        """Wait until every door has stopped, or has played its recording."""
        while threads := [it.thread for it in list(self.processes.values()) if it.thread.is_alive()]:
            threads[0].join()

    def close(self) -> None:
        with self._lock:
            self.stop()
        self.wait()

    def _stop(self, key: str) -> None:
        if process := self.processes.get(key):
            process.should_stop = True
            process.thread.join()
            del self.processes[key]

    def _start_missing(self) -> None:
        for key in self.board.door_keys():
            if key not in self.processes and self._first_port is not None and not self._is_stopping:
                self.processes[key] = DoorProcess(self.board, key, self._first_port)
