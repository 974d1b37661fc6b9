"""The depth in ROS's `Image` and `CompressedImage` messages."""

import io
import struct
from typing import Any

import numpy as np

from doorsill.errors import DoorsillError
from doorsill.sources.decoding import Values
from doorsill.sources.frame_formats import PNG_MAGIC, Size, read_frame

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
DEPTH_ENCODINGS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4", "64fc1": "f8"}
COMPRESSION_HEADER = struct.Struct("<4xff")  # what turns the inverse depth of a floating picture back into metres
PNG_SIZE = struct.Struct(">16xII")


def encoding_of(message: Any) -> str:
    """The encoding of a picture, in lower case: "16uc1", also where it says "16UC1; compressedDepth png"."""
    text: str = message.encoding if message.__msgtype__ == IMAGE else message.format
    return text.partition(";")[0].strip().lower()


def size_of(message: Any) -> Size:
    return (message.width, message.height) if message.__msgtype__ == IMAGE else PNG_SIZE.unpack_from(_png(message))


def values_of(message: Any, size: Size) -> Values:
    """Decode a picture. Floating values are metres. The caller puts the frame's name in front of an error."""
    if (encoding := encoding_of(message)) not in DEPTH_ENCODINGS or size_of(message) != size:
        raise DoorsillError("differs from the first in size or encoding; record with one setting throughout")
    kind = np.dtype(DEPTH_ENCODINGS[encoding])
    if message.__msgtype__ == IMAGE:
        kind = kind.newbyteorder(">" if message.is_bigendian else "<")
        row_bytes = len(message.data) // message.height  # `step`, which some drivers leave out or give in pixels
        if row_bytes < message.width * kind.itemsize or (len(message.data) % row_bytes and row_bytes != message.step):
            raise DoorsillError(f"has {len(message.data)} bytes, which do not make its rows; record it again")
        return np.ndarray(size[::-1], kind, message.data, strides=(row_bytes, kind.itemsize))
    values = read_frame(io.BytesIO(_png(message)), size, "the first")
    is_inverse = kind.kind == "f"
    if values.itemsize != 2 or (is_inverse and _has_no_header(message)):
        raise DoorsillError("was compressed as a picture, which loses its depth; record the compressedDepth topic")
    if not is_inverse:
        return values
    numerator, offset = COMPRESSION_HEADER.unpack_from(message.data)
    with np.errstate(all="ignore"):
        metres: Values = np.float32(numerator) / (values - np.float32(offset)) * (values > 0)
    return metres


def _has_no_header(message: Any) -> bool:
    return bytes(message.data[: len(PNG_MAGIC)]) == PNG_MAGIC


def _png(message: Any) -> bytes:
    png: bytes = message.data[0 if _has_no_header(message) else COMPRESSION_HEADER.size :].tobytes()
    if not png.startswith(PNG_MAGIC) or len(png) < PNG_SIZE.size:
        raise DoorsillError(f"is {message.format[:60]!r} and holds no PNG; record raw depth, or compressedDepth as png")
    return png
