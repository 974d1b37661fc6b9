"""Counts put straight into a ledger: a real building's, or any others."""

import datetime
import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import numpy as np

from doorsill.ledger import days
from doorsill.ledger.days import IN, OBSERVED_MS, OUT
from doorsill.local_time import DAY_QUARTERS, QUARTER_S, Calendar

CALENDAR = Calendar(ZoneInfo("UTC"))
UTC = 'timezone = "UTC"'
FIRST_DAY = datetime.date(2025, 7, 20)  # a Sunday, as the building's first day was
FIRST = CALENDAR.start_of(FIRST_DAY) // QUARTER_S


def real_counts(recordings):
    """15 weeks of ins and outs, by the quarter hour. Each half hour is split in two."""
    path = recordings.parent / "people" / "building-counts.csv.gz"
    halves = np.loadtxt(path, int, delimiter=",", skiprows=1, usecols=(1, 2)).T
    return np.stack([halves // 2, halves - halves // 2], axis=2).reshape(2, -1)


def put_counts(database, series, counts, observed=1.0, first=FIRST):
    """`first` is the first quarter of a day in UTC, and `counts` are of whole days."""
    quarters = days.no_quarters(counts.shape[1])
    quarters[[IN, OUT]], quarters[OBSERVED_MS] = counts, observed * QUARTER_S * 1000
    with database:
        for number, day in enumerate(np.split(quarters, counts.shape[1] // DAY_QUARTERS, axis=1)):
            days.put(database, series._replace(writer="test"), first // DAY_QUARTERS + number, day)


def opened(ledger_path):
    database = sqlite3.connect(ledger_path)
    database.execute("PRAGMA synchronous = OFF")
    return closing(database)
