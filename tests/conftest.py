import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.broker import Broker
from helpers.world import World

RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "recordings"


@pytest.fixture(scope="session")
def recordings():
    """The real recordings, which are other people's data and so live outside the repository."""
    if not RECORDINGS.is_dir():
        (pytest.fail if os.environ.get("DOORSILL_NEED_RECORDINGS") else pytest.skip)(f"{RECORDINGS} is absent")
    return RECORDINGS


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def world(tmp_path, monkeypatch):
    with contextlib.closing(World(tmp_path, monkeypatch)) as made:
        yield made


@pytest.fixture(scope="session")
def doorsill():
    """Run the command as a user would, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "doorsill", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run
