"""Ports and processes on loopback, and the programs that tests start."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections import deque
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NODE_MODULES = ROOT / ".tools" / "node_modules"


_handed_out = deque(maxlen=100)


def free_port():
    """Not a recent one, because a test may ask for several before it listens on any."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.append(port)
            return port


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop_process(process, how=signal.SIGTERM):
    """For a process started with start_new_session=True: it ends with its children."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, how) if how == signal.SIGKILL else process.send_signal(how)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(15)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def node_path(*parts):
    """A file that `make test` installs with npm, such as node_path(".bin", "node")."""
    path = NODE_MODULES.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"{'/'.join(parts)} is not installed: `make test` installs it when npm is on PATH")
    return path
