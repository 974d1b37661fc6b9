"""A line's lifetime totals, as a grow-only counter (Shapiro and others, 2011).

A writer is one run of one card, since a card cannot know that it has been copied. It raises only its own entry. The
total is the sum of the entries, and a merge takes the greater of each. So taking in a backup, a broker's copy or a
repeated message is the same operation, in any order and any number of times.
"""

import functools
import operator
import secrets
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import astuple

EARLIER = "earlier"  # the one writer of all that was counted before there were writers
LISTED_WRITERS = 12  # on the broker. More make each message longer, and let copies of a card stay apart for longer.

Count = Annotated[int, Meta(ge=0, le=2**53)]
Totals = tuple[int, int]  # in and out


class Entry(Struct, frozen=True, omit_defaults=True):
    went_in: Count = field(default=0, name="in")
    went_out: Count = field(default=0, name="out")
    # So many of them came before the owner started from 0.
    zero_in: Count = 0
    zero_out: Count = 0


# By writer, as CARD-START-RANDOM. CARD-START alone stands for all of that card's writers that started before then.
Tally = dict[Annotated[str, Meta(max_length=40)], Entry]


def new_writer(card: str, start_ms: int) -> str:
    return f"{_summary_name(card, start_ms)}-{secrets.token_hex(2)}"


def card_of(writer: str) -> str:
    return writer.partition("-")[0]


def start_ms_of(writer: str) -> int:
    """When a writer started, or 0 if its name does not say."""
    start = writer.partition("-")[2].partition("-")[0]
    return int(start) if start.isdecimal() else 0


def is_summary(writer: str) -> bool:
    return writer.count("-") == 1


def merged(*tallies: Tally) -> Tally:
    entries: Tally = {}
    for tally in tallies:
        for writer, entry in tally.items():
            entries[writer] = _greater(entries[writer], entry) if writer in entries else entry
    return entries


def summed(tally: Tally) -> Entry:
    """Add up a tally. Where it has both a summary and the writers within it, the greater of the two counts."""
    by_card: dict[str, Entry] = {}
    for writer in sorted(tally):
        card = card_of(writer)
        join = _greater if is_summary(writer) else _plus
        by_card[card] = join(by_card[card], tally[writer]) if card in by_card else tally[writer]
    return functools.reduce(_plus, by_card.values()) if by_card else Entry()


def totals_of(tally: Tally) -> Totals:
    """The ins and outs since the last start from 0."""
    whole = summed(tally)
    return max(whole.went_in - whole.zero_in, 0), max(whole.went_out - whole.zero_out, 0)


def ever_counted(tally: Tally) -> Totals:
    whole = summed(tally)
    return whole.went_in, whole.went_out


def zeroed(tally: Tally) -> Tally:
    return {writer: Entry(it.went_in, it.went_out, it.went_in, it.went_out) for writer, it in tally.items()}


def continued_to(tally: Tally, totals: Totals) -> Tally:
    """Bring a tally up to the totals of a release that had no writers. If they are lower, it started from 0."""
    if any(theirs < ours for theirs, ours in zip(totals, totals_of(tally), strict=True)):
        tally = zeroed(tally)
    more = Entry(*(theirs - ours for theirs, ours in zip(totals, totals_of(tally), strict=True)))
    return tally | {EARLIER: _plus(tally.get(EARLIER, Entry()), more)}


def shortened(tally: Tally) -> Tally:
    """The same totals, with only the newest writers listed, and one summary of the others for each card."""
    starts_ms = sorted(start_ms_of(writer) for writer in tally if writer != EARLIER)
    if len(starts_ms) <= LISTED_WRITERS:
        return tally
    old = {writer for writer in tally if writer != EARLIER and start_ms_of(writer) < starts_ms[-LISTED_WRITERS]}
    short = {writer: entry for writer, entry in tally.items() if writer not in old}
    for card in set(map(card_of, old)):
        writers = of_cards({writer: tally[writer] for writer in old}, [card])
        beyond_ms = max(start_ms_of(writer) + (not is_summary(writer)) for writer in writers)
        short = merged(short, {_summary_name(card, beyond_ms): summed(writers)})
    return short


def of_cards(tally: Tally, cards: Iterable[str]) -> Tally:
    wanted = set(cards)
    return {writer: entry for writer, entry in tally.items() if card_of(writer) in wanted}


def _summary_name(card: str, beyond_ms: int) -> str:
    """These names sort by time, with a summary before any writer that started at the same moment."""
    return f"{card}-{beyond_ms:013}"


def _greater(one: Entry, other: Entry) -> Entry:
    return Entry(*map(max, astuple(one), astuple(other)))


def _plus(one: Entry, other: Entry) -> Entry:
    return Entry(*map(operator.add, astuple(one), astuple(other)))
