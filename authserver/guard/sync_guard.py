"""The guard for code that may block."""

from collections.abc import Callable
from typing import Any

from authserver.guard import wire
from authserver.guard.caller import Caller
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
        attempt = self._attempt(authorization, need, client_ip)
        with self._failing_closed(attempt):
            caller = self._identified(attempt, self._http.post(wire.introspection(self.settings, attempt)))
        if not self._must_ask(caller):
            return caller
        with self._asking(caller):
            return self._answered(caller, self._http.post(self._question(caller, arguments())))

    def close(self) -> None:
        self._evidence.close()
        self._http.close()
