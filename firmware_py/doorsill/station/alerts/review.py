"""Goes through a device's own lines and spaces every hour, a few at a time, for counts that look wrong."""

import datetime
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from doorsill.config.schema import Config
from doorsill.ledger.history import OWN_SPACE, History, Subject, of_line, of_space
from doorsill.ledger.ledger import Ledger
from doorsill.local_time import Calendar
from doorsill.station.alerts.odd_days import check_balance, check_usual

BALANCE, UNUSUAL = "balance", "unusual"
REVIEW_EVERY_S = 3600.0  # a day is judged again, since other devices' rows may come late
CHECKS_AT_ONCE = 8  # each takes a few milliseconds of the loop
BALANCE_REMEDY = "Check that each way in and out is counted, or take a one-way door out of the occupancy."
UNUSUAL_REMEDY = "Unless there is a reason, check the camera's view."


class _Check(NamedTuple):
    judge: Callable[[History, Subject, datetime.date, Calendar], str | None]
    subject: Subject
    lead: str  # of the alert's text
    remedy: str


class Review:
    def __init__(self, ledger: Ledger, raised: Mapping[str, str]) -> None:
        self._ledger = ledger
        self._found = dict(raised)
        self._due: dict[str, _Check] = {}
        self._reviewed: object = None  # the settings, the day and the hour that `_due` was made for

    def tick(self, config: Config) -> dict[str, str]:
        """Run the next few checks. Returns all that is wrong, by the key of its alert."""
        calendar = config.calendar
        today = calendar.day_of(time.time())
        occasion = config, today, time.time() // REVIEW_EVERY_S
        if occasion != self._reviewed:
            self._reviewed = occasion
            self._due = dict(_checks(config))
            self._found = {key: text for key, text in self._found.items() if key in self._due}
        if self._due:
            self._ledger.read(partial(self._check_some, today=today, calendar=calendar), None)
        return self._found

    def _check_some(self, database: sqlite3.Connection, today: datetime.date, calendar: Calendar) -> None:
        history = History(database)
        for key in [*self._due][:CHECKS_AT_ONCE]:
            check = self._due.pop(key)
            if wrong := check.judge(history, check.subject, today, calendar):
                self._found[key] = f"{check.lead} {wrong}. {check.remedy}"
            elif wrong is not None:
                self._found.pop(key, None)


def _checks(config: Config) -> Iterator[tuple[str, _Check]]:
    """Ins and outs must agree in a space, and need not at any one of its doors."""
    lines = [line for line in config.line if line.role != "passing"]
    leads = {space.key: f"The space {space.name!r} has had" for space in config.space if space.doors}
    if any(line.occupancy for line in lines) or any(appliance.doors for appliance in config.appliance):
        leads[OWN_SPACE] = "It has counted"
    for key, lead in leads.items():
        with_staff = of_space(key)._replace(is_visits=False)
        yield _key(BALANCE, key), _Check(check_balance, with_staff, lead, BALANCE_REMEDY)
    for line in lines:
        yield _key(UNUSUAL, line.key), _Check(check_usual, of_line(line.key), f"Line {line.name!r} had", UNUSUAL_REMEDY)


def _key(kind: str, subject_key: str) -> str:
    return f"{kind}:{quote(subject_key, safe='')}" if subject_key else kind
