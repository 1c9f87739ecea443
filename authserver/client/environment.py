"""The variables through which `authserver run` hands a token to its child."""

import os

from authserver.client.credentials import LoginKey
from authserver.client.text import secure_url
from authserver.errors import UserError

TOKEN_VARIABLE = "AUTHSERVER_TOKEN"
KEY_VARIABLES = ("AUTHSERVER_ISSUER", "AUTHSERVER_CLIENT_ID", "AUTHSERVER_RESOURCE")


def variables(key: LoginKey, token: str) -> dict[str, str]:
    return {TOKEN_VARIABLE: token, **{name: it or "" for name, it in zip(KEY_VARIABLES, key, strict=True)}}


def named_login() -> tuple[str | None, ...]:
    """The issuer, client id and resource in the environment."""
    return tuple(os.environ.get(name, "").strip() or None for name in KEY_VARIABLES)


def has_token() -> bool:
    # An empty value counts: a secret that failed to load must not bring in the user's own, wider login.
    return TOKEN_VARIABLE in os.environ


def given_token(key: LoginKey) -> tuple[LoginKey, str]:
    """The environment's token and whose it is. It is never offered to another issuer or resource."""
    issuer, client_id, resource = named_login()
    for name, given, wanted in (("issuer", issuer, key.issuer), ("resource", resource, key.resource)):
        if given and wanted and secure_url(name, given) != wanted:
            raise UserError(f"{TOKEN_VARIABLE} is for the {name} {given}, not for {wanted}.")
    return key._replace(client_id=client_id or key.client_id), os.environ[TOKEN_VARIABLE]
