"""Decompresses a reply, so that the mask can read it. aiohttp would take a cut gzip stream as whole."""

import zlib
from collections.abc import AsyncIterator, Iterable

from aiohttp import ClientPayloadError

UNDONE = frozenset({"gzip", "x-gzip", "deflate"})
# Other values, such as `aws-chunked` or a charset in the wrong header, leave the body readable.
COMPRESSIONS = UNDONE | {"br", "zstd", "compress", "x-compress", "dcb", "dcz"}

_PART_BYTES = 256 * 1024


def codings_in(fields: Iterable[str]) -> list[str]:
    names = (name.strip().lower() for field in fields for name in field.split(","))
    return [name for name in names if name not in ("", "identity")]


async def decompressed(chunks: AsyncIterator[bytes], coding: str) -> AsyncIterator[bytes]:
    """In parts of bounded size. Raises `ClientPayloadError` if the data is damaged or ends early."""
    stream = None
    async for data in chunks:
        more = bool(data)
        while more:
            if stream is None or stream.eof:  # RFC 1952 §2.2: gzip may have several members
                stream = zlib.decompressobj(_framing(coding, data))
            try:
                part = stream.decompress(data, _PART_BYTES)
            except zlib.error:
                raise ClientPayloadError from None
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
            more = bool(data) or (len(part) == _PART_BYTES and not stream.eof)
            yield part
    if stream is not None and not stream.eof:
        raise ClientPayloadError


def _framing(coding: str, start: bytes) -> int:
    if coding != "deflate":
        return zlib.MAX_WBITS | 16
    # RFC 9110 §8.4.1.2: some servers leave out the zlib wrapper.
    return zlib.MAX_WBITS if start[0] & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
