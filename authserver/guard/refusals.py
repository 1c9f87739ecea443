"""Every way of saying no, as an HTTP answer (RFC 6750 §3)."""

from collections.abc import Sequence
from typing import Any

from authserver.guard.caller import Caller
from authserver.guard.settings import Settings


class Refusal(Exception):
    """The call must not go ahead. Answer with `status`, `headers`, and `body` as JSON."""

    def __init__(
        self, status: int, error: str, message: str, headers: dict[str, str] | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.status = status
        self.error = error
        self.caller: Caller | None = None  # who was refused, if the token was active
        self.headers = {"Cache-Control": "no-store", **(headers or {})}
        self.missing: tuple[str, ...] = tuple(details.get("missing_scopes", ()))
        self.approval_url: str | None = details.get("approval_url")
        self.body: dict[str, Any] = {"error": error, "error_description": message, **details}
        if status == 403:
            # Wrangler and its kin print only errors[].message, and this message holds the way forward.
            self.body["errors"] = [{"code": status, "message": message}]


def no_token(settings: Settings) -> Refusal:
    # RFC 6750 §3.1: no error code in the challenge when no token was sent.
    message = f"Send an access token from {settings.issuer} as 'Authorization: Bearer'."
    return Refusal(401, "unauthorized", message, _challenge(settings))


def invalid_token(settings: Settings) -> Refusal:
    message = "The token has expired, was revoked, or is not for this API. Refresh it or log in again."
    return Refusal(401, "invalid_token", message, _challenge(settings, error="invalid_token"))


def insufficient_scope(
    settings: Settings, needed: Sequence[str], missing: Sequence[str], advice: str = "", **details: Any
) -> Refusal:
    advice = advice or f"Log in again at {settings.issuer} and grant it."
    return Refusal(
        403,
        "insufficient_scope",
        f"This token lacks {' '.join(missing) or 'access'}. {advice}",
        _challenge(settings, error="insufficient_scope", scope=" ".join(needed)),
        required_scopes=list(needed),
        missing_scopes=list(missing),
        authorization_server=settings.issuer,
        **details,
    )


def approval_required(missing: Sequence[str], url: str, expires_in: int) -> Refusal:
    message = f"A person must approve this at {url} . Then send the same request again."
    return Refusal(
        403,
        "approval_required",
        message,
        missing_scopes=list(missing),
        approval_url=url,
        expires_in=expires_in,
    )


def undeclared(action: str) -> Refusal:
    message = f"{action} is refused, because no rule says which scopes it needs or that it is public."
    return Refusal(403, "no_rule", message)


def other_account() -> Refusal:
    # Not a 403, which would tell a stranger that the account exists.
    return Refusal(404, "not_found", "Not found.")


def unavailable() -> Refusal:
    message = "The token could not be checked, so nothing was done. Try again shortly."
    return Refusal(503, "temporarily_unavailable", message, {"Retry-After": "1"})


def _challenge(settings: Settings, **parameters: str) -> dict[str, str]:
    parameters["resource_metadata"] = settings.metadata_url
    listed = ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)
    return {"WWW-Authenticate": f"Bearer {listed}"}
