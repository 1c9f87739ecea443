"""For commands that must clean up before they stop."""

import signal
from collections.abc import Callable

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


def on_stop_signals(handler: Callable[[int, object], None]) -> None:
    for number in signal.Signals:
        # Under nohup, a hang-up stays ignored, here and in child processes.
        if number.name in _STOP_SIGNALS and not (
            number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        ):
            signal.signal(number, handler)
