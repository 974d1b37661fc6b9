"""Reconciles a building's count with one line of another device. It touches no network, disk or clock.

The building hears of each crossing twice: at once as a message, which may be lost or repeated, and later in the line's
tally, which is always right. It counts the messages, and then adds whatever the tally shows that it has missed.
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
    """When a device sent its tally: the number of its last crossing by then, and the time by its own clock."""

    ledger: str = ""
    seq: int = 0
    time_ms: int = 0


class Account(Struct):
    """It is stored in one transaction with the occupancy, so that a power cut never leaves one without the other."""

    since_unix: float  # when the line became a door; what it counted earlier is no part of the occupancy
    complete_unix: float  # the last moment at which no crossing can have been missing
    tally: Tally = {}  # as the device last published it
    stamp: Stamp | None = None  # of that tally
    counted: Totals = (0, 0)  # how many of the tally's ins and outs are in the count, or need not be
    in_rows: Tally = {}  # the part of the tally whose history has come, or is not needed
    last_seqs: dict[str, int] = {}  # the last crossing counted under each ledger id, with the newest id last
    cards: tuple[str, ...] = ()  # that have been in the device since the line became a door
    complete_stamp: Stamp = Stamp()  # every crossing before this is counted, under whichever ledger id
    refused_total: int = 0  # the ins plus the outs of the last totals, if they were refused as absurd

    @property
    def missing(self) -> Totals:
        """The ins and outs that are in the tally, but not yet in the count."""
        return _excess(ever_counted(self.tally), self.counted)

    @property
    def only_heard(self) -> Totals:
        """The ins and outs that are in the count, but not yet in the device's own rows of history."""
        return _excess(self.counted, ever_counted(self.in_rows))

    @property
    def has_last_crossing(self) -> bool:
        """Whether the tally's last crossing has come. If so, any earlier ones that are missing will never come."""
        return bool(self.stamp and 0 < self.stamp.seq <= self.last_seqs.get(self.stamp.ledger, 0))

    def take_crossing(self, crossing: CrossingEvent) -> bool:
        """Count a crossing, or return False for a repeat. Refusing one wrongly is safe, since the tally has it."""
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
        """Merge in the line's published totals, unless they are out of date or have leapt absurdly."""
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
        """Merge in the tally that came with the last of the rows of history."""
        self._take(*self._with(own, card), stamp)
        from_before_rows = {EARLIER: self.tally[EARLIER]} if EARLIER in own else {}
        self.in_rows = shortened(merged(self.in_rows, own, from_before_rows))

    def note_rows(self, totals_by_writer: Mapping[str, Totals]) -> None:
        known = {writer: Entry(*totals) for writer, totals in totals_by_writer.items() if writer in self.tally}
        self.in_rows = merged(self.in_rows, known)

    def settle(self, now_unix: float, clock_lead_s: float) -> Totals:
        """Count what is missing, and return it. If those crossings come after all, they are taken for repeats."""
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
        """Treat so many of the first totals as missed, since they crossed while this building was being updated."""
        self.counted = _excess(self.counted, missed)
        self.in_rows = self.in_rows | {EARLIER: Entry(*_excess(_earlier(self.in_rows), missed))}

    def join(self, other: "Account") -> None:
        """Merge in the account of another key, which has turned out to be the same line."""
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
        """Return the merged tally, and its past: what earlier cards counted, which a restore has brought back."""
        self.cards = tuple(dict.fromkeys([*self.cards, card]))[-KEPT_IDS:]
        newer_cards = {card_of(writer) for writer in writers if self._is_since_start(writer)}
        earlier_cards = set(map(card_of, writers)) - {*self.cards, *newer_cards, *map(card_of, self.tally)}
        return merged(self.tally, writers), of_cards(writers, earlier_cards)

    def _continued(self, totals: LineTotals) -> tuple[Tally, Tally]:
        """As `_with`, for a release before 0.3. A new ledger's totals are its past, if they exceed its crossings."""
        tally = continued_to(self.tally, (totals.went_in, totals.went_out))
        more = _excess(ever_counted(tally), ever_counted(self.tally))
        is_news = self.stamp and (self.stamp.ledger == totals.ledger or sum(more) <= totals.seq)
        return tally, {} if is_news else {EARLIER: Entry(*more)}

    def _take(self, tally: Tally, past: Tally, stamp: Stamp) -> None:
        """Adopt this tally. Its `past` was counted before the line became a door, so it does not move the count."""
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
    """By how many ins and outs the first is ahead of the second."""
    return max(one[0] - other[0], 0), max(one[1] - other[1], 0)


def _earlier(tally: Tally) -> Totals:
    return ever_counted(of_cards(tally, [EARLIER]))
