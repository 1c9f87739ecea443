"""The fields for choosing a password, which three pages share."""

from flask import abort
from flask_wtf import FlaskForm
from wtforms import PasswordField
from wtforms.validators import EqualTo, Length

from authserver.identity.passwords import MAX_LENGTH, MIN_LENGTH
from authserver.web.context import current_server


class NewPasswordForm(FlaskForm):  # type: ignore[misc]
    password = PasswordField(
        "New password",
        [Length(MIN_LENGTH, MAX_LENGTH, f"A password needs {MIN_LENGTH} to {MAX_LENGTH:,} characters.")],
        description=f"At least {MIN_LENGTH} characters.",
    )
    repeat = PasswordField("Repeat the password", [EqualTo("password", "The two passwords differ.")])


def require_passwords() -> None:
    if not current_server().settings.login.passwords:
        abort(404)
