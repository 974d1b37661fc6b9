"""A folder as a zip file, made while it is sent."""

import zipfile
from collections.abc import Generator, Mapping
from pathlib import Path


class _Spool(bytearray):
    """A file that cannot seek, which makes zipfile write strictly in order."""

    def write(self, data: bytes) -> int:
        self.extend(data)
        return len(data)

    def flush(self) -> None:
        pass

    close = flush

    def __bool__(self) -> bool:
        return True


def zipped(folder: Path, more_files: Mapping[str, str]) -> Generator[bytes, None, None]:
    """Yield a zip of the folder a file at a time, since a clip can be larger than the board's memory."""
    spool = _Spool()
    with zipfile.ZipFile(spool, "w", strict_timestamps=False) as archive:
        for name, text in more_files.items():
            archive.writestr(name, text)
        for path in sorted(folder.rglob("[!.]*.*")):
            archive.write(path, path.relative_to(folder))
            yield bytes(spool)
            spool.clear()
    yield bytes(spool)
