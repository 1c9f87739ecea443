"""The device flow (RFC 8628)."""

from collections.abc import Callable
from time import monotonic, sleep

from authserver.client.errors import Busy, LoginCancelled, LoginTimedOut, Refused
from authserver.client.prompt import LoginLink, Prompt
from authserver.client.server import Form, Server
from authserver.errors import Unavailable

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"


def device_login(server: Server, request: Form, prompt: Prompt, redeem: Callable[[Form], None]) -> None:
    try:
        started = server.post("device_authorization_endpoint", request)
    except Refused as refusal:
        if refusal.error == "unauthorized_client":
            advice = 'This client cannot use the device flow. Log in with --browser, or flow="browser".'
            raise Refused(refusal.error, advice) from None
        raise
    url = started.url("verification_uri" + ("_complete" if "verification_uri_complete" in started else ""))
    link = LoginLink(url, started.seconds("expires_in"), started.text("user_code"))
    grant = {"grant_type": GRANT_TYPE, "device_code": started.text("device_code")}
    with prompt(link):
        _poll(lambda: redeem(grant), max(1, started.seconds("interval", 5)), monotonic() + link.expires_in)


def _poll(attempt: Callable[[], None], interval: int, deadline: float) -> None:
    """RFC 8628 §3.5. An outage decides nothing, so it is waited out while the code lives."""
    while True:
        outage: Unavailable | None = None
        try:
            return attempt()
        except Unavailable as error:
            outage = error
            interval = max(interval, min(interval * 2, 30))
        except Refused as refusal:
            match refusal.error:
                case "authorization_pending":
                    pass
                case "slow_down":
                    interval += 5
                case "access_denied":
                    raise LoginCancelled from None
                case "expired_token":
                    raise LoginTimedOut from None
                case _:
                    raise
        left = deadline - monotonic()
        if left <= 0:
            raise outage or LoginTimedOut()
        sleep(min(left, max(interval, outage.retry_after if isinstance(outage, Busy) else 0)))
