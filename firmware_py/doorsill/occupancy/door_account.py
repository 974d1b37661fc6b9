"""Takes each crossing of another device's line once, and works out from its totals how many were never heard."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

# A backlog comes after its totals, so a difference is booked only once nothing has come of it for this long.
QUIET_S = 3.0
PATIENT_S = 40.0  # or this long, if the door says that more is coming, or its totals are behind its crossings
# No door is passed by more than this many at once, and then by so many more each second.
ABSURD_COUNT, ABSURD_PER_S = 25_000, 5.0
KEPT_LEDGER_IDS = 8

Count = Annotated[int, Meta(ge=0, le=2**53)]
LedgerId = Annotated[str, Meta(max_length=64)]


class LineTotals(Struct, frozen=True, omit_defaults=True):
    """The payload of `line/NAME`."""

    went_in: Count = msgspec.field(name="in")
    went_out: Count = msgspec.field(name="out")
    ledger: LedgerId
    seq: Count
    time: Count = 0
    formerly: tuple[str, ...] = ()  # the line's earlier names


class Missed(Struct, frozen=True):
    """Crossings that are known only from the totals."""

    start_unix: float
    end_unix: float
    went_in: int
    went_out: int


class DoorAccount(Struct):
    """All of it is stored, in one transaction with the occupancy."""

    agreed: LineTotals | None = None  # the last totals that are wholly booked
    agreed_unix: float = 0.0  # the last moment at which nothing can have been missing
    since: tuple[int, int] = (0, 0)  # in and out, taken since those totals
    in_this_ledger: tuple[int, int] = (0, 0)  # those of them that came after a change of ledger
    ledger: str = ""
    seq: int = 0  # the highest taken
    earlier_ledgers: tuple[str, ...] = ()
    awaited: LineTotals | None = None  # newer totals, whose crossings have not all come
    awaited_unix: float = 0.0  # when they came, or the last of those crossings
    refused: LineTotals | None = None

    def is_ahead(self, ledger: str, seq: int) -> bool:
        """A crossing after the awaited totals shows that the ones before it will never come."""
        return (
            self.awaited is not None
            and ledger == self.awaited.ledger
            and seq > self.awaited.seq >= self._seq_of(ledger)
        )

    def take_crossing(self, ledger: str, seq: int, is_in: bool, now_unix: float) -> bool:
        """False for a repeat."""
        if ledger in self.earlier_ledgers or seq <= self._seq_of(ledger):
            return False
        self._follow(ledger)
        self.seq, self.awaited_unix = seq, now_unix
        self.since, self.in_this_ledger = _plus(self.since, is_in), _plus(self.in_this_ledger, is_in)
        self._agree_if_whole(now_unix)
        return True

    def take_totals(self, totals: LineTotals, now_unix: float) -> None:
        agreed = self.agreed
        if agreed is None:  # what it counted before it was a door of ours is none of our business
            self._agree(totals, now_unix)
        elif totals.time >= agreed.time and (totals.seq >= agreed.seq or totals.time > agreed.time):
            self._await(totals, now_unix)
        elif totals.ledger not in self.earlier_ledgers and totals.seq >= self._seq_of(totals.ledger):
            self._await(totals, now_unix)  # its clock has been set back, or tells no time

    def is_overdue(self, now_unix: float, has_backlog: bool) -> bool:
        if self.awaited is None:
            return False
        is_behind = self.awaited.seq < self._seq_of(self.awaited.ledger)
        return abs(now_unix - self.awaited_unix) >= (PATIENT_S if has_backlog or is_behind else QUIET_S)

    def give_up_waiting(self, now_unix: float) -> Missed | None:
        """Book the awaited totals, unless they are absurd."""
        totals, start_unix = self.awaited, min(self.agreed_unix, now_unix)
        assert totals
        went_in, went_out = (max(count, 0) for count in self._missing(totals))
        most = ABSURD_COUNT + ABSURD_PER_S * (now_unix - start_unix)
        if went_in + went_out <= most:
            self._agree(totals, now_unix)
            last_unix = totals.time / 1000
            return Missed(start_unix, last_unix if start_unix < last_unix < now_unix else now_unix, went_in, went_out)
        if self.refused and 0 < _sum(totals) - _sum(self.refused) <= ABSURD_COUNT:
            self._agree(totals, now_unix)  # it counts on from there, so from now on its totals serve again
        else:
            self.awaited, self.refused = None, totals
        return None

    def _await(self, totals: LineTotals, now_unix: float) -> None:
        if self.awaited is None:
            self.awaited_unix = now_unix
        self.awaited = totals
        self._agree_if_whole(now_unix)

    def _agree_if_whole(self, now_unix: float) -> None:
        totals = self.awaited
        if totals and totals.seq >= self._seq_of(totals.ledger) and self._missing(totals) == (0, 0):
            self._agree(totals, now_unix)

    def _missing(self, totals: LineTotals) -> tuple[int, int]:
        agreed = self.agreed
        assert agreed
        has_fallen = totals.went_in < agreed.went_in or totals.went_out < agreed.went_out
        if has_fallen and totals.ledger != agreed.ledger:  # it has started from 0
            taken = self.in_this_ledger if totals.ledger == self.ledger else (0, 0)
        else:
            taken = agreed.went_in + self.since[0], agreed.went_out + self.since[1]
        return totals.went_in - taken[0], totals.went_out - taken[1]

    def _agree(self, totals: LineTotals, now_unix: float) -> None:
        self._follow(totals.ledger)
        # Retained totals may be old, and the door may have counted on since without a connection.
        true_at_unix = min(totals.time / 1000, now_unix) if self.agreed and totals.time else now_unix
        self.agreed, self.agreed_unix, self.seq = totals, max(self.agreed_unix, true_at_unix), totals.seq
        self.since = self.in_this_ledger = (0, 0)
        self.awaited = self.refused = None

    def _follow(self, ledger: str) -> None:
        if ledger != self.ledger:
            earlier = [other for other in (*self.earlier_ledgers, self.ledger) if other != ledger]
            self.ledger, self.earlier_ledgers = ledger, tuple(earlier[-KEPT_LEDGER_IDS:])
            self.in_this_ledger = (0, 0)

    def _seq_of(self, ledger: str) -> int:
        return self.seq if ledger == self.ledger else 0


def _plus(counts: tuple[int, int], is_in: bool) -> tuple[int, int]:
    return (counts[0] + 1, counts[1]) if is_in else (counts[0], counts[1] + 1)


def _sum(totals: LineTotals) -> int:
    return totals.went_in + totals.went_out
