"""The ins and outs through some doors, in which someone who passes several lines of a doorway counts once."""

from collections.abc import Mapping
from typing import NamedTuple

from doorsill.ledger.days import GROUPS_IN, GROUPS_OUT, IN, OUT, STAFF_IN, STAFF_OUT, Series
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.pending import Amounts
from doorsill.ledger.tally import EARLIER
from doorsill.local_time import QUARTER_S

SAME_PASSAGE_S = 15.0


class Door(NamedTuple):
    """A line that leads into a space."""

    device: str  # "" for this one
    key: str


class Membership(NamedTuple):
    """How a door belongs to a space."""

    sign: int  # 1 if its "in" leads in, and -1 if it leads out
    rows_from_unix: float = float("inf")  # from when the space's history is read from that line's own rows


class Passage(NamedTuple):
    """One person's crossing of one door."""

    door: Door
    time_unix: float
    is_in: bool
    leads_group: bool
    is_visit: bool
    person: int | None = None  # known for this device's own lines

    def amounts(self) -> Amounts:
        whole, staff, groups = (IN, STAFF_IN, GROUPS_IN) if self.is_in else (OUT, STAFF_OUT, GROUPS_OUT)
        return {whole: 1, staff: int(not self.is_visit), groups: int(self.is_visit and self.leads_group)}


class Missed(NamedTuple):
    """Crossings whose times are not known."""

    start_unix: float
    end_unix: float
    went_in: int
    went_out: int
    is_visit: bool


def amounts_of(went_in: int, went_out: int, is_visit: bool) -> Amounts:
    """What to book for crossings of which nothing more is known. Each person counts as a group of one."""
    kind_in, kind_out = (GROUPS_IN, GROUPS_OUT) if is_visit else (STAFF_IN, STAFF_OUT)
    return {IN: went_in, OUT: went_out, kind_in: went_in, kind_out: went_out}


class Bookkeeper:
    """Books passages in the history. Whoever crosses a line for staff was no visitor at the lines just before it."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._recent: dict[int, list[tuple[Series, Passage]]] = {}  # by person, with the longest ago first
        self._staff: set[int] = set()

    def judged(self, passage: Passage, is_staff_line: bool) -> Passage:
        """Return the passage, marked as no visit if its person is staff. Their last ones are rebooked as such."""
        assert passage.person is not None
        long_ago_unix = passage.time_unix - SAME_PASSAGE_S
        while self._recent and next(iter(self._recent.values()))[-1][1].time_unix < long_ago_unix:
            del self._recent[oldest := next(iter(self._recent))]
            self._staff.discard(oldest)
        if is_staff_line and passage.person not in self._staff:
            self._staff.add(passage.person)
            for series, earlier in self._recent.get(passage.person, ()):
                if earlier.time_unix >= long_ago_unix:
                    as_visit = earlier.amounts()
                    as_staff = earlier._replace(is_visit=False).amounts()
                    self.ledger.history.count(
                        series, earlier.time_unix, {it: as_staff[it] - as_visit[it] for it in as_staff}
                    )
        return passage._replace(is_visit=False) if passage.person in self._staff else passage

    def book(self, series: Series, passage: Passage) -> None:
        self.ledger.history.count(series, passage.time_unix, passage.amounts())
        if passage.person is not None:
            recent = self._recent.pop(passage.person, [])
            long_ago_unix = passage.time_unix - SAME_PASSAGE_S
            self._recent[passage.person] = [
                *(it for it in recent if it[1].time_unix >= long_ago_unix),
                (series, passage),
            ]

    def forget_people(self) -> None:
        self._recent.clear()
        self._staff.clear()


class DoorGroup:
    """The doors of one space, or all lines together. It books their crossings as visits in one series."""

    def __init__(self, bookkeeper: Bookkeeper, series: Series) -> None:
        self.series = series
        self.doors: Mapping[Door, Membership] = {}
        self.has_all_doors = True  # each of its doors is a line that is known
        self.is_watched = False
        self._bookkeeper = bookkeeper
        self._passages: dict[int, tuple[Passage, int]] = {}  # each person's last, with its change; oldest first

    def cross(self, passage: Passage) -> int:
        """Book a passage, and return the change to the count: 0 if another line has just counted that person."""
        membership = self.doors[passage.door]
        change = membership.sign * (1 if passage.is_in else -1)
        if passage.person is not None:
            self._forget_passages_before(passage.time_unix - SAME_PASSAGE_S)
            last, last_change = self._passages.get(passage.person, (passage, 0))
            if last_change == change and last.door != passage.door:
                return 0
            self._passages.pop(passage.person, None)
            self._passages[passage.person] = passage, change
        if passage.time_unix < membership.rows_from_unix:
            self._bookkeeper.book(self._series_for(passage.door), passage._replace(is_in=change > 0))
        return change

    def miss(self, door: Door, missed: Missed) -> tuple[int, int]:
        """Book missed crossings, and return how many of them went into the space and out of it."""
        membership = self.doors[door]
        counts = (missed.went_in, missed.went_out)
        went_in, went_out = counts if membership.sign > 0 else counts[::-1]
        if missed.end_unix <= membership.rows_from_unix:
            start_unix = max(missed.start_unix, membership.rows_from_unix - 2 * QUARTER_S)
            amounts = amounts_of(went_in, went_out, missed.is_visit)
            self._bookkeeper.ledger.history.spread(self._series_for(door), start_unix, missed.end_unix, amounts)
        return went_in, went_out

    def note_watched(self, is_watched: bool) -> None:
        self.is_watched = is_watched

    def forget_people(self) -> None:
        """Call it when tracking restarts, since people's ids may then be given to others."""
        self._passages.clear()

    def _series_for(self, door: Door) -> Series:
        """Other devices' crossings go under the writer EARLIER, where release 0.2 replaces them if it comes back."""
        return self.series._replace(writer=EARLIER) if door.device else self.series

    def _forget_passages_before(self, time_unix: float) -> None:
        while self._passages and next(iter(self._passages.values()))[0].time_unix < time_unix:
            del self._passages[next(iter(self._passages))]
