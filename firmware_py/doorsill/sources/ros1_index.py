"""The index of a ROS 1 bag. It tells whose bag this is, and so which extra can read it, with none installed."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from doorsill.errors import DoorsillError

MAGIC = b"#ROSBAG V2.0\n"
MAX_HEADER_BYTES = 1 << 16
INDEX_DATA = b"\x04"


def read_topics(path: Path) -> set[str]:
    with _opened(path) as file:
        return set(_connections(file)[0].values())


def read_times_s(path: Path, prefix: str) -> dict[str, list[float]]:
    """When each message was recorded, in order, for each topic that begins with `prefix`."""
    times_s: dict[str, list[float]] = defaultdict(list)
    with _opened(path) as file:
        topics, index_at = _connections(file)
        file.seek(len(MAGIC))
        while file.tell() < index_at:
            fields, size = _record(file)
            if fields[b"op"] == INDEX_DATA and (topic := topics[fields[b"conn"]]).startswith(prefix):
                times_s[topic] += (sec + nsec / 1e9 for sec, nsec, _ in struct.iter_unpack("<3I", file.read(size)))
            else:
                file.seek(size, os.SEEK_CUR)
    return {topic: sorted(times) for topic, times in times_s.items() if times}


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except (struct.error, KeyError, ValueError):
        raise DoorsillError(f"{path} is cut off or damaged; copy it again, or mend it with `rosbag reindex`") from None


def _connections(file: BinaryIO) -> tuple[dict[bytes, str], int]:
    """The topic of each connection, and where the list of them begins."""
    file.seek(len(MAGIC))
    header, _ = _record(file)
    (index_at,) = struct.unpack("<Q", header[b"index_pos"])
    (count,) = struct.unpack("<I", header[b"conn_count"])
    if not 0 < index_at <= os.fstat(file.fileno()).st_size:
        raise ValueError("the recorder never wrote its index")
    file.seek(index_at)
    topics = {}
    for _ in range(count):
        fields, size = _record(file)
        topics[fields[b"conn"]] = fields[b"topic"].decode()
        file.seek(size, os.SEEK_CUR)
    return topics, index_at


def _record(file: BinaryIO) -> tuple[dict[bytes, bytes], int]:
    """The fields of a record's header, and the size of the data that follows."""
    (header_size,) = struct.unpack("<I", file.read(4))
    header = file.read(min(header_size, MAX_HEADER_BYTES))
    fields = {}
    at = 0
    while at < header_size:
        (size,) = struct.unpack_from("<I", header, at)
        name, _, value = header[at + 4 : at + 4 + size].partition(b"=")
        fields[name] = value
        at += 4 + size
    return fields, struct.unpack("<I", file.read(4))[0]
