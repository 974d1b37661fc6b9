"""Opening hours, as people write them: "Mon-Fri 09:00-20:00", "Sat & Sun 10am-2pm, 6pm-midnight", "Sun closed"."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

from doorsill.errors import DoorsillError

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
NOON_MIN = 12 * 60
DAY_MIN = 24 * 60
WEEK_MIN = 7 * DAY_MIN
EVERY_DAY = frozenset(range(7))
EARLIEST_AFTERNOON_END_MIN = 3 * 60  # "9:00-5:00" ends in the afternoon, but "11:00-2:00" may well be a bar's night

# Other ways to write things, which are replaced in this order.
_SPELLINGS = {
    r"[\u2010-\u2015\u2212~]|to|\b(till?|until|through|thru)\b": "-",
    r"\b(open|from|on|and|hours(?=:))\b|[&+|()]|(?<!24)/|\ufeff": " ",
    r"24[/x]7|\b24 ?(hours|hrs|h)\b(?<!-24h)|all day": "00:00-24:00",
    r"daily|every ?day|7 days( a week)?": "mon-sun",
    r"weekdays?|\bm ?- ?f\b": "mon-fri",
    r"weekends?": "sat-sun",
    r"(12 ?)?(noon|midday)": "12pm",
    r"(12 ?)?midnight": "12am",
    r"(?<=\d) ?([ap])\.?(m\b\.?|\b)": r"\1",
    r"(?<=\d)[.h](?=\d\d)|(?<=\b\d\d)(?=\d\d[ap]?\b)|(?<=\b\d)(?=\d\d[ap]?\b)": ":",
    r"(?<=\d) ?(hrs|h)\b|\.": "",
    r" ?- ?": "-",
}
_TIME = r"(\d{1,2})(?::([0-5]\d))?([ap])?"


class OpeningHours:
    """A time that ends before it starts runs past midnight. If only closed days are named, the others are all open."""

    def __init__(self, entries: Iterable[str]) -> None:
        spans: list[tuple[int, int, int]] = []  # the day, and the minutes from its start
        closed_days: set[int] = set()
        for entry in entries:
            try:
                for days, times in _clauses(entry):
                    spans += [(day, start, end) for day in days for start, end in _spans(times)]
                    closed_days |= set() if times else days
            except ValueError:
                example = '"Mon-Fri 09:00-20:00", "Sat 9am-5pm" or "Sun closed"'
                raise DoorsillError(f"the hours {entry[:64]!r} are not understood; write them like {example}") from None
        if closed_days and not spans:
            spans = [(day, 0, DAY_MIN) for day in EVERY_DAY]
        self._is_open = bytearray(WEEK_MIN)
        for day, start, end in spans:
            if day not in closed_days:
                for minute in range(day * DAY_MIN + start, day * DAY_MIN + end):
                    self._is_open[minute % WEEK_MIN] = 1

    def open_share(self, local: datetime.datetime, minutes: int = 1) -> float:
        """How much of the next so many minutes it is open for."""
        first = local.weekday() * DAY_MIN + local.hour * 60 + local.minute
        return sum(self._is_open[minute % WEEK_MIN] for minute in range(first, first + minutes)) / minutes


def _clauses(entry: str) -> Iterator[tuple[frozenset[int], list[str]]]:
    """Some days and their times, which may be written in either order. Closed days have no times."""
    text = unicodedata.normalize("NFKC", entry).lower()
    for spelling, plain in _SPELLINGS.items():
        text = re.sub(spelling, plain, " ".join(text.split()))
    for sentence in text.strip("; ").split(";"):
        sentence, has_exceptions, exceptions = sentence.partition("except")
        if has_exceptions:
            yield _days(_words(exceptions)), []
        runs = [(kind, list(words)) for kind, words in groupby(_words(sentence), _kind)]
        if [kind for kind, _ in runs[:2]] in (["times"], ["times", "closed"]):
            yield EVERY_DAY, runs.pop(0)[1]
        elif not runs:
            raise ValueError(sentence)
        for pair in map(dict, zip(runs[::2], runs[1::2], strict=True)):
            yield _days(pair.get("days", [])), pair.get("times", [])


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z-]+|[^\s,:][^\s,]*", text)


def _kind(word: str) -> str:
    if word in ("closed", "off"):
        return "closed"
    return "times" if word[0].isdigit() else "days"


def _days(words: list[str]) -> frozenset[int]:
    if not words:
        raise ValueError("no days")
    days: set[int] = set()
    for word in words:
        first, *others = map(_day, word.strip("-").split("-", 1))
        last = others[0] if others else first
        days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
    return frozenset(days)


def _day(word: str) -> int:
    stem = word.removesuffix("s") if len(word) > 2 else word
    (number,) = (number for number, name in enumerate(DAY_NAMES) if len(stem) > 1 and name.startswith(stem))
    return number


def _spans(words: list[str]) -> Iterator[tuple[int, int]]:
    last_end = 0
    for word in words:
        start, end = _span(word)
        if re.fullmatch(r"[1-9][\d:-]+", word) and start < last_end <= start + NOON_MIN and end < NOON_MIN:
            start += NOON_MIN  # the second half of "9-12, 1-5"
            end += NOON_MIN
        yield start, end
        last_end = end


def _span(word: str) -> tuple[int, int]:
    """Its start and its end in minutes from midnight. The end is always the later."""
    if not (match := re.fullmatch(f"{_TIME}-{_TIME}", word)):
        raise ValueError(word)
    start_hour, start_minute, start_half, end_hour, end_minute, end_half = match.groups()
    start = _minutes(start_hour, start_minute, start_half)
    end = _minutes(end_hour, end_minute, end_half)
    if start >= DAY_MIN:
        raise ValueError(word)
    # A time with no am or pm, beside one that has it, is whichever makes the shorter day.
    if end_half and not start_half and 1 <= int(start_hour) <= 12:
        start = (end - ((end - start) % NOON_MIN or NOON_MIN)) % DAY_MIN
    elif start_half and not end_half and 1 <= int(end_hour) <= 12:
        end = start + ((end - start) % NOON_MIN or NOON_MIN)
    elif not (start_half or end_half) and end <= start < NOON_MIN + 60:
        if end_minute is None and start < NOON_MIN:
            raise ValueError(word)  # "9-5" could end in the afternoon or in the night
        if len(end_hour) == 1 and end >= EARLIEST_AFTERNOON_END_MIN:
            end += NOON_MIN
    return start, end if end > start else end + DAY_MIN


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    minutes = int(hour) * 60 + int(minute or 0)
    if minutes > DAY_MIN or (half == "a" and int(hour) > 12):
        raise ValueError(hour)
    return minutes % NOON_MIN + NOON_MIN * (half == "p") if half else minutes
