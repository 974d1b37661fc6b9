"""A renamed line keeps its totals, its history and its place in any space."""

import contextlib
from collections.abc import Mapping
from functools import partial

from msgspec import Struct

from doorsill.config import Config
from doorsill.errors import DoorsillError
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.succession import rename_line
from doorsill.occupancy.names import Ends, renamed_lines

KEPT_RENAMES = 64


class _Stored(Struct):
    ends: dict[str, Ends] = {}  # of the lines as they last were, so that an edit between two runs is seen too
    renamed: dict[str, str] = {}  # present names by former ones


def note_renamed_lines(ledger: Ledger, config: Config, renamed: Mapping[str, str]) -> None:
    """The owner has said so, so each is followed however far it has moved too. Call it before `config` is used."""
    stored, ends = (
        ledger.recall("lines", _Stored) or _Stored(),
        {line.name: (line.points[0], line.points[-1]) for line in config.line},
    )
    stored.ends |= {old: ends[new] for old, new in renamed.items() if old in stored.ends and new in ends}
    ledger.remember("lines", stored)


def follow_renamed_lines(ledger: Ledger, config: Config) -> dict[str, str]:
    """Returns the present names by former ones."""
    stored = ledger.recall("lines", _Stored) or _Stored()
    ends, renamed = {line.name: (line.points[0], line.points[-1]) for line in config.line}, stored.renamed
    for old, new in renamed_lines(stored.ends, ends).items():
        if new not in ledger.totals:  # or it is a line of old, come back
            with contextlib.suppress(DoorsillError):  # health tells of the disk
                ledger.rename(partial(rename_line, old, new))
                renamed = {former: new if present == old else present for former, present in renamed.items()} | {
                    old: new
                }
    kept = [(former, present) for former, present in renamed.items() if former not in ends and present in ends]
    now = _Stored(ends, dict(kept[-KEPT_RENAMES:]))
    if now != stored:
        ledger.remember("lines", now)
    return now.renamed
