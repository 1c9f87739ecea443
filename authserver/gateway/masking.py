"""Keeps an upstream's credential out of replies, for upstreams that quote it in errors and debug pages."""

import re
from collections.abc import AsyncIterator, Mapping

MIN_SECRET_LENGTH = 8

_CREDENTIAL_HEADER = re.compile("auth|key|token|secret|pass|cookie|credential|session", re.IGNORECASE)
_PRINTABLE = bytes(range(0x21, 0x7F))


class Mask:
    def __init__(self, headers: Mapping[str, str]) -> None:
        # The last word leaves out a scheme such as `Bearer`.
        words = [
            value.split()[-1] for name, value in headers.items() if value and _CREDENTIAL_HEADER.search(name)
        ]
        self._secrets = sorted({word.encode() for word in words if len(word) >= MIN_SECRET_LENGTH}, key=len)[
            ::-1
        ]

    def over(self, data: bytes) -> bytes:
        """The same length, so that Content-Length still holds."""
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret))
        return data

    async def stream(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Holds back the end of an unfinished word, in case a secret spans two chunks.

        How much is held never depends on the secret's letters, or chunk sizes would spell it out. Events and
        lines end in a newline, so they are not delayed.
        """
        reach = len(self._secrets[0]) - 1 if self._secrets else 0
        held = b""
        async for chunk in chunks:
            data = self.over(held + chunk)
            start = max(0, len(data) - reach)
            cut = start + len(data[start:].rstrip(_PRINTABLE))
            held = data[cut:]
            if cut:
                yield data[:cut]
        if held:
            yield held
