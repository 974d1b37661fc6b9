"""The configuration that is in use, and how it changes."""

from pathlib import Path

from msgspec.structs import replace

from doorsill.config.changes import Conflict, differences, merged
from doorsill.config.editable import revision_of
from doorsill.config.file import Check, edit, load
from doorsill.config.labels import Labels, labels_after, with_keys
from doorsill.config.opposed_lines import opposed_lines
from doorsill.config.schema import Config, Role
from doorsill.errors import DoorsillError, sentence
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import tls_context

KEPT_REVISIONS = 32
_NEXT_LABELS = "next labels"


class Settings:
    """Settings are written and used only once they have passed every check, including the producer's `check`."""

    def __init__(self, path: Path, role: Role, config: Config, check: Check | None, ledger: Ledger) -> None:
        self.path = path
        self.role = role
        self.problem = ""
        self._producer_check = check
        self._ledger = ledger
        self._revisions: dict[str, Config] = {}
        # The power may have failed between writing the file and the ledger.
        if (labels := ledger.recall(_NEXT_LABELS, Labels)) and labels_after(
            labels, with_keys(config, labels)
        ) == labels:
            ledger.change_books(labels=labels)
        self.use(config)

    @property
    def _labels(self) -> Labels:
        return self._ledger.state.books.labels

    def at(self, revision: str | None) -> Config:
        """The settings of that revision, or with None, those in use."""
        if revision is None:
            return self.config
        if revision not in self._revisions:
            raise Conflict("The settings have")
        return self._revisions[revision]

    def in_file(self) -> Config:
        return with_keys(load(self.path, self.role), self._labels)

    def change(self, base: Config, wanted: Config, station_id: str) -> None:
        """Make the changes that lead from `base` to `wanted`, in a file that others may have changed since."""
        written = load(self.path, self.role)
        labels = self._labels
        current = with_keys(replace(written, id=written.id or self.config.id), labels)
        base = with_keys(base, labels)
        result = with_keys(merged(base, with_keys(wanted, labels), replace(current, id=written.id)), labels)
        if (next_labels := labels_after(labels, result)) != labels:
            self._ledger.remember(_NEXT_LABELS, next_labels)
            self._ledger.commit()
        try:
            saved = edit(self.path, differences(written, result), self.role, self.check)
        finally:
            self._ledger.remember(_NEXT_LABELS, None)
        saved = replace(saved, line=result.line, zone=result.zone, space=result.space)
        self.use(self._as_started(saved, station_id))

    def reload(self) -> None:
        try:
            config = load(self.path, self.role)
            self.check(config)
        except DoorsillError as error:
            self.problem = f"The old settings stay: {error}"
        else:
            self.use(self._as_started(config, self.config.id))

    def check(self, config: Config) -> None:
        if config.mqtt.tls and config.mqtt != self.config.mqtt:
            tls_context(config.mqtt)
        if self._producer_check:
            self._producer_check(config)

    def use(self, config: Config) -> None:
        self.config = with_keys(config, self._labels)
        self._ledger.change_books(labels=labels_after(self._labels, self.config))
        self.revision = revision_of(self.config, self.role)
        self.problem = ""
        self.warnings = [sentence(problem) for problem in opposed_lines(self.config).values()]
        self._revisions.pop(self.revision, None)
        self._revisions[self.revision] = self.config
        if len(self._revisions) > KEPT_REVISIONS:
            del self._revisions[next(iter(self._revisions))]

    def _as_started(self, config: Config, station_id: str) -> Config:
        """The id, the state folder and the page keep their values until the next start."""
        return replace(config, id=station_id, state_dir=self.config.state_dir, web=self.config.web)
