"""What a station asks of whatever feeds it: a camera's supervisor, or an aggregator."""

import math

from msgspec import Struct

from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.station.health import Health
from doorsill.station.walk_tests import Clip


class ProducerHealth(Struct, frozen=True):
    problems: tuple[str, ...] = ()  # sentences, each with its remedy
    details: Struct | None = None  # further fields of `health`
    feeds_a_site: bool = False  # then the site has the lines, and this device needs none


class Producer:
    """A part of the loop that hands its results to a Recorder. This base class produces nothing."""

    has_ended = False  # true once its recording has been played
    failure = ""  # why it ended early

    def start(self, config: Config) -> None:
        """Recall what it has stored, and begin. After a restore, it is stopped and started again."""

    def configure(self, config: Config) -> None:
        """Take changed settings."""

    def stop(self, is_final: bool) -> None:
        """Hand over whatever is in progress."""

    def health(self) -> ProducerHealth:
        return ProducerHealth()

    def note_health(self, health: Health) -> None:
        """Called every second with the whole station's health."""

    def relearn(self) -> None:
        raise DoorsillError("there is no camera here; ask the appliance itself to relearn")

    def prepare_clip(self) -> Clip:
        """Get ready to record the walk test that is about to start."""
        raise DoorsillError("there is no camera here; record on the appliance itself")

    def file(self) -> tuple[int, bool] | None:
        return None

    def due_at(self) -> float:
        return math.inf

    def work(self, is_readable: bool) -> None:
        pass
