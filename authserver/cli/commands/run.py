import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from authserver.cli.login_options import open_session, scope_option, which_login
from authserver.cli.signals import on_stop_signals


@click.command("run", context_settings={"allow_interspersed_args": False})
@which_login
@scope_option("All that the command may do.", required=True)
@click.option(
    "--object", "objects", multiple=True, metavar="NAME", help="Limit it to this object; may end in *."
)
@click.option("--ip-range", "ip_ranges", multiple=True, metavar="CIDR", help="Limit it to calls from here.")
@click.option(
    "--ttl",
    type=click.IntRange(1, 8 * 3600),
    default=900,
    show_default=True,
    metavar="SECONDS",
    help="How long the token lasts at most.",
)
@click.option("--task-id", metavar="LABEL", help="Its name in the audit trail. Default: the command's.")
@click.argument("argv", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def command(
    scopes: tuple[str, ...],
    objects: tuple[str, ...],
    ip_ranges: tuple[str, ...],
    ttl: int,
    task_id: str | None,
    argv: tuple[str, ...],
    **which: Any,
) -> None:
    """Run a command with a task token, and revoke it afterwards.

    The token is in AUTHSERVER_TOKEN, and the exit status is the command's.
    """
    session = open_session(which)
    session.require(scopes, valid_for=0, or_ask=True)
    label = task_id or Path(argv[0]).name[:128]
    with session.task(
        label, scopes=scopes, objects=objects or None, ip_ranges=ip_ranges or None, ttl=ttl
    ) as task:
        status = _run_to_its_end(argv, {**os.environ, **task.environment()})
    sys.exit(status)


def _run_to_its_end(argv: tuple[str, ...], environment: dict[str, str]) -> int:
    """Signals go to the child and do not stop this process, which must live to revoke the token."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def forward(number: int, frame: object) -> None:
        if child is None:
            early.append(number)
        # A terminal sends Ctrl-C to the child itself, and many programs take a second one as "quit now".
        elif not (number == signal.SIGINT and (os.isatty(0) or os.isatty(2))):
            child.send_signal(number)

    on_stop_signals(forward)
    try:
        child = subprocess.Popen(argv, env=environment)
    except OSError as error:
        click.echo(f"Error: Cannot run {argv[0]!r}: {error.strerror}.", err=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    for missed in early:
        child.send_signal(missed)
    status = child.wait()
    # As a shell reports death by a signal.
    return status if status >= 0 else 128 - status
