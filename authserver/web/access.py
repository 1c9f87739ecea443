"""Every page needs a sign-in unless it says otherwise, and the way to the sign-in page and back."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from flask import current_app, redirect, request, url_for
from flask import session as form_state
from flask_wtf.csrf import CSRFProtect
from werkzeug import Response

from authserver.identity import sessions
from authserver.store.users import User
from authserver.web.context import client_ip, cookie_name, current_server, current_session, this_page
from authserver.web.headers import allow_onward_redirects
from authserver.web.messages import message_page

View = TypeVar("View", bound=Callable[..., Any])

csrf = CSRFProtect()
# Browsers read `//host`, `/\host` and `/<tab>/host` as another site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,8000}")


def public(view: View) -> View:
    """Lets a view run without a session. Put it below the route decorator."""
    view.__dict__["public"] = True
    return view


def require_sign_in() -> Response | None:
    if request.endpoint in (None, "static"):
        return None
    if getattr(current_app.view_functions[str(request.endpoint)], "public", False):
        # These are the steps of signing in, which can end at a client's callback.
        allow_onward_redirects()
        return None
    return None if current_session() else ask_to_sign_in()


def login_url(then: str, *, again: bool = False) -> str:
    """`again` shows the form even to someone who is signed in."""
    return url_for("signin.login", next=then, again=1 if again else None)


def ask_to_sign_in(reason: str = "", *, again: bool = False) -> Response:
    if request.method in ("GET", "HEAD"):
        return redirect(login_url(this_page(), again=again), 303)
    # A form cannot be replayed after the round trip, so say that it had no effect.
    link = ("Sign in", login_url(previous_page(), again=again))
    text = f"{reason or 'You have been signed out.'} Nothing was changed."
    return message_page("Sign in to continue", text, status=403, symbol="lock", tone="info", link=link)


def local_path(target: str | None) -> str:
    """`target` if it is one of our own pages, or else the home page."""
    return target if target and _LOCAL_PATH.fullmatch(target) else url_for("home.index")


def next_page() -> str:
    return local_path(request.values.get("next"))


def previous_page() -> str:
    return local_path((request.referrer or "").removeprefix(current_server().settings.issuer))


def finish_sign_in(user: User, amr: Sequence[str], then: str) -> Response:
    """For a user who has passed every check: start the session, and go on to the page `then`."""
    server, previous = current_server(), current_session()
    value = sessions.sign_in(server, user, amr, client_ip(), request.user_agent.string, replacing=previous)
    # A form drawn for one user must not be sent as another. One who only signs in again keeps their tabs.
    if previous is None or previous.user.id != user.id:
        form_state.pop("csrf_token", None)
    response = redirect(local_path(then), 303)
    _set_session_cookie(response, value, server.settings.lifetimes.browser_session)
    return response


def finish_sign_out(then: str) -> Response:
    if session := current_session():
        sessions.sign_out(current_server(), session, client_ip())
    form_state.clear()
    response = redirect(local_path(then), 303)
    _set_session_cookie(response, "", 0)
    return response


def _set_session_cookie(response: Response, value: str, max_age: int) -> None:
    issuer = current_server().settings.issuer
    secure = issuer.startswith("https:")
    response.set_cookie(cookie_name(issuer), value, max_age, secure=secure, httponly=True, samesite="Lax")
