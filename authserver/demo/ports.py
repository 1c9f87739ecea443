"""Finds the demo's two ports."""

import errno
import socket

from authserver.errors import UserError


def choose_port(given: int | None, usual: int, taken: int | None = None) -> int:
    """A port that was asked for must be free. Otherwise any will do when the usual one is busy."""
    if given is not None:
        if reason := "the demo's other port is the same" if given == taken else _obstacle(given):
            raise UserError(
                f"Cannot listen on port {given}: {reason}. Choose another, or leave the option out."
            )
        return given
    port = usual
    while port == taken or _obstacle(port):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    return port


def _obstacle(port: int) -> str | None:
    # The links say localhost, and a browser tries IPv6 first.
    for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return "it is in use"
            if error.errno == errno.EACCES:
                return "it needs privileges"
    return None
