"""A site's producer: takes the appliances' grids from the broker, and hands people and crossings to the recorder."""

import math
import time
from collections import deque

from msgspec.structs import replace

from doorsill.config import MAX_APPLIANCES, Config
from doorsill.errors import DoorsillError
from doorsill.fusion.alignment import ORIGIN
from doorsill.fusion.placement import Placement, as_corners
from doorsill.fusion.site import Site
from doorsill.fusion.timeline import HOLD_S
from doorsill.mqtt.connection import Message
from doorsill.mqtt.grid_requests import REPEAT_EVERY_S
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import names_in, of_anyone, topic
from doorsill.results import Unwatched
from doorsill.site.plan import plan_of
from doorsill.site.roster import SILENT_S, Member, State, disputes_of, problems_of
from doorsill.site.saved_places import recall_places, remember_places
from doorsill.site.views import AlignedPlace, ApplianceView, SiteDetails, SiteView
from doorsill.site.watch import Watch
from doorsill.station.producer import Producer, ProducerHealth
from doorsill.station.recorder import Recorder
from doorsill.vision import grid

FUSE_EVERY_S = 0.05
MAX_WAITING = 20_000  # grids
MAX_ONLINE = 4 * MAX_APPLIANCES
ALIGNING_SHARE = 0.1  # of a core, at most
REMEMBER_EVERY_S = 30.0  # while places are only being refined
SURVEY_EVERY_S = 5.0  # and at once when an appliance's state changes
FAINTEST_CELL = 0.02  # that the page is given


