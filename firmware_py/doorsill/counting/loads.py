"""What moves rigidly with a person, where no second person could be, is their load.

The verdict knows most loads. Without these rules, some rucksacks at head height and some mop trolleys would count.
"""

import math

from doorsill.counting.track import Track

WALKING_M_S = 0.5  # in a slower crush, heads are as close as a head and its rucksack
SAME_PACE_M_S = 0.6  # a young track's speed is rough
# One who follows another keeps more room the faster they go. Beside each other, they may be nearer.
PRESSED_M, HEADWAY_S, BEHIND_M, IN_LINE_M = 0.2, 0.22, 0.44, 0.2
PUSHED_M, ON_THE_CART_M = 1.2, 0.4  # ahead and aside, for what looks much less like a person than its owner does
HEAD_HIGH_M = 0.25  # of its owner's head; the network knows a lower load for what it is
IN_THE_ARMS_M, WEAKER_BY = 0.55, 0.1
LOAD_AFTER_S = 0.25
DOUBTFUL_BELIEF, DOUBTFUL_LATELY, OWNER_BELIEF = 0.35, 0.75, 0.6  # a mop gets mixed verdicts, and a person does not
MOST_CARRIED_S = 0.5  # so that two who part are soon two


def find_owner(track: Track, others: list[Track], interval_s: float) -> None:
    """Weigh one more frame for or against its being a load, in `carried_s`. It has an owner while that is positive."""
    owner = track.owner
    if owner and owner.id and track.carried_s >= MOST_CARRIED_S and (owner.top.cut or track.top.cut):
        return  # places at the picture's edge are too rough to part them
    if owner and owner.id and owner.seen_t < track.seen_t:
        return
    reach_m = PUSHED_M if _is_doubtful(track) else BEHIND_M
    for other in others:
        if other.id and other is not track and track.distance_m(other) < reach_m and _carries(other, track):
            track.owner, track.carried_s = other, min(track.carried_s + interval_s, MOST_CARRIED_S)
            return
    if not (owner and owner.id and _stays_with(owner, track)):
        track.carried_s -= interval_s
        if track.carried_s <= 0:
            track.owner, track.carried_s = None, 0.0


def _stays_with(owner: Track, track: Track) -> bool:
    """Its owner has stopped, or its top has only shifted to another corner."""
    if owner.speed_m_s < WALKING_M_S:
        return track.distance_m(owner) < BEHIND_M
    is_weaker = track.belief < owner.belief - WEAKER_BY
    return is_weaker and track.carried_s >= LOAD_AFTER_S and track.distance_m(owner) < IN_THE_ARMS_M


def _is_doubtful(track: Track) -> bool:
    return track.belief < DOUBTFUL_BELIEF and track.lately < DOUBTFUL_LATELY and not track.has_walked


def _carries(person: Track, track: Track) -> bool:
    if person.seen_t < track.seen_t or person.speed_m_s < WALKING_M_S:
        return False
    offset = complex(track.x - person.x, track.y - person.y) * person.speed_m_s / complex(person.vx, person.vy)
    ahead_m, aside_m = offset.real, abs(offset.imag)
    if _is_doubtful(track) and person.belief > OWNER_BELIEF and ahead_m > -BEHIND_M:
        reach_m, width_m = PUSHED_M, ON_THE_CART_M
    elif abs(track.top.z - person.top.z) < HEAD_HIGH_M:
        reach_m, width_m = min(PRESSED_M + HEADWAY_S * person.speed_m_s, BEHIND_M), IN_LINE_M
    else:
        return False
    keeps_pace = math.hypot(track.vx - person.vx, track.vy - person.vy) < SAME_PACE_M_S
    return keeps_pace and aside_m < width_m and track.distance_m(person) < reach_m
