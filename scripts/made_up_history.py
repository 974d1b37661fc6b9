"""A shop's history, written straight into a ledger, for benchmarks and tests."""

import time
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from doorsill.config.labels import Label
from doorsill.ledger import days
from doorsill.ledger.days import GROUPS_IN, IN, OBSERVED_MS, OUT, Quarters, Series
from doorsill.ledger.ledger import Ledger
from doorsill.local_time import DAY_QUARTERS, QUARTER_S


def shop_quarters(day_count: int, seed: int = 0) -> Quarters:
    rates = 14 * np.sin(np.pi * np.clip((np.arange(day_count * DAY_QUARTERS) % DAY_QUARTERS - 30) / 52, 0, 1))
    quarters = days.no_quarters(len(rates))
    quarters[[IN, OUT]] = np.random.default_rng(seed).poisson(rates, (2, len(rates)))
    quarters[GROUPS_IN] = quarters[IN] * 2 // 3
    quarters[OBSERVED_MS] = QUARTER_S * 1000
    return quarters


def write_history(state_dir: Path, all_series: Iterable[Series], quarters: Quarters) -> None:
    """Whole days, which end with yesterday in UTC."""
    state_dir.mkdir(exist_ok=True)
    day_count = quarters.shape[1] // DAY_QUARTERS
    first_day = int(time.time() // 86400) - day_count
    with closing(Ledger(state_dir)) as ledger:
        for series in all_series:
            if (name := series.name.removeprefix("line ")) != series.name:
                labels = ledger.state.books.labels
                ledger.change_books(labels=replace(labels, line=labels.line | {name: Label(name)}))
            written = series._replace(writer=ledger.state.run.writer)
            for day, of_day in enumerate(np.split(quarters, day_count, axis=1), first_day):
                ledger.later(partial(days.put, series=written, day=day, quarters=of_day))
