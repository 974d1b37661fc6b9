"""From the values that a file holds to the 16-bit depth that the detector takes."""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from doorsill.vision.arrays import Depth

Values = NDArray[Any]
Job = TypeVar("Job")
Decoded = TypeVar("Decoded")

MILLIMETRE_M = 0.001
# A float32 this large has no fraction, so adding it leaves the whole number in the low bits.
ROUNDER = np.float32(2**23)
BITS_OF_ZERO = ROUNDER.view(np.int32)
DECODERS = min(4, os.cpu_count() or 1)
BATCH_FRAMES = 8
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's numbers for mallopt
KEPT_BYTES = 32 * 2**20


def as_depth(values: Values, scale: float) -> Depth:
    """Scale values to 16-bit depth. NaN, infinity and values that do not fit become 0, which is no reading."""
    if scale == 1 and values.dtype.kind == "u" and values.itemsize <= 2:
        return np.ascontiguousarray(values, np.uint16)
    with np.errstate(all="ignore"):
        scaled = np.multiply(values, scale, dtype=np.float32, order="C")
        scaled += ROUNDER
    bits = scaled.view(np.int32)
    bits.clip(BITS_OF_ZERO, BITS_OF_ZERO + 2**16, out=bits)  # all that is unreadable lies beyond, and both ends give 0
    return bits.astype(np.uint16)


def decoded_ahead(decode: Callable[[Job], Decoded], jobs: Iterable[Job]) -> Generator[Decoded, None, None]:
    """As `map`, on other cores, and only a few ahead of the caller. It pays for compressed pictures."""
    with ThreadPoolExecutor(DECODERS) as pool:
        decoding: deque[Future[Decoded]] = deque()
        for job in jobs:
            decoding.append(pool.submit(decode, job))
            if len(decoding) > 2 * DECODERS:
                yield decoding.popleft().result()
        while decoding:
            yield decoding.popleft().result()


def read_ahead(frames: Iterator[Decoded]) -> Generator[Decoded, None, None]:
    """The same frames, read on another core. They come in batches, since a raw one costs less than handing it over."""
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(list, islice(frames, BATCH_FRAMES))
        while batch := reading.result():
            reading = pool.submit(list, islice(frames, BATCH_FRAMES))
            yield from batch


def keep_freed_memory() -> None:
    """Have glibc keep freed memory. Getting it from the kernel again costs more than reading a raw frame."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(M_MMAP_THRESHOLD, KEPT_BYTES)
        set_option(M_TRIM_THRESHOLD, KEPT_BYTES)
