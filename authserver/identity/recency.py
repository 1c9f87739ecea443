"""When someone last proved who they are. Passing through another site's open session is no such proof."""

from authserver.errors import UserError
from authserver.identity.tickets import Ticket
from authserver.server import Server

UNKNOWN = 0
"""The time of a sign-in that another site did not date. It is never recent, and no ID token states it."""
_CLOCK_DRIFT_SECONDS = 30


def is_recent(server: Server, authenticated_at: int) -> bool:
    return server.clock() - authenticated_at <= server.settings.lifetimes.recent_sign_in


def authenticated_elsewhere(server: Server, ticket: Ticket, auth_time: int | None, where: str) -> int:
    """The time to give a session, when another site says that it signed the person in at `auth_time`."""
    now = server.clock()
    if auth_time is not None and not 0 < auth_time <= now + _CLOCK_DRIFT_SECONDS:
        raise UserError(f"{where} sent an auth_time that is not a past time in seconds since 1970.")
    if not ticket.again:
        return UNKNOWN if auth_time is None else min(auth_time, now)
    if auth_time is None or auth_time < ticket.issued_at - _CLOCK_DRIFT_SECONDS:
        raise UserError(
            f"{where} was asked to sign the user in again (prompt=login), "
            "and sent no auth_time that shows it did."
        )
    # The other site's clock may be a little behind, and this sign-in must count as later than the request.
    return min(max(auth_time, ticket.issued_at), now)
