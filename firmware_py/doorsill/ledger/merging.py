"""Takes in what a broker or a backup holds of this device. Doing it twice, or in another order, changes nothing."""

import math
import time
from collections.abc import Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from doorsill.config.labels import SAME_PLACE_M, Label, apart_m, present_key
from doorsill.ledger import days
from doorsill.ledger.books import LedgerState, Tallies, all_merged, all_zeroed, random_id
from doorsill.ledger.days import line_series
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.tally import EARLIER, card_of, ever_counted, is_summary, merged, of_cards, start_ms_of, summed


class OutsideCopy(Struct, frozen=True):
    """What a broker or a backup holds of this device."""

    labels: Mapping[str, Label]  # of its lines
    tallies: Tallies
    cards: frozenset[str]  # that wrote it
    last_seqs: Mapping[str, int]  # by ledger id
    zeroed_ms: int


def start_from_zero(ledger: Ledger, is_published: bool) -> None:
    """Mark all counts so far as coming before the new start. `is_published` says whether the broker is connected."""
    books = ledger.state.books
    run = ledger.state.run
    books = replace(
        books,
        own=all_zeroed(ledger.state.own()),
        heard=all_zeroed(books.heard),
        zeroed_ms=max(round(time.time() * 1000), books.zeroed_ms + 1),
        is_zero_unpublished=not is_published,
    )
    ledger.state = LedgerState(books, replace(run, ledger=random_id(), seq=0))


def use_id(ledger: Ledger, station_id: str) -> bool:
    """Forget what the broker said under an earlier id. Returns whether another device seems to have had that id too."""
    books = ledger.state.books
    if books.heard_as == station_id:
        return False
    ledger.change_books(heard={}, heard_as=station_id)
    return bool(books.heard)


def is_another_devices(ledger: Ledger, copy: OutsideCopy) -> bool:
    """Whether the copy is a stranger's: this card has counted under another id, and shares no writer with it."""
    books = ledger.state.books
    own = ledger.state.own()
    if books.counted_as in ("", books.heard_as) or not _count(own) or not _count(copy.tallies):
        return False
    return not (_cards(copy.tallies) | copy.cards) & ({books.card} | _cards(own) - {EARLIER})


def take_from_broker(ledger: Ledger, copy: OutsideCopy) -> None:
    books = ledger.state.books
    if books.is_zero_unpublished and copy.zeroed_ms < books.zeroed_ms:  # the owner meant these too
        copy = replace(copy, tallies=all_zeroed(copy.tallies))
    news = _take(ledger, copy)
    ledger.change_books(heard=all_merged(ledger.state.books.heard, news), is_zero_unpublished=False)
    _stay_newest(ledger)


def join_lines(ledger: Ledger, backup: LedgerState) -> None:
    """Match the backup's lines to ours. Afterwards `present_key` gives our key for each of the backup's."""
    _join_lines(ledger, _copy_of(backup))


def take_from_backup(ledger: Ledger, backup: LedgerState) -> None:
    theirs = backup.books
    copy = _copy_of(backup)
    _take(ledger, copy)
    books = ledger.state.books
    labels = books.labels
    ledger.change_books(
        own=all_merged(books.own, _rekeyed(copy.tallies, labels.line)),
        labels=replace(labels, zone=theirs.labels.zone | labels.zone, space=theirs.labels.space | labels.space),
        restored_cards=tuple(dict.fromkeys([*books.restored_cards, *theirs.restored_cards, theirs.card])),
        taken_over=theirs.taken_over | books.taken_over,
    )
    _stay_newest(ledger)


def _copy_of(backup: LedgerState) -> OutsideCopy:
    books = backup.books
    run = backup.run
    return OutsideCopy(
        books.labels.line, backup.everything(), frozenset([books.card]), {run.ledger: run.seq}, books.zeroed_ms
    )


def _take(ledger: Ledger, copy: OutsideCopy) -> Tallies:
    """Merge a copy's labels, and avoid any seq that it has used. Returns those of its tallies that add to ours."""
    _join_lines(ledger, copy)
    books = ledger.state.books
    run = ledger.state.run
    ours, theirs = ledger.state.everything(), _rekeyed(copy.tallies, books.labels.line)
    our_own, their_own = ({key: of_cards(it, [books.card]) for key, it in side.items()} for side in (ours, theirs))
    if _news(their_own, our_own) or copy.last_seqs.get(run.ledger, 0) > run.seq:
        # This is an older copy of a card that has counted on, and has used the next numbers already.
        ledger.number_anew(_count(all_merged(our_own, their_own)) - _count(their_own))
    ledger.change_books(zeroed_ms=max(books.zeroed_ms, copy.zeroed_ms))
    return _news(theirs, ours)


