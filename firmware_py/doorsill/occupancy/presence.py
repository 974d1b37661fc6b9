"""What a motion or presence sensor says of the count."""

import math

from msgspec import Struct

from doorsill.occupancy.events import Events

HOLD_S = 300.0  # a sensor may stay on this long after the last person has left...
LEAD_S = 60.0  # ...and notice someone this long before or after their crossing
# How long it must stay off before the space is empty. A motion sensor does not see a sleeper, so this is long at
# night to begin with. It then follows the longest spells for which someone has gone unseen at that hour.
LEAST_PATIENCE_S = 1200.0
FIRST_PATIENCE_S = tuple(LEAST_PATIENCE_S if 8 <= hour < 21 else 12 * 3600.0 for hour in range(24))
PATIENCE_MARGIN = 2.0
PATIENCE_MEMORY = 0.93  # a day, so that someone who stays only at weekends is remembered
NEAR_HOURS = 2
STUCK_S = 24 * 3600.0  # on for so long without a break, it has died or been removed


class PresenceSensor(Struct, array_like=True):
    patience_s: tuple[float, ...] = FIRST_PATIENCE_S  # by the local hour at which it goes off
    # At the last review before which it had been on:
    on_t: float = -math.inf
    on_hour: int = 0
    was_occupied: bool = False

    def review(self, t: float, hour: int, was_on: bool, count: int, has_entries: bool) -> None:
        if not was_on:
            return
        if self.on_t > -math.inf and t // 86400 > self.on_t // 86400:
            self.patience_s = tuple(max(it * PATIENCE_MEMORY, LEAST_PATIENCE_S) for it in self.patience_s)
        unseen_s = t - self.on_t
        if self.was_occupied and not has_entries and unseen_s >= LEAST_PATIENCE_S:
            near = {(self.on_hour + step) % 24 for step in range(-NEAR_HOURS, NEAR_HOURS + 1)}
            self.patience_s = tuple(
                max(it, PATIENCE_MARGIN * unseen_s) if at in near else it for at, it in enumerate(self.patience_s)
            )
        self.on_t, self.on_hour, self.was_occupied = t, hour, count > 0

    def says_empty(self, t: float, crossed_t: float) -> bool:
        """Never if it slept through the last crossing, since it may then be dead."""
        return crossed_t <= self.on_t + LEAD_S and t - self.on_t >= self.patience_s[self.on_hour]

    def says_occupied(self, events: Events, t: float, crossed_t: float) -> bool:
        """Only if no crossing explains why it is on."""
        if self.on_t < t:
            return False
        settled_t = t - LEAD_S
        if events.is_present(settled_t):
            return settled_t > crossed_t + HOLD_S and t - events.sensor_on.last_until(settled_t) < STUCK_S
        return events.sensor_on.last_until(settled_t) > crossed_t + HOLD_S
