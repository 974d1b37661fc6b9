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


class Stamp(Struct, frozen=True):
    """The moment at which a device told of its tally: its last crossing, and its clock."""

    ledger: str = ""
    seq: int = 0
    time_ms: int = 0


class Account(Struct):
    """All of it is stored, in one transaction with the occupancy."""

    since_unix: float  # what the line counted before then is no part of the occupancy
    complete_unix: float  # the last moment at which nothing can have been missing
    tally: Tally = {}
    stamp: Stamp | None = None
    counted: Totals = (0, 0)  # of all that the tally has ever counted
    in_rows: Tally = {}  # those of the tally whose rows have come, or which are from before the start
    last_seqs: dict[str, int] = {}  # the last that is taken, by ledger id, with the newest id last
    cards: tuple[str, ...] = ()  # that have been in the device since the start
    complete_stamp: Stamp = Stamp()  # all before this is taken, under whichever ledger id
    refused_total: int = 0  # the sum of the last totals, if they were absurd

    @property
    def missing(self) -> Totals:
        return _excess(ever_counted(self.tally), self.counted)

    @property
    def only_heard(self) -> Totals:
        return _excess(self.counted, ever_counted(self.in_rows))

    @property
    def has_last_crossing(self) -> bool:
        """The last crossing that the tally holds has come, so any before it that have not will never."""
        return bool(self.stamp and 0 < self.stamp.seq <= self.last_seqs.get(self.stamp.ledger, 0))

    def take_crossing(self, crossing: CrossingEvent) -> bool:
        """False for a repeat. To leave one out is safe, since the tally then makes up for it."""
        is_old = (
            crossing.ledger != self.complete_stamp.ledger
            and crossing.time
            and crossing.time <= self.complete_stamp.time_ms
        )
        if is_old or crossing.seq <= self.last_seqs.get(crossing.ledger, 0):
            return False
        self._note_seq(crossing.ledger, crossing.seq)
        self.counted = _plus(self.counted, (1, 0) if crossing.direction == "in" else (0, 1))
        return True

    def take_totals(self, totals: LineTotals, now_unix: float) -> None:
        stamp = Stamp(totals.ledger, totals.seq, totals.time)
        total_count = totals.went_in + totals.went_out
        if totals.card:
            tally, past = self._with(totals.writers, totals.card)
        elif self._is_stale(stamp):
            return
        else:
            tally, past = self._continued(totals)
        news = _excess(_excess(ever_counted(tally), ever_counted(past)), self.counted)
        if self.stamp and sum(news) > ABSURD_COUNT + ABSURD_PER_S * max(now_unix - self.complete_unix, 0):
            if not 0 < total_count - self.refused_total <= ABSURD_COUNT:
                self.refused_total = total_count
                return
            self.counted, self.in_rows, past = ever_counted(tally), tally, {}  # it counts on from there, and so do we
        self._take(tally, past, stamp)

    def take_rows(self, own: Tally, card: str, stamp: Stamp) -> None:
        """The device's rows have all come, and hold this tally."""
        self._take(*self._with(own, card), stamp)
        from_before_rows = {EARLIER: self.tally[EARLIER]} if EARLIER in own else {}
        self.in_rows = shortened(merged(self.in_rows, own, from_before_rows))

    def note_rows(self, totals_by_writer: Mapping[str, Totals]) -> None:
        known = {writer: Entry(*totals) for writer, totals in totals_by_writer.items() if writer in self.tally}
        self.in_rows = merged(self.in_rows, known)

    def settle(self, now_unix: float, clock_lead_s: float) -> Totals:
        """Take in what is missing, and return it. Those crossings are repeats if they come after all."""
        missing = self.missing
        stamp = self.stamp
        self.counted = _plus(self.counted, missing)
        if stamp and stamp.seq >= self.last_seqs.get(stamp.ledger, 0):
            if stamp.ledger in [*self.last_seqs][-1:] and stamp.seq:  # nothing has been heard since
                self.counted = ever_counted(self.tally)
            self._note_seq(stamp.ledger, stamp.seq)
            stamp_unix = stamp.time_ms / 1000 - clock_lead_s if stamp.time_ms else now_unix
            self.complete_unix = max(self.complete_unix, min(stamp_unix, now_unix))
        if stamp and self.tally.keys() - {EARLIER}:  # totals alone may have lost a backlog in a start from 0
            self.complete_stamp = stamp
        return missing

    def add_missed(self, missed: Totals) -> None:
        """Of the first totals, these are to be made up for after all."""
        self.counted = _excess(self.counted, missed)
        self.in_rows = self.in_rows | {EARLIER: Entry(*_excess(_earlier(self.in_rows), missed))}

    def join(self, other: "Account") -> None:
        """Two keys have turned out to be one line's."""
        self.tally = merged(self.tally, other.tally)
        self.last_seqs = self.last_seqs | other.last_seqs
        self.counted = _plus(self.counted, other.counted)
        self.in_rows = merged(self.in_rows, other.in_rows)
        self.stamp = self.stamp or other.stamp

    def _is_stale(self, stamp: Stamp) -> bool:
        last = self.stamp
        if last and last.ledger == stamp.ledger and stamp.seq < last.seq:
            return stamp.time_ms <= last.time_ms
        return bool(last and last.ledger != stamp.ledger and 0 < stamp.time_ms < last.time_ms)

    def _with(self, writers: Tally, card: str) -> tuple[Tally, Tally]:
        """The merged tally, and the part of it that is an earlier card's from before the start, as after a restore."""
        self.cards = tuple(dict.fromkeys([*self.cards, card]))[-KEPT_IDS:]
        newer_cards = {card_of(writer) for writer in writers if self._is_since_start(writer)}
        earlier_cards = set(map(card_of, writers)) - {*self.cards, *newer_cards, *map(card_of, self.tally)}
        return merged(self.tally, writers), of_cards(writers, earlier_cards)

    def _continued(self, totals: LineTotals) -> tuple[Tally, Tally]:
        """The same for totals without writers. A leap beyond a new ledger's own crossings is its past."""
        tally = continued_to(self.tally, (totals.went_in, totals.went_out))
        more = _excess(ever_counted(tally), ever_counted(self.tally))
        is_news = self.stamp and (self.stamp.ledger == totals.ledger or sum(more) <= totals.seq)
        return tally, {} if is_news else {EARLIER: Entry(*more)}

    def _take(self, tally: Tally, past: Tally, stamp: Stamp) -> None:
        """`past` is new to this account, but was counted before it began."""
        if self.stamp is None:
            past = {writer: it for writer, it in tally.items() if not self._is_since_start(writer)}
            later = _excess(ever_counted(tally), ever_counted(past))
            if stamp.seq >= self.last_seqs.get(stamp.ledger, 0):  # the tally holds those that were heard before it
                self.counted = min(self.counted[0], later[0]), min(self.counted[1], later[1])
        self.counted = _plus(self.counted, ever_counted(past))
        earlier = {EARLIER: Entry(*_plus(_earlier(self.in_rows), _earlier(past)))} if EARLIER in past else {}
        self.in_rows = merged(self.in_rows, past, earlier)
        self.tally = shortened(tally)
        self.refused_total = 0
        if not (self.stamp and self.stamp.ledger == stamp.ledger and self.stamp.seq > stamp.seq):
            self.stamp = stamp

    def _is_since_start(self, writer: str) -> bool:
        return start_ms_of(writer) > self.since_unix * 1000

    def _note_seq(self, ledger: str, seq: int) -> None:
        others = [(other, last) for other, last in self.last_seqs.items() if other != ledger]
        self.last_seqs = dict([*others[-KEPT_IDS:], (ledger, seq)])


def _plus(one: Totals, other: Totals) -> Totals:
    return one[0] + other[0], one[1] + other[1]


def _excess(one: Totals, other: Totals) -> Totals:
    return max(one[0] - other[0], 0), max(one[1] - other[1], 0)


def _earlier(tally: Tally) -> Totals:
    return ever_counted(of_cards(tally, [EARLIER]))
