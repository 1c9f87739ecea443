"""One request's passage through the guard: what its handler can learn, and what is reported after it."""

from dataclasses import dataclass, field, replace

from authserver.guard.caller import Caller
from authserver.guard.core import Core
from authserver.guard.rules import Need, scope_list


@dataclass
class Visit:
    action: str
    authorization: str | None = field(repr=False)
    client_ip: str | None
    passed: list[Caller] = field(default_factory=list)  # one for each check, `require` included
    _reported: int = 0
    _status: int | None = None

    @property
    def caller(self) -> Caller:
        if not self.passed:
            raise RuntimeError("A public handler has no caller. Declare @needs() to accept any active token.")
        return next((caller for caller in reversed(self.passed) if caller.approval_id), self.passed[-1])

    def further_need(self, scopes: tuple[str, ...], object: str | None, always_ask: bool) -> Need:
        """What `require` asks for. The object and account are the handler's own unless it names another."""
        declared = self.passed[0].attempt.need if self.passed else Need(action=self.action)
        object = declared.object if object is None else object
        wanted = scope_list(scopes, always_ask=always_ask)
        beside = tuple(scope for caller in self.passed for scope in caller.attempt.need.scopes)
        return replace(declared, scopes=wanted, object=object, always_ask=always_ask, beside=beside)

    def approved(self, need: Need) -> Caller | None:
        """An earlier check that a person approved, and that had all the scopes of this need.

        Asking again would never end, since each retry would spend the new approval on the earlier check.
        Once the response has begun, as on a WebSocket, each check is about something new.
        """
        earlier = (
            caller for caller in self.passed if caller.approval_id and caller.attempt.need.covers(need)
        )
        return None if self._status else next(earlier, None)

    def report(self, guard: Core, status: int) -> None:
        """Report the checks made since the last time. The first status given is the response's."""
        self._status = self._status or status
        for caller in self.passed[self._reported :]:
            guard.report(caller, self._status)
        if len(self.passed) > 2:  # a WebSocket may call `require` for days
            self.passed = [self.passed[0], self.caller]
        self._reported = len(self.passed)
