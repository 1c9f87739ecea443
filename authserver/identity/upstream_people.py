"""What a provider's claims say about a person, and what the operator's rules then give them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from authserver.errors import UserError
from authserver.identity import amr
from authserver.secret import digest
from authserver.settings.login import Rule, Upstream
from authserver.text import clean_line, lookup_key


@dataclass(frozen=True)
class Person:
    subject: str
    """Our `sub`. It follows from the provider's issuer and `sub`, and from nothing else."""
    username: str | None
    name: str | None
    email: str | None
    """Only if the provider has verified it."""
    roles: Mapping[str, str]
    """By account name. Empty for someone who may not join."""
    amr: tuple[str, ...]
    auth_time: int | None


def person_from(provider: Upstream, claims: Mapping[str, Any]) -> Person:
    subject, auth_time = claims["sub"], claims.get("auth_time")
    if not isinstance(subject, str) or not subject:
        raise ValueError("its sub is not a string")
    # Amazon Cognito spells the boolean as a string.
    verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
    email = _line(claims.get("email")) if verified else None
    groups = _strings(claims.get(provider.groups_claim))
    roles: dict[str, str] = {}
    for rule in provider.rules:
        if _applies(rule, subject, email, groups):
            roles.setdefault(lookup_key(rule.account), rule.role)
    return Person(
        subject="idp_" + digest(json.dumps([provider.issuer, subject])).hex()[:40],
        username=_line(claims.get(provider.username_claim)) or email,
        name=_line(claims.get("name")),
        email=email,
        roles=roles,
        amr=amr.combined(tuple(word for word in _strings(claims.get("amr")) if word in amr.REGISTERED)),
        auth_time=None if auth_time is None else int(auth_time),
    )


def _applies(rule: Rule, subject: str, email: str | None, groups: list[str]) -> bool:
    domain = email.rpartition("@")[2].lower() if email and "@" in email else None
    return (
        rule.subject in (None, subject)
        and (rule.group is None or rule.group in groups)
        and (rule.email_domain is None or rule.email_domain.removeprefix("@").lower() == domain)
    )


def _strings(claim: object) -> list[str]:
    """Some providers send a list of one as a bare string."""
    return [item for item in (claim if isinstance(claim, list) else [claim]) if isinstance(item, str)]


def _line(claim: object) -> str | None:
    """A name that we cannot show is left out. It is no reason to turn the person away."""
    with suppress(UserError):
        return clean_line("claim", claim) if isinstance(claim, str) else None
    return None
