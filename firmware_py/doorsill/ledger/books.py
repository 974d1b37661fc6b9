"""The ledger's totals: which lines there are, and how many each writer has counted on each.

docs/architecture.md explains cards and writers, and what must always hold. tests/station/test_model.py checks that.
"""

import secrets
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from doorsill.config.labels import Labels
from doorsill.ledger.tally import (
    Entry,
    Tally,
    Totals,
    merged,
    new_writer,
    of_cards,
    shortened,
    start_ms_of,
    zeroed,
)

VERSION = 3

Tallies = dict[str, Tally]  # by the key of their line


def random_id(length: int = 16) -> str:
    return secrets.token_hex(length // 2)


class Books(Struct, frozen=True):
    """The part of the ledger's state that seldom changes: the labels, and the totals of earlier runs."""

    card: str  # made with the ledger; a copy of the card has the same
    version: int = VERSION
    labels: Labels = Labels()
    own: Tallies = {}  # counted on this card in earlier runs, or restored with their history
    # What only the broker knew of. It stays behind if the id changes, since the id may have been another device's.
    heard: Tallies = {}
    heard_as: str = ""
    counted_as: str = ""  # the id that the owner chose for this card's own counts
    restored_cards: tuple[str, ...] = ()
    taken_over: dict[str, int] = {}  # the ledgers of releases that had no writers, each with its last seq
    zeroed_ms: int = 0  # the last start from 0
    is_zero_unpublished: bool = False  # no broker has been reached since


class Run(Struct, frozen=True):
    """The part of the ledger's state that changes with each crossing."""

    ledger: str  # the id under which crossings are numbered
    seq: int = 0
    last_id: int = 0  # in `crossing_log`
    delivered_id: int = 0  # the broker has taken every crossing up to this one
    writer: str = ""
    counted: dict[str, Totals] = {}  # by this writer
    notice: tuple[float, str] = (0.0, "")  # when something befell the ledger, and what

    def tallies(self) -> Tallies:
        return {key: {self.writer: Entry(*totals)} for key, totals in self.counted.items()}


@dataclass(frozen=True)
class LedgerState:
    books: Books
    run: Run

    @classmethod
    def blank(cls) -> "LedgerState":
        card = random_id(8)
        return cls(Books(card, labels=Labels(card)), Run(random_id()))

    def own(self) -> Tallies:
        """What this card has counted, or has been restored with."""
        return all_merged(self.books.own, self.run.tallies())

    def everything(self) -> Tallies:
        """The card's own tallies, with what only the broker knew of."""
        return all_merged(self.own(), self.books.heard)

    def with_new_writer(self, now_ms: int) -> "LedgerState":
        """Begin a writer that starts later than all of this card's others, whatever the clock says."""
        card = self.books.card
        starts_ms = [start_ms_of(writer) for tally in self.everything().values() for writer in of_cards(tally, [card])]
        writer = new_writer(card, max(now_ms, start_ms_of(self.run.writer), *starts_ms) + 1)
        return LedgerState(replace(self.books, own=self.own()), replace(self.run, writer=writer, counted={}))


class ShortTallies:
    """The tallies as they are published. Shortening the past takes time, so that is done once for the same books."""

    def __init__(self, books: Books, writer: str, with_heard: bool = True) -> None:
        self.books = books
        self._past: Tallies = {}
        for key, tally in all_merged(books.own, books.heard if with_heard else {}).items():
            present = {writer: tally.pop(writer)} if writer in tally else {}
            self._past[key] = shortened(tally) | present

    def with_run(self, run: Run) -> Tallies:
        return all_merged(self._past, run.tallies())


def all_merged(*several: Tallies) -> Tallies:
    keys = dict.fromkeys(key for tallies in several for key in tallies)
    return {key: merged(*(tallies.get(key, {}) for tallies in several)) for key in keys}


def all_zeroed(tallies: Tallies) -> Tallies:
    return {key: zeroed(tally) for key, tally in tallies.items()}
