"""A ROS 1 bag, or a ROS 2 bag as its folder or as one `.db3` or `.mcap` file."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from doorsill.errors import DoorsillError
from doorsill.sources.decoding import MILLIMETRE_M, as_depth, decoded_ahead, read_ahead
from doorsill.sources.frame_times import from_zero
from doorsill.sources.recording import in_any_case
from doorsill.sources.ros_images import COMPRESSED_IMAGE, IMAGE, size_of, values_of
from doorsill.sources.ros_topics import camera_info, depth_topic, optics_of
from doorsill.sources.source import Source, damaged, linked_as, missing_extra
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera, read_camera_file

try:
    from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat
    from rosbags.typesys import Stores, get_typestore
except ImportError as error:
    raise missing_extra("ROS bags and MCAP files", "ros", error, "`pip install rosbags`") from None

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
RATE_FRAMES = 12  # no rate is stored, so it is measured over the first frames
BELIEVED_FPS = (0.1, 1000.0)


class RosBag(Source):
    """`suffix` is that of its format, or empty for a folder. With no `topic`, it must have one of depth."""

    def __init__(self, path: Path, suffix: str, topic: str = "") -> None:
        self._path = path
        self._stack = ExitStack()
        try:
            with self._in_plain_words():
                self._open(suffix)
                images = self._first_messages(IMAGE, COMPRESSED_IMAGE)
                self._topic = depth_topic(str(path), images, topic)
                self._connections = [it for it in self._reader.connections if it.topic == self._topic]
                self.frame_count = sum(it.msgcount for it in self._connections)
                self.camera, self._unit_m = self._read_camera(images[self._topic], self._choose_clock())
        except BaseException:
            self.close()
            raise

    def frames(self) -> Iterator[tuple[Depth, float]]:
        read = 0
        jobs = enumerate(self._images())
        is_raw = self._connections[0].msgtype == IMAGE
        stamped = read_ahead(map(self._decode, jobs)) if is_raw else decoded_ahead(self._decode, jobs)
        self._stack.callback(stamped.close)  # a caller may leave early, and no thread may be reading as the bag closes
        with self._in_plain_words():
            for frame in from_zero(stamped, self.camera.fps):
                read += 1
                yield frame
        if read < (self.frame_count or 0):
            raise damaged(self._path, f"it has {read} of its {self.frame_count} frames")

    def close(self) -> None:
        self._stack.close()

    def _open(self, suffix: str) -> None:
        """Open the bag with ROS's standard message types. Its own definitions may be absent or odd."""
        journals = self._path.glob("*.db3-wal") if self._path.is_dir() else [Path(f"{self._path}-wal")]
        if any(journal.exists() and journal.stat().st_size for journal in journals):  # its last frames are in there
            raise DoorsillError(f"{self._path} was not closed by its recorder; mend it with `ros2 bag reindex`")
        link = self._stack.enter_context(linked_as(self._path, f"recording{suffix}"))
        is_ros1 = suffix == ".bag"
        self._reader = import_module("rosbags.rosbag1").Reader(link) if is_ros1 else _ros2_reader(link)
        self._stack.enter_context(self._reader)
        types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
        self._deserialize = types.deserialize_ros1 if is_ros1 else types.deserialize_cdr

    def _first_messages(self, *kinds: str) -> dict[str, Any]:
        firsts = {}
        for connection in self._reader.connections:
            if connection.msgtype in kinds and connection.msgcount and connection.topic not in firsts:
                with closing(self._reader.messages([connection])) as messages:
                    for _, _, data in islice(messages, 1):
                        firsts[connection.topic] = self._deserialize(data, connection.msgtype)
        return firsts

    def _images(self) -> Iterator[tuple[Any, int]]:
        for connection, recorded_ns, data in self._reader.messages(self._connections):
            yield self._deserialize(data, connection.msgtype), recorded_ns

    def _choose_clock(self) -> float:
        """Go by when frames were taken, or if the driver did not say, by when they were recorded. Gives the rate."""
        times_ns = [(_taken_ns(image), recorded_ns) for image, recorded_ns in islice(self._images(), RATE_FRAMES)]
        self._is_stamped = True
        if len(times_ns) == 1:
            return Camera.fps
        for clock_ns in zip(*times_ns, strict=True):
            step_s: float = statistics.median(later - earlier for earlier, later in pairwise(clock_ns)) / 1e9
            if step_s > 0 and BELIEVED_FPS[0] <= 1 / step_s <= BELIEVED_FPS[1]:
                return round(1 / step_s, 2)
            self._is_stamped = False
        raise DoorsillError(f"{self._path}: the frames of {self._topic} have no usable times; record it again")

    def _read_camera(self, image: Any, fps: float) -> tuple[Camera, float]:
        """The camera, and the unit of the bag's whole numbers."""
        try:
            width, height = size_of(image)
        except DoorsillError as error:
            raise DoorsillError(f"{self._path}: {self._topic} {error}") from None
        info = camera_info(self._topic, image, self._first_messages(CAMERA_INFO))
        if info is None:
            beside = in_any_case(self._path if self._path.is_dir() else self._path.parent, "camera.json")
            if not beside.exists():
                raise DoorsillError(f"{self._path} has no CameraInfo for {self._topic}; give its optics in {beside}")
            camera, unit_m = read_camera_file(beside, MILLIMETRE_M)
            if (camera.width, camera.height) != (width, height):
                raise DoorsillError(f"{beside} must say {width}x{height}, which is the size of {self._topic}")
            return replace(camera, fps=fps), unit_m
        try:
            optics = optics_of(info, self._topic, width, height)
            return Camera(width, height, *optics, MILLIMETRE_M, fps), MILLIMETRE_M
        except DoorsillError as error:
            raise DoorsillError(f"{self._path}: the CameraInfo of {self._topic} is unusable: {error}") from None

    def _decode(self, job: tuple[int, tuple[Any, int]]) -> tuple[Depth, float]:
        number, (image, recorded_ns) = job
        try:
            values = values_of(image, (self.camera.width, self.camera.height))
        except DoorsillError as error:
            raise DoorsillError(f"{self._path}: frame {number} of {self._topic} {error}") from None
        unit_m = 1.0 if values.dtype.kind == "f" else self._unit_m
        return as_depth(values, unit_m / MILLIMETRE_M), (_taken_ns(image) if self._is_stamped else recorded_ns) / 1e9

    @contextmanager
    def _in_plain_words(self) -> Iterator[None]:
        try:
            yield
        except (DoorsillError, PermissionError):
            raise
        except Exception as error:  # damage surfaces from SQLite, three decompressors, YAML and bare assertions
            if "Serialization format" in str(error):
                raise DoorsillError(f"{self._path} has topics that are not ROS's; name the file within it") from None
            if "not ros2" in str(error) or "not supported" in str(error):  # such as an MCAP file of ROS 1 messages
                raise DoorsillError(f"{self._path}: {error} Convert it to a plain ROS 1 or ROS 2 bag") from None
            if "end magic" in str(error):
                raise DoorsillError(f"{self._path} is cut off; copy it again, or mend it with `mcap recover`") from None
            raise damaged(self._path, str(error) or type(error).__name__) from None


def _ros2_reader(path: Path) -> Any:
    """An MCAP file may have channels in JSON or Protobuf beside ROS's, and rosbags fails on their schemas.

    It has no switch for that, so two of its functions are replaced. No schema in a file is ever used here.
    """
    mcap: Any = import_module("rosbags.rosbag2.storage_mcap")
    mcap.get_msgdef = lambda _: MessageDefinition(MessageDefinitionFormat.NONE, "")
    mcap.read_string = lambda stream: mcap.read_bytes(stream).decode(errors="replace")
    return import_module("rosbags.rosbag2").Reader(path)


def _taken_ns(image: Any) -> int:
    return int(image.header.stamp.sec * 10**9 + image.header.stamp.nanosec)
