"""A token's own live scopes and expiry, so that its holder can check a plan before acting."""

from typing import Any

from authserver.oauth.claims import claims_of
from authserver.oauth.errors import InvalidTokenError
from authserver.oauth.http import Call, Reply, Route
from authserver.permissions.catalogue import Catalogue
from authserver.secret import digest
from authserver.server import Server
from authserver.store import access_tokens

PATH = "/oauth2/tokeninfo"


def tokeninfo(call: Call) -> Reply:
    server, presented = call.server, call.bearer_token()
    with server.db.read() as tx:
        token, catalogue, now = (
            access_tokens.live(tx, digest(presented)),
            server.catalogues.current(tx),
            tx.now,
        )
    if token is None:
        raise InvalidTokenError("The token is unknown, has expired or was revoked.")
    resources = catalogue.resources_at(token.audience)
    claims = claims_of(token, catalogue, resources, server.settings.issuer)
    claims.update(
        aud=[resource.uri for resource in resources],
        expires_in=claims["exp"] - now,
        grant_expires_in=token.connection_expires_at - now,
    )
    return Reply.json(claims)


def metadata(server: Server, catalogue: Catalogue) -> dict[str, Any]:
    return {"tokeninfo_endpoint": server.url(PATH)}


ROUTES = [Route(PATH, ("GET",), tokeninfo)]
