"""The server's own key, which lives outside the database. During a rotation there are several."""

import hmac
import logging
from collections.abc import Sequence
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from authserver.errors import Unavailable, UserError
from authserver.keyfile import read_key_file

log = logging.getLogger(__name__)


class Keyring:
    """The first key is in use. The others only read what was written under them."""

    def __init__(self, keys: Sequence[str], path: Path | None = None) -> None:
        self._path = path
        self._version: tuple[int, int] | None = None
        self._keys = _checked(keys)
        self._problem = ""

    @classmethod
    def load(cls, path: Path) -> "Keyring":
        """It follows the file, so a rotation needs no restart."""
        return cls(read_key_file(path).all, path)

    def mac(self, purpose: str, message: str = "") -> bytes:
        """A keyed hash under the key in use. Each purpose has a subkey of its own."""
        return _mac(self._current()[0], purpose, message)

    def macs(self, purpose: str, message: str = "") -> list[bytes]:
        """The same under every key, for finding what was stored before a rotation."""
        return [_mac(key, purpose, message) for key in self._current()]

    def encrypt(self, text: str) -> str:
        return Fernet(self._current()[0]).encrypt(text.encode()).decode()

    def decrypt(self, sealed: str) -> str:
        try:
            return MultiFernet(map(Fernet, self._current())).decrypt(sealed).decode()
        except InvalidToken:
            raise Unavailable("This node's key is not the one that the database was written with.") from None

    def _current(self) -> list[bytes]:
        if self._path is not None:
            self._follow(self._path)
        return self._keys

    def _follow(self, path: Path) -> None:
        """A file that is half copied, or has become unreadable, leaves the keys as they are."""
        try:
            status = path.stat()
            if (version := (status.st_ino, status.st_mtime_ns)) != self._version:
                self._keys, self._version, self._problem = _checked(read_key_file(path).all), version, ""
        except (OSError, UserError) as error:
            if str(error) != self._problem:
                self._problem = str(error)
                log.error("going on with the keys that were read before: %s", error)


def _checked(keys: Sequence[str]) -> list[bytes]:
    """Raises ValueError unless there is at least one key and all are well formed."""
    MultiFernet(map(Fernet, keys))
    return [key.encode() for key in keys]


def _mac(key: bytes, purpose: str, message: str) -> bytes:
    return hmac.digest(hmac.digest(key, purpose.encode(), "sha256"), message.encode(), "sha256")
