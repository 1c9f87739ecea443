"""Flask's cookie and the CSRF tokens are signed with the server's key, which can change while it runs."""

from flask import Flask, Request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface

from authserver.keyring import Keyring


def form_keys(keyring: Keyring) -> list[bytes]:
    """In itsdangerous's order: any of them verifies, and the last signs."""
    return keyring.macs("flask")[::-1]


class RotatingSessions(SecureCookieSessionInterface):
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        # This is the first thing that Flask does with a request, and both libraries read the config anew.
        keys = form_keys(self._keyring)
        app.config.update(SECRET_KEY=keys[-1], SECRET_KEY_FALLBACKS=keys[:-1], WTF_CSRF_SECRET_KEY=keys)
        return super().open_session(app, request)
