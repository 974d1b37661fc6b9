"""Earlier releases, built outside the checkout, for tests and benchmarks to run beside this code."""

import contextlib
import fcntl
import hashlib
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RELEASE_0_1 = "0b28642"
RELEASE_0_2 = "3be4b9f"
PROJECT = Path(__file__).resolve().parents[1]
CACHE = Path.home() / ".cache" / "doorsill"


def released_python(commit: str = RELEASE_0_2) -> Any:  # a Path; bench_appliance.py mixes it with a str
    """A Python in which `doorsill` is that release. The first call builds it, in half a minute."""
    folder = CACHE / f"released-{commit}-{sys.implementation.cache_tag}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
        if not (folder / "done").exists():
            venv.create(folder, symlinks=True)
            _build_into(packages, commit)
            (folder / "done").touch()
        # It borrows this environment's libraries, so that a comparison is of doorsill alone.
        libraries = packages / "libraries.pth"
        if not (libraries.exists() and Path(libraries.read_text()).exists()):
            libraries.write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


def released_image(update_key: Path, commit: str = RELEASE_0_2) -> Path:
    """That release's card image, unpacked by `xz` or `zstd` as its name says. It takes updates signed by this key.

    The first call builds it, in five minutes.
    """
    certificate = subprocess.check_output(["openssl", "x509", "-in", update_key])
    folder = CACHE / f"released-{commit}-image-{hashlib.sha256(certificate).hexdigest()[:12]}"
    if not folder.exists():
        with _checkout(commit) as source:
            (source / ".venv").symlink_to(sys.prefix)
            make = ["make", "--assume-old=.venv/ready", "image", f"UPDATE_KEY={update_key.absolute()}"]
            subprocess.run(make, cwd=source, check=True)
            shutil.rmtree(folder.with_suffix(".part"), ignore_errors=True)
            shutil.move(source / "dist", folder.with_suffix(".part"))
        folder.with_suffix(".part").replace(folder)
    return next(path for path in folder.iterdir() if path.name.endswith((".img.xz", ".img.zst")))


def _build_into(packages: Path, commit: str) -> None:
    with _checkout(commit) as source:
        install = ["install", "--quiet", "--upgrade", "--no-deps", "--no-build-isolation", "--target", str(packages)]
        subprocess.run([sys.executable, "-m", "pip", *install, source], check=True)


@contextlib.contextmanager
def _checkout(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as source:
        archive = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        yield Path(source)


if __name__ == "__main__":
    print(released_python(*sys.argv[1:]))
