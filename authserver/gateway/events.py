"""Rewrites server-sent events as they pass (HTML §9.2.6)."""

import re
from collections.abc import AsyncIterator, Callable

from authserver.gateway.proxy import reply_too_large

_LINE_END = re.compile(rb"\r\n|\r|\n")


async def rewrite_events(
    chunks: AsyncIterator[bytes], rewrite: Callable[[bytes], bytes], limit: int
) -> AsyncIterator[bytes]:
    """Passes each event's data through `rewrite`. An unfinished event is dropped, as a client drops it."""
    fields, data, line = bytearray(), list[bytes](), bytearray()
    size, after_cr = 0, False
    async for chunk in chunks:
        *ends, rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        for end in ends:
            whole, size = (bytes(line) + end).removeprefix(b"\xef\xbb\xbf"), size + len(end) + 1
            line.clear()
            name, _, value = whole.partition(b":")
            if size > limit:
                raise reply_too_large(limit)
            if name == b"data":
                data.append(value.removeprefix(b" "))
            elif whole:
                fields += whole + b"\n"
            else:
                lines = rewrite(b"\n".join(data)).split(b"\n") if data else []
                yield bytes(fields) + b"".join(b"data: " + text + b"\n" for text in lines) + b"\n"
                fields, data, size = bytearray(), [], 0
        line += rest
        size += len(rest)
        if size > limit:
            raise reply_too_large(limit)
