"""Running a walk test, and reading those that are kept."""

from collections.abc import Iterator
from http import HTTPStatus
from zoneinfo import ZoneInfo

from msgspec import Struct

from doorsill.config.schema import LineConfig
from doorsill.counting.scoring import DIRECTIONS, WINDOW_S, Score
from doorsill.files import decode_or_none
from doorsill.ledger import history
from doorsill.local_time import Calendar
from doorsill.results import Direction
from doorsill.station.commands import Commands
from doorsill.station.walk_tests import LONGEST_TEST_S, Tap, WalkTest
from doorsill.web.messages import Refusal, Request, Response, Routes, json_response

NOTICED_UNWATCHED_S = 2.0  # less is a tick's rounding


class Which(Struct):
    test: int


class _Start(Struct):
    line: str
    with_clip: bool = False


class _News(Which):
    taps: tuple[Tap, ...] = ()
    end_t: float | None = None


class _Shown(Struct):
    id: int
    place: str
    device: str
    version: str
    started: str  # local time, with its zone
    line: LineConfig
    now_t: float
    end_t: float | None
    is_open: bool
    score: Score
    window_s: float
    taps: list[Tap]
    counted: dict[Direction, int]
    caveats: list[str]
    has_clip: bool
    is_recording: bool
    clip_caveats: list[str]
    late_count: int


def find_test(commands: Commands, test_id: int) -> WalkTest:
    latest = commands.walk_test()
    found = latest if latest and latest.id == test_id else next(_kept(commands, test_id), None)
    if found is None:
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such walk test on this device")
    return found


def _kept(commands: Commands, test_id: int | None = None) -> Iterator[WalkTest]:
    """One that is damaged is left out, so that it does not hide the rest."""
    return filter(None, (decode_or_none(it, WalkTest) for it in history.walk_tests(commands.ledger_path, test_id)))


def _started(test: WalkTest) -> str:
    zone = ZoneInfo(test.timezone) if test.timezone else None
    return f"{Calendar(zone).local(test.id / 1000):%Y-%m-%d %H:%M %Z}"


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(max(round(seconds), 0), 60))


def _caveats(test: WalkTest) -> list[str]:
    caveats = []
    if test.unwatched_s >= NOTICED_UNWATCHED_S:
        caveats.append(f"The line was not watched for {test.unwatched_s:.0f} s. Whoever passed then counts as missed.")
    if test.was_line_changed:
        caveats.append("The line or an ignored area was changed during the test.")
    if test.was_abandoned:
        caveats.append(f"Nobody finished it in {LONGEST_TEST_S / 3600:g} hours, so it ends at its last tap.")
    return caveats


def _clip_caveats(test: WalkTest) -> list[str]:
    caveats = []
    clip = test.clip
    if clip and clip.cut_by:
        last_t = clip.clock[-1][1] if clip.clock else 0.0
        if test.end_t is None or last_t < test.end_t or not clip.clock:
            caveats.append(f"The clip stops early, at {_minutes(last_t)}, since {clip.cut_by}.")
    if clip and clip.dropped:
        caveats.append(f"The clip lacks {clip.dropped:,} frames, for which the card was too slow.")
    return caveats


def _shown(test: WalkTest) -> _Shown:
    score = test.score()
    if test.end_t is None:
        counted = {direction: sum(it.direction == direction for it in test.counts) for direction in DIRECTIONS}
    else:
        counted = {direction: row.right + row.false for direction, row in score.by_direction.items()}
    return _Shown(
        test.id,
        test.place,
        test.device,
        test.version,
        _started(test),
        test.line,
        test.now_t,
        test.end_t,
        test.is_open,
        score,
        WINDOW_S,
        test.tapped(),
        counted,
        _caveats(test),
        has_clip=bool(test.clip and test.clip.clock),
        is_recording=bool(test.clip and test.clip.is_open),
        clip_caveats=_clip_caveats(test),
        late_count=test.late_count(),
    )


def routes(commands: Commands) -> Routes:
    def read(request: Request) -> Response:
        return json_response(_shown(find_test(commands, request.parameters(Which).test)))

    def list_all(_: Request) -> Response:
        latest = commands.walk_test()
        commands.save()
        tests = {test.id: _listed(test) for test in _kept(commands)} | ({latest.id: _listed(latest)} if latest else {})
        return json_response([tests[test_id] for test_id in sorted(tests, reverse=True)])

    def start(request: Request) -> Response:
        asked = request.json(_Start)
        return json_response(_shown(commands.start_walk_test(asked.line, asked.with_clip)))

    def note(request: Request) -> Response:
        news = request.json(_News)
        commands.note_taps(news.test, news.taps, news.end_t)
        return json_response(_shown(find_test(commands, news.test)))

    return {
        "GET /api/walk-tests": list_all,
        "GET /api/walk-test": read,
        "POST /api/walk-test/start": start,
        "POST /api/walk-test/taps": note,
    }


def _listed(test: WalkTest) -> dict[str, object]:
    return {"id": test.id, "started": _started(test), "line": test.line.name, "accuracy": test.score().accuracy}
