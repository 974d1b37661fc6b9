"""Whether the last days' counts look wrong. Each check gives what is wrong, WELL, or None if it cannot tell.

Between wrong and well lies a band in which it cannot tell, so that an alert is not raised again and again.
"""

import datetime
import math

import numpy as np

from doorsill.ledger.days import IN, OBSERVED_MS, OUT, local_quarters
from doorsill.ledger.history import History, Subject
from doorsill.local_time import QUARTER_S, Calendar
from doorsill.vision.arrays import Floats

WELL = ""
JUDGED_DAYS = 3
NOISE = 4.0  # a difference must be this many times the root of the count

LOPSIDED, BALANCED = 0.3, 0.15  # in less out, as a share of the larger
LEAST_BALANCED = 50  # crossings one way

USUAL_WEEKS, LEAST_WEEKS = 8, 2
LEAST_OBSERVED_MS = 0.9 * 3600_000  # of an hour
LEAST_USUAL = 100  # crossings; a quieter door is judged on two or three days together
BURST = 3  # crossings above an hour's median. More are left out of a low day, or one event would hide a fault.
LOW, USUAL_AGAIN = 0.79, 0.87  # shares of the usual. A door that misses half is near 0.6, with its bursts left out.
HIGH_FOR_DAYS, HIGH_FOR_A_DAY = 1.6, 3.0
NO_LONGER_HIGH = 1.35
HIGH_NOISE = 10.0  # as NOISE, since a crowd comes together


def check_balance(history: History, subject: Subject, today: datetime.date, calendar: Calendar) -> str | None:
    ins, outs, _ = _hours(history, subject, today, JUDGED_DAYS, calendar).sum(axis=2)
    went_in, went_out = int(ins.sum()), int(outs.sum())
    larger = max(went_in, went_out)
    difference = abs(went_in - went_out)
    leaning_days = ((ins - outs) * np.sign(went_in - went_out) > LOPSIDED * np.maximum(ins, outs)).sum()
    if leaning_days >= 2 and difference > max(LOPSIDED * larger, NOISE * math.sqrt(went_in + went_out)):
        return f"{went_in} in and {went_out} out in {JUDGED_DAYS} days"
    return WELL if larger >= LEAST_BALANCED and difference < BALANCED * larger else None


def check_usual(history: History, subject: Subject, today: datetime.date, calendar: Calendar) -> str | None:
    """Sets each of the last days against that weekday in the weeks before, in the hours that both were observed."""
    ins, outs, observed_ms = _hours(history, subject, today, 7 * (USUAL_WEEKS + 1), calendar)
    counts = np.where(observed_ms >= LEAST_OBSERVED_MS, ins + outs, np.nan).reshape(-1, 7, 24)
    is_compared = ~np.isnan(counts[-1]) & ((~np.isnan(counts[:-1])).sum(axis=0) >= LEAST_WEEKS)
    counts = np.where(is_compared, counts, np.nan)
    counted = np.nansum(counts[-1], axis=1)
    usual = _mean(counts[:-1]).sum(axis=1)
    steady, usual_steady, low = _without_bursts(counts)

    for days in range(1, JUDGED_DAYS + 1):
        found = steady[-days:].sum()
        expected = usual_steady[-days:].sum()
        is_low = expected >= LEAST_USUAL and found < min(low * expected, expected - NOISE * math.sqrt(expected))
        high = HIGH_FOR_DAYS if days == JUDGED_DAYS else HIGH_FOR_A_DAY
        total = counted[-days:].sum()
        usual_total = usual[-days:].sum()
        is_high = (counted > high * usual)[-days:].all() and total - usual_total > HIGH_NOISE * math.sqrt(total)
        if is_low or is_high:
            last_day = today - datetime.timedelta(1)
            when = f"on {last_day}" if days == 1 else f"in the {days} days to {last_day}"
            return f"{total:.0f} crossings {when}, where about {usual_total:.0f} are usual"
    busy = np.flatnonzero(usual_steady > usual_steady.max() / 2)[-2:]  # a quiet weekend shows no recovery
    is_usual = (steady >= USUAL_AGAIN * usual_steady) & (counted <= NO_LONGER_HIGH * usual)
    return WELL if len(busy) and is_usual[busy].all() else None


def _without_bursts(counts: Floats) -> tuple[Floats, Floats, float]:
    """Cap each hour near its usual count. `counts` are by week, weekday and hour.

    Returns the last week's daily totals, the usual totals, and the share of those below which a day is low.
    """
    capped = np.minimum(counts, _median(counts[:-1]) + BURST)
    mean = _mean(capped[:-1])
    expected = (mean * ~np.isnan(capped[:-1])).sum(axis=2)
    is_telling = expected > mean.sum(axis=1) / 2
    shares = np.where(is_telling, np.nansum(capped[:-1], axis=2) / np.where(is_telling, expected, 1), np.nan)
    typical = np.nan_to_num(_median(shares))  # unlike the mean, it is not moved by a holiday
    usual = typical * mean.sum(axis=1)
    ratios = (shares / np.where(typical > 0, typical, 1))[is_telling & (usual > usual.max() / 2)]
    # A door whose days vary much must fall further: four and a half times the lower quartile is three deviations.
    low = min(LOW, float(np.quantile(ratios, 0.25)) ** 4.5) if len(ratios) else LOW
    return np.nansum(capped[-1], axis=1), usual, low


def _hours(history: History, subject: Subject, today: datetime.date, days: int, calendar: Calendar) -> Floats:
    """The ins, the outs and the milliseconds observed, by day and local hour, up to the start of today."""
    first, beyond = (calendar.start_of(day) // QUARTER_S for day in (today - datetime.timedelta(days), today))
    quarters = history.quarters(subject, first, beyond)
    places = local_quarters(calendar, first, beyond)
    hours = np.clip((places - places[0]) // 4, 0, days * 24 - 1)
    is_observed = quarters[OBSERVED_MS] > 0
    sums = [np.bincount(hours, quarters[channel] * is_observed, days * 24) for channel in (IN, OUT, OBSERVED_MS)]
    return np.array(sums, float).reshape(3, days, 24)


def _mean(weeks: Floats) -> Floats:
    """The mean of the weeks that are not NaN, or 0 if there are none."""
    means: Floats = np.nansum(weeks, axis=0) / np.maximum((~np.isnan(weeks)).sum(axis=0), 1)
    return means


def _median(weeks: Floats) -> Floats:
    """The median of the weeks that are not NaN. Unlike numpy's, it does not warn where there are none."""
    known = (~np.isnan(weeks)).sum(axis=0)
    middles = np.take_along_axis(np.sort(weeks, axis=0), np.array([(known - 1) // 2, known // 2]), axis=0)
    medians: Floats = middles.mean(axis=0)
    return medians
