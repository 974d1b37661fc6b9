"""Books the crossings that another device's tally holds, and that were never heard."""

import sqlite3
import time
from functools import partial

import numpy as np

from doorsill.ledger import days
from doorsill.ledger.days import HEARD, IN, OUT, Series, line_series
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.tally import Totals
from doorsill.local_time import QUARTER_S
from doorsill.station.recorder import Recorder
from doorsill.station.remote.account import Account
from doorsill.station.remote.devices import Device
from doorsill.station.spaces.estimate import LATEST_S
from doorsill.station.spaces.visits import Door, Missed, amounts_of

LONGEST_SPREAD_S = 400 * 86400


def heard_series(door: Door) -> Series:
    return line_series(door.key, door.device)._replace(writer=HEARD)


def make_up(recorder: Recorder, device: Device, door: Door, account: Account, has_rows: bool) -> None:
    """Book the missing crossings: when the device's rows say, or else evenly over the time that was not heard."""
    now_unix = time.time()
    start_unix = min(account.complete_unix, now_unix)
    missing = account.settle(now_unix, device.clock_lead_s)
    if not any(missing):
        return
    is_visit = door.key not in device.record.about.roles
    end_unix = account.complete_unix if start_unix < account.complete_unix and not has_rows else now_unix
    if has_rows:
        spells = _last_in_rows(recorder.ledger, door, missing, is_visit)
    else:
        spells = [Missed(start_unix, end_unix, *missing, is_visit)]
    for missed in spells:
        recorder.miss(door, missed)
    went_in, went_out = map(min, missing, account.only_heard)
    first_unix = max(start_unix, end_unix - LONGEST_SPREAD_S)
    recorder.ledger.history.spread(heard_series(door), first_unix, end_unix, amounts_of(went_in, went_out, is_visit))
    if account.cards:  # then it is a release that sends rows, and those may have come before the totals
        recorder.ledger.later(partial(drop_heard, door=door, account=account))


def drop_heard(database: sqlite3.Connection, door: Door, account: Account) -> None:
    """Replace the history that was only heard with the device's own rows. Run it within the commit."""
    if any(account.only_heard):  # a card may have been lost between its rows and the tally that vouches for them
        account.note_rows(days.totals_by_writer(database, line_series(door.key, door.device)))
    days.keep_last_heard(database, heard_series(door), account.only_heard)


def _last_in_rows(ledger: Ledger, door: Door, missing: Totals, is_visit: bool) -> list[Missed]:
    """Take the missing crossings to be the latest ones in the device's rows, and return them by the quarter hour."""
    now_unix = time.time()
    first = int((now_unix - LATEST_S) // QUARTER_S)
    beyond = int(now_unix // QUARTER_S) + 1
    ledger.commit()
    read = partial(days.read, series=line_series(door.key, door.device), first=first, beyond=beyond, with_heard=False)
    quarters = ledger.read(read, days.no_quarters(beyond - first))
    counts = np.array([days.last_of(quarters[IN], missing[0]), days.last_of(quarters[OUT], missing[1])])
    counts[:, -1] += np.array(missing) - counts.sum(axis=1)
    return [
        Missed(quarter * QUARTER_S, min((quarter + 1) * QUARTER_S, now_unix), went_in, went_out, is_visit)
        for quarter, (went_in, went_out) in enumerate(counts.T.tolist(), first)
        if went_in or went_out
    ]
