"""Signing a browser in and out."""

from collections.abc import Sequence

from authserver.secret import Prefix, digest, new_id, new_secret
from authserver.server import Server
from authserver.store import audit, sessions
from authserver.store.sessions import Session
from authserver.store.users import User


def sign_in(
    server: Server,
    user: User,
    amr: Sequence[str],
    ip: str,
    user_agent: str,
    *,
    replacing: Session | None = None,
) -> str:
    """Start a session for a user who has passed every check, and return the cookie's value."""
    cookie = new_secret(Prefix.BROWSER_SESSION)
    agent = "".join(filter(str.isprintable, user_agent[:200]))
    with server.db.write() as tx:
        if replacing:
            sessions.end(tx, replacing.user.id, replacing.id)
        expires_at = tx.now + server.settings.lifetimes.browser_session
        session = Session(new_id("ses"), user, tuple(amr), ip, agent, tx.now, expires_at)
        sessions.add(tx, session, digest(cookie))
        audit.record(tx, "sign_in", session.actor(ip), user_id=user.id, amr=list(amr))
    return cookie


def current_session(server: Server, cookie: str | None) -> Session | None:
    if not cookie:
        return None
    with server.db.read() as tx:
        return sessions.find(tx, digest(cookie))


def sign_out(server: Server, session: Session, ip: str) -> None:
    with server.db.write() as tx:
        if sessions.end(tx, session.user.id, session.id):
            audit.record(tx, "sign_out", session.actor(ip), user_id=session.user.id)
