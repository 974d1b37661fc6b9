"""The station's loop. Only what it runs may touch the station's state, so that state needs no locks."""

import contextlib
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Protocol, TypeVar

from doorsill.errors import DoorsillError

T = TypeVar("T")

LONGEST_WAIT_S = 60.0
CALL_PATIENCE_S = 60.0


class Unavailable(DoorsillError):
    """The loop cannot take a command now."""


class Part(Protocol):
    """Something that the loop runs. It never waits for long."""

    def file(self) -> tuple[int, bool] | None:
        """The descriptor to wait on, and whether it has something to write."""

    def due_at(self) -> float:
        """When it must work even if its descriptor is quiet, on the monotonic clock."""

    def work(self, is_readable: bool) -> None: ...


class Loop:
    def __init__(self) -> None:
        self._thread_id = threading.get_ident()
        self._calls: deque[Callable[[], None]] = deque()
        self._is_closed = False
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._watch([])

    def wake(self) -> None:
        """Interrupt the wait. Any thread or signal handler may call it."""
        with contextlib.suppress(OSError):  # it is awake already, or closed
            self._waker.send(b"!")

    def post(self, work: Callable[[], None]) -> None:
        """Have the loop do this soon. From any thread, or a signal handler."""
        self._calls.append(work)
        self.wake()

    def call(self, work: Callable[[], T]) -> T:
        """Have the loop do this, and return what it returns or raise what it raises. From any thread."""
        if threading.get_ident() == self._thread_id:
            return work()
        future = futures.Future[T]()

        def answer() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                if self._is_closed:
                    raise Unavailable("doorsill is stopping")
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self.post(answer)
        if self._is_closed and future.cancel():
            raise Unavailable("doorsill is stopping")
        if not futures.wait([future], CALL_PATIENCE_S).done and future.cancel():
            raise Unavailable("doorsill is too busy to answer; its disk may be failing")
        return future.result()

    def claim(self) -> None:
        """This thread runs the loop from now on."""
        self._thread_id = threading.get_ident()

    def step(self, parts: Sequence[Part]) -> None:
        """Wait until there is something to do, and do it."""
        files = [part.file() for part in parts]
        if files != self._files:
            self._watch(files)
        wait_s = min([part.due_at() for part in parts]) - time.monotonic()
        events = dict(self._poll.poll(min(max(wait_s, 0), LONGEST_WAIT_S) * 1000))
        now = time.monotonic()
        for part, file in zip(parts, files, strict=True):
            happened = events.get(file[0], 0) if file else 0
            if happened or part.due_at() <= now:
                part.work(is_readable=bool(happened & ~select.POLLOUT))
        if self._woken.fileno() in events:
            self._woken.recv(4096)
            self._run_calls()

    def refuse_calls(self) -> None:
        """Raise Unavailable in every thread that is waiting in `call`, or that calls it later."""
        self._is_closed = True
        self._run_calls()

    def close(self) -> None:
        self.refuse_calls()
        self._woken.close()
        self._waker.close()

    def _watch(self, files: list[tuple[int, bool] | None]) -> None:
        self._files = files
        self._poll = select.poll()
        self._poll.register(self._woken, select.POLLIN)
        for descriptor, waits_to_write in filter(None, files):
            self._poll.register(descriptor, select.POLLIN | (select.POLLOUT if waits_to_write else 0))

    def _run_calls(self) -> None:
        for _ in range(len(self._calls)):
            self._calls.popleft()()
