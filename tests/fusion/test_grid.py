"""The grid message: whatever arrives is either a grid that the field can take, or is refused."""

import struct
import subprocess
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from doorsill.errors import DoorsillError
from doorsill.fusion.field import Field, Weights
from doorsill.fusion.placement import Placement
from doorsill.vision.grid import MAX_SIDE, MAX_TOPS, decode, encode
from doorsill.vision.native import heads_of
from helpers.grids import grid_of

GRID = grid_of(12.5, [(0.5 + 1j, 1.8), (-1j, 1.2)])
HEADER_BYTES = 23


def test_a_grid_comes_back_as_it_was_sent():
    assert decode(encode(GRID)) == GRID


def test_the_noisiest_grid_is_still_under_a_kilobyte():
    random = np.random.default_rng(1)
    cells = random.integers(-4, 25, MAX_SIDE**2, dtype=np.int8).tobytes()
    noisy = replace(GRID, window=(0, 0, MAX_SIDE, MAX_SIDE), cells=cells, tops=random.bytes(12 * MAX_TOPS))
    assert len(encode(noisy)) < 1000
    assert decode(encode(noisy)).tops == noisy.tops


def test_another_version_is_named():
    with pytest.raises(DoorsillError, match="version 9"):
        decode(b"DG\x09" + encode(GRID)[3:])


@pytest.mark.parametrize("payload", [b"", b"{}", bytes(5_000_000), encode(GRID)[:-1], encode(GRID) + b"\0"], ids=len)
def test_what_is_not_one_whole_grid_is_refused(payload):
    with pytest.raises(DoorsillError):
        decode(payload)


def test_a_small_message_cannot_inflate_into_a_large_one():
    payload = encode(GRID)[:HEADER_BYTES] + zlib.compress(bytes(900_000))
    assert len(payload) < 1000
    tracemalloc.start()
    with pytest.raises(DoorsillError, match="damaged"):
        decode(payload)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100_000


def fuzzed_payloads(count):
    """Damaged grids, and well-formed ones full of nonsense."""
    random = np.random.default_rng(2)
    for _ in range(count):
        payload = bytearray(encode(GRID))
        for at in random.integers(0, random.choice([HEADER_BYTES, len(payload)]), random.integers(1, 4)):
            payload[at] = random.integers(256)
        yield bytes(payload[: random.integers(len(payload) * 4)])
        columns, rows, tops = random.integers(0, [MAX_SIDE + 3, MAX_SIDE + 3, MAX_TOPS + 3]).tolist()
        header = b"DG\x01" + random.bytes(16) + struct.pack("4B", columns, rows, tops, 0)
        yield header + zlib.compress(random.bytes(12 * tops) + random.bytes(1) * (columns * rows))


def test_fuzzed_messages_are_refused_or_harmless():
    field = Field(1, Weights(future=1))
    field.place({"a": Placement((3, -2), 40)}, {"a": 0})
    taken = 0
    for payload in fuzzed_payloads(1500):
        try:
            grid = decode(payload)
        except DoorsillError:
            continue
        taken += 1
        people = heads_of(field.update(0.1, [("a", grid, 0.03)]))
        assert np.isfinite([(p.x, p.y, p.z, p.score, p.body) for p in people]).all()
    assert 500 < taken < 2000


def test_the_c_is_clean_under_the_sanitizers(tmp_path):
    here = Path(__file__).parent
    fusion, program = here.parents[1] / "cext" / "fusion", tmp_path / "check"
    sanitize = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    sources = [here / "fusion_check.c", *fusion.glob("*.c")]
    subprocess.run(["gcc", "-O1", *sanitize, f"-I{fusion}", *sources, "-lm", "-o", program], check=True)
    assert int(subprocess.check_output(program)) > 500
