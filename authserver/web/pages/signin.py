"""Signing in and out."""

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from wtforms import PasswordField, StringField
from wtforms.validators import InputRequired

from authserver.identity.passwords import WrongCredentials, check_password
from authserver.web.access import finish_sign_in, finish_sign_out, login_url, next_page, public
from authserver.web.context import client_ip, current_server, current_session

blueprint = Blueprint("signin", __name__)


class LoginForm(FlaskForm):  # type: ignore[misc]
    username = StringField("Username", [InputRequired("Enter your username.")])
    password = PasswordField("Password", [InputRequired("Enter your password.")])


@blueprint.route("/login", methods=["GET", "POST"])
@public
def login() -> ResponseReturnValue:
    session = current_session()
    if session and request.method != "POST" and "again" not in request.args:
        return redirect(next_page(), 303)
    form, error = LoginForm(username=session and session.user.username), None
    if form.validate_on_submit():
        try:
            user = check_password(current_server(), form.username.data, form.password.data, client_ip())
            return finish_sign_in(user, ["pwd"], next_page())
        except WrongCredentials as wrong:
            error = str(wrong)
    page = render_template("signin/login.html", form=form, error=error, again=bool(session))
    return page, 400 if request.method == "POST" else 200


@blueprint.post("/logout")
@public
def logout() -> ResponseReturnValue:
    """With `next`, this is "switch user": whoever signs in next lands on that page."""
    return finish_sign_out(login_url(next_page()))
