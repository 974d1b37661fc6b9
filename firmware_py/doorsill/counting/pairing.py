"""Which top belongs to which track. cext/tracker/pairing.c lists the pairings that could be, and their gains."""

import struct
from collections.abc import Iterable

from doorsill._native import ffi, lib
from doorsill.counting.track import NativeTop, Track

PAIRINGS_PER_TRACK = 24  # more tops than fit within its reach
_PAIRING = struct.Struct("iid")  # a DsPairing; pairing.c asserts its layout

Pairing = tuple[int, int, float]  # track, top, gain


class Pairer:
    """Keeps the memory that the lists are made in."""

    def __init__(self) -> None:
        self._make_room(0)

    def pair(self, tracks: list[Track], tops: NativeTop, top_count: int, t: float) -> Iterable[Pairing]:
        """The one-to-one choice with the most gain. `tops` is the first of an array."""
        most = PAIRINGS_PER_TRACK * len(tracks)
        if most > self._room:
            self._make_room(most)
        estimates = [track.estimate for track in tracks]
        return self._assign(lib.ds_list_pairings(estimates, len(tracks), tops, top_count, t, self._listed, most))

    def choose(self, pairings: list[Pairing]) -> Iterable[Pairing]:
        """The same choice among any pairings of two numbered sets."""
        self._make_room(len(pairings))
        self._listed[0 : len(pairings)] = sorted(pairings)
        return self._assign(len(pairings))

    def _assign(self, listed: int) -> Iterable[Pairing]:
        chosen = lib.ds_assign(self._listed, listed, self._chosen)
        if chosen < 0:
            raise MemoryError
        return _PAIRING.iter_unpack(self._chosen_bytes[: chosen * _PAIRING.size])

    def _make_room(self, pairings: int) -> None:
        self._room = pairings
        self._listed = ffi.new("DsPairing[]", pairings)
        self._chosen = ffi.new("DsPairing[]", pairings)
        self._chosen_bytes = ffi.buffer(self._chosen)
