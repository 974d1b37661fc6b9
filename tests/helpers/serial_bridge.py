"""A serial-to-network bridge on loopback, for one client at a time. Its serial speed is fixed, as a real one's is."""

import select
import socket
import threading
from contextlib import suppress

import serial

from helpers.awake_clock import CLOCK


class Bridge:
    def __init__(self, device, baud=921_600):
        self.silent = False
        self._port = serial.Serial(str(device), baud, timeout=0)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"serial:socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self._dropping, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def drop(self):
        self._dropping.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()
        CLOCK.leave(self)
        self._listener.close()
        self._port.close()

    def _run(self):
        while not self._closing.is_set():
            CLOCK.beat(self)
            ready = select.select([self._listener, self._port], [], [], 0.02)[0]
            self._port.read(65536)  # with no client, it is lost
            if self._listener in ready:
                with self._listener.accept()[0] as client, suppress(ConnectionError):
                    self._carry(client)
                self._dropping.clear()

    def _carry(self, client):
        while not (self._closing.is_set() or self._dropping.is_set()):
            CLOCK.beat(self)
            if client in select.select([client, self._port], [], [], 0.02)[0]:
                if not (command := client.recv(4096)):
                    return
                self._port.write(b"" if self.silent else command)
            if (data := self._port.read(65536)) and not self.silent:
                client.sendall(data)
