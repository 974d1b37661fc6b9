"""A search for the floor costs as much as hundreds of frames, so it is done a piece at a time, one in each frame.

Such work is a generator that yields after each piece. A piece takes about a millisecond on a desktop's processor.
Pieces are sized by their work and not by a clock, so that a recording always gives the same result.
"""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")
Work = Generator[None, None, T]


def at_once(work: Work[T]) -> T:
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result
