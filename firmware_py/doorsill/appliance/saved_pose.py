"""What an appliance keeps in the ledger for its next start: the pose, any mirrors, and its place in a recording."""

import contextlib
import os
import time
from collections.abc import Iterable

from msgspec import Struct

from doorsill.ledger.ledger import Ledger
from doorsill.results import Mirror
from doorsill.uris import is_device, split_uri
from doorsill.vision.camera import Pose

# A smaller change is the fit's own noise, and not worth a write.
MOVED_M = 0.02
TURNED_RAD = 0.005
SAVE_LANDMARKS_EVERY_S = 3600.0


class _Mount(Struct):
    uri: str
    pose: Pose
    landmarks: bytes = b""


class _Bookmark(Struct):
    uri: str = ""
    modified_ns: int = 0  # another recording may have taken its name
    position: int = 0


class SavedPose:
    def __init__(self, ledger: Ledger, uri: str) -> None:
        # No `uri` once meant the RealSense, and older releases look for its pose under that name.
        self._ledger = ledger
        self._uri = uri or "realsense"
        mount = ledger.recall("mount", _Mount)
        self.pose = mount.pose if mount and mount.uri == self._uri else None
        self.landmarks = mount.landmarks if mount and self.pose else b""
        self._landmarks_due_at = 0.0
        self.mirrors = tuple(ledger.recall("mirrors", list[Mirror]) or ())
        self._is_recording = split_uri(uri)[0] == "path"
        self._modified_ns = 0
        with contextlib.suppress(OSError, ValueError):  # the sensing process says why
            self._modified_ns = os.stat(uri).st_mtime_ns
        bookmark = ledger.recall("playback", _Bookmark) or _Bookmark()
        self.position = bookmark.position if (bookmark.uri, bookmark.modified_ns) == (uri, self._modified_ns) else 0

    def note_pose(self, pose: Pose) -> bool:
        """Returns True if the caller should commit."""
        if not is_device(self._uri) or (self.pose and _is_alike(pose, self.pose)):
            return False
        self.pose = pose
        self._landmarks_due_at = 0.0
        self._ledger.remember("mount", _Mount(self._uri, pose, self.landmarks))
        return True

    def note_landmarks(self, landmarks: bytes) -> bool:
        """Returns True if the caller should commit."""
        if not self.pose or time.monotonic() < self._landmarks_due_at:
            return False
        self.landmarks = landmarks
        self._landmarks_due_at = time.monotonic() + SAVE_LANDMARKS_EVERY_S
        self._ledger.remember("mount", _Mount(self._uri, self.pose, landmarks))
        return True

    def note_mirrors(self, mirrors: Iterable[Mirror]) -> bool:
        """Returns True if the caller should commit."""
        before = self.mirrors
        self.mirrors = tuple(mirrors)
        if self.mirrors == before:
            return False
        self._ledger.remember("mirrors", self.mirrors)
        return True

    def note_position(self, position: int, has_crossings: bool) -> None:
        """Remember how far a recording has got. It is committed with the crossings, so none is counted twice."""
        if self._is_recording:
            self.position = position
            if has_crossings:
                self._ledger.remember("playback", _Bookmark(self._uri, self._modified_ns, position))

    def forget_position(self) -> None:
        if self._is_recording:
            self.position = 0
            self._ledger.remember("playback", _Bookmark())


def last_camera(ledger: Ledger) -> str:
    """The `uri` of the camera whose pose is remembered, if any."""
    mount = ledger.recall("mount", _Mount)
    return mount.uri if mount else ""


def _is_alike(one: Pose, other: Pose) -> bool:
    return abs(one.height_m - other.height_m) <= MOVED_M and one.turn_rad(other) <= TURNED_RAD
