"""Advice on lines, while they are still being drawn: where one might go, and which cannot count well."""

from typing import Annotated

from msgspec import Meta, Struct

from doorsill.config.opposed_lines import opposed_lines
from doorsill.config.schema import MAX_SHAPES, AreaConfig, Config, LineConfig, Metres
from doorsill.errors import DoorsillError, sentence
from doorsill.vision.sight import IGNORED, is_ignored
from doorsill.web.messages import Request, Response, Routes, json_response
from doorsill.web.role import RolePage

MAX_WALKS, MAX_STEPS, MAX_OBSTACLES = 150, 400, 3000


class _Drawn(Struct):
    line: Annotated[tuple[LineConfig, ...], Meta(max_length=MAX_SHAPES)]
    ignore: Annotated[tuple[AreaConfig, ...], Meta(max_length=MAX_SHAPES)] = ()


class _Seen(Struct):
    walks: Annotated[
        list[Annotated[list[tuple[Metres, Metres]], Meta(max_length=MAX_STEPS)]], Meta(max_length=MAX_WALKS)
    ]
    standing: list[tuple[Metres, Metres]] = []


def routes(role_page: RolePage) -> Routes:
    def check(request: Request) -> Response:
        drawn = request.json(_Drawn)
        sight = role_page.sight()
        config = Config(line=drawn.line, ignore=drawn.ignore)
        lines, _, ignored = config.shapes()
        problems = opposed_lines(config)
        for line in lines:
            if is_ignored(line, ignored):
                problems[line.name] = f"line {line.name!r} cannot count: {IGNORED}"
            elif sight and (problem := sight.problem(line)):
                problems[line.name] = problem
        return json_response({name: sentence(problem) for name, problem in problems.items()})

    def suggest(request: Request) -> Response:
        from doorsill.vision.suggestion import suggest_line

        seen = request.json(_Seen)
        sight = role_page.sight()
        if sight is None:
            raise DoorsillError("wait until the camera has found the floor, then ask again")
        line = suggest_line(seen.walks, seen.standing[:MAX_OBSTACLES], sight)
        return json_response([line.start, line.end])

    return {"POST /api/coverage": check, "POST /api/suggest": suggest}
