"""Calls to the authorization server from an asyncio loop, over pooled connections."""

import asyncio
from typing import Any

import aiohttp

from authserver.errors import Unavailable
from authserver.guard.settings import Settings
from authserver.guard.wire import MAX_REPLY_BYTES, Post, read_reply


class AsyncHttp:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tls = settings.tls_context()
        # A session belongs to one loop, and threaded servers and test clients run several.
        self._sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, asyncio.Task[None]]] = {}

    async def post(self, post: Post) -> dict[str, Any]:
        url = self._settings.server_url + post.path
        headers = post.headers(self._settings)
        try:
            async with self._session().post(
                url, data=post.body, headers=headers, allow_redirects=False
            ) as reply:
                body = b""
                while len(body) <= MAX_REPLY_BYTES and (chunk := await reply.content.readany()):
                    body += chunk
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not the error's repr, which can hold our Authorization header.
            raise Unavailable(f"{post.path} did not answer ({type(error).__name__} {error})") from None
        return read_reply(post, reply.status, body)

    async def aclose(self) -> None:
        if entry := self._sessions.pop(asyncio.get_running_loop(), None):
            session, closer = entry
            closer.cancel()
            await session.close()

    def _session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=self._tls or True),
                timeout=aiohttp.ClientTimeout(total=self._settings.timeout),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=("Accept-Encoding",),
            )
            self._sessions[loop] = session, loop.create_task(self._close_with_loop(loop, session))
        return self._sessions[loop][0]

    async def _close_with_loop(self, loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession) -> None:
        """A loop that ends cancels its tasks, which is the only notice that it gives."""
        try:
            await loop.create_future()
        finally:
            if not session.closed:
                self._sessions.pop(loop, None)
                await session.close()
