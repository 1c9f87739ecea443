"""Telling a person how something went: on a page of its own, or at the top of the next one."""

from flask import flash, make_response, redirect, render_template
from werkzeug import Response


def message_page(
    title: str,
    text: str,
    *,
    status: int = 200,
    symbol: str = "alert",
    tone: str = "warning",
    link: tuple[str, str] | None = None,
) -> Response:
    """`link` is a label and a URL."""
    page = render_template("message.html", title=title, text=text, symbol=symbol, tone=tone, link=link)
    return make_response(page, status)


def redirect_saying(text: str, url: str, tone: str = "success") -> Response:
    flash(text, tone)
    return redirect(url, 303)
