"""The key file: one key a line, the one in use first. A key that is to follow it starts with `next:`."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.fernet import Fernet

from authserver.disk import sync_folder
from authserver.errors import UserError

_NEXT = "next:"


def new_key() -> str:
    return Fernet.generate_key().decode()


@dataclass(frozen=True)
class Keys:
    in_use: str = field(default_factory=new_key, repr=False)
    older: tuple[str, ...] = field(default=(), repr=False)
    staged: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> "Keys":
        """Raises ValueError if it is not a list of keys."""
        # Fernet takes only the URL-safe alphabet, and `openssl rand -base64` writes the other.
        words = text.replace("+", "-").replace("/", "_").split()
        in_use, *older = (word for word in words if not word.startswith(_NEXT))
        staged = next((word.removeprefix(_NEXT) for word in words if word.startswith(_NEXT)), None)
        keys = cls(in_use, tuple(older), staged)
        for key in keys.all:
            Fernet(key)
        return keys

    @property
    def all(self) -> list[str]:
        return [self.in_use, *self.older, *([self.staged] if self.staged else [])]


def read_key_file(path: Path) -> Keys:
    try:
        return Keys.parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path}: cannot read the server's key: {error.strerror}.") from None
    except ValueError:
        raise UserError(f"{path}: this is not a key file written by `authserver init`.") from None


def write_key_file(path: Path, keys: Keys) -> None:
    """Atomic and durable, because secrets are encrypted with a new key as soon as this returns."""
    lines = [keys.in_use, *keys.older, *([_NEXT + keys.staged] if keys.staged else [])]
    path = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=path.name) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("w") as file:
                file.write("\n".join(lines) + "\n")
                file.flush()
                _keep_readers(path, draft)
                os.fsync(file.fileno())
            os.replace(draft, path)
        sync_folder(path.parent)
    except OSError as error:
        raise UserError(f"{path}: cannot write the server's key: {error.strerror}.") from None


def _keep_readers(old: Path, new: Path) -> None:
    """A server that reads its key as the owner or through the group must be able to read the next."""
    if old.exists() and os.name == "posix":
        status = old.stat()
        os.chown(new, status.st_uid, status.st_gid)
        new.chmod(status.st_mode & 0o660)
