"""Checks passwords, slowly enough that guessing gets nowhere."""

import hashlib
import hmac
import math
import threading
import time
from http import HTTPStatus

from doorsill.web.credentials import Credentials
from doorsill.web.messages import Refusal

FREE_GUESSES = 4
FIRST_WAIT_S = 2  # it doubles with each further wrong guess
MAX_WAIT_S = 300
MAX_CLIENTS = 1000
PAUSE_S = 0.5  # after any wrong guess, which bounds someone who has many addresses


class Guesses:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._one_at_a_time = threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}  # by client: how many, and when it may try again
        self._last_right = b""  # so that a script which sends the password every time does not cost a hash every time

    def is_right(self, client: str, guess: str) -> bool:
        self._refuse_if_early(client)
        digest = hashlib.sha256(f"{self._credentials.password_hash()}{guess}".encode()).digest()
        with self._one_at_a_time:
            self._refuse_if_early(client)  # guesses sent together all passed the first check
            failures = self._failures.pop(client, (0, 0.0))[0] + 1
            if hmac.compare_digest(digest, self._last_right) or self._credentials.is_password(guess):
                self._last_right = digest
                return True
            wait_s = min(FIRST_WAIT_S << (failures - FREE_GUESSES - 1), MAX_WAIT_S) if failures > FREE_GUESSES else 0
            time.sleep(PAUSE_S)
            self._failures[client] = (failures, time.monotonic() + wait_s)
            if len(self._failures) > MAX_CLIENTS:
                del self._failures[next(iter(self._failures))]
            return False

    def _refuse_if_early(self, client: str) -> None:
        wait_s = math.ceil(self._failures.get(client, (0, 0.0))[1] - time.monotonic())
        if wait_s > 0:
            message = f"Too many wrong passwords; try again in {wait_s} s"
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message, {"Retry-After": str(wait_s)})
