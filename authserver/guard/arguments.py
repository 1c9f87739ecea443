"""What a person is shown, and what their approval is bound to: two different calls never look the same."""

import hashlib
import json
from decimal import Decimal
from typing import Any

from authserver.guard import strict_json

MAX_BODY_BYTES = 4 * 1024 * 1024  # the most that is held in memory in order to ask about it
UNREADABLE: Any = object()  # in place of arguments that were too large to hold, or are already consumed

# Inside the server's limits of 64 KB and 16 levels.
_MAX_BYTES = 60_000
_MAX_DEPTH = 15
_PREVIEW_CHARACTERS = 4_000


def http_arguments(path: str, query: bytes, content_type: str, body: bytes | None) -> Any:
    """An HTTP request as arguments. `body` is None if it could not be read whole."""
    if body is None:
        return UNREADABLE
    arguments: dict[str, Any] = {"path": path}
    if query:
        arguments["query"] = query.decode("latin-1")
    if body:
        arguments |= {"content_type": content_type, **_body(body)}
    return arguments


def fitted(arguments: Any) -> Any:
    """The arguments, or their digest and beginning if the server would not take them whole."""
    if _fits(arguments):
        return arguments
    return {"abridged": _abridged(json.dumps(arguments, sort_keys=True).encode())}


def _body(body: bytes) -> dict[str, Any]:
    if len(body) <= _MAX_BYTES:
        for read in (_as_json, _as_text):
            try:
                shown = read(body)
            except (ValueError, ArithmeticError):
                continue
            if _fits(shown):
                return shown
    return {"abridged_body": _abridged(body)}


def _as_json(body: bytes) -> dict[str, Any]:
    value = strict_json.loads(body)
    # A handler may read more digits than a float keeps.
    if json.loads(body, parse_float=Decimal) != json.loads(json.dumps(value), parse_float=Decimal):
        raise ValueError("a number would be rounded")
    return {"body": value}


def _as_text(body: bytes) -> dict[str, Any]:
    return {"text": body.decode()}


def _abridged(data: bytes) -> dict[str, Any]:
    start = data[:_PREVIEW_CHARACTERS].decode(errors="replace")
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest(), "starts_with": start}


def _fits(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    if level:
        return False
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:  # half of a surrogate pair
        return False
    return len(json.dumps(value)) <= _MAX_BYTES
