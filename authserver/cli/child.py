"""Runs a command to its end. Signals go to it and do not stop this process, which has cleaning up to do."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import click

from authserver.cli.signals import on_stop_signals

_SI_KERNEL = 0x80  # Linux's si_code for a signal that no process sent


def run_child(argv: tuple[str, ...], environment: dict[str, str]) -> int:
    """Its exit status, as a shell reports it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def forward(number: int, frame: object) -> None:
        if child is None:
            early.append(number)
        # A terminal sends Ctrl-C to the child itself, and many programs take a second one as "quit now".
        # A handler is not told who sent a signal, so it can only guess.
        elif not (number == signal.SIGINT and (os.isatty(0) or os.isatty(2))):
            child.send_signal(number)

    on_stop_signals(forward)
    try:
        # Descriptors that the shell opened, as for `<(...)`, are the command's. Python's own close on exec.
        started = subprocess.Popen(argv, env=environment, close_fds=False)
    except OSError as error:
        click.echo(f"Error: Cannot run {argv[0]!r}: {error.strerror}.", err=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    _forward_by_sender(started)
    child = started
    for missed in early:
        child.send_signal(missed)
    status = child.wait()
    return status if status >= 0 else 128 - status


def _forward_by_sender(child: subprocess.Popen[bytes]) -> None:
    """Takes over the signals that a key can send, to tell a key from `kill`. macOS has no sigwaitinfo."""
    if sys.platform != "linux":
        return
    keys = {signal.SIGINT, signal.SIGQUIT}

    def watch() -> None:
        while True:
            received = signal.sigwaitinfo(keys)
            with suppress(ProcessLookupError):
                # A key reaches the whole process group, and so the child, unless that has left it.
                if received.si_code != _SI_KERNEL or os.getpgid(child.pid) != os.getpgrp():
                    child.send_signal(received.si_signo)

    # Only now, or the child would inherit the mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, keys)
    threading.Thread(target=watch, daemon=True).start()
