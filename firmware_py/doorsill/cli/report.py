"""What `count` and `fuse` write: an object for each frame, and the totals."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import Any

from doorsill.results import Result


class Report:
    """A context manager. Each frame is written one frame late, so that the last can take what the end settles."""

    def __init__(self, line_names: Iterable[str], jsonl: Path | None, with_heads: bool = True) -> None:
        self._line_names = list(line_names)
        self._with_heads = with_heads
        self._file = jsonl.open("w", encoding="utf-8") if jsonl else None
        self._totals: dict[tuple[str, str], int] = defaultdict(int)
        self._last: dict[str, Any] | None = None
        self._frames = 0

    def __enter__(self) -> "Report":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self._file:
            with self._file:
                self._write_last()

    def add(self, t: float, result: Result) -> None:
        if self._file:
            self._write_last()
            self._last = {"frame": self._frames, "t": round(t, 6)}
            if self._with_heads:
                self._last["heads"] = [_rounded(head, "u", "v", "x", "y", "z", "score") for head in result.heads]
            self._last["people"] = [_rounded(person, "id", "x", "y", "z") for person in result.people]
            self._last["crossings"] = []
            if result.zones:
                self._last["zones"] = {name: _rounded(zone, "count", "dwell_s") for name, zone in result.zones.items()}
        self._frames += 1
        self.amend(result)

    def amend(self, result: Result) -> None:
        """Add crossings to the last frame."""
        for crossing in result.crossings:
            self._totals[crossing.line, crossing.direction] += 1
            if self._last:
                named = {"line": crossing.line, "direction": crossing.direction, "path": crossing.path}
                self._last["crossings"].append(named | _rounded(crossing, "id", "t", "height_m"))

    def totals(self) -> str:
        rows = (f"{name}: {self._totals[name, 'in']} in, {self._totals[name, 'out']} out" for name in self._line_names)
        return "\n".join(rows) or "No line was given, so nobody was counted."

    def _write_last(self) -> None:
        if self._file and self._last:
            self._file.write(json.dumps(self._last) + "\n")


def _rounded(record: object, *fields: str) -> dict[str, float]:
    return {field: round(getattr(record, field), 3) for field in fields}
