"""Pages that only say something."""

from flask import make_response, render_template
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
