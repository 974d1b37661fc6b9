"""Estimates for the time that was not observed: the same time of the same weekday, in the weeks around it.

They are worked out whenever they are asked for, and never stored. Each door is filled from its own counts, so one that
is dead leaves the others as they were measured.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from doorsill.ledger import days
from doorsill.ledger.days import IN, OBSERVED_MS, OUT, STAFF_IN, STAFF_OUT, Quarters
from doorsill.ledger.history import NEVER, History, Period, Subject
from doorsill.local_time import DAY_QUARTERS, QUARTER_S, WEEK_QUARTERS, Calendar
from doorsill.vision.arrays import Floats, Mask

REACH_WEEKS = 26  # either way. The nearest weeks weigh the most.
LEAST_MISSING = 0.01  # of a quarter; less is no gap
LEAST_OBSERVED = 0.5  # of a quarter, for it to say what is usual
PERIODS_AT_ONCE = 2000
LONGEST_AT_ONCE_S = 366 * 86400


class Filling(NamedTuple):
    """The estimates for a run of quarter hours."""

    missed: Quarters  # the ins and the outs to add to those that were measured
    is_known: Mask  # every door was either observed or could be filled


class _Door(NamedTuple):
    read: Callable[[int, int], Quarters]
    first: int  # the quarters that it is filled in
    beyond: int


def filled(
    history: History, subjects: Mapping[str, Subject], periods: Iterable[Period], calendar: Calendar
) -> Iterator[Period]:
    """Yield the same periods, with their `estimates` added."""
    for some in _runs(periods):
        first, beyond = some[0].start // QUARTER_S, (some[-1].start + some[-1].length_s) // QUARTER_S
        starts = [period.start // QUARTER_S - first for period in some]
        for name, subject in subjects.items():
            filling = fill(history, subject, first, beyond, calendar)
            missed = np.add.reduceat(filling.missed, starts, axis=1).tolist()
            is_known = np.logical_or.reduceat(filling.is_known, starts).tolist()
            for period, more_in, more_out, known in zip(some, missed[0], missed[1], is_known, strict=True):
                if known or more_in or more_out or name in period.sums:
                    went_in, went_out = period.sums.get(name, (0, 0))[:2]
                    period.estimates[name] = went_in + more_in, went_out + more_out
        yield from some


def fill(history: History, subject: Subject, first: int, beyond: int, calendar: Calendar) -> Filling:
    """A quarter's estimate is the same whatever range is asked for, so hours add up to their day and their year."""
    start, end = first // DAY_QUARTERS * DAY_QUARTERS, -(-beyond // DAY_QUARTERS) * DAY_QUARTERS
    numbers = np.arange(start, end)
    missed = np.zeros((2, end - start))
    has_door, has_hole = np.zeros((2, end - start), bool)
    for door in _doors(history, subject):
        is_door = (door.first <= numbers) & (numbers < door.beyond)
        if not is_door.any():
            continue
        counts, observed = _counts(door, subject, start, end)
        missing = (1 - observed) * (is_door & (observed < 1 - LEAST_MISSING))
        has_door |= is_door
        if missing.any():
            usual, has_usual = _usual(door, subject, start, end, calendar)
            has_hole |= (missing > 0) & ~has_usual
            missed += _less_counted(usual * missing, counts * (has_usual & (missing == 1)))
    # Rounded as a running total through each day, or a night of small fractions would come to nothing.
    totals = np.rint(np.cumsum(missed.reshape(2, -1, DAY_QUARTERS), axis=2)).astype(np.int64)
    whole = np.diff(totals, axis=2, prepend=0).reshape(2, -1)
    asked = slice(first - start, beyond - start)
    return Filling(whole[:, asked], (has_door & ~has_hole)[asked])


def _doors(history: History, subject: Subject) -> Iterator[_Door]:
    """Yield what is filled separately: each door on another device, and this device's own lines together."""
    now = int(time.time() // QUARTER_S)
    if subject.has_ended:
        now = min(now, history.last_quarter(subject.series))
    spans = history.spans_of(subject)
    own_times = [(0, min((span.first for span in spans), default=NEVER))]
    for span in spans:
        if span.device:
            counted_from = (history.first_quarter(days.line_series(key, span.device)) for key in span.keys)
            first = max(span.first, min(counted_from, default=NEVER) + 1)
            yield _Door(partial(history.door_quarters, span), first, min(span.beyond or NEVER, now))
        else:
            own_times.append((span.first, span.beyond or NEVER))
    read = partial(days.read, history.database, subject.series, with_heard=False)
    for first, beyond in own_times:
        yield _Door(read, max(first, history.first_quarter(subject.series) + 1), min(beyond, now))


def _counts(door: _Door, subject: Subject, first: int, beyond: int) -> tuple[Quarters, Floats]:
    """The ins and outs, and the share of each quarter that was observed."""
    quarters = door.read(first, beyond)
    counts = quarters[[IN, OUT]] - quarters[[STAFF_IN, STAFF_OUT]] * subject.is_visits
    return counts, quarters[OBSERVED_MS] / (QUARTER_S * 1000)


def _usual(door: _Door, subject: Subject, start: int, end: int, calendar: Calendar) -> tuple[Floats, Mask]:
    """The ins and outs of each quarter, and whether that time of the week has been observed at all."""
    reach = (REACH_WEEKS + 1) * WEEK_QUARTERS
    first, beyond = min(start, max(start - reach, door.first)), max(end, min(end + reach, door.beyond))
    counts, observed = _counts(door, subject, first, beyond)
    numbers = np.arange(first, beyond)
    is_telling = (observed >= LEAST_OBSERVED) & (door.first <= numbers) & (numbers < door.beyond)
    places = days.local_quarters(calendar, first, beyond)
    places -= places.min() // WEEK_QUARTERS * WEEK_QUARTERS
    weeks = np.arange(places.max() // WEEK_QUARTERS + 1)
    apart = abs(weeks[:, None] - weeks)
    weights = (apart <= REACH_WEEKS) / (1 + apart) ** 2

    def nearby(values: Floats | Quarters) -> Floats:
        by_week = np.bincount(places, values * is_telling, len(weeks) * WEEK_QUARTERS).reshape(len(weeks), -1)
        sums: Floats = np.einsum("ij,jk->ik", weights, by_week).ravel()  # `@` would start BLAS's threads
        return sums[places[start - first : end - first]]

    seen = nearby(observed)
    return np.array([nearby(it) for it in counts]) / np.where(seen > 0, seen, 1), seen > 0


def _less_counted(expected: Floats, counted: Quarters) -> Floats:
    """Lower the estimates by what was counted in unobserved time, as by one line of two."""
    by_day = expected.reshape(2, -1, DAY_QUARTERS)
    totals = by_day.sum(axis=2, keepdims=True)
    left = np.maximum(totals - counted.reshape(by_day.shape).sum(axis=2, keepdims=True), 0)
    topped_up: Floats = by_day * left / np.where(totals > 0, totals, 1)
    return topped_up.reshape(2, -1)


def _runs(periods: Iterable[Period]) -> Iterator[Sequence[Period]]:
    run: list[Period] = []
    for period in periods:
        is_full = len(run) >= PERIODS_AT_ONCE or (run and period.start - run[0].start >= LONGEST_AT_ONCE_S)
        if run and (is_full or period.start != run[-1].start + run[-1].length_s):
            yield run
            run = []
        run.append(period)
    if run:
        yield run
