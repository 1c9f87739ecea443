"""Who is calling, as the authorization server described them for this call."""

from dataclasses import dataclass, field

from authserver.guard.rules import Need


@dataclass(frozen=True)
class Attempt:
    """A token, what it is being used for, and from where."""

    token: str = field(repr=False)
    need: Need
    client_ip: str | None


@dataclass(frozen=True, kw_only=True)
class Caller:
    user: str  # a name, for people to read; key your data by `sub`
    sub: str
    account: str
    client: str
    grant_id: str
    scopes: frozenset[str]
    ask_scopes: frozenset[str] = frozenset()
    task: str | None = None
    task_id: str | None = None
    approval_id: str | None = None  # unique to this call, so it serves as an idempotency key
    approver: str | None = None
    unmet_limit: str | None = None
    limited_scopes: frozenset[str] = frozenset()  # for listing tools, never for allowing a call
    attempt: Attempt = field(repr=False)

    def lacks(self, scopes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(scope for scope in scopes if scope not in self.scopes)
