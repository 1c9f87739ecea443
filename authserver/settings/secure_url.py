"""A setting that holds a URL to which secrets are sent."""

from typing import Annotated

from pydantic import AfterValidator

from authserver.urls import canonical_uri, is_secure


def _secure(url: str) -> str:
    """Kept as it was written, because a provider's issuer is compared character by character."""
    if not is_secure(canonical_uri(url)):
        raise ValueError("must start with https:// (http:// is allowed for localhost, 127.0.0.1 and [::1]).")
    return url


SecureUrl = Annotated[str, AfterValidator(_secure)]
