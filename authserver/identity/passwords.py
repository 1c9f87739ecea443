"""Passwords: Argon2id, with limits on guessing and on the work that guesses can cause."""

import secrets
import threading
import unicodedata
from contextlib import suppress
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from authserver.errors import UserError
from authserver.server import Server
from authserver.store import audit, counters, users
from authserver.store.audit import Actor
from authserver.store.users import User
from authserver.text import lookup_key

MIN_LENGTH = 8
MAX_LENGTH = 1024

# 19 MiB and two passes is OWASP's Argon2id setting. One hash at a time keeps a worker's memory flat.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_one_at_a_time = threading.Lock()


class WrongCredentials(UserError):
    def __init__(self) -> None:
        super().__init__("The username or password is wrong.")


def _normalised(password: str) -> str:
    # Keyboards differ in how they spell an accented letter (NIST SP 800-63B §5.1.1.2).
    return unicodedata.normalize("NFKC", password)


def generate_password() -> str:
    return "-".join(
        "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(5)) for _ in range(4)
    )


def hash_password(password: str) -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise UserError(f"A password needs {MIN_LENGTH} to {MAX_LENGTH} characters.")
    with _one_at_a_time:
        return _hasher.hash(_normalised(password))


@cache
def _decoy() -> str:
    return hash_password(generate_password())


def _matches(stored: str | None, password: str) -> bool:
    """An unknown user costs the same work as a known one."""
    decoy = _decoy()
    with _one_at_a_time, suppress(VerificationError):
        return _hasher.verify(stored or decoy, _normalised(password[: MAX_LENGTH + 1])) and stored is not None
    return False


def check_password(server: Server, username: str, password: str, ip: str) -> User:
    """Raises WrongCredentials or RateLimited, in the same way whether or not the user exists."""
    limits, name, network = server.settings.limits, lookup_key(username), counters.network_of(ip)
    quotas = [
        server.quota(limits.sign_in_per_address, "sign-in from", network),
        server.quota(limits.sign_in_per_user_and_address, "sign-in from, as", network, name),
        server.quota(limits.sign_in_per_user, "sign-in as", name),
    ]
    counters.spend(server.db, quotas)
    with server.db.read() as tx:
        user = users.named(tx, username)
        stored = users.password_hash(tx, user.id if user else "")
    if _matches(stored, password) and user and user.disabled_at is None:
        counters.refund(server.db, quotas)
        return user
    with server.db.write(durable=False) as tx:
        if user:
            audit.record(tx, "sign_in_failed", Actor("anonymous", ip=ip), user_id=user.id)
    raise WrongCredentials
