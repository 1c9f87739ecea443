"""Steps through the consent pages over plain HTTP."""

from urllib.parse import urlencode

from tests.support.site import CALLBACK, Pkce


def query(**changes):
    base = {"client_id": "cli", "response_type": "code", "redirect_uri": CALLBACK, "state": "xyz"}
    return base | {"scope": "user:read kv:write"} | Pkce.new().params | changes


def start(visitor, **changes):
    return visitor.get("/oauth2/auth?" + urlencode(query(**changes)))


def consent_url(visitor, **changes):
    reply = start(visitor, **changes)
    assert reply.status_code == 303, reply.text
    return reply.headers["location"]


def authorize(visitor, url, **fields):
    return visitor.post(url, **{"decision": "authorize", "permission": ["kv:read", "kv:write"]} | fields)
