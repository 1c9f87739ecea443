"""What is said about a live token, to a resource server or to its own holder."""

from functools import lru_cache
from typing import Any

from authserver.oauth.task_limits import task_fields
from authserver.permissions.catalogue import Catalogue, Resource
from authserver.permissions.levels import Permissions, join_scopes
from authserver.store.access_tokens import LiveToken
from authserver.store.standing import Standing


@lru_cache(maxsize=256)
def _scope_texts(
    catalogue: Catalogue, standing: Standing, issued: Permissions, granted: Permissions, uris: tuple[str, ...]
) -> tuple[str, str]:
    """Pure, and given only what was just read from the database, so the memo holds nothing live."""
    effective = standing.effective(catalogue, issued, granted, catalogue.resources_at(uris))
    return join_scopes(effective.allowed), join_scopes(effective.ask)


def claims_of(
    token: LiveToken, catalogue: Catalogue, resources: tuple[Resource, ...], issuer: str
) -> dict[str, Any]:
    """`resources` are those of the token's audience that ask."""
    uris = tuple([resource.uri for resource in resources])
    scope, ask_scope = _scope_texts(catalogue, token.standing, token.issued, token.granted, uris)
    claims: dict[str, Any] = {
        "active": True,
        "scope": scope,
        "client_id": token.client_id,
        "sub": token.subject,
        "username": token.username,
        "account": token.account,
        "grant_id": token.connection_id,
        "aud": uris[0] if len(uris) == 1 else uris,
        "iss": issuer,
        "iat": token.issued_at,
        "exp": min(token.expires_at, token.connection_expires_at),
        "token_type": "Bearer",
    }
    if ask_scope:
        claims["ask_scope"] = ask_scope
    if token.task:
        claims.update(task_fields(token.task))
    return claims
