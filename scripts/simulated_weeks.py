"""Weeks of comings and goings at many kinds of place, and what an imperfect counter makes of them.

Days are numbered from a Monday, and times are hours from its midnight until they are returned, in Unix seconds.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

MONDAY_UNIX = 1_767_571_200  # 5 January 2026, UTC
HOLIDAY_CHANCE = 0.03
DAY_SPREAD = 0.2  # of the logarithm of how busy a day is
PACE_SPREAD = 0.12  # and of how long its people stay
BURST_H = 0.25

Floats = NDArray[np.float64]
Stays = Iterator[tuple[float, float]]  # when each person came and left
Pattern = Callable[[Generator, int], Stays]  # for so many days


def _is_day_off(rng: Generator, day: int) -> bool:
    return day % 7 >= 5 or rng.random() < HOLIDAY_CHANCE


@dataclass(frozen=True)
class Visitors:
    """Parties that come when they like, and stay for a log-normal time or until it closes."""

    parties_a_day: float
    peaks_h: tuple[tuple[float, float], ...]  # the middle and the spread of each rush
    stay_h: float
    open_h: tuple[float, float] | None = None
    day_off: float = 1.0  # how busy weekends and holidays are
    party: float = 1.0  # its mean size
    stay_spread: float = 0.6

    def __call__(self, rng: Generator, days: int) -> Stays:
        opens_h, closes_h = self.open_h or (-np.inf, np.inf)
        for day in range(days):
            busy = rng.lognormal(0, DAY_SPREAD) * (self.day_off if _is_day_off(rng, day) else 1)
            peaks = rng.choice(self.peaks_h, rng.poisson(self.parties_a_day * busy))
            came = rng.normal(peaks[:, 0], peaks[:, 1])
            came = came[(came > opens_h) & (came < closes_h - 0.1)]
            left = came + self.stay_h * rng.lognormal(rng.normal(0, PACE_SPREAD), self.stay_spread, len(came))
            left = np.minimum(left, closes_h + rng.exponential(0.08, len(came)))
            sizes = 1 + rng.poisson(self.party - 1, len(came))
            yield from zip(np.repeat(came, sizes) + 24 * day, np.repeat(left, sizes) + 24 * day, strict=True)


@dataclass(frozen=True)
class Sessions:
    """Meetings, lessons, shifts and parties: people come for a start, and leave together."""

    starts_h: tuple[float, ...]
    lengths_h: tuple[float, ...]
    people: float
    chance: float = 1.0
    day_off_chance: float = 0.0
    early_h: float = 0.05
    stays_on: float = 0.03  # the share who are in no hurry to leave

    def __call__(self, rng: Generator, days: int) -> Stays:
        for day in range(days):
            chance = self.day_off_chance if _is_day_off(rng, day) else self.chance
            for start_h in self.starts_h:
                if rng.random() < chance:
                    start = 24 * day + start_h
                    end = start + rng.choice(self.lengths_h) + rng.normal(0, 0.08)
                    for _ in range(1 + rng.poisson(self.people * rng.lognormal(0, DAY_SPREAD))):
                        delay_h = rng.exponential(0.7 if rng.random() < self.stays_on else self.early_h / 2)
                        yield start - rng.exponential(self.early_h), end + delay_h


@dataclass(frozen=True)
class Residents:
    """People who are in unless they have gone out. Each outing has an hour, a length in hours and a chance."""

    people: int
    outings: tuple[tuple[float, float, float], ...]
    day_off_outings: tuple[tuple[float, float, float], ...]
    trip_chance: float = 0.02  # of going away for some nights

    def __call__(self, rng: Generator, days: int) -> Stays:
        days_off = [_is_day_off(rng, day) for day in range(days)]
        for _ in range(self.people):
            came = rng.uniform(0, 0.5)
            for day, is_off in enumerate(days_off):
                for hour, length_h, chance in self.day_off_outings if is_off else self.outings:
                    left = 24 * day + rng.normal(hour, 0.5)
                    if left > came + 0.05 and rng.random() < chance:
                        yield came, left
                        came = left + length_h * rng.lognormal(0, 0.12)
                        if rng.random() < self.trip_chance:
                            came += 24 * rng.integers(1, 4)
            yield came, max(came, 24 * days) + 1


@dataclass(frozen=True)
class Guests:
    """People who stay for some nights, and go out by day. How many come changes from week to week."""

    a_day: float
    nights: float
    outing_chance: float

    def __call__(self, rng: Generator, days: int) -> Stays:
        demand = 0.0
        for day in range(days):
            demand = 0.8 * demand + rng.normal(0, 0.12)
            for _ in range(rng.poisson(self.a_day * np.exp(demand))):
                came, last_day = 24 * day + rng.normal(17, 2.5), day + rng.geometric(1 / self.nights)
                for later in range(day + 1, last_day):
                    left = 24 * later + rng.normal(10, 1.5)
                    if left > came and rng.random() < self.outing_chance:
                        yield came, left
                        came = left + rng.uniform(2, 11)
                yield came, max(24 * last_day + rng.normal(9.5, 1.2), came + 1)


def _rare_event(start_h: float, length_h: float, people: float) -> Sessions:
    return Sessions((start_h,), (length_h,), people, chance=0.03, day_off_chance=0.03, early_h=0.4)


PLACES: dict[str, list[Pattern]] = {
    "bedroom": [
        Residents(1, ((7, 0.3, 0.7), (8, 11, 1), (19.5, 3, 1)), ((9.5, 4, 0.95), (14.5, 8, 1))),
    ],
    "home": [
        Residents(3, ((8, 9, 0.93), (19, 2, 0.3)), ((11, 3, 0.6), (17, 4, 0.4))),
        Visitors(0.4, ((18, 2),), 2, party=2),
    ],
    "meeting room": [
        Sessions((9, 10, 11, 13, 14, 15, 16), (0.5, 0.8, 0.9), 4, chance=0.55),
        Visitors(1, ((13, 3),), 0.4, (8, 18), day_off=0),
    ],
    "toilet": [Visitors(45, ((10, 2), (15, 2)), 0.06, (7, 20), day_off=0.05)],
    "office": [
        Visitors(70, ((8.7, 0.7),), 3.6, (6, 22), day_off=0.02, stay_spread=0.15),
        Visitors(70, ((13.2, 0.5),), 4.2, (6, 22), day_off=0.02, stay_spread=0.25),
        Visitors(30, ((13, 3),), 0.7, (8, 18), day_off=0),
        _rare_event(19, 9, 25),
    ],
    "library": [Visitors(1400, ((11, 2), (15, 2.5)), 1.2, (9, 20), day_off=0.5), _rare_event(20, 3, 80)],
    "gym": [Visitors(520, ((7, 1.3), (12, 3), (18, 2), (18, 2), (12, 9)), 1.1, day_off=0.7, stay_spread=0.35)],
    "bar": [Visitors(70, ((19, 2), (23, 1.7)), 1.6, (17, 27.5), day_off=1.8, party=2.5)],
    "hotel": [Guests(30, 2.5, 0.85), Sessions((6, 14, 22), (8.2,), 4, 1, 1), Visitors(40, ((16, 4),), 1)],
    "lecture hall": [Sessions((8, 10, 12, 14, 16), (1.5,), 70, chance=0.7, early_h=0.1, stays_on=0.01)],
    "care home": [
        Residents(18, ((14, 2, 0.05),), ((13, 4, 0.1),)),
        Sessions((7, 14), (7.3,), 3, 1, 1),
        Visitors(15, ((15, 2),), 1, (9, 20)),
    ],
    "ward": [Guests(4, 5, 0), Sessions((6, 14, 22), (8.3,), 3, 1, 1), Visitors(40, ((16, 2),), 0.9, (10, 20))],
    "shop": [Visitors(350, ((12, 2), (17, 1.5)), 0.25, (9, 19), 1.4, 1.4), Sessions((8.5,), (10.8,), 2, 1, 1)],
    "school": [
        Sessions((8.2,), (4,), 300, early_h=0.2, stays_on=0.1),
        Sessions((13.2,), (2.5,), 220, early_h=0.15, stays_on=0.1),
        _rare_event(19, 2, 150),
    ],
    "private office": [
        Sessions((8.5, 13), (3.4, 3.9), 0, chance=0.9, early_h=0.3),
        Visitors(5, ((11, 1.5), (15, 1.5)), 0.3, (9, 17), day_off=0),
    ],
    "double bedroom": [Residents(2, ((6.8, 15.5, 1),), ((9, 5, 1), (15, 8, 1))), Visitors(3, ((16, 4),), 0.1)],
    "flat": [Residents(1, ((8, 10, 0.8), (19, 2.5, 0.4)), ((12, 3, 0.7),)), Visitors(0.3, ((19, 1),), 3)],
    "kitchen": [Visitors(25, ((7.5, 0.6), (12.5, 1), (19, 1.3)), 0.15, stay_spread=1)],
    "restaurant": [Visitors(60, ((12.7, 0.7), (19.7, 1.1)), 1.2, (11.5, 23.5), 1.3, 2.8, 0.3)],
    "cinema": [Sessions((15, 18, 21, 23.8), (2, 2.4), 60, 0.6, 0.95, early_h=0.2, stays_on=0)],
    "chapel": [Sessions((10,), (1.3,), 60, 0.03, 0.6, early_h=0.2), Visitors(6, ((14, 3),), 0.3, (9, 18))],
    "factory": [Sessions((6, 14, 22), (8.1,), 40, 1, 0.5, early_h=0.2), Visitors(30, ((12, 3),), 0.6, (7, 18), 0.1)],
    "dormitory": [
        Residents(60, ((9, 6, 0.8), (19, 3, 0.5)), ((12, 4, 0.6), (21, 4.5, 0.4))),
        Visitors(25, ((18, 3),), 2),
    ],
    "clinic": [Visitors(170, ((11, 3), (19, 3), (12, 10)), 2.5, party=1.5)],
    "mall": [Visitors(4000, ((13, 2), (17, 2)), 1, (9, 21), 1.6, 1.7)],
    "study": [Visitors(4, ((10, 1.5), (15, 2), (21, 1)), 1, day_off=0.5, stay_spread=0.5)],
    "child's room": [Residents(1, ((7.3, 8.5, 1), (17.7, 2, 1)), ((8.5, 5, 1), (16, 3.5, 1)), trip_chance=0.01)],
    "family house": [Residents(4, ((7.8, 8, 0.97), (18, 1.5, 0.25)), ((13, 3.5, 0.8),), trip_chance=0.005)],
    "seminar room": [Sessions((9, 11, 14, 16), (1, 1.6), 14, chance=0.6, early_h=0.08)],
    "cafe": [Visitors(160, ((8.5, 1), (12.5, 1.2), (16, 1.5)), 0.5, (7, 18), 1.2, 1.6)],
    "museum": [Visitors(260, ((11.5, 1.3), (14.5, 1.3)), 1.7, (10, 17), 2, 2.2, 0.4), _rare_event(19, 2.5, 120)],
    "workshop": [Sessions((7, 12.7), (4.6,), 18, early_h=0.15), Visitors(20, ((11, 3),), 0.3, (7, 17), day_off=0)],
    "night club": [Visitors(90, ((24, 1),), 2.8, (22, 29), day_off=2.5, party=3, stay_spread=0.4)],
    "pool": [Visitors(380, ((7.5, 1), (13, 2.5), (19, 1.3)), 1.2, (6, 22), 1.3, 1.3, 0.3)],
    "petrol station": [
        Visitors(450, ((8, 1.5), (17, 2), (13, 7)), 0.08, day_off=0.8),
        Sessions((6, 14, 22), (8.2,), 0, 1, 1),
    ],
    "station toilet": [Visitors(450, ((8, 1.5), (17, 2), (13, 7)), 0.08, day_off=0.8)],
    "computer lab": [Visitors(220, ((11, 2.5), (16, 3), (22, 3.5)), 1.6, day_off=0.5, stay_spread=0.7)],
    "hostel": [Guests(12, 2, 0.95), Visitors(25, ((18, 3),), 0.7)],
    "phone booth": [Visitors(7, ((10.5, 1.3), (15, 1.5)), 0.3, (8, 19), day_off=0, stay_spread=0.5)],
    "studio flat": [Residents(1, ((8.5, 7, 0.85), (18.5, 1, 0.5)), ((10.5, 1.5, 0.6), (19, 4, 0.5)))],
    "nurse's bedroom": [Residents(1, ((15, 3, 0.9), (20.5, 11.5, 0.9)), ((11, 6, 0.9), (19, 3, 0.7)))],
    "dentist": [Visitors(45, ((10, 1.5), (15, 1.5)), 0.7, (8, 18), 0, 1.2, 0.4), Sessions((7.7,), (10.5,), 4)],
    "coworking floor": [
        Visitors(45, ((9.5, 1.2), (13.5, 1)), 3.5, day_off=0.15, stay_spread=0.45),
        Visitors(25, ((13, 2.5),), 0.5, (8, 19), day_off=0),
    ],
    "theatre": [Sessions((19.5,), (2.3, 2.8), 220, 0.55, 0.9, 0.3, 0.02), Sessions((16,), (7.5,), 8, 0.8, 0.9, 0.4)],
    "supermarket": [
        Visitors(1100, ((11, 2), (17.5, 1.8)), 0.4, (7, 22), 1.3, 1.3),
        Sessions((6, 14), (8.4,), 7, 1, 1, early_h=0.15),
    ],
    "all-night pharmacy": [
        Visitors(220, ((11, 2), (18, 2), (14, 6)), 0.13, party=1.2),
        Sessions((8, 20), (12.2,), 0.6, 1, 1),
    ],
    "call centre": [Sessions((7, 15), (8.1,), 28, 1, 1, 0.15), Sessions((23,), (8.1,), 9, 1, 1, 0.15)],
    "guest house": [Guests(5, 3, 0.9), Residents(2, ((11, 2, 0.6),), ((14, 3, 0.5),)), Visitors(6, ((13, 3),), 0.5)],
    "block of flats": [
        Residents(35, ((8, 9, 0.75), (18.5, 1.5, 0.35)), ((11, 2.5, 0.7), (18, 4, 0.3))),
        Visitors(18, ((12, 3), (19, 1.5)), 0.6, stay_spread=1),
    ],
    "living room": [
        Visitors(7, ((7.5, 0.5), (17, 1.5), (20, 1)), 0.9, (6, 24), day_off=1.5, party=1.4, stay_spread=0.8),
    ],
    "bathroom": [Visitors(14, ((7, 0.6), (14, 5), (22, 0.8)), 0.12, day_off=1.2, stay_spread=0.7)],
    "couple's flat": [
        Residents(2, ((8.2, 9.5, 0.8), (19, 2, 0.35)), ((10.5, 2.5, 0.8), (18.5, 3.5, 0.4))),
        Visitors(0.25, ((19, 1),), 3, party=2),
    ],
    "team room": [
        Sessions((8.8, 13.2), (3.3, 3.8), 6, early_h=0.35, stays_on=0.2),
        Visitors(12, ((11, 1.5), (15, 1.5)), 0.15, (9, 17), day_off=0),
    ],
    "canteen": [Visitors(140, ((12.3, 0.6),), 0.5, (11, 14.5), 0, 2.2, 0.3), Sessions((9,), (6.5,), 3, early_h=0.2)],
    "bookshop": [Visitors(110, ((12.5, 1.5), (16, 1.5)), 0.3, (10, 18), 1.5, 1.3), Sessions((9.7,), (8.6,), 1, 1, 1)],
    "town hall": [
        Visitors(320, ((10, 1.3), (14.5, 1.3)), 0.6, (8, 17), day_off=0, party=1.2),
        Sessions((8,), (8.7,), 45, early_h=0.4, stays_on=0.3),
        _rare_event(18.5, 3, 60),
    ],
    "sports hall": [Sessions((9, 11, 16, 18, 20), (1, 1.5), 18, 0.75, 0.5, early_h=0.15, stays_on=0.08)],
    "fire station": [Sessions((7, 19), (12.3,), 6, 1, 1, early_h=0.2), Visitors(14, ((13, 3),), 0.8, (8, 20), 0.4)],
    "all-night diner": [
        Visitors(150, ((8, 1.5), (13, 1.5), (19, 2), (23, 4)), 0.7, day_off=1.3, party=1.8, stay_spread=0.4),
        Sessions((6, 14, 22), (8.2,), 2, 1, 1, early_h=0.1),
    ],
}


class Faults(NamedTuple):
    """Shares of the true crossings."""

    missed_in: float = 0.0
    missed_out: float = 0.0
    false_in: float = 0.0
    false_out: float = 0.0
    bursts: float = 0.0  # the share of quarter hours in which half of one direction's crossings are missed


FAULTS = {
    "none": Faults(),
    "slight": Faults(0.003, 0.003),
    "misses exits": Faults(0.005, 0.012),
    "misses entries": Faults(0.012, 0.005),
    "poor": Faults(0.015, 0.03, 0.005, 0.005),
    "false counts": Faults(0.003, 0.003, 0.012, 0.006),
    "bursts": Faults(0.004, 0.004, bursts=0.01),
}


class Weeks(NamedTuple):
    """Unix seconds, in rising order."""

    true_in: Floats
    true_out: Floats
    counted_in: Floats
    counted_out: Floats

    def truth(self, times: Floats) -> NDArray[np.intp]:
        return np.searchsorted(self.true_in, times, "right") - np.searchsorted(self.true_out, times, "right")

    def crossings(self) -> list[tuple[float, int]]:
        """As counted: the time, and +1 or -1."""
        return sorted([(t, 1) for t in self.counted_in.tolist()] + [(t, -1) for t in self.counted_out.tolist()])


def simulate(place: str, faults: Faults, seed: int, days: int = 42) -> Weeks:
    rng = np.random.default_rng([seed, zlib.crc32(f"{place} {faults}".encode())])
    stays = np.array([stay for pattern in PLACES[place] for stay in pattern(rng, days)])
    stays += rng.uniform(0, 0.001, (len(stays), 1))  # a party passes the door one by one
    came, left = np.sort(stays[stays[:, 0] < stays[:, 1]], axis=0).T
    return count_crossings(rng, came, left, faults)


def count_crossings(rng: Generator, came: Floats, left: Floats, faults: Faults) -> Weeks:
    """What a counter with those faults makes of entries and exits at those hours."""
    counted_in = _count(rng, came, faults.missed_in, faults.false_in, faults.bursts)
    counted_out = _count(rng, left, faults.missed_out, faults.false_out, faults.bursts)
    return Weeks(*(MONDAY_UNIX + 3600 * hours for hours in (came, left, counted_in, counted_out)))


def _count(rng: Generator, hours: Floats, missed: float, false: float, bursts: float) -> Floats:
    spells, spell_of_each = np.unique(hours // BURST_H, return_inverse=True)
    is_in_burst = (rng.random(len(spells)) < bursts)[spell_of_each]
    seen = hours[rng.random(len(hours)) >= np.where(is_in_burst, 0.5, missed)]
    invented = hours[rng.random(len(hours)) < false]
    return np.sort(np.concatenate([seen, invented + rng.uniform(0, 0.05, len(invented))]))
