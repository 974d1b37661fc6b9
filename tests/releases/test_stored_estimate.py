"""Release 0.2 stored what a space had learnt in the layout of its C structs."""

from pathlib import Path

from doorsill import Occupancy

# The 12th and 13th days of a simulated shop whose counter misses exits. In less out rises by 5 over them.
STORED = Path(__file__).parent / "0.2" / "estimate.bin"
MIDNIGHT_UNIX = 1_768_521_600
TRUTH = {12: 21, 23.9: 0, 36: 14, 47.9: 0}  # by the hours since then


def test_a_stored_estimate_goes_on_from_what_it_had_learnt():
    occupancy = Occupancy.loads(STORED.read_bytes())
    assert {hours: occupancy.at(MIDNIGHT_UNIX + hours * 3600).count for hours in TRUTH} == TRUTH
