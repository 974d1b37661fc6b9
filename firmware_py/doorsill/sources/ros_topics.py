"""Which of a ROS bag's topics holds the depth, and which its optics."""

import re
from collections.abc import Mapping
from posixpath import dirname
from typing import Any

from doorsill.errors import DoorsillError
from doorsill.sources.ros_images import DEPTH_ENCODINGS, encoding_of

NOT_DEPTH = re.compile(r"(?<![a-z])(ir|infra|infrared|amplitude|intensity|confidence|disparity|thermal)(?![a-z])")
TRANSPORT = re.compile(r"/compressed(Depth)?$")
SAME_SHAPE = 0.02  # how far the ratio of width to height may change as a picture is shrunk
ALIGNED = re.compile(r"aligned_depth_to_\w+|depth_registered|depth_to_(rgb|color)")


def depth_topic(bag: str, first_images: Mapping[str, Any], named: str) -> str:
    """Choose the topic that holds depth. `first_images` has the first message of each topic of pictures."""
    able = [topic for topic, image in first_images.items() if encoding_of(image) in DEPTH_ENCODINGS]
    if named:
        topics = [topic for topic in able if topic.strip("/") == named.strip("/")]
    else:
        likely = [topic for topic in able if _is_depth(topic, encoding_of(first_images[topic]))]
        topics = [topic for topic in likely if not _is_copy(topic, likely)]
    if len(topics) == 1:
        return topics[0]
    choices = " or ".join(f"{bag}#{topic}" for topic in sorted(topics or able))
    if topics:  # a guess would count the wrong door
        raise DoorsillError(f"{bag} has {len(topics)} depth topics; name one, as {choices}")
    remedy = f"name one, as {choices}" if able else "record one in 16UC1 or 32FC1, raw or as compressedDepth"
    raise DoorsillError(f"{bag} has no depth topic{f' {named}' if named else ''}; {remedy}")


def camera_info(topic: str, image: Any, first_infos: Mapping[str, Any]) -> Any | None:
    """Find this topic's own CameraInfo, or None. That of another camera would silently give wrong places."""
    calibrated = {name: info for name, info in first_infos.items() if _matrix_of(info, topic)[0] > 0}
    raw = TRANSPORT.sub("", topic)
    for name in (f"{raw}/camera_info", f"{dirname(raw).rstrip('/')}/camera_info"):
        if name in calibrated:
            return calibrated[name]
    frame_id = image.header.frame_id
    alike = [info for info in calibrated.values() if frame_id and info.header.frame_id == frame_id]
    return alike[0] if len({_matrix_of(info, topic) for info in alike}) == 1 else None


def optics_of(info: Any, topic: str, width: int, height: int) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy of a picture of this size. `info` has the whole sensor's, before a crop or shrinking."""
    left = top = 0
    seen_width = info.width or width
    seen_height = info.height or height
    crop = info.roi
    # Some drivers note a crop that their matrix and size already allow for.
    if crop.width and crop.height and (width, height) != (info.width, info.height):
        left = crop.x_offset
        top = crop.y_offset
        seen_width, seen_height = crop.width, crop.height
    scale_x = width / (seen_width or 1)
    scale_y = height / (seen_height or 1)
    if info.binning_x > 1 or info.binning_y > 1:
        fits = (width, height) in {
            (seen_width // (info.binning_x or 1), seen_height // (info.binning_y or 1)),
            (info.width, info.height),
        }
    else:
        fits = abs(scale_x - scale_y) <= SAME_SHAPE * scale_y
    if not fits:
        raise DoorsillError(f"it is for {seen_width}x{seen_height}, but the frames are {width}x{height}")
    fx, fy, cx, cy = _matrix_of(info, topic)
    return fx * scale_x, fy * scale_y, (cx - left) * scale_x, (cy - top) * scale_y


def _matrix_of(info: Any, topic: str) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy. A picture whose distortion has been taken out has optics of its own."""
    distortion, raw, rectified = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "dkp")
    if "rect" in topic and any(distortion) and rectified[0] > 0:
        return float(rectified[0]), float(rectified[5]), float(rectified[2]), float(rectified[6])
    return float(raw[0]), float(raw[4]), float(raw[2]), float(raw[5])


def _is_depth(topic: str, encoding: str) -> bool:
    """Whether a topic looks like depth by its name, since infrared pictures have 16 bits too."""
    name = topic.lower()
    return not NOT_DEPTH.search(name.rpartition("depth")[2]) and (encoding != "mono16" or "depth" in name)


def _is_copy(topic: str, others: list[str]) -> bool:
    """Whether it is another's frames again: compressed, or moved into the colour camera's view."""
    if TRANSPORT.search(topic) and TRANSPORT.sub("", topic) in others:
        return True
    aligned = ALIGNED.search(topic)
    return bool(aligned and any(it.startswith(f"{topic[: aligned.start()]}depth/") for it in others))
