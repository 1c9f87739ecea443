"""The configured OpenID Connect providers. Unlike upstream.py, this loads no HTTP client."""

from authserver.errors import NotFound, UserError
from authserver.server import Server
from authserver.settings.login import Upstream


class ProviderFault(UserError):
    """The provider could not be reached, or its answer was refused. The log has the cause."""


def provider_named(server: Server, name: str) -> Upstream:
    if name not in server.settings.login.upstream:
        raise NotFound("There is no such way to sign in.")
    return server.settings.login.upstream[name]
