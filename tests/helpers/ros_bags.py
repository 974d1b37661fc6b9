"""Writes ROS bags as cameras' drivers and `ros2 bag record` do."""

import functools
import io
import struct

import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

START_S = 1_700_000_000
QUANTUM_A, QUANTUM_B = 10100.0, -1009.0  # compressedDepth's defaults, for depths of up to 10 m
typestore = functools.cache(get_typestore)


class BagWriter:
    """A path that ends in .bag makes a ROS 1 bag, and any other a ROS 2 bag's folder."""

    def __init__(self, path, storage="SQLITE3", compression=None):
        self._is_ros1, self._connections = path.suffix == ".bag", {}
        self._types = typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_HUMBLE)
        if self._is_ros1:
            self._writer = rosbag1.Writer(path)
            if compression:
                self._writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        else:
            self._writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
            if compression:
                self._writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *_):
        self._writer.close()

    def camera_info(self, topic, camera, frame_id="depth", crop=(0, 0, 0, 0), binning=0):
        """`crop` is left, top, height and width."""
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], float)
        arrays = {"d": np.zeros(5), "k": matrix.ravel(), "r": np.eye(3).ravel(), "p": np.c_[matrix, [0, 0, 0]].ravel()}
        fields = {name.upper() if self._is_ros1 else name: value for name, value in arrays.items()}
        fields |= {"width": camera.width, "height": camera.height, "binning_x": binning, "binning_y": binning}
        region = self._types.types["sensor_msgs/msg/RegionOfInterest"](*crop, False)
        self._write(topic, "CameraInfo", 0, 0, frame_id, distortion_model="plumb_bob", roi=region, **fields)

    def image(self, topic, depth_mm, t, encoding="16UC1", big=False, padding=0, stamp_s=None):
        """The topic's ending says whether it is compressed."""
        is_floating, stamp_s = encoding == "32FC1", START_S + t if stamp_s is None else stamp_s
        if topic.endswith("/compressedDepth"):
            if is_floating:
                inverse = QUANTUM_A * 1000 / np.maximum(depth_mm, 200) + QUANTUM_B
                depth_mm = np.where((depth_mm > 0) & (depth_mm < 10_000), inverse, 0).round().astype(np.uint16)
            png = io.BytesIO()
            Image.fromarray(depth_mm).save(png, "PNG", compress_level=1)
            data = np.frombuffer(struct.pack("<iff", 0, QUANTUM_A, QUANTUM_B) + png.getvalue(), np.uint8)
            self._write(topic, "CompressedImage", t, stamp_s, format=f"{encoding}; compressedDepth png", data=data)
            return
        values = np.where(depth_mm > 0, depth_mm / 1000, np.nan).astype(np.float32) if is_floating else depth_mm
        rows = values.astype(values.dtype.newbyteorder(">" if big else "<")).view(np.uint8)
        rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=7)
        layout = {"height": len(rows), "width": values.shape[1], "step": rows.shape[1], "is_bigendian": int(big)}
        self._write(topic, "Image", t, stamp_s, encoding=encoding, data=rows.ravel(), **layout)

    def foreign(self, topic):
        """A channel with a placeholder for its schema, which a test can overwrite in the file."""
        connection = self._writer.add_connection(topic, "other/msg/Note", msgdef="SCHEMA", rihs01="RIHS01_0")
        self._writer.write(connection, START_S * 10**9, b'{"a": 1}')

    def _write(self, topic, name, t, stamp_s, frame_id="depth", **fields):
        types, kind = self._types.types, f"sensor_msgs/msg/{name}"
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=self._types)
        stamp = types["builtin_interfaces/msg/Time"](int(stamp_s), round(stamp_s % 1 * 1e6) * 1000)
        header = types["std_msgs/msg/Header"](*[0] * self._is_ros1, stamp, frame_id)
        serialize = self._types.serialize_ros1 if self._is_ros1 else self._types.serialize_cdr
        data = serialize(types[kind](header=header, **fields), kind)
        self._writer.write(self._connections[topic], START_S * 10**9 + round(t * 1e9), data)


def write_bag(path, camera, frames, topic="/camera/depth/image_raw", storage="SQLITE3", compression=None, **layout):
    """`frames` are (millimetres, seconds)."""
    with BagWriter(path, storage, compression) as bag:
        bag.camera_info("/camera/depth/camera_info", camera)
        for depth, t in frames:
            bag.image(topic, depth, t, **layout)
    return path
