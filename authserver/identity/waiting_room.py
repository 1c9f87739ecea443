"""Bounds how many of a worker's few request threads slow work can hold."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from authserver.errors import RateLimited

SECONDS_PER_PASS = 2


class Busy(RateLimited):
    def __init__(self) -> None:
        super().__init__(SECONDS_PER_PASS)
        self.args = ("Many people are signing in at once. Try again in a few seconds.",)


class WaitingRoom:
    """`seats` threads may always be inside. More need a pass, and passes come back slowly.

    So a team that signs in together all get through, while a flood soon has no passes left and leaves
    the other threads to introspection.
    """

    def __init__(self, seats: int, passes: int, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._seats = seats
        self._most_passes = passes
        self._monotonic = monotonic
        self._lock = threading.Lock()
        self._inside = 0
        self._passes = float(passes)
        self._counted_at = monotonic()

    @contextmanager
    def seat(self) -> Iterator[None]:
        with self._lock:
            if self._inside >= self._seats:
                self._use_pass()
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1

    def _use_pass(self) -> None:
        now = self._monotonic()
        self._passes = min(self._most_passes, self._passes + (now - self._counted_at) / SECONDS_PER_PASS)
        self._counted_at = now
        if self._passes < 1:
            raise Busy
        self._passes -= 1
