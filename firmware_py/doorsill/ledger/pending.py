"""Counts and watched time on their way into the history."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from doorsill.ledger import days
from doorsill.ledger.days import OBSERVED_MS, Quarters, Series
from doorsill.local_time import DAY_QUARTERS, QUARTER_S

SAME_SPELL_S = 0.01  # two readings of the clocks never agree exactly

Amounts = Mapping[int, int]  # by channel


class _Count(NamedTuple):
    series: Series
    time_unix: float
    amounts: Amounts


@dataclass(slots=True)
class _Spell:
    """A time for which something was watched without a break."""

    start_unix: float
    end_unix: float


class PendingHistory:
    def __init__(self) -> None:
        self._counts: list[_Count] = []
        self._spells: defaultdict[frozenset[Series], list[_Spell]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._counts) + sum(map(len, self._spells.values()))

    def count(self, series: Series, time_unix: float, amounts: Amounts) -> None:
        self._counts.append(_Count(series, time_unix, amounts))

    def spread(self, series: Series, start_unix: float, end_unix: float, amounts: Amounts) -> None:
        """Book counts whose times are not known, evenly over that time."""
        quarters = quarters_of(min(start_unix, end_unix - 1e-3), end_unix)
        length_s = sum(seconds for _, seconds in quarters)
        passed_s = 0.0
        booked = dict.fromkeys(amounts, 0)
        for quarter, seconds in quarters:
            passed_s += seconds
            due = {channel: round(amount * passed_s / length_s) for channel, amount in amounts.items()}
            if due != booked:
                self.count(series, quarter * QUARTER_S, {channel: due[channel] - booked[channel] for channel in due})
                booked = due

    def observe(self, watched: frozenset[Series], start_unix: float, end_unix: float) -> None:
        if not watched:
            return
        spells = self._spells[watched]
        if spells and abs(start_unix - spells[-1].end_unix) < SAME_SPELL_S:
            spells[-1].end_unix = end_unix
        else:
            spells.append(_Spell(start_unix, end_unix))

    def add_own(self, other: "PendingHistory", jump_s: float = 0.0) -> None:
        """Add what `other` holds under this run's own writer, with its times moved by `jump_s`."""
        for count in other._counts:
            if not count.series.writer:
                self.count(count.series, count.time_unix + jump_s, count.amounts)
        for watched, spells in other._spells.items():
            own = frozenset(series for series in watched if not series.writer)
            for spell in spells:
                self.observe(own, spell.start_unix + jump_s, spell.end_unix + jump_s)

    def write(self, database: sqlite3.Connection, writer: str) -> None:
        rows: defaultdict[tuple[Series, int], Quarters] = defaultdict(days.no_quarters)
        for series, time_unix, amounts in self._counts:
            day, quarter = divmod(int(max(time_unix, 0) // QUARTER_S), DAY_QUARTERS)
            for channel, amount in amounts.items():
                rows[series, day][channel, quarter] += amount
        for watched, spells in self._spells.items():
            for spell in spells:
                for number, seconds in quarters_of(max(spell.start_unix, 0), spell.end_unix):
                    day, quarter = divmod(number, DAY_QUARTERS)
                    for series in watched:
                        rows[series, day][OBSERVED_MS, quarter] += round(seconds * 1000)
        for (series, day), more in rows.items():
            days.add(database, series._replace(writer=series.writer or writer), day, more)


def quarters_of(start_unix: float, end_unix: float) -> list[tuple[int, float]]:
    """Each quarter that this time reaches into, and for how many seconds."""
    quarters = range(int(start_unix // QUARTER_S), math.ceil(end_unix / QUARTER_S))
    return [(it, min(end_unix, (it + 1) * QUARTER_S) - max(start_unix, it * QUARTER_S)) for it in quarters]
