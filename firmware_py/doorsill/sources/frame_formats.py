"""Reads one frame as PNG, TIFF, PGM or `.npy`. Its size is checked before a pixel is read."""

import ast
import ctypes
import re
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, BinaryIO

import numpy as np

from doorsill.errors import DoorsillError
from doorsill.sources.decoding import Values

Size = tuple[int, int]  # width and height

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
NPY_MAGIC = b"\x93NUMPY"
_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
PGM_HEADER = re.compile(rb"P([25])%b(\d+)%b(\d+)%b(\d+)\s" % (_GAP, _GAP, _GAP))
MAX_HEADER_BYTES = 4096
MAX_PGM_TEXT_BYTES = 16  # for each value
GREY_MODES = ("L", "I;16", "I;16B", "I;16L", "I", "F")


def read_frame(file: BinaryIO, size: Size, sized_by: str) -> Values:
    """Read a frame of this size, which `sized_by` gave. The caller puts the frame's name in front of an error."""

    def require_size(found: tuple[int, ...]) -> None:
        if found != size:
            raise DoorsillError(
                f"is {'x'.join(map(str, found))}, but {sized_by} says {size[0]}x{size[1]}; make them agree"
            )

    start = file.read(MAX_HEADER_BYTES)
    file.seek(0)
    try:
        if start.startswith(NPY_MAGIC):
            return _read_npy(file, require_size)
        if header := PGM_HEADER.match(start):
            require_size((int(header[2]), int(header[3])))
            return _read_pgm(file, header, size)
        return _read_picture(file, require_size, is_tiff=start.startswith((b"II", b"MM")))
    except DoorsillError:
        raise
    except Exception as error:  # the parsers raise all sorts
        raise DoorsillError(f"is not a readable PNG, PGM, TIFF or .npy ({error}); replace or remove it") from None


def _read_picture(file: BinaryIO, require_size: Callable[[tuple[int, ...]], None], is_tiff: bool) -> Values:
    """Read a PNG or a TIFF. `Image.open` is not used, since it warns of a huge size before that can be refused."""
    from PIL.PngImagePlugin import PngImageFile

    picture = _quiet_tiff_reader()(file) if is_tiff else PngImageFile(file)
    require_size(picture.size)
    if picture.mode not in GREY_MODES:
        raise DoorsillError("is a picture in colour; save depth as 16-bit greyscale")
    if getattr(picture, "is_animated", False):
        raise DoorsillError("holds several pictures; save one frame to a file")
    return np.asarray(picture)


@cache
def _quiet_tiff_reader() -> Any:
    """Pillow and libtiff would each print their own account of any damage, beside our one line.

    Pillow has no switch for libtiff's, so that is set in the library itself, where it can be found.
    """
    from PIL import TiffImagePlugin, _imaging

    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")
    if set_handler := getattr(ctypes.CDLL(_imaging.__file__), "TIFFSetErrorHandler", None):
        set_handler(None)
    return TiffImagePlugin.TiffImageFile


def _read_pgm(file: BinaryIO, header: re.Match[bytes], size: Size) -> Values:
    """Read a PGM. Pillow is not used, since it stretches the values to the full range."""
    width, height = size
    kind = np.dtype(">u2" if int(header[4]) > 255 else "u1")
    file.seek(header.end())
    if header[1] == b"2":
        return np.array(file.read(width * height * MAX_PGM_TEXT_BYTES).split(), kind).reshape(height, width)
    return np.frombuffer(file.read(width * height * kind.itemsize), kind).reshape(height, width)


def _read_npy(file: BinaryIO, require_size: Callable[[tuple[int, ...]], None]) -> Values:
    """Read a `.npy`. `np.load` is not used, since it makes room for whatever size the header claims."""
    is_first_version = file.read(len(NPY_MAGIC) + 2)[-2] == 1
    header_bytes = int.from_bytes(file.read(2 if is_first_version else 4), "little")
    shape, is_by_columns, kind = _npy_layout(file.read(min(header_bytes, MAX_HEADER_BYTES)))
    require_size(shape[::-1])
    if kind.kind not in "uif":
        raise DoorsillError(f"holds {kind}, not numbers; save depth as whole or floating values")
    values = np.frombuffer(file.read(shape[0] * shape[1] * kind.itemsize), kind)
    return values.reshape(shape, order="F" if is_by_columns else "C")


@lru_cache(1)  # frames share their header, and parsing it costs as much as reading one
def _npy_layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    fields = ast.literal_eval(header.decode())
    shape = tuple(length for length in fields["shape"] if length != 1)
    return shape, fields["fortran_order"], np.dtype(fields["descr"])
