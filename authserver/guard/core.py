"""Every decision that the guard makes. `Guard` and `AsyncGuard` add only the waiting for a reply."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from authserver.errors import Unavailable
from authserver.guard import refusals, wire
from authserver.guard.arguments import MAX_BODY_BYTES, UNREADABLE
from authserver.guard.caller import Attempt, Caller
from authserver.guard.evidence import Evidence
from authserver.guard.refusals import Refusal
from authserver.guard.rules import Need
from authserver.guard.settings import Settings
from authserver.guard.sync_http import SyncHttp

log = logging.getLogger("authserver.guard")

_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]{1,512}={0,2}")  # RFC 6750 §2.1
_UNSAFE_IN_OBJECT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Core:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._evidence = Evidence(settings, SyncHttp(settings))

    def report(self, caller: Caller, status: int) -> None:
        """Record that an allowed call ran, and how it ended. It never blocks."""
        if scopes := caller.attempt.need.scopes:
            self._evidence.add(wire.usage_event(caller.attempt, "used", scopes, status, caller.approval_id))

    def overruled(self, caller: Caller, refusal: Refusal) -> Refusal:
        """Record that an allowed call was refused after all, and give the refusal back."""
        return self._recorded(caller.attempt, refusal, caller)

    def undeclared(self, authorization: str | None, action: str, client_ip: str | None = None) -> Refusal:
        """The refusal, already recorded, of a call that no rule covers. No token could change it."""
        refusal = refusals.undeclared(action[: wire.MAX_ACTION_CHARACTERS])
        try:
            return self._recorded(self._attempt(authorization, Need(action=action), client_ip), refusal)
        except Refusal:
            return refusal

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until the evidence so far has been sent. False if it was not, in that time."""
        return self._evidence.flush(timeout)

    def _attempt(self, authorization: str | None, need: Need, client_ip: str | None) -> Attempt:
        scheme, _, token = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise refusals.no_token(self.settings)
        if not _TOKEN.fullmatch(token := token.strip()):
            raise refusals.invalid_token(self.settings)
        attempt = Attempt(token, need, _address(client_ip))
        if need.object and (
            len(need.object) > wire.MAX_OBJECT_CHARACTERS or _UNSAFE_IN_OBJECT.search(need.object)
        ):
            message = (
                f"The name of what this call touches must have at most {wire.MAX_OBJECT_CHARACTERS} "
                "characters, and no control characters."
            )
            unnamed = replace(attempt, need=replace(need, object=None))
            raise self._recorded(unnamed, Refusal(400, "invalid_request", message))
        return attempt

    @contextmanager
    def _failing_closed(self, attempt: Attempt, caller: Caller | None = None) -> Iterator[None]:
        try:
            yield
        except Unavailable as fault:
            log.error("Refusing with 503. At %s, %s.", self.settings.server_url, fault)
            raise self._recorded(attempt, refusals.unavailable(), caller) from None
        except Refusal as refusal:
            self._recorded(attempt, refusal, caller)
            raise

    def _recorded(self, attempt: Attempt, refusal: Refusal, caller: Caller | None = None) -> Refusal:
        refusal.caller = refusal.caller or caller
        if refusal.error == "approval_required":
            # Nobody has said no yet, and the server has recorded the request.
            return refusal
        event = wire.usage_event(attempt, "refused", refusal.missing or attempt.need.scopes, refusal.status)
        self._evidence.add(event, from_stranger=refusal.caller is None)
        return refusal

    def _identified(self, attempt: Attempt, reply: Mapping[str, Any]) -> Caller:
        caller = wire.read_caller(self.settings, attempt, reply)
        if caller is None:
            raise refusals.invalid_token(self.settings)
        if refusal := self._out_of_bounds(caller):
            refusal.caller = caller
            raise refusal
        return caller

    def _out_of_bounds(self, caller: Caller) -> Refusal | None:
        need = caller.attempt.need
        if need.account is not None and need.account != caller.account:
            return refusals.other_account()
        # A token that is limited to objects may still shake hands and list tools, which touch none.
        if caller.unmet_limit and (caller.unmet_limit != "object" or need.scopes or need.object):
            limit = "objects" if caller.unmet_limit == "object" else "addresses"
            advice = f"It is a task token, and this call is outside the {limit} that it is limited to."
            return refusals.insufficient_scope(
                self.settings, need.scopes, need.scopes, advice, unmet_limit=caller.unmet_limit
            )
        return None

    def _refuse_if_lost(self, before: Caller, now: Caller) -> None:
        """Nobody is asked again: an approval holds while the token keeps the scopes that it had then."""
        lost = (before.scopes - now.scopes) | (before.ask_scopes - now.ask_scopes - now.scopes)
        if missing := tuple(scope for scope in before.attempt.need.scopes if scope in lost):
            raise self._recorded(before.attempt, self._step_up(now, missing), now)

    @staticmethod
    def _must_ask(caller: Caller) -> bool:
        # Also for a scope that is plainly missing: only the server knows whether the user declined it.
        return caller.attempt.need.always_ask or bool(caller.lacks(caller.attempt.need.scopes))

    def _question(self, caller: Caller, arguments: Any) -> wire.Post:
        if not caller.attempt.need.may_ask:
            message = "This is not offered for something that needs approval."
            raise self._not_granted(caller) or Refusal(403, "not_approvable", message)
        if arguments is UNREADABLE:
            message = (
                "This call needs approval, and its body cannot be shown to the approver: it is over "
                f"{MAX_BODY_BYTES // 2**20} MB, or the handler has already consumed it."
            )
            raise self._not_granted(caller) or Refusal(413, "too_large_to_approve", message)
        return wire.approval(self.settings, caller.attempt, arguments)

    @contextmanager
    def _asking(self, caller: Caller) -> Iterator[None]:
        with self._failing_closed(caller.attempt, caller):
            try:
                yield
            except Unavailable as fault:
                # Introspection has already said no. All that is lost is the link.
                if refusal := self._not_granted(caller):
                    log.warning("Refusing without an approval link: %s.", fault)
                    raise refusal from None
                raise

    def _answered(self, caller: Caller, reply: Mapping[str, Any]) -> Caller:
        need = caller.attempt.need
        missing = caller.lacks(need.scopes)
        match reply.get("decision"), reply.get("reason"):
            case "allow", _:
                read = wire.text if need.always_ask else wire.optional_text
                approver = wire.optional_text(reply, "approver")
                return replace(caller, approval_id=read(reply, "approval_id"), approver=approver)
            case "pending", _ if isinstance(expires_in := reply.get("expires_in"), int):
                url = wire.text(reply, "url")
                if reply.get("declined") is not True:
                    raise refusals.approval_required(missing, url, expires_in)
                advice = f"Log in again and grant it, or approve this one call at {url} and send it again."
                raise self._step_up(caller, missing, advice, approval_url=url, expires_in=expires_in)
            case "deny", "inactive":
                raise refusals.invalid_token(self.settings)
            case "deny", "not_granted":
                raise self._not_granted(caller) or self._step_up(
                    caller, missing or need.scopes, wire.text(reply, "message")
                )
            case "deny", reason:
                status, error = (
                    (429, "too_many_approvals") if reason == "too_many" else (403, "approval_denied")
                )
                raise self._not_granted(caller) or Refusal(
                    status, error, wire.text(reply, "message"), missing_scopes=list(missing)
                )
        raise Unavailable("the reply holds no decision")

    def _not_granted(self, caller: Caller) -> Refusal | None:
        """The step-up challenge, if some scope is neither held nor one that is asked for each time."""
        missing = caller.lacks(caller.attempt.need.scopes)
        return None if caller.ask_scopes.issuperset(missing) else self._step_up(caller, missing)

    def _step_up(self, caller: Caller, missing: tuple[str, ...], advice: str = "", **details: Any) -> Refusal:
        """A client steps up once, so this names what the call's other checks need too."""
        need = caller.attempt.need
        others = (scope for scope in caller.lacks(need.beside) if scope not in caller.ask_scopes)
        needed = tuple(dict.fromkeys((*need.beside, *need.scopes)))
        missing = tuple(dict.fromkeys((*missing, *others)))
        return refusals.insufficient_scope(self.settings, needed, missing, advice, **details)


@lru_cache(maxsize=1024)
def _address(client_ip: str | None) -> str | None:
    """Nothing for a Unix socket or a test client, so a token that is limited to addresses fails there."""
    try:
        address = ip_address((client_ip or "").partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)
