"""The requests that the guard sends, and how it reads the replies. No I/O: see docs/endpoints.md."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from authserver.errors import Unavailable
from authserver.guard import strict_json
from authserver.guard.arguments import fitted
from authserver.guard.caller import Attempt, Caller
from authserver.guard.settings import Settings

MAX_REPLY_BYTES = 1024 * 1024
MAX_ACTION_CHARACTERS = 200
MAX_OBJECT_CHARACTERS = 512


@dataclass(frozen=True)
class Post:
    path: str
    content_type: str
    body: bytes = field(repr=False)

    def headers(self, settings: Settings) -> dict[str, str]:
        return {"Authorization": settings.basic_authorization, "Content-Type": self.content_type}


class Rejected(Unavailable):
    """The server turned the request itself down, so sending it again will not help."""


def introspection(settings: Settings, attempt: Attempt) -> Post:
    fields = {"resource": settings.resource, **_context(attempt)}
    # A form may hold ":" and "/" as they are, which lets most values skip the slow path of quoting.
    form = "&".join(f"{name}={quote(value, safe=':/')}" for name, value in fields.items())
    return Post("/oauth2/introspect", "application/x-www-form-urlencoded", form.encode())


def approval(settings: Settings, attempt: Attempt, arguments: Any) -> Post:
    fields = {
        **_context(attempt),
        "scope": " ".join(attempt.need.scopes),
        "action": _action(attempt),
        "arguments": fitted(arguments),
        "always_ask": attempt.need.always_ask,
    }
    return _json_post("/oauth2/approvals", settings, fields)


def usage_event(
    attempt: Attempt, outcome: str, scopes: tuple[str, ...], status: int, approval_id: str | None = None
) -> dict[str, Any]:
    event = {"outcome": outcome, "scope": " ".join(scopes), "action": _action(attempt), "status": status}
    return {**_context(attempt), **event, **({"approval_id": approval_id} if approval_id else {})}


def usage(settings: Settings, events: list[dict[str, Any]]) -> Post:
    """Send this same post again after a failure: by its id the server counts it once."""
    return _json_post("/oauth2/usage", settings, {"batch_id": uuid.uuid4().hex, "events": events})


def read_reply(post: Post, status: int, body: bytes) -> dict[str, Any]:
    if status != 200:
        hint = {400: "; check the guard's resource", 401: "; check the guard's client_id and client_secret"}
        failure = Rejected if 400 <= status < 500 and status != 429 else Unavailable
        raise failure(f"{post.path} answered {status}{hint.get(status, '')}")
    try:
        reply = strict_json.loads(body) if len(body) <= MAX_REPLY_BYTES else None
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise Unavailable(f"{post.path} did not answer with a JSON object of at most 1 MB")
    return reply


def read_caller(settings: Settings, attempt: Attempt, reply: Mapping[str, Any]) -> Caller | None:
    """None if the token is not active at this resource."""
    if reply.get("active") is False:
        return None
    if reply.get("active") is not True:
        raise Unavailable('the reply\'s "active" is neither true nor false')
    if text(reply, "iss").rstrip("/") != settings.issuer:
        raise Unavailable(f"the reply is from the issuer {reply['iss']!r}, not {settings.issuer!r}")
    if not isinstance(reply.get("scope"), str):
        raise Unavailable('the reply has no "scope"')
    audiences = reply["aud"] if isinstance(reply.get("aud"), list) else [text(reply, "aud")]
    if settings.resource not in audiences:
        return None
    return Caller(
        user=text(reply, "username"),
        sub=text(reply, "sub"),
        account=text(reply, "account"),
        client=text(reply, "client_id"),
        grant_id=text(reply, "grant_id"),
        scopes=frozenset(reply["scope"].split()),
        ask_scopes=frozenset((optional_text(reply, "ask_scope") or "").split()),
        task=optional_text(reply, "task"),
        task_id=optional_text(reply, "task_id"),
        unmet_limit=optional_text(reply, "unmet_limit"),
        limited_scopes=frozenset((optional_text(reply, "limited_scope") or "").split()),
        attempt=attempt,
    )


def text(reply: Mapping[str, Any], name: str) -> str:
    if value := optional_text(reply, name):
        return value
    raise Unavailable(f'the reply has no "{name}"')


def optional_text(reply: Mapping[str, Any], name: str) -> str | None:
    value = reply.get(name)
    if value is None or isinstance(value, str):
        return value
    raise Unavailable(f'the reply\'s "{name}" is not a string')


def _context(attempt: Attempt) -> dict[str, str]:
    fields = {"token": attempt.token, "object": attempt.need.object, "client_ip": attempt.client_ip}
    return {name: value for name, value in fields.items() if value}


def _action(attempt: Attempt) -> str:
    # A caller chooses the name of an unknown tool, and one bad name must not spoil a batch of events.
    action = attempt.need.action[:MAX_ACTION_CHARACTERS] or "request"
    return action if action.isprintable() else ascii(action)[1:-1][:MAX_ACTION_CHARACTERS]


def _json_post(path: str, settings: Settings, fields: dict[str, Any]) -> Post:
    return Post(path, "application/json", json.dumps({"resource": settings.resource, **fields}).encode())
