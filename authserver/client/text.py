"""Text on its way in: scope lists and URLs from the caller, and anything from a server."""

from collections.abc import Iterable

from authserver.errors import UserError
from authserver.urls import canonical_uri, is_secure

ScopeList = str | Iterable[str]


def printable(text: str) -> str:
    """Spell out control and direction characters, so that a terminal shows them instead of obeying them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def scope_set(scopes: ScopeList) -> frozenset[str]:
    """`"a b"`, `["a", "b"]` and `["a b"]` all mean the same."""
    return frozenset((scopes if isinstance(scopes, str) else " ".join(scopes)).split())


def secure_url(name: str, url: str) -> str:
    """The canonical spelling of a URL that tokens may be sent to."""
    try:
        canonical = canonical_uri(url)
    except ValueError as error:
        raise UserError(printable(f'The {name} "{url}" is not valid: {error}.')) from None
    if not is_secure(canonical):
        raise UserError(f'The {name} "{canonical}" must start with https:// (or http:// on localhost).')
    return canonical
