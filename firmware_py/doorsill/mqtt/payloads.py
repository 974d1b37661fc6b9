"""The messages that devices read of one another, and of their own past. docs/architecture.md says how they merge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from doorsill.config.labels import Label
from doorsill.ledger.days import Row
from doorsill.ledger.tally import Count, Tally
from doorsill.results import Direction

TRUSTED_S = 45  # a `health`, which is repeated every 10 s. A broker that dies with its client sends no will.
MAX_LINES = 1000  # of a device, with those that are deleted

Name = Annotated[str, Meta(max_length=128)]
Names = Annotated[tuple[Name, ...], Meta(max_length=MAX_LINES)]
Writers = Annotated[Tally, Meta(max_length=1000)]
Claim = Literal["asks", "holds", "leaves"]


class LineTotals(Struct, frozen=True, omit_defaults=True):
    """`line/NAME`. Releases before 0.3 give nothing after `formerly`."""

    went_in: Count = field(name="in")
    went_out: Count = field(name="out")
    ledger: Name
    seq: Count
    time: Count = 0
    formerly: Names = ()
    key: Name = ""
    entity: Name = ""  # in Home Assistant's ids, where that is not its name
    merged: Names = ()  # other keys that it has had
    card: Name = ""  # that sent it
    writers: Writers = {}  # what each run of each card has counted
    zeroed: Count = 0  # the time of the last start from 0


class LineNames(Struct, frozen=True):
    """`lines`, for brokers that send nothing retained to a wildcard."""

    names: Names


class StepEvent(Struct, frozen=True):
    line: Name
    direction: Direction


class CrossingEvent(StepEvent, frozen=True, omit_defaults=True):
    ledger: Name
    seq: Count
    time: Count | None = None
    height_m: float | None = None
    group: int | None = None  # the seq of the first who crossed with them, or their own
    key: Name = ""  # of the line, whose name may have changed on the way


class Wants(Struct, frozen=True, omit_defaults=True):
    """`wants`. A device that is asked for its rows then sends each change for a week."""

    grids: frozenset[str] = frozenset()  # the appliances' ids
    rows: dict[str, Name] = {}  # by a device's id, the cursor after which its rows are wanted
    claim: Claim | None = None  # on the id in the topic
    run: Name = ""  # who makes that claim


class RowLabels(Struct, frozen=True, omit_defaults=True):
    """What is needed to read a device's rows."""

    timezone: Name = ""
    day_starts_at: Name = ""
    lines: Annotated[dict[Name, Label], Meta(max_length=MAX_LINES)] = {}
    roles: Annotated[dict[Name, Name], Meta(max_length=MAX_LINES)] = {}  # of those that are not for visitors


class RowsMessage(Struct, frozen=True, omit_defaults=True):
    """`rows`: all of a device's history that changed between two cursors. The quarter hours are in base64."""

    after: Name
    until: Name
    rows: list[Row]
    time: Count
    about: RowLabels | None = None
    # Only once no more are waiting: the last crossing that they hold, and the tallies that have changed.
    ledger: Name = ""
    seq: Count = 0
    card: Name = ""
    writers: Annotated[dict[Name, Writers], Meta(max_length=MAX_LINES)] = {}
