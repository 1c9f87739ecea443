import os
from contextlib import suppress

import click

from authserver.cli.signals import on_stop_signals

_PORT = click.IntRange(1, 65535)


@click.command("demo")
@click.option("--port", type=_PORT, help="The server's port. Default: 8470, or a free one.")
@click.option("--api-port", type=_PORT, help="The sample API's port. Default: 8471, or a free one.")
def command(port: int | None, api_port: int | None) -> None:
    """Take a one-minute tour, on a temporary server."""
    # Settings meant for a real installation, login or network must not reach the demo.
    for name in list(os.environ):
        if name.startswith(("AUTHSERVER_", "GUARD_")) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    # While starting, a signal is only noted: an exception could strike between making a thing and owning it.
    signals: list[int] = []
    on_stop_signals(lambda number, frame: signals.append(number))
    with suppress(_Stopped):
        from authserver.demo.ports import choose_port
        from authserver.demo.screen import Screen

        port = choose_port(port, 8470, taken=api_port)
        api_port = choose_port(api_port, 8471, taken=port)
        screen = Screen()
        screen.heading("authserver demo")
        screen.say("Starting the real server and a sample API. Ctrl-C stops them and deletes their data.")
        from authserver.demo.stage import running_stage
        from authserver.demo.story import Story

        with running_stage(port, api_port) as stage:
            on_stop_signals(_stop)
            if signals:
                _stop()
            stage.wait_until_ready()
            Story(stage, screen).play()
    with suppress(OSError):  # The terminal may be gone.
        click.echo("\nStopped. The demo's server and data are gone.")


class _Stopped(KeyboardInterrupt):
    """A plain KeyboardInterrupt that passes through `exec` kills Python at exit, even if it was caught."""


def _stop(*_signal: object) -> None:
    # A second, impatient Ctrl-C must not interrupt the clean-up.
    on_stop_signals(lambda number, frame: None)
    raise _Stopped
