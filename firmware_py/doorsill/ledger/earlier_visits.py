"""A space that has no history yet is given that of this device's lines, in which each doorway counts once."""

import sqlite3
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from doorsill.config.labels import apart_m
from doorsill.config.schema import LineConfig
from doorsill.ledger import days
from doorsill.ledger.days import Series
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.tally import EARLIER
from doorsill.local_time import DAY_QUARTERS, QUARTER_S
from doorsill.shapes import Line

SAME_DOORWAY_M = 1.0


def fill_from_lines(ledger: Ledger, series: Series, signs: Mapping[str, int], lines: Iterable[LineConfig]) -> None:
    """Give a series that has no history the sum of these lines. `signs` has 1 or -1 for the key of each."""
    if signs and not ledger.read(partial(days.days_with_data, series=series, limit=1), [0]):
        repeated = _repeated_lines(line for line in lines if line.key in signs)
        ledger.later(
            partial(_sum_lines, series=series, signs={key: it for key, it in signs.items() if key not in repeated})
        )


def _sum_lines(database: sqlite3.Connection, series: Series, signs: Mapping[str, int]) -> None:
    if days.days_with_data(database, series, limit=1):
        return
    for day in sorted({day for key in signs for day in days.days_with_data(database, days.line_series(key))}):
        first, beyond = day * DAY_QUARTERS, (day + 1) * DAY_QUARTERS
        lines = [days.read(database, days.line_series(key), first, beyond) for key in signs]
        doors = np.array(
            [line if sign > 0 else line[days.REVERSED] for line, sign in zip(lines, signs.values(), strict=True)]
        )
        quarters = doors.sum(axis=0)
        watched_ms = np.where([days.has_data(door) for door in doors], doors[:, days.OBSERVED_MS], QUARTER_S * 1000)
        quarters[days.OBSERVED_MS] = np.minimum(watched_ms.min(axis=0), quarters[days.OBSERVED_MS])
        days.put(database, series._replace(writer=EARLIER), day, quarters)


def _repeated_lines(lines: Iterable[LineConfig]) -> set[str]:
    """The keys of those that count the same people at the same doorway as an earlier one."""
    kept: list[Line] = []
    repeated = set()
    for key, line in sorted(
        ((it.key, it.shape()) for it in lines), key=lambda it: (it[1].min_height_m, -it[1].max_height_m)
    ):
        if any(
            apart_m(line.points, other.points) <= SAME_DOORWAY_M and line.min_height_m < other.max_height_m
            for other in kept
        ):
            repeated.add(key)
        else:
            kept.append(line)
    return repeated
