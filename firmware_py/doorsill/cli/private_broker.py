"""A mosquitto for the demo alone."""

import ctypes
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doorsill.errors import DoorsillError

LOOPBACK = "127.0.0.1"
START_S = 20
PR_SET_PDEATHSIG = 1


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((LOOPBACK, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


def _end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


@contextmanager
def private_broker(folder: Path) -> Iterator[str]:
    """Run it on a free loopback port, and give its URL. Enter this before any thread starts."""
    program = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"]))
    if program is None:
        raise DoorsillError("the demo needs the mosquitto broker; install it, as with `sudo apt install mosquitto`")
    port = free_port()
    settings = folder / "demo-mosquitto.conf"
    settings.write_text(f"user {getpass.getuser()}\nlistener {port} {LOOPBACK}\nallow_anonymous true\n")
    # In a session of its own it outlasts Ctrl-C, and so hears the appliance say goodbye.
    command = [program, "-c", str(settings)]
    with subprocess.Popen(
        command, stderr=subprocess.DEVNULL, start_new_session=True, preexec_fn=_end_with_parent
    ) as process:
        try:
            deadline_s = time.monotonic() + START_S
            while not _answers(port):
                if process.poll() is not None or time.monotonic() > deadline_s:
                    raise DoorsillError(f"{program} did not start on port {port}; check that it runs by hand")
                time.sleep(0.02)
            yield f"mqtt://{LOOPBACK}:{port}"
        finally:
            process.terminate()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
