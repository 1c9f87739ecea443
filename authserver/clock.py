"""The only source of wall-clock time. Everything else is handed a `Clock`, so tests can move it."""

import time
from collections.abc import Callable

Clock = Callable[[], int]


def system_clock() -> int:
    """Whole seconds since the epoch."""
    return int(time.time())
