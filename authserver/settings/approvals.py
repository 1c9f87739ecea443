"""The [approvals] table."""

import base64
from typing import Annotated, Self

from pydantic import Field, model_validator

from authserver.settings.lifetimes import DAY, MINUTE
from authserver.settings.secure_url import SecureUrl
from authserver.tomlfile import Section

_MIN_KEY_BYTES = 24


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
    webhook_url: SecureUrl | None = Field(default=None, repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _webhook_is_signed(self) -> Self:
        if self.webhook_url:
            webhook_key(self.webhook_secret or "")
        return self
