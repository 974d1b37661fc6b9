"""How far the floor in use is believed, and what changes that."""

from enum import Enum, auto


class FloorState(Enum):
    SOUGHT = auto()  # there is none yet
    REMEMBERED = auto()  # nor here, but an earlier run proved one
    LIKELY = auto()  # by its looks, or since people walk on it
    DOUBTFUL = auto()  # another plane could be the floor
    ROUGH = auto()  # good enough to count by, but on stairs whose treads have not settled the pose
    FIRM = auto()  # typed, or proved by people
    CHALLENGED = auto()  # it was firm, but the picture no longer agrees


class FloorEvent(Enum):
    LOOKS_RIGHT = auto()
    LOOKS_DOUBTFUL = auto()
    PROVED = auto()
    PROVED_ROUGHLY = auto()
    WALKED_ON = auto()  # adults' heads kept their height as they walked over it, though no trial has proved it yet


IS_FIRM = frozenset(
    {FloorState.REMEMBERED, FloorState.FIRM, FloorState.CHALLENGED}
)  # replacing it means that the camera has moved
IS_UNCERTAIN = frozenset({FloorState.DOUBTFUL, FloorState.ROUGH, FloorState.CHALLENGED})

# For each event, the states that it changes.
_TRANSITIONS = {
    FloorEvent.LOOKS_RIGHT: {
        FloorState.SOUGHT: FloorState.LIKELY,
        FloorState.REMEMBERED: FloorState.FIRM,
        FloorState.DOUBTFUL: FloorState.LIKELY,
        FloorState.ROUGH: FloorState.LIKELY,
        FloorState.CHALLENGED: FloorState.FIRM,
    },
    FloorEvent.LOOKS_DOUBTFUL: {
        FloorState.SOUGHT: FloorState.DOUBTFUL,
        FloorState.REMEMBERED: FloorState.CHALLENGED,
        FloorState.LIKELY: FloorState.DOUBTFUL,
        FloorState.FIRM: FloorState.CHALLENGED,
    },
    FloorEvent.PROVED: dict.fromkeys(FloorState, FloorState.FIRM),
    FloorEvent.PROVED_ROUGHLY: dict.fromkeys(FloorState, FloorState.ROUGH),
    FloorEvent.WALKED_ON: {FloorState.DOUBTFUL: FloorState.LIKELY},
}


def after(state: FloorState, event: FloorEvent) -> FloorState:
    return _TRANSITIONS[event].get(state, state)
