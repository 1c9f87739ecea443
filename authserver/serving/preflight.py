"""What would stop the workers, found first and said in one line."""

import errno
import socket
import ssl
from ipaddress import ip_address
from pathlib import Path

from authserver.errors import UserError


def free_address(host: str, port: int) -> str:
    """The address to listen on. Granian sets SO_REUSEPORT, and would share a busy port in silence."""
    try:
        address = str(ip_address("127.0.0.1" if host.lower() == "localhost" else host.strip("[] ")))
    except ValueError:
        raise UserError(
            f"--host must be an IP address, such as 127.0.0.1 or 0.0.0.0, not {host!r}."
        ) from None
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((address, port))
        except OSError as error:
            hint = " Stop what is using it, or pass --port." if error.errno == errno.EADDRINUSE else ""
            raise UserError(f"Cannot listen on {address} port {port}: {error.strerror}.{hint}") from None
    return address


def check_certificate(cert: Path, key: Path) -> None:
    def no_passphrase() -> str:
        raise UserError(f"{key}: the key has a passphrase. Give one that has none.")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, no_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise UserError(f"{key} is not the key of {cert}.") from None
        raise UserError(f"{cert} and {key} are not a PEM certificate chain and its private key.") from None
    except OSError as error:
        raise UserError(f"Cannot read {cert} or {key}: {error.strerror}.") from None
