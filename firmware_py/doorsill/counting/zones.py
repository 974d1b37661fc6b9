"""Who is in each zone, and for how long."""

from doorsill.results import Person, Visit, ZoneCount
from doorsill.shapes import Zone

LEFT_AFTER_S = 1.0  # someone who sways on the edge makes one visit, not many


class ZoneWatch:
    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        xs, ys = zip(*zone.points, strict=True)
        self._bounds = min(xs), max(xs), min(ys), max(ys)
        self._stays: dict[int, tuple[float, float]] = {}  # by person: first and last time inside

    def update(self, people: list[Person], t: float, visits: list[Visit]) -> ZoneCount:
        """Count those inside, and add the stays that have ended to `visits`."""
        left, right, near, far = self._bounds
        stays = self._stays
        count = 0
        since_t = t
        for person in people:
            if left <= person.x <= right and near <= person.y <= far and self.zone.contains(person.x, person.y):
                first_t = stays[person.id][0] if person.id in stays else t
                stays[person.id] = first_t, t
                count += 1
                since_t = min(since_t, first_t)
        if len(stays) > count:
            for person_id, (first_t, last_t) in list(stays.items()):
                if t - last_t > LEFT_AFTER_S:
                    visits.append(Visit(self.zone.name, person_id, last_t - first_t))
                    del stays[person_id]
        return ZoneCount(count, t - since_t)
