"""The guard for an asyncio loop, which it never blocks."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from authserver.guard import wire
from authserver.guard.async_http import AsyncHttp
from authserver.guard.caller import Attempt, Caller
from authserver.guard.core import Core
from authserver.guard.rules import Need
from authserver.guard.settings import Settings

Arguments = Callable[[], Awaitable[Any]]


class AsyncGuard(Core):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._http = AsyncHttp(settings)

    async def check(
        self,
        authorization: str | None,
        need: Need,
        *,
        client_ip: str | None = None,
        arguments: Arguments | None = None,
    ) -> Caller:
        """The caller, if the call may go ahead; `report` it afterwards. Otherwise raises a `Refusal`.

        `arguments` is awaited only if a person may have to be asked.
        """
        caller = await self._identify(self._attempt(authorization, need, client_ip))
        if not self._must_ask(caller):
            return caller
        with self._asking(caller):
            question = self._question(caller, await arguments() if arguments else {})
            return self._answered(caller, await self._http.post(question))

    async def recheck(self, caller: Caller) -> None:
        """Raise a `Refusal` if a call that is still running, such as a stream, has lost what let it in."""
        self._refuse_if_lost(caller, await self._identify(caller.attempt))

    async def aclose(self) -> None:
        await asyncio.to_thread(self._evidence.close)
        await self._http.aclose()

    async def _identify(self, attempt: Attempt) -> Caller:
        with self._failing_closed(attempt):
            return self._identified(
                attempt, await self._http.post(wire.introspection(self.settings, attempt))
            )
