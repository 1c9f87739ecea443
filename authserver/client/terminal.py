"""The login prompt on a terminal: link, code, QR code and countdown. All of it goes to stderr."""

import io
import subprocess
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import segno
from rich.console import Console
from rich.live import Live
from rich.text import Text

from authserver.client.prompt import LoginLink

MAX_QR_BYTES = 200
_OPEN_BROWSER = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
    "import webbrowser; webbrowser.open(sys.argv[1])"
)


@contextmanager
def show_link(link: LoginLink) -> Iterator[None]:
    console = Console(stderr=True)
    # A line break inside the link would spoil it for clicking and copying.
    console.print(Text.assemble("\nOpen this link:  ", (link.url, "bold cyan")), soft_wrap=True)
    if link.code:
        console.print(Text.assemble("Check the code:  ", (link.code, "bold"), "\n"))
        _print_qr_code(console, link.url)
    else:
        # With some browsers the call returns only when the browser is closed.
        threading.Thread(target=_open_browser, args=(link.url,), daemon=True).start()
    with countdown(console, link.expires_in):
        yield


@contextmanager
def countdown(console: Console, seconds: int, indent: int = 0) -> Iterator[None]:
    deadline = time.monotonic() + seconds

    def line() -> Text:
        minutes, rest = divmod(max(0, round(deadline - time.monotonic())), 60)
        return Text(
            f"{'':{indent}}Waiting for you in the browser. The link expires in {minutes}:{rest:02}.", "dim"
        )

    if not console.is_interactive:
        console.print(line())
        yield
        return
    with Live(get_renderable=line, console=console, transient=True, redirect_stdout=False):
        yield


def _open_browser(url: str) -> None:
    """`webbrowser` gives the browser our stdout, where it would chatter and keep a `$(...)` from ending."""
    if getattr(sys, "frozen", False):  # a bundled program has no interpreter to start
        webbrowser.open(url)
        return
    with suppress(OSError):  # the link is on the screen
        subprocess.run([sys.executable, "-I", "-c", _OPEN_BROWSER, url], stdout=2, check=False)


def _print_qr_code(console: Console, url: str) -> None:
    if not console.is_terminal or console.options.ascii_only or len(url.encode()) > MAX_QR_BYTES:
        return
    drawing = io.StringIO()
    segno.make_qr(url, error="L").terminal(drawing, border=2, compact=True)
    rows = drawing.getvalue().splitlines()
    if len(rows[0]) <= console.width:
        # The blocks are the light modules, so the colours are fixed whatever the terminal's theme.
        console.print(*(Text(row, "bright_white on black") for row in rows), "", sep="\n")
