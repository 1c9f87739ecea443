"""The guard for code that may block."""

from collections.abc import Callable
from typing import Any

from authserver.guard import wire
from authserver.guard.caller import Attempt, Caller
from authserver.guard.core import Core
from authserver.guard.rules import Need
from authserver.guard.settings import Settings
from authserver.guard.sync_http import SyncHttp


class Guard(Core):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._http = SyncHttp(settings)

    def check(
        self,
        authorization: str | None,
        need: Need,
        *,
        client_ip: str | None = None,
        arguments: Callable[[], Any] = dict,
    ) -> Caller:
        """The caller, if the call may go ahead; `report` it afterwards. Otherwise raises a `Refusal`.

        `arguments` is called only if a person may have to be asked.
        """
        caller = self._identify(self._attempt(authorization, need, client_ip))
        if not self._must_ask(caller):
            return caller
        with self._asking(caller):
            return self._answered(caller, self._http.post(self._question(caller, arguments())))

    def recheck(self, caller: Caller) -> None:
        """Raise a `Refusal` if a call that is still running has lost what let it in."""
        self._refuse_if_lost(caller, self._identify(caller.attempt))

    def close(self) -> None:
        self._evidence.close()
        self._http.close()

    def _identify(self, attempt: Attempt) -> Caller:
        with self._failing_closed(attempt):
            return self._identified(attempt, self._http.post(wire.introspection(self.settings, attempt)))
