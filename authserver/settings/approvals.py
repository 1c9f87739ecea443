"""The [approvals] table."""

import base64
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from authserver.settings.lifetimes import DAY, MINUTE
from authserver.tomlfile import Section
from authserver.urls import canonical_uri, is_secure

_MIN_KEY_BYTES = 24


def _webhook_url(url: str) -> str:
    if not is_secure(canonical_uri(url)):
        raise ValueError("must start with https:// (http:// is allowed for localhost, 127.0.0.1 and [::1]).")
    return url


def webhook_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        raise ValueError(
            f"webhook_secret must be at least {_MIN_KEY_BYTES} random bytes in base64. "
            "`openssl rand -base64 32` makes one."
        )
    return key


class Approvals(Section):
    request_seconds: Annotated[int, Field(ge=1, le=DAY)] = 10 * MINUTE
    """How long a request waits for a person, and how long their answer then waits for the retry."""
    max_waiting: Annotated[int, Field(ge=1, le=1000)] = 20
    """Requests that one connection may have waiting."""
    webhook_url: Annotated[str, AfterValidator(_webhook_url)] | None = Field(None, repr=False)
    webhook_secret: str | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _webhook_is_signed(self) -> Self:
        if self.webhook_url:
            webhook_key(self.webhook_secret or "")
        return self
