"""What a motion or presence sensor says of the count, and whether to believe it."""

import enum
import math

from msgspec import Struct

from doorsill.occupancy.model import REVIEW_S
from doorsill.occupancy.sensor_payloads import Reading

HOUR_S = 3600.0
DAY_S = 24 * HOUR_S

HOLD_S = 300.0  # a sensor may stay on this long after the last person has left
LEAD_S = 60.0  # and may notice someone this long before they cross

# Unless the owner has chosen a wait, it is learnt for each hour of the day. A motion sensor does not see a sleeper, so
# the wait starts long at night. It then follows the longest time for which someone has gone unseen at that hour.
LEAST_WAIT_S = 1200.0
FIRST_WAITS_S = tuple(LEAST_WAIT_S if 8 <= hour < 21 else 12 * HOUR_S for hour in range(24))
WAIT_MARGIN = 2.0  # times that longest time
WAIT_KEPT_A_DAY = 0.93  # less would forget someone who stays only at weekends
NEAR_HOURS = 2  # what is learnt of one hour holds for so many on each side

# A sensor is frozen once it has stayed on through this much time in which the doors give no sign of anyone.
# Less would set aside a sensor that watches over a sleeper whose entry was missed.
FROZEN_ON_S = 12 * HOUR_S
# Or once it has stayed off through so many reviews with entries. Fewer would blame one that misses brief visits.
FROZEN_OFF_REVIEWS = 6


class SensorState(enum.Enum):
    """A sensor is believed in the first two states. In the others it is set aside, and the value says why."""

    PRESENT = "says that someone is present"
    ABSENT = "says that nobody is present"
    SILENT = "has said nothing"
    OFFLINE = "is offline"
    FROZEN_ON = "has stayed on for hours while the doors gave no sign of anyone"
    FROZEN_OFF = "has stayed off while people came in"

    @property
    def is_believed(self) -> bool:
        return self in (SensorState.PRESENT, SensorState.ABSENT)


class PresenceSensor(Struct):
    reading: Reading | None = None  # the last one
    reading_t: float = -math.inf  # since when it has said that
    on_until_t: float = -math.inf  # when it last stopped saying that someone is present
    has_added: bool = False  # the count includes someone whom only the sensor has seen, since it last came on
    unexplained_s: float = 0.0  # towards FROZEN_ON_S
    missed_reviews: int = 0  # towards FROZEN_OFF_REVIEWS
    waits_s: tuple[float, ...] = FIRST_WAITS_S  # by the local hour at which it goes off
    # Of the last review before which it had been on:
    seen_t: float = -math.inf
    seen_hour: int = 0
    was_occupied: bool = False

    @property
    def state(self) -> SensorState:
        if self.reading is None:
            return SensorState.SILENT
        if self.reading is Reading.PRESENT:
            return SensorState.FROZEN_ON if self.unexplained_s >= FROZEN_ON_S else SensorState.PRESENT
        if self.reading is Reading.ABSENT:
            return SensorState.FROZEN_OFF if self.missed_reviews >= FROZEN_OFF_REVIEWS else SensorState.ABSENT
        return SensorState.OFFLINE

    def hear(self, t: float, reading: Reading) -> None:
        """Take a reading. Only the opposite one thaws a frozen sensor; a repeat or a spell offline does not."""
        if reading is self.reading:
            return
        if self.reading is Reading.PRESENT:
            self.on_until_t = t
        self.reading = reading
        self.reading_t = t
        if reading is Reading.PRESENT:
            self.missed_reviews = 0
        elif reading is Reading.ABSENT:
            self.unexplained_s = 0.0
            self.has_added = False
        else:
            self.was_occupied = False  # time offline does not show how long people go unseen

    def move_clock(self, step_s: float) -> None:
        self.reading_t += step_s
        self.on_until_t += step_s
        self.seen_t += step_s

    def review(self, t: float, hour: int, count: int, crossed_t: float, entered_t: float) -> None:
        self.has_added = self.has_added and count > 0
        is_on = self.reading is Reading.PRESENT
        if is_on and (count == self.has_added or t - crossed_t > DAY_S):
            self.unexplained_s += min(REVIEW_S, t - self.reading_t)
        if is_on or self.on_until_t > t - REVIEW_S:
            self._learn_wait(t, is_same_people=self.was_occupied and entered_t <= self.seen_t)
            self.seen_t = t
            self.seen_hour = hour
            self.was_occupied = count > 0 and self.state.is_believed
        elif self.reading is Reading.ABSENT and entered_t > t - REVIEW_S:
            self.missed_reviews += 1

    def empty_t(self, entered_t: float, empty_after_s: float | None) -> float:
        """From when the space is empty, unless more happens. Never if it missed the last entry, as it may be dead."""
        if self.reading is not Reading.ABSENT or entered_t >= self.on_until_t:
            return math.inf
        return self.reading_t + (self.waits_s[self.seen_hour] if empty_after_s is None else empty_after_s)

    def sees_someone_else(self, t: float, crossed_t: float, came_on_t: float) -> bool:
        """Whether it has been on before this review with no crossing to explain that.

        `came_on_t` is when it last came on, leaving out the last LEAD_S, whose crossings may be still to come.
        """
        if self.seen_t < t or not self.state.is_believed:
            return False
        has_stayed_on = self.reading is Reading.PRESENT and self.reading_t <= t - LEAD_S
        on_t = t - LEAD_S if has_stayed_on else came_on_t
        return on_t > max(crossed_t + HOLD_S, t - LEAD_S - REVIEW_S)

    def _learn_wait(self, t: float, is_same_people: bool) -> None:
        if self.seen_t > -math.inf and t // DAY_S > self.seen_t // DAY_S:
            self.waits_s = tuple(max(wait_s * WAIT_KEPT_A_DAY, LEAST_WAIT_S) for wait_s in self.waits_s)
        unseen_s = t - self.seen_t
        if is_same_people and unseen_s >= LEAST_WAIT_S:
            near = {(self.seen_hour + step) % 24 for step in range(-NEAR_HOURS, NEAR_HOURS + 1)}
            self.waits_s = tuple(
                max(wait_s, WAIT_MARGIN * unseen_s) if hour in near else wait_s
                for hour, wait_s in enumerate(self.waits_s)
            )
