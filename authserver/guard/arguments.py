"""What a person is shown, and what their approval is bound to: two different calls never look the same."""

import hashlib
import json
import re
from decimal import Decimal
from typing import Any

from authserver.guard import strict_json

MAX_BODY_BYTES = 4 * 1024 * 1024  # the most that is held in memory in order to ask about it
UNREADABLE: Any = object()  # in place of arguments that were too large to hold, or are already consumed

# Inside the server's limits of 64 KB and 16 levels.
_MAX_BYTES = 60_000
_MAX_DEPTH = 15
_PREVIEW_CHARACTERS = 4_000
_MAX_PARTS = 1_000

_JSON = re.compile(r"application/([\w.-]+\+)?json\s*(;.*)?", re.IGNORECASE)
# Only the spelling that every parser reads alike.
_FORM = re.compile(r"""multipart/form-data; ?boundary=("?)([\w'+.-]{1,70})\1""", re.ASCII | re.IGNORECASE)


def http_arguments(path: str, query: bytes, content_type: str, body: bytes | None) -> Any:
    """An HTTP request as arguments. `body` is None if it could not be read whole."""
    if body is None:
        return UNREADABLE
    arguments: dict[str, Any] = {"path": path}
    if query:
        arguments["query"] = query.decode("latin-1")
    if parts := _form_parts(content_type, body):
        shown = [_body(part) for part in parts]
        arguments |= {"content_type": "multipart/form-data", "parts": shown}
        if hidden := sum("abridged_body" in part for part in shown):
            arguments["abridged"] = f"{hidden} of {len(shown)} parts"  # the approval page warns of this key
    elif body:
        is_json = bool(_JSON.fullmatch(content_type))
        arguments |= {"content_type": content_type, **_body(body, is_json=is_json)}
    return arguments


def fitted(arguments: Any) -> Any:
    """The arguments, or their digest and beginning if the server would not take them whole."""
    if _fits(arguments):
        return arguments
    return {"abridged": _abridged(json.dumps(arguments, sort_keys=True).encode())}


def _form_parts(content_type: str, body: bytes) -> list[bytes]:
    """Each part with its headers, without the boundary, which clients choose anew for a retry.

    Nothing unless the boundary only ever separates parts: anywhere else it would be content.
    """
    if not (form := _FORM.fullmatch(content_type)):
        return []
    boundary = form[2].encode()
    first, last = b"--%b\r\n" % boundary, b"\r\n--%b--" % boundary
    body = body.removeprefix(b"\r\n").removesuffix(b"\r\n")
    if not (body.startswith(first) and body.endswith(last)):
        return []
    parts = body[len(first) : -len(last)].split(b"\r\n" + first, _MAX_PARTS)
    return parts if all(part and boundary not in part for part in parts) else []


def _body(body: bytes, *, is_json: bool = False) -> dict[str, Any]:
    """Two spellings of one JSON value are the same only to a handler that reads them as JSON."""
    if len(body) <= _MAX_BYTES:
        for read in (_as_json, _as_text) if is_json else (_as_text,):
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
