"""Finds the recording that a path means, and tells from its contents what kind it is."""

import os
from contextlib import closing
from pathlib import Path

from doorsill.errors import DoorsillError
from doorsill.sources import ros1_index
from doorsill.sources.source import Source, damaged

SUFFIX_BY_MAGIC = {ros1_index.MAGIC: ".bag", b"SQLite format 3\0": ".db3", b"\x89MCAP0\r\n": ".mcap"}
REALSENSE_TOPIC = "/file_version"
ORBBEC_TOPIC = "/cam/deviceInfo"
FRAME_FOLDER_NAMES = {"camera.json", "depth"}
ROS2_FOLDER_NAME = "metadata.yaml"
SEARCHED_LEVELS = 2
MOST_ENTRIES = 1000  # a larger folder is not searched
MOST_NAMED = 3
WHAT_IS_ONE = "name a .bag, .db3 or .mcap file, a ROS 2 bag's folder, or a folder that holds camera.json and depth/"


def open_recording(uri: str) -> Source:
    """Open the recording at this path. That of a ROS bag may end in #TOPIC."""
    before, _, after = uri.rpartition("#")
    names_topic = before and not os.path.exists(uri) and os.path.exists(before)
    path, topic = (Path(before), after) if names_topic else (Path(uri), "")
    if not path.exists():
        raise DoorsillError(f"{uri} does not exist; name a recording, `realsense`, `orbbec` or `serial:DEVICE`")
    if path.is_char_device():
        raise DoorsillError(f"{uri} is a device; for a MaixSense-A010, write serial:{uri}")
    if path.is_dir() and not _is_recording(path):
        path = _only_recording_in(path)
    suffix = "" if path.is_dir() else _suffix_by_contents(path)
    topics = _topics(path, suffix)
    is_frames = path.is_dir() and _holds_frames(path)
    if topic and (is_frames or topics & {REALSENSE_TOPIC, ORBBEC_TOPIC}):
        raise DoorsillError(f"{path} is no ROS bag, so it has no topics; leave out #{topic}")
    if is_frames:
        from doorsill.sources.recording import Recording

        return Recording(path)
    if REALSENSE_TOPIC in topics:
        from doorsill.sources.realsense import RealSenseFile

        return RealSenseFile(path, suffix)
    if ORBBEC_TOPIC in topics:
        from doorsill.sources.orbbec_file import OrbbecFile

        return OrbbecFile(path)
    from doorsill.sources.ros_bag import RosBag

    return RosBag(path, suffix, topic)


def _holds_frames(folder: Path) -> bool:
    """Whether it is a folder of frames. Half of one counts, so that its owner hears what it lacks."""
    names = {name.lower() for name in os.listdir(folder)}
    has_bag = ROS2_FOLDER_NAME in names or any(Path(name).suffix in SUFFIX_BY_MAGIC.values() for name in names)
    return names >= FRAME_FOLDER_NAMES or (bool(names & FRAME_FOLDER_NAMES) and not has_bag)


def _is_recording(path: Path) -> bool:
    if path.is_dir():
        return os.access(path, os.R_OK | os.X_OK) and (_holds_frames(path) or (path / ROS2_FOLDER_NAME).exists())
    return path.suffix.lower() in SUFFIX_BY_MAGIC.values()


def _only_recording_in(folder: Path) -> Path:
    """Find the one recording within a folder. Unzipping often leaves it a level deeper, beside a `__MACOSX`."""
    found: list[Path] = []
    folders = [folder]
    for _ in range(SEARCHED_LEVELS):
        entries = [path for it in folders for path in it.glob("*") if not path.name.startswith((".", "__MACOSX"))]
        if len(entries) > MOST_ENTRIES:
            break
        found += filter(_is_recording, entries)
        folders = [path for path in entries if path.is_dir() and path not in found]
    if not found:
        raise DoorsillError(f"{folder} is not a recording; {WHAT_IS_ONE}")
    if len(found) > 1:
        named = " or ".join(map(str, sorted(found)[:MOST_NAMED]))
        raise DoorsillError(f"{folder} holds {len(found)} recordings; name one, such as {named}")
    return found[0]


def _suffix_by_contents(path: Path) -> str:
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(max(map(len, SUFFIX_BY_MAGIC)))
        for magic, suffix in SUFFIX_BY_MAGIC.items():
            if start.startswith(magic):
                return suffix
        if path.suffix.lower() in SUFFIX_BY_MAGIC.values():
            raise damaged(path, "it does not begin as a bag does")
    raise DoorsillError(f"{path} is not a recording; {WHAT_IS_ONE}")


def _topics(path: Path, suffix: str) -> set[str]:
    """A file's topics, if it has one of the two formats that the cameras' SDKs write."""
    if suffix == ".bag":
        return {topic.lower() if topic.isupper() else topic for topic in ros1_index.read_topics(path)}
    if suffix != ".db3":
        return set()
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            return {name for (name,) in database.execute("SELECT name FROM topics")}
    except (sqlite3.Error, UnicodeError) as error:
        raise damaged(path, error) from None