def _join_lines(ledger: Ledger, copy: OutsideCopy) -> None:
    """Give one key to a line that has two, because it was drawn on a new card before that heard of the old one."""
    books = ledger.state.books
    run = ledger.state.run
    same = _same_lines(ledger.state, copy)
    labels = {key: replace(label, state="elsewhere") for key, label in copy.labels.items()} | books.labels.line
    for given_up, key in same.items():
        other = labels.pop(given_up)
        kept = labels[key]
        keys = tuple(dict.fromkeys([*kept.merged, *other.merged, given_up]))
        is_ours = kept.state == "elsewhere" or (other.state == "in use" and kept.state != "in use")
        labels[key] = replace(other if is_ours else kept, entity_id=kept.entity_id, merged=keys)
        if given_up in books.labels.line:
            ledger.later(partial(days.rename, old=line_series(given_up), new=line_series(key)))
            ledger.write_later("UPDATE crossing_log SET line = ? WHERE line = ?", (key, given_up))
            ledger.history_this_run = None
    taken_ids = {labels[key].entity_id or key for key in same.values()}
    labels |= {
        key: replace(it, entity_id="")
        for key, it in labels.items()
        if it.entity_id in taken_ids and key not in same.values()
    }
    own = _rekeyed(books.own, labels)
    heard = _rekeyed(books.heard, labels)
    ledger.change_books(labels=replace(books.labels, line=labels), own=own, heard=heard)
    counted = {same.get(key, key): totals for key, totals in run.counted.items()}
    ledger.state = LedgerState(ledger.state.books, replace(run, counted=counted))


def _same_lines(state: LedgerState, copy: OutsideCopy) -> dict[str, str]:
    """Find the lines that have two keys. Returns the key to keep, by the key to give up."""
    labels = state.books.labels.line
    card = state.books.card
    ours = state.everything()
    same = {key: present_key(labels, key) for key in copy.labels if present_key(labels, key) != key}
    for key, label in copy.labels.items():
        same |= {old: same.get(key, key) for old in label.merged if old in labels and old != same.get(key)}
    unknown = {key: label for key, label in copy.labels.items() if key not in (*labels, *same, *same.values())}
    unpaired = {key: label for key, label in labels.items() if key not in (*copy.labels, *same, *same.values())}
    pairs = [
        (_unlikeness(one, other), our_key, key) for our_key, one in unpaired.items() for key, other in unknown.items()
    ]
    is_stranger = card not in copy.cards | _cards(copy.tallies)
    # Once the cards know each other's lines, one that is drawn somewhere else is a new one, whatever its name.
    is_acquainted = not labels.keys().isdisjoint(copy.labels)
    for unlikeness, our_key, key in sorted(pairs):
        if unlikeness == math.inf or {our_key, key} & {*same, *same.values()}:
            continue
        is_drawn_here = not labels[our_key].merged and set(map(card_of, ours.get(our_key, ()))) <= {card}
        their_points = copy.labels[key].points
        is_apart = their_points and apart_m(labels[our_key].points, their_points) > SAME_PLACE_M
        if is_stranger and is_drawn_here and not (is_acquainted and is_apart):
            same[our_key] = key
        elif copy.tallies.get(key, {}).keys() == {EARLIER} and EARLIER in ours.get(our_key, ()):
            same[key] = our_key  # it was renamed before there were keys
    return same


def _unlikeness(ours: Label, theirs: Label) -> float:
    """Rank a pair of lines: the lower, the surer it is that they are one. A place says more than a name."""
    is_in_place = apart_m(ours.points, theirs.points) <= SAME_PLACE_M
    names = {ours.name, *ours.formerly} & {theirs.name, *theirs.formerly}
    if not (is_in_place or ours.name == theirs.name or (names and ours.state == "in use")):
        return math.inf
    return (
        8 * (theirs.state != "in use")
        + 4 * (not is_in_place)
        + 2 * (ours.name != theirs.name)
        + (ours.state != "in use")
    )


def _stay_newest(ledger: Ledger) -> None:
    """Begin a new writer if a slow clock makes this one seem old, since old writers are folded into a summary."""
    state = ledger.state
    writers = {writer for tally in state.everything().values() for writer in of_cards(tally, [state.books.card])}
    if later := [writer for writer in writers if start_ms_of(writer) > start_ms_of(state.run.writer)]:
        ledger.begin_writer(carried=state.run.counted if any(map(is_summary, later)) else {})


def _rekeyed(tallies: Tallies, labels: Mapping[str, Label]) -> Tallies:
    return all_merged(*({present_key(labels, key): tally} for key, tally in tallies.items()))


def _news(theirs: Tallies, ours: Tallies) -> Tallies:
    return {key: it for key, it in theirs.items() if summed(merged(it, ours.get(key, {}))) != summed(ours.get(key, {}))}


def _cards(tallies: Tallies) -> set[str]:
    return {card_of(writer) for tally in tallies.values() for writer in tally}


def _count(tallies: Tallies) -> int:
    return sum(sum(ever_counted(tally)) for tally in tallies.values())
