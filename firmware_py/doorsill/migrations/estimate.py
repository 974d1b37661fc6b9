"""Turns a space's estimate as release 0.2 stored it into today's named fields.

That release stored nested MessagePack arrays, one of which held the bytes of a C struct. It ran on little-endian
64-bit machines only, so the struct has one layout, which is spelt out here.
"""

import io
import math
import struct
import zlib
from typing import Any

from msgspec import msgpack

FORMAT = b"occupancy 5\n"
STATE_BYTES = 24_808

# Its Kalman filters were in the order of these pairs of a kind of place and a kind of counter.
FILTERS = [(place, counter) for place in range(20) for counter in range(12 if place < 4 else 7)]

TRUSTED, ERRING = 0, 2  # of occupancy_trust

Fields = dict[str, Any]


def migrate_estimate(dumped: bytes) -> Fields:
    if dumped[: len(FORMAT)] != FORMAT:
        raise ValueError("unknown format")
    horizon, replay, old_events = msgpack.decode(zlib.decompress(dumped[len(FORMAT) :]))
    events = _events(old_events)
    checkpoint = _named(
        "t crossed_t review_t idle_reviews count below above corrections waiting_exits went_in went_out has_hit_floor "
        "model sensor",
        replay,
    )
    checkpoint["entered_t"] = checkpoint["crossed_t"]
    checkpoint["model"] = _model(checkpoint["model"])
    checkpoint["sensor"] = _sensor(checkpoint["sensor"], events, checkpoint["t"])
    return {"horizon": horizon, "latest_t": -math.inf, "checkpoint": checkpoint, "events": events}


def _named(names: str, values: Any) -> Fields:
    return dict(zip(names.split(), values, strict=True))


def _events(old: Any) -> Fields:
    events = _named("entries exits sensor_on sensor_off marks missed unobserved", old)
    for name in ("entries", "exits"):
        events[name] = _times(events[name])
    said = dict.fromkeys(_times(events.pop("sensor_off")), "absent")
    said |= dict.fromkeys(_times(events.pop("sensor_on")), "present")
    events["readings"] = {"times": sorted(said), "said": [said[t] for t in sorted(said)]}
    for name in ("missed", "unobserved"):
        events[name] = _named("starts ends", map(_times, events[name]))
    events["marks"] = [_named("t is_setting went_in went_out reason number", mark) for mark in events["marks"]]
    return events


def _times(packed: bytes) -> list[float]:
    """They were stored as the first byte of every double, then the second of every one, and so on."""
    length = len(packed) // 8
    plain = bytearray(8 * length)
    for place in range(8):
        plain[place::8] = packed[place * length : (place + 1) * length]
    return list(struct.unpack(f"<{length}d", plain))


def _sensor(old: Any, events: Fields, played_t: float) -> Fields:
    """Convert the presence sensor, whose last reading was kept among the events."""
    sensor = _named("waits_s seen_t seen_hour was_occupied", old)
    for t, reading in zip(events["readings"]["times"], events["readings"]["said"], strict=True):
        if t <= played_t and reading != sensor.get("reading"):
            sensor |= {"reading": reading, "reading_t": t, "on_until_t": min(t, sensor["seen_t"])}
    return sensor


def _model(state: bytes) -> Fields:
    if len(state) != STATE_BYTES:
        raise ValueError("what was learnt has the wrong size")
    stream = io.BytesIO(state)

    def numbers(layout: str) -> list[Any]:
        return list(struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}"))))

    def fields(layout: str, names: str) -> Fields:
        return _named(names, numbers(layout))

    belief = fields("2d", "first step") | {"chance": numbers("128f")}
    filters = [
        {"place": place, "counter": counter, "mean": numbers("4f"), "covariance": [numbers("4f") for _ in range(4)]}
        | fields("f", "log_likelihood")
        for place, counter in FILTERS
    ]
    drift = {"filters": filters} | fields("3d", "origin first_count first_low")
    drift["usual"] = fields("5d", "crossings rise outgoers most_exits all_hours")
    drift |= fields("d2i", "known_offset lows has_erred")
    drift["verdict"] = fields(
        "7di4x2d",
        "offset offset_variance bias bias_variance error_rate burst_chance hidden_people has_residents "
        "empties_chance faultless_chance",
    )
    *week, overall = (fields("4f", "periods went_in went_out present") for _ in range(337))
    diary = {"periods": [fields("2fH2B", "went_in went_out half_hour is_closed is_untimed") for _ in range(432)]}
    diary |= fields("4i", "length search_from days fullest_half_hour")
    diary |= fields("5d", "first_net crossings more_inside more_traffic outage_variance")
    rest = fields("4d3i", "event_chance unseen_in unseen_out plain_count has_corrected is_after_rush had_exits")
    # That release corrected by any number once it had begun to. Less trust now would bring all its ghosts back.
    rest["trust"] = ERRING if rest["has_corrected"] else TRUSTED
    return {"belief": belief, "drift": drift, "habits": {"week": week, "overall": overall}, "diary": diary} | rest
