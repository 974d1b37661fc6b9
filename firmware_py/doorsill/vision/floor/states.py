"""How far the floor in use is believed, and what changes that."""

from enum import Enum, auto


class State(Enum):
    SOUGHT = auto()  # there is none yet
    REMEMBERED = auto()  # nor here, but an earlier run proved one
    LIKELY = auto()  # by its looks, or since people walk on it
    DOUBTFUL = auto()  # another plane could be the floor
    ROUGH = auto()  # good enough to count by, but on stairs whose treads have not settled the pose
    FIRM = auto()  # typed, or proved by people
    CHALLENGED = auto()  # it was firm, but the picture no longer agrees


class Event(Enum):
    LOOKS_RIGHT = auto()
    LOOKS_DOUBTFUL = auto()
    PROVED = auto()
    PROVED_ROUGHLY = auto()
    WALKED_ON = auto()  # people were followed over it, though too little was seen of their heads for a proof


IS_FIRM = frozenset({State.REMEMBERED, State.FIRM, State.CHALLENGED})  # replacing it means that the camera has moved
IS_UNCERTAIN = frozenset({State.DOUBTFUL, State.ROUGH, State.CHALLENGED})

# For each event, the states that it changes.
_TRANSITIONS = {
    Event.LOOKS_RIGHT: {
        State.SOUGHT: State.LIKELY,
        State.REMEMBERED: State.FIRM,
        State.DOUBTFUL: State.LIKELY,
        State.ROUGH: State.LIKELY,
        State.CHALLENGED: State.FIRM,
    },
    Event.LOOKS_DOUBTFUL: {
        State.SOUGHT: State.DOUBTFUL,
        State.REMEMBERED: State.CHALLENGED,
        State.LIKELY: State.DOUBTFUL,
        State.FIRM: State.CHALLENGED,
    },
    Event.PROVED: dict.fromkeys(State, State.FIRM),
    Event.PROVED_ROUGHLY: dict.fromkeys(State, State.ROUGH),
    Event.WALKED_ON: {State.DOUBTFUL: State.LIKELY},
}


def after(state: State, event: Event) -> State:
    return _TRANSITIONS[event].get(state, state)
