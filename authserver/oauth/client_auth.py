"""Finds a client and checks its credentials, for every endpoint."""

from hmac import compare_digest
from typing import NamedTuple

from authlib.oauth2.rfc6749 import InvalidClientError, InvalidRequestError
from authlib.oauth2.rfc6749.util import extract_basic_authorization

from authserver.oauth.http import Call
from authserver.oauth.params import Params
from authserver.secret import digest
from authserver.server import Server
from authserver.store import clients
from authserver.store.clients import AuthMethod, Client, Credentials


class Presented(NamedTuple):
    client_id: str
    secret: str | None


def refused(description: str = "The client is unknown, or its credentials are wrong.") -> InvalidClientError:
    return InvalidClientError(description, status_code=401)


def presented_by(call: Call, params: Params) -> Presented:
    client_id, secret = params.get("client_id"), params.get("client_secret")
    if header := call.authorization:
        basic_id, basic_secret = extract_basic_authorization({"Authorization": header})
        if not basic_id or "\0" in basic_id:
            raise refused("The Authorization header must be HTTP Basic, with the client's id and secret.")
        # RFC 6749 §2.3: one method in each request.
        if secret or client_id not in (None, basic_id):
            raise InvalidRequestError("The client authenticated both in the header and in the body.")
        client_id, secret = basic_id, basic_secret or None
    if not client_id:
        raise refused("The request names no client. Send client_id, or HTTP Basic credentials.")
    return Presented(client_id, secret)


def verify(presented: Presented, credentials: Credentials, now: int) -> None:
    if presented.secret is None:
        if credentials.auth_method != AuthMethod.NONE:
            raise refused()
        return
    sent = digest(presented.secret)
    if compare_digest(sent, credentials.secret_digest or b""):
        return
    overlapping = (credentials.old_secret_expires_at or 0) > now
    if not (overlapping and compare_digest(sent, credentials.old_secret_digest or b"")):
        raise refused()


def find_client(server: Server, client_id: str, ip: str) -> Client | None:
    with server.db.read() as tx:
        client = clients.get(tx, client_id)
    return client if client and client.disabled_at is None else None


def authenticate(call: Call, params: Params) -> Client:
    presented = presented_by(call, params)
    client = find_client(call.server, presented.client_id, call.ip)
    if client is None:
        raise refused()
    verify(presented, client.credentials, call.server.clock())
    return client


def auth_metadata() -> dict[str, list[str]]:
    """How clients can authenticate, for the metadata document."""
    methods = ["none", "client_secret_basic", "client_secret_post"]
    return {f"{endpoint}_endpoint_auth_methods_supported": methods for endpoint in ("token", "revocation")}
