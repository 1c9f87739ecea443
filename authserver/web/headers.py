"""The headers on every page."""

from flask import Response, g, request

YEAR = 365 * 24 * 60 * 60
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def allow_onward_redirects() -> None:
    """For a page whose form may end up at another site.

    Chrome applies `form-action` to every hop of a redirect, and where a client's callback or an identity
    provider sends the browser next is not ours to know.
    """
    g.onward_redirects = True


def add_security_headers(response: Response) -> Response:
    headers = response.headers
    form_action = "" if g.get("onward_redirects") else "; form-action 'self'"
    headers.setdefault("Content-Security-Policy", _POLICY + form_action)
    headers.setdefault("Cache-Control", "no-store")
    headers["X-Frame-Options"] = "DENY"
    headers["X-Content-Type-Options"] = "nosniff"
    # RFC 9700 §4.2.4: our URLs hold codes and state, which no other site may see.
    headers["Referrer-Policy"] = "same-origin"
    if request.is_secure:
        headers["Strict-Transport-Security"] = f"max-age={YEAR}"
    return response
