"""Makes access tokens, and says what was granted."""

from dataclasses import dataclass
from typing import Any

from authlib.oauth2.rfc6749 import InvalidScopeError

from authserver.oauth.asking import resource_uris
from authserver.oauth.provider import Request
from authserver.permissions.catalogue import Catalogue
from authserver.permissions.effective import reported_scope
from authserver.permissions.levels import Permissions, Scopes, join_scopes
from authserver.secret import Prefix, digest, new_secret
from authserver.store import access_tokens
from authserver.store.access_tokens import AccessToken, Task
from authserver.store.standing import Standing


@dataclass(frozen=True, slots=True)
class Source:
    """What a new token is drawn from. It can have no more."""

    catalogue: Catalogue
    connection_id: str
    granted: Permissions
    """What the connection allows now."""
    standing: Standing
    permissions: Permissions
    audience: frozenset[str]
    requested: Scopes
    until: int


def issue(
    request: Request,
    source: Source,
    *,
    lifetime: int | None = None,
    task: Task | None = None,
    parent: bytes | None = None,
) -> dict[str, Any]:
    """Store an access token in the request's transaction, and return the token response."""
    tx, catalogue = request.tx, source.catalogue
    named = resource_uris(catalogue, request.params.resources, source.audience, "was not consented to")
    audience = named or source.audience
    held = source.standing.effective(
        catalogue, source.permissions, source.granted, catalogue.resources_at(audience)
    )
    if not held.usable:
        # Not invalid_grant: the login is still good, and works again if the role is raised.
        raise InvalidScopeError(
            "The connection, the role and the account's policy allow none of these scopes now."
        )
    expires_at = min(tx.now + (lifetime or request.server.settings.lifetimes.access_token), source.until)
    token = new_secret(Prefix.ACCESS_TOKEN)
    access_tokens.add(
        tx, AccessToken(digest(token), source.connection_id, held, audience, tx.now, expires_at, task, parent)
    )
    response = {
        "access_token": token,
        "token_type": "Bearer",
        "expires_in": expires_at - tx.now,
        "scope": join_scopes(reported_scope(catalogue, held.allowed, source.requested)),
        "grant_id": source.connection_id,
    }
    if ask := held.ask:
        response["ask_scope"] = join_scopes(ask)
    return response
