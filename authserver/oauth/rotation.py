"""Refresh tokens rotate, honest races survive, and a late replay ends the connection."""

from authserver.errors import Unavailable
from authserver.oauth.issuing import Source
from authserver.oauth.provider import Request
from authserver.secret import Prefix, digest, new_secret, spell_secret
from authserver.server import Server
from authserver.store import connections, refresh_tokens
from authserver.store.connections import Connection
from authserver.store.database import Tx
from authserver.store.refresh_tokens import Chain, RefreshToken

_PURPOSE = "refresh token"


def live_until(server: Server, connection: Connection, now: int) -> int:
    return min(connection.expires_at, now + server.settings.lifetimes.connection_idle)


def start_chain(tx: Tx, chain: Chain) -> str:
    token = new_secret(Prefix.REFRESH_TOKEN)
    refresh_tokens.add_chain(tx, chain)
    refresh_tokens.add(tx, digest(token), chain.id, 0)
    return token


def present(request: Request, token: str) -> RefreshToken | None:
    """The client's own refresh token, if it can be used. A replay ends its connection in `request.tx`."""
    if not token.startswith(Prefix.REFRESH_TOKEN):
        return None
    tx = request.tx
    found = refresh_tokens.lock(tx, digest(token))
    if found is None or found.connection.client_id != request.app.id:
        return None
    if found.used_at is not None and tx.now - found.used_at > request.server.settings.lifetimes.refresh_grace:
        connections.end(
            tx, request.actor, "A refresh token was used again", kind="replay", id=found.connection.id
        )
        return None
    return found if found.standing else None


def source_of(request: Request, token: RefreshToken) -> Source:
    assert token.standing is not None
    connection, chain = token.connection, token.chain
    return Source(
        catalogue=request.server.catalogues.version(request.tx, token.catalogue_version),
        connection_id=connection.id,
        granted=connection.permissions,
        standing=token.standing,
        permissions=chain.permissions,
        audience=chain.audience,
        requested=chain.requested,
        until=live_until(request.server, connection, request.tx.now),
    )


def rotate(request: Request, token: str, found: RefreshToken) -> str:
    """Spend a token, and return its chain's head.

    Each successor is a keyed hash of the token before it. Whoever repeats a use within the grace period
    can so be given the same head as the first caller, though only digests are stored.
    """
    server, tx, chain_id = request.server, request.tx, found.chain.id
    until = live_until(server, found.connection, tx.now)
    # Rewriting the connection is the dearest part of a refresh, so 30 idle days are kept to the hour.
    if not 0 <= until - found.connection.live_until < server.settings.lifetimes.connection_idle // 720 + 1:
        connections.keep_alive(tx, found.connection.id, until)
    if found.used_at is None:
        refresh_tokens.spend(tx, found.digest)
        head = spell_secret(Prefix.REFRESH_TOKEN, server.keyring.mac(_PURPOSE, chain_id + token))
        refresh_tokens.add(tx, digest(head), chain_id, found.generation + 1)
        return head
    for stored in refresh_tokens.later_digests(tx, chain_id, found.generation):
        candidates = [
            spell_secret(Prefix.REFRESH_TOKEN, mac) for mac in server.keyring.macs(_PURPOSE, chain_id + token)
        ]
        successor = next((candidate for candidate in candidates if digest(candidate) == stored), None)
        if successor is None:
            raise Unavailable("This node's key is not the one that rotated the token.")
        token = successor
    return token
