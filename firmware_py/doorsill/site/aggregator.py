"""A site's producer: takes the appliances' grids from the broker, and hands people and crossings to the recorder."""

import math
import time
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from doorsill.config.schema import MAX_NAME, Config
from doorsill.errors import DoorsillError
from doorsill.fusion.placement import ORIGIN, Placement
from doorsill.fusion.site import Site
from doorsill.fusion.timeline import HOLD_S
from doorsill.mqtt.connection import Message
from doorsill.mqtt.grid_requests import REPEAT_EVERY_S
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import names_in, topic
from doorsill.results import Unwatched
from doorsill.site import roster
from doorsill.site.plan import plan_of
from doorsill.site.roster import SILENT_S, AlignedPlace, ApplianceState, ApplianceView, Member, SiteDetails, SiteView
from doorsill.site.saved_places import ChangeSettings, PlaceKeeper
from doorsill.site.watch import ShapeWatch
from doorsill.station.producer import Producer, ProducerHealth
from doorsill.station.recorder import Recorder
from doorsill.station.remote.devices import Devices
from doorsill.vision import grid
from doorsill.vision.sight import IGNORED

FUSE_EVERY_S = 1.5 * grid.TICK_S  # at least, and otherwise as each tick falls due
WAIT_FOR_REPLAY_S = 0.05
MAX_WAITING = 20_000  # grids
# Of a core, at most: while some appliance waits for a place, and to check and refine the places that there are.
SEEKING_SHARE, CHECKING_SHARE = 0.1, 0.025
UPKEEP_EVERY_S = 1.0
NEAR_LINE_M = 0.7  # someone this near to a line may be lost to it if their track ends
FAINTEST_CELL = 0.02  # that the page is given


