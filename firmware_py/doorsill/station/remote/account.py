"""How far a building's count has taken in one line of another device. Pure.

Live crossings make the count prompt. The line's tally says how many there have been, so any that were not heard are
made up for, and none twice.
"""

from collections.abc import Mapping

from msgspec import Struct

from doorsill.ledger.tally import (
    EARLIER,
    Entry,
    Tally,
    Totals,
    card_of,
    continued_to,
    ever_counted,
    merged,
    of_cards,
    shortened,
    start_ms_of,
)
from doorsill.mqtt.payloads import CrossingEvent, LineTotals

# No door is passed by more than this many at once, and then by so many more each second.
ABSURD_COUNT, ABSURD_PER_S = 25_000, 5.0
KEPT_IDS = 8  # of ledgers, and of cards


class Mark(Struct, frozen=True):
    """The moment at which a device told of its tally: its last crossing, and its clock."""

    ledger: str = ""
    seq: int = 0
    time_ms: int = 0


class Account(Struct):
    """All of it is stored, in one transaction with the occupancy."""

    since_unix: float  # what the line counted before then is no part of the occupancy
    agreed_unix: float  # the last moment at which nothing can have been missing
    tally: Tally = {}
    told: Mark | None = None
    taken: Totals = (0, 0)  # of all that the tally has ever counted
    rowed: Tally = {}  # those of the tally whose rows have come, or which are from before the start
    seqs: dict[str, int] = {}  # the last that is taken, by ledger id, with the newest id last
    cards: tuple[str, ...] = ()  # that have been in the device since the start
    whole: Mark = Mark()  # all before this is taken, under whichever ledger id
    refused_count: int = 0  # the sum of the last totals, if they were absurd

    @property
    def missing(self) -> Totals:
        return _more(ever_counted(self.tally), self.taken)

    @property
    def only_heard(self) -> Totals:
        return _more(self.taken, ever_counted(self.rowed))

    @property
    def is_through(self) -> bool:
        """The last crossing that the tally holds has come, so any before it that have not will never."""
        return bool(self.told and 0 < self.told.seq <= self.seqs.get(self.told.ledger, 0))

    def take_crossing(self, crossing: CrossingEvent) -> bool:
        """False for a repeat. To leave one out is safe, since the tally then makes up for it."""
        is_old = crossing.ledger != self.whole.ledger and crossing.time and crossing.time <= self.whole.time_ms
        if is_old or crossing.seq <= self.seqs.get(crossing.ledger, 0):
            return False
        self._note_seq(crossing.ledger, crossing.seq)
        self.taken = _plus(self.taken, (1, 0) if crossing.direction == "in" else (0, 1))
        return True

    def take_totals(self, totals: LineTotals, now_unix: float) -> None:
        told = Mark(totals.ledger, totals.seq, totals.time)
        total_count = totals.went_in + totals.went_out
        if totals.card:
            tally, past = self._with(totals.writers, totals.card)
        elif self._is_stale(told):
            return
        else:
            tally, past = self._continued(totals)
        news = _more(_more(ever_counted(tally), ever_counted(past)), self.taken)
        if self.told and sum(news) > ABSURD_COUNT + ABSURD_PER_S * max(now_unix - self.agreed_unix, 0):
            if not 0 < total_count - self.refused_count <= ABSURD_COUNT:
                self.refused_count = total_count
                return
            self.taken, self.rowed, past = ever_counted(tally), tally, {}  # it counts on from there, and so do we
        self._take(tally, past, told)

    def take_rows(self, own: Tally, card: str, told: Mark) -> None:
        """The device's rows have all come, and hold this tally."""
        self._take(*self._with(own, card), told)
        from_before_rows = {EARLIER: self.tally[EARLIER]} if EARLIER in own else {}
        self.rowed = shortened(merged(self.rowed, own, from_before_rows))

    def note_rows(self, totals_by_writer: Mapping[str, Totals]) -> None:
        known = {writer: Entry(*totals) for writer, totals in totals_by_writer.items() if writer in self.tally}
        self.rowed = merged(self.rowed, known)

    def settle(self, now_unix: float, clock_lead_s: float) -> Totals:
        """Take in what is missing, and return it. Those crossings are repeats if they come after all."""
        missing = self.missing
        told = self.told
        self.taken = _plus(self.taken, missing)
        if told and told.seq >= self.seqs.get(told.ledger, 0):
            if told.ledger in [*self.seqs][-1:] and told.seq:  # nothing has been heard since
                self.taken = ever_counted(self.tally)
            self._note_seq(told.ledger, told.seq)
            told_unix = told.time_ms / 1000 - clock_lead_s if told.time_ms else now_unix
            self.agreed_unix = max(self.agreed_unix, min(told_unix, now_unix))
        if told and self.tally.keys() - {EARLIER}:  # totals alone may have lost a backlog in a start from 0
            self.whole = told
        return missing

    def owe(self, missed: Totals) -> None:
        """Of the first totals, these are to be made up for after all."""
        self.taken = _more(self.taken, missed)
        self.rowed = self.rowed | {EARLIER: Entry(*_more(_earlier(self.rowed), missed))}

    def join(self, other: "Account") -> None:
        """Two keys have turned out to be one line's."""
        self.tally = merged(self.tally, other.tally)
        self.seqs = self.seqs | other.seqs
        self.taken = _plus(self.taken, other.taken)
        self.rowed = merged(self.rowed, other.rowed)
        self.told = self.told or other.told

    def _is_stale(self, told: Mark) -> bool:
        last = self.told
        if last and last.ledger == told.ledger and told.seq < last.seq:
            return told.time_ms <= last.time_ms
        return bool(last and last.ledger != told.ledger and 0 < told.time_ms < last.time_ms)

    def _with(self, writers: Tally, card: str) -> tuple[Tally, Tally]:
        """The merged tally, and the part of it that is an earlier card's from before the start, as after a restore."""
        self.cards = tuple(dict.fromkeys([*self.cards, card]))[-KEPT_IDS:]
        newer_cards = {card_of(writer) for writer in writers if self._is_since_start(writer)}
        earlier_cards = set(map(card_of, writers)) - {*self.cards, *newer_cards, *map(card_of, self.tally)}
        return merged(self.tally, writers), of_cards(writers, earlier_cards)

    def _continued(self, totals: LineTotals) -> tuple[Tally, Tally]:
        """The same for totals without writers. A leap beyond a new ledger's own crossings is its past."""
        tally = continued_to(self.tally, (totals.went_in, totals.went_out))
        more = _more(ever_counted(tally), ever_counted(self.tally))
        is_news = self.told and (self.told.ledger == totals.ledger or sum(more) <= totals.seq)
        return tally, {} if is_news else {EARLIER: Entry(*more)}

    def _take(self, tally: Tally, past: Tally, told: Mark) -> None:
        """`past` is new to this account, but was counted before it began."""
        if self.told is None:
            past = {writer: it for writer, it in tally.items() if not self._is_since_start(writer)}
            later = _more(ever_counted(tally), ever_counted(past))
            if told.seq >= self.seqs.get(told.ledger, 0):  # the tally holds those that were heard before it
                self.taken = min(self.taken[0], later[0]), min(self.taken[1], later[1])
        self.taken = _plus(self.taken, ever_counted(past))
        earlier = {EARLIER: Entry(*_plus(_earlier(self.rowed), _earlier(past)))} if EARLIER in past else {}
        self.rowed = merged(self.rowed, past, earlier)
        self.tally = shortened(tally)
        self.refused_count = 0
        if not (self.told and self.told.ledger == told.ledger and self.told.seq > told.seq):
            self.told = told

    def _is_since_start(self, writer: str) -> bool:
        return start_ms_of(writer) > self.since_unix * 1000

    def _note_seq(self, ledger: str, seq: int) -> None:
        others = [(other, last) for other, last in self.seqs.items() if other != ledger]
        self.seqs = dict([*others[-KEPT_IDS:], (ledger, seq)])


def _plus(one: Totals, other: Totals) -> Totals:
    return one[0] + other[0], one[1] + other[1]


def _more(one: Totals, other: Totals) -> Totals:
    return max(one[0] - other[0], 0), max(one[1] - other[1], 0)


def _earlier(tally: Tally) -> Totals:
    return ever_counted(of_cards(tally, [EARLIER]))
