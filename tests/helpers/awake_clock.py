"""A clock for a driver's time limits, which stands still while this machine, or an emulator on it, is held up."""

import time

LONGEST_STEP_S = 0.2


class AwakeClock:
    """Takes the place of the module `time`. Emulators call `beat` as they run, and `leave` when they end."""

    sleep = staticmethod(time.sleep)

    def __init__(self):
        self._beats = {}
        self._now_s = 0.0
        self._asked_at = time.monotonic()

    def beat(self, emulator):
        self._beats[emulator] = time.monotonic()

    def leave(self, emulator):
        self._beats.pop(emulator, None)

    def monotonic(self):
        now = time.monotonic()
        if all(now - beat < LONGEST_STEP_S for beat in list(self._beats.values())):
            self._now_s += min(now - self._asked_at, LONGEST_STEP_S)
        self._asked_at = now
        return self._now_s


CLOCK = AwakeClock()