class Aggregator(Producer):
    """Changes that could not be fused are refused by `plan_of`. A bad file at the start is reported in health."""

    change_settings: ChangeSettings  # to be set before it starts

    def __init__(self, recorder: Recorder, subscriptions: Subscriptions, devices: Devices) -> None:
        self._recorder = recorder
        self._subscriptions = subscriptions
        self._devices = devices
        self._inbox: deque[tuple[str, bytes, float]] = deque(maxlen=MAX_WAITING)
        self._members: dict[str, Member] = {}
        self._surveyed: object = None  # the states and places that `_unwatched` follows from
        self._unwatched = Unwatched()
        self._t = 0.0  # of the last tick, in site time
        self._finish_at = math.inf  # when the grids count as having stopped
        self._fuse_at = self._align_at = self._upkeep_at = self._ask_at = 0.0

    def start(self, config: Config) -> None:
        self._now = time.monotonic()  # when the inbox was last read, so that a stall here silences nobody
        self._keeper: PlaceKeeper | None = None
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config = config
        try:
            plan = plan_of(config)
        except DoorsillError as error:  # it still starts, so that the page can put that right
            self._fault = f"Nothing is fused, since {error}."
            plan = plan_of(replace(config, appliance=()))
            self._site = Site(plan)
        else:
            self._fault = ""
            if self._keeper:
                self._keeper.note_plan(plan)
                self._site.configure(plan)
            else:
                self._keeper = PlaceKeeper(self._recorder, plan)
                self._keeper.note_plan(plan)
                self._site = Site(plan, self._keeper.places)
            self._keeper.save()
        for name in self._members.keys() - plan.places:
            self._subscriptions.remove(topic(name, "grid"), self._hear_grid)
        for name in plan.places.keys() - self._members:
            self._subscriptions.add(topic(name, "grid"), self._hear_grid)
        self._members = {name: self._members.get(name) or Member(name, self._now) for name in plan.places}
        self._watches = ShapeWatch(plan.lines, plan.ignored), ShapeWatch(plan.zones, plan.ignored)
        self._is_newly_configured = True
        self._surveyed = None
        self._fuse_at = self._upkeep_at = self._ask_at = 0.0

    def stop(self, is_final: bool) -> None:
        self._fuse(math.inf)
        if self._keeper:
            self._keeper.save()
        self._recorder.publisher.wants([])

    def realign(self, name: str) -> None:
        """Have an appliance placed afresh, by people walking."""
        self._change_place(self._site.places.realign, name)

    def keep_place(self, name: str) -> None:
        """Have an appliance whose place is in doubt count where the plan shows it."""
        self._change_place(self._site.places.confirm, name)

    def health(self) -> ProducerHealth:
        states = self._survey()
        places = self._site.places
        unwatched = self._unwatched
        label = self._label
        problems = [self._fault, *roster.problems_of(self._members.values(), states, places, self._now, label)]
        problems += [*roster.missed_pins_of(places, label), self._keeper.refusal if self._keeper else ""]
        if not (self._config.appliance or self._config.space or self._config.collect):
            problems.append("There are no appliances; add cameras in Set-up, or add doors or collect in Spaces.")
        shapes = []
        for kind, names, watch in zip(("line", "zone"), (unwatched.lines, unwatched.zones), self._watches, strict=True):
            problems += [f"The {kind} {name!r} is unwatched: {IGNORED}." for name in sorted(watch.ignored_names)]
            shapes += [f"{kind} {name!r}" for name in names if name not in watch.ignored_names]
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
        states = self._survey()
        places = self._site.places
        aligned = self._aligned()
        agreeing = {name for pair in places.overlaps.fits for name in pair}
        views = []
        for name in (appliance.id for appliance in self._config.appliance):
            if node := places.nodes.get(name):
                place = places.placements.get(name, node.shown)
                view = ApplianceView(
                    name,
                    states[name],
                    position=place.position if place else None,
                    heading_deg=place.heading_deg if place else None,
                    aligned=name in aligned,
                    agrees=name in agreeing,
                    in_doubt=places.is_in_doubt(name),
                    footprint=node.footprint,
                )
                views.append(view)
            else:
                views.append(ApplianceView(name, "door"))
        cells = [cell for cell in self._site.field.probabilities() if cell[2] >= FAINTEST_CELL]
        ids = [view.id for view in views]
        cameras = {it.id for it in self._devices if it.status == b"online" and not it.is_aggregator}
        others = sorted(cameras - {self._config.id, *ids})
        names = {it: name for it in ids + others if (name := self._devices.name_of(it)) != it}
        return SiteView(views, grid.CELL_M, cells, others, names)

    def due_at(self) -> float:
        return self._fuse_at

    def work(self, is_readable: bool) -> None:
        now = self._now = time.monotonic()
        if now >= self._upkeep_at and self._keeper:
            self._upkeep_at = now if self._renumber(self._keeper) else now + UPKEEP_EVERY_S
            self._keeper.save(now)
        if now >= self._ask_at:
            self._ask_at = now + REPEAT_EVERY_S if self._members else math.inf
            self._recorder.publisher.wants([*self._members])
        self._fuse(now)
        self._align(now)
        tick_at = self._site.timeline.due_at
        latest_at = now + (FUSE_EVERY_S if self._members else UPKEEP_EVERY_S)
        self._fuse_at = min(tick_at, latest_at) if tick_at > now else now + WAIT_FOR_REPLAY_S

    def _label(self, device_id: str) -> str:
        """What a sentence calls an appliance: its name, and its id too, since that is what the site file has."""
        name = self._devices.name_of(device_id)
        return repr(name) if name == device_id else f"{name!r} ({device_id})"

    def _change_place(self, change: Callable[[str], None], name: str) -> None:
        if not (self._keeper and name in self._members):
            raise DoorsillError(f"{name[:MAX_NAME]!r} is not on this site's plan; add it and save first")
        change(name)
        self._site.alignment.start_again()
        self._keeper.save()

    def _renumber(self, keeper: PlaceKeeper) -> bool:
        """Give the site new coordinates if it needs them, and return whether it did.

        That ends every track, so it waits until nobody is near a line, unless the owner has just asked for it.
        """
        pending = [] if keeper.refusal else keeper.places.pending()
        if pending and (self._is_newly_configured or not self._is_anyone_near_a_line()):
            self._finish_tracks(0.0)
            keeper.renumber(pending[0], self._config, self.change_settings)
            self._site.alignment.start_again()
            return True
        self._is_newly_configured = False
        return False

    def _is_anyone_near_a_line(self) -> bool:
        lines = self._site.plan.lines
        return any(line.distance_m(it.x, it.y) < NEAR_LINE_M for it in self._recorder.people for line in lines)

    def _hear_grid(self, message: Message) -> None:
        self._inbox.append((names_in(message.topic)[0], message.payload[: grid.MAX_BYTES + 1], time.monotonic()))

    def _survey(self) -> dict[str, ApplianceState]:
        """Return each appliance's state, and work out from those which shapes are unwatched."""
        places = self._site.places
        states = {name: member.state(self._site, self._now) for name, member in self._members.items()}
        subject = states, places.placements, [node.footprint for node in places.nodes.values()]
        if subject != self._surveyed:
            self._surveyed = subject
            watchers = {name for name, state in states.items() if state == "ok"}
            self._unwatched = Unwatched.of(*(watch.unwatched(places, watchers) for watch in self._watches))
        return states

    def _aligned(self) -> dict[str, Placement]:
        """The places that people walking have found or corrected."""
        given = self._site.plan.places
        return {name: place for name, place in self._site.places.placements.items() if place != (given[name] or ORIGIN)}

    def _fuse(self, now: float) -> None:
        while self._inbox:
            name, payload, arrived_at = self._inbox.popleft()
            if member := self._members.get(name):
                try:
                    decoded = grid.decode(payload)
                except DoorsillError as error:
                    member.refusal = str(error)
                    member.refused_at = arrived_at
                else:
                    member.hear(decoded, self._site.timeline.add(name, decoded, arrived_at), arrived_at)
        for t, result, watchers in self._site.moments(now):
            self._t = t
            self._finish_at = time.monotonic() + SILENT_S
            self._recorder.take(result, t + HOLD_S, bool(watchers), self._unwatched)
        if now >= self._finish_at and self._site.timeline.is_empty:
            self._finish_tracks(SILENT_S if now < math.inf else 0.0)

    def _finish_tracks(self, waited_s: float) -> None:
        if self._finish_at < math.inf:
            self._finish_at = math.inf
            self._recorder.take(self._site.finish(), self._t + HOLD_S + waited_s, watching=False)

    def _align(self, now: float) -> None:
        if now < self._align_at:
            return
        started_s = time.thread_time()
        share = SEEKING_SHARE if self._site.alignment.doubted() else CHECKING_SHARE
        while time.thread_time() - started_s < grid.TICK_S * share and self._site.alignment.step(now):
            pass
        self._align_at = now + (time.thread_time() - started_s) / share
