"""The server's own key, which lives outside the database: one key a line, the one in use first."""

import hmac
import os
from collections.abc import Sequence
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from authserver.errors import Unavailable, UserError


class Keyring:
    def __init__(self, keys: Sequence[str]) -> None:
        self._fernet = MultiFernet([Fernet(key) for key in keys])
        self._keys = [key.encode() for key in keys]

    @classmethod
    def load(cls, path: Path) -> "Keyring":
        try:
            return cls(path.read_text(encoding="utf-8-sig").split())
        except OSError as error:
            raise UserError(f"{path}: cannot read the server's key: {error.strerror}.") from None
        except ValueError:
            raise UserError(f"{path}: this is not a key file written by `authserver init`.") from None

    def mac(self, purpose: str, message: str = "") -> bytes:
        """A keyed hash under the key in use. Each purpose has a subkey of its own."""
        return _mac(self._keys[0], purpose, message)

    def macs(self, purpose: str, message: str = "") -> list[bytes]:
        """The same under every key, for finding what was stored before a rotation."""
        return [_mac(key, purpose, message) for key in self._keys]

    def encrypt(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def decrypt(self, sealed: str) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise Unavailable("This node's key is not the one that the database was written with.") from None


def _mac(key: bytes, purpose: str, message: str) -> bytes:
    return hmac.digest(hmac.digest(key, purpose.encode(), "sha256"), message.encode(), "sha256")


def create_key_file(path: Path) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(Fernet.generate_key() + b"\n")
