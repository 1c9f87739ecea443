"""Argon2id, one hash at a time on a low-priority thread, so that a worker's memory stays flat."""

import os
import secrets
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from authserver.identity.waiting_room import WaitingRoom

T = TypeVar("T")

# One of OWASP's equally strong Argon2id settings, chosen to keep a worker small.
_hasher = PasswordHasher(time_cost=4, memory_cost=9 * 1024, parallelism=1)
# Enough for a team that signs in together.
SEATS = 10
_room = WaitingRoom(SEATS)


def _lower_priority() -> None:
    # Only Linux keeps a nice value for each thread. Elsewhere this would slow the whole worker.
    if sys.platform == "linux":
        os.nice(5)


@cache
def _thread(_process_id: int) -> ThreadPoolExecutor:
    """One for each process, because a thread does not survive a fork."""
    return ThreadPoolExecutor(1, "argon2", _lower_priority)


def _in_turn(work: Callable[[], T]) -> T:
    with _room.seat():
        return _thread(os.getpid()).submit(work).result()


def make_hash(password: str) -> str:
    return _in_turn(lambda: _hasher.hash(password))


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())


def matches(stored: str | None, password: str) -> bool:
    """Having no hash costs the same work as having one."""

    def verify() -> bool:
        decoy = _decoy()
        try:
            return _hasher.verify(stored or decoy, password) and stored is not None
        except VerificationError:
            return False

    return _in_turn(verify)
