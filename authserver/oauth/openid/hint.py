"""`id_token_hint`, with which an app says whom it expects (OpenID Connect Core §3.1.2.2)."""

import json

from authlib.oauth2.rfc6749 import InvalidRequestError
from joserfc import jws
from joserfc.errors import JoseError


def hinted_subject(hint: str | None) -> str | None:
    """The signature is not checked: a hint can only turn people away, and may outlive its key."""
    if hint is None:
        return None
    try:
        subject = json.loads(jws.extract_compact(hint.strip().encode()).payload)["sub"]
    except (JoseError, ValueError, TypeError, KeyError, RecursionError):
        subject = None
    if not (isinstance(subject, str) and subject.isprintable()):
        raise InvalidRequestError("id_token_hint is not an ID token.")
    return subject