class Aggregator(Producer):
    """Its station is given `plan_of` as a check, so only the file that it starts with can be one that it cannot use."""

    def __init__(self, recorder: Recorder, subscriptions: Subscriptions) -> None:
        self._recorder, self._subscriptions = recorder, subscriptions
        self._inbox: deque[tuple[str, bytes, float]] = deque(maxlen=MAX_WAITING)
        self._members: dict[str, Member] = {}
        self._online: set[str] = set()
        self._surveyed: dict[str, State] = {}
        self._unwatched = Unwatched()
        self._fault = ""
        self._remembered_names: set[str] = set()
        self._t = 0.0  # of the last tick, in site time
        self._settle_at = math.inf
        self._fuse_at = self._align_at = self._remember_at = self._survey_at = self._ask_at = 0.0
        subscriptions.add(of_anyone("status"), self._hear_status)

    def start(self, config: Config) -> None:
        self._now = time.monotonic()  # when the inbox was last read, so that a stall here silences nobody
        plan = plan_of(self._usable(config))
        self._remembered = recall_places(self._recorder.ledger, plan.places)
        self._site = Site(plan, self._remembered)
        self.configure(config)

    def configure(self, config: Config) -> None:
        had_fault, self._config = bool(self._fault), config
        plan = plan_of(self._usable(config))
        if had_fault:  # it has had no appliances so far
            self._site = Site(plan, recall_places(self._recorder.ledger, plan.places))
        self._site.configure(plan)
        for name in self._members.keys() - plan.places:
            self._subscriptions.remove(topic(name, "grid"), self._hear_grid)
        for name in plan.places.keys() - self._members:
            self._subscriptions.add(topic(name, "grid"), self._hear_grid)
        self._members = {name: self._members.get(name) or Member(name, self._now) for name in plan.places}
        self._watches = Watch(plan.lines), Watch(plan.zones)
        self._survey_at = self._ask_at = self._remember_at = 0.0

    def stop(self, is_final: bool) -> None:
        self._fuse(math.inf)
        self._remember()
        self._recorder.publisher.wants([])

    def realign(self, name: str) -> None:
        """Forget where an appliance was found to be, and place it afresh."""
        self._site.alignment.forget(name)
        self._remember()

    def health(self) -> ProducerHealth:
        states, unwatched = self._survey(), self._unwatched
        problems = [self._fault, *problems_of(self._members.values(), states, self._now)]
        problems += disputes_of(self._site.alignment)
        if not (self._config.appliance or self._config.space):
            problems.append("This site has no appliances; add one on the page, or as an [[appliance]].")
        shapes = [f"line {name!r}" for name in unwatched.lines] + [f"zone {name!r}" for name in unwatched.zones]
        if shapes and set(states.values()) == {"ok"}:
            problems.append(f"Too little of {', '.join(shapes)} is in view; redraw, or correct the appliances' places.")
        elif shapes and any(problems):
            problems.append(f"Unwatched meanwhile: {', '.join(shapes)}.")
        details = SiteDetails(
            states,
            silent=tuple(name for name, state in states.items() if state == "silent"),
            aligned={name: AlignedPlace(*place.rounded()) for name, place in self._aligned().items()},
            unwatched=unwatched,
        )
        return ProducerHealth(tuple(filter(None, problems)), details)

    def view(self) -> SiteView:
        alignment, states, aligned, views = self._site.alignment, self._survey(), self._aligned(), []
        for name in (appliance.id for appliance in self._config.appliance):
            if name in states:
                place, footprint = alignment.placements.get(name), as_corners(alignment.footprint(name))
                position, heading_deg = (place.position, place.heading_deg) if place else (None, None)
                views.append(ApplianceView(name, states[name], position, heading_deg, name in aligned, footprint))
            else:
                views.append(ApplianceView(name, "door"))
        cells = [cell for cell in self._site.field.probabilities() if cell[2] >= FAINTEST_CELL]
        others = self._online - {self._config.id, *(view.id for view in views)}
        return SiteView(views, grid.CELL_M, cells, sorted(others))

    def due_at(self) -> float:
        return self._fuse_at

    def work(self, is_readable: bool) -> None:
        now = self._now = time.monotonic()
        self._fuse_at = now + (FUSE_EVERY_S if self._members else REPEAT_EVERY_S / 10)
        if now >= self._ask_at:
            self._ask_at = now + REPEAT_EVERY_S if self._members else math.inf
            self._recorder.publisher.wants([*self._members])
        self._fuse(now)
        self._align(now)

    def _usable(self, config: Config) -> Config:
        """With a site that cannot be fused it still starts, so that the page can put that right."""
        try:
            plan_of(config)
        except DoorsillError as error:
            self._fault = f"Nothing is fused, since {error}."
            return replace(config, appliance=())
        self._fault = ""
        return config

    def _hear_grid(self, message: Message) -> None:
        self._inbox.append((names_in(message.topic)[0], message.payload[: grid.MAX_BYTES + 1], time.monotonic()))

    def _hear_status(self, message: Message) -> None:
        name = names_in(message.topic)[0]
        if message.payload != b"online":
            self._online.discard(name)
        elif len(self._online) < MAX_ONLINE:
            self._online.add(name)

    def _survey(self) -> dict[str, State]:
        """Each appliance's state, and from those which shapes are unwatched."""
        states = {name: member.state(self._site.alignment, self._now) for name, member in self._members.items()}
        if states != self._surveyed or self._now > self._survey_at:
            self._surveyed, self._survey_at = states, self._now + SURVEY_EVERY_S
            watchers = {name for name, state in states.items() if state == "ok"}
            self._unwatched = Unwatched.of(
                *(watch.unwatched(self._site.alignment, watchers) for watch in self._watches)
            )
        return states

    def _aligned(self) -> dict[str, Placement]:
        """The places that people walking have found or corrected."""
        given, placements = self._site.plan.places, self._site.alignment.placements
        return {name: place for name, place in placements.items() if place != (given[name] or ORIGIN)}

    def _fuse(self, now: float) -> None:
        while self._inbox:
            name, payload, arrived_at = self._inbox.popleft()
            if member := self._members.get(name):
                try:
                    decoded = grid.decode(payload)
                except DoorsillError as error:
                    member.refusal, member.refused_at = str(error), arrived_at
                else:
                    member.hear(decoded, self._site.timeline.add(name, decoded, arrived_at), arrived_at)
        for t, result, watchers in self._site.moments(now):
            self._t, self._settle_at = t, time.monotonic() + SILENT_S
            self._recorder.take(result, t + HOLD_S, bool(watchers), self._unwatched)
        if self._settle_at < math.inf and now >= self._settle_at and self._site.timeline.is_empty:
            self._settle_at, waited_s = math.inf, SILENT_S if now < math.inf else 0.0
            self._recorder.take(self._site.finish(), self._t + HOLD_S + waited_s, watching=False)

    def _align(self, now: float) -> None:
        alignment = self._site.alignment
        if now >= self._align_at:
            started_s, spent_s = time.thread_time(), 0.0
            while spent_s < FUSE_EVERY_S * ALIGNING_SHARE and alignment.step(now):
                spent_s = time.thread_time() - started_s
            self._align_at = now + (time.thread_time() - started_s) / ALIGNING_SHARE
        if now >= self._remember_at or alignment.placements.keys() != self._remembered_names:
            self._remember()

    def _remember(self) -> None:
        alignment = self._site.alignment
        self._remember_at, self._remembered_names = self._now + REMEMBER_EVERY_S, set(alignment.placements)
        places = alignment.remembered()
        if places != self._remembered and not self._fault:
            self._remembered = places
            remember_places(self._recorder.ledger, self._site.plan.places, places)
            self._recorder.save()
