"""Request bodies that stall or break off.

Granian has no time limit for a body, a thread waits inside its `read`, and a body that breaks off is handed
over as if it were whole. So a job looks for reads that take long, and hangs up on their senders.
"""

import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from authserver.errors import RateLimited, UserError
from authserver.serving.proxies import Proxies
from authserver.settings.operations import Operations

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.25
# When this many threads have each waited this long, their senders get no more time.
CROWD = 8
CROWDED_SECONDS = 1
SHUT_OUT_SECONDS = 10


class _Body:
    __slots__ = ("_bodies", "_declared", "_read", "_source", "cut", "peer")

    def __init__(self, bodies: "Bodies", environ: WSGIEnvironment) -> None:
        self._bodies = bodies
        self._source = environ["wsgi.input"]
        self._declared = environ.get("CONTENT_LENGTH")
        self._read = 0
        self.peer: str = environ["REMOTE_ADDR"]
        self.cut = False

    def read(self, size: int) -> bytes:
        bodies = self._bodies
        if size and bodies.shut_out and self.peer in bodies.shut_out:
            raise RateLimited(SHUT_OUT_SECONDS)
        bodies.waiting.add(self)
        try:
            data: bytes = self._source.read(size)
        finally:
            bodies.waiting.discard(self)
        self._read += len(data)
        # What is missing could have been the `scope` that narrows the request.
        if len(data) < size and (self.cut or self._read < int(self._declared or 0)):
            raise UserError("The body of the request broke off.")
        return data


class Bodies:
    def __init__(self, operations: Operations, port: int) -> None:
        self._timeout = operations.body_timeout
        self._proxies = Proxies(operations.trusted_proxies)
        self._port = port
        self._waited: dict[_Body, float] = {}
        self.waiting: set[_Body] = set()
        self.shut_out: dict[str, float] = {}

    def watching(self, app: WSGIApplication) -> WSGIApplication:
        def watched(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            environ["wsgi.input"] = _Body(self, environ)
            return app(environ, start_response)

        return watched

    def look(self) -> None:
        """A job. A trusted proxy is left alone, because its connections carry everyone's requests."""
        now = time.monotonic()
        self.shut_out = {peer: until for peer, until in self.shut_out.items() if until > now}
        waiting = [body for body in self.waiting.copy() if not self._proxies.trusts(body.peer)]
        # Counted in looks, not by the clock, so that a pause of this whole process is nobody's fault.
        self._waited = waited = {
            body: self._waited[body] + SECONDS_BETWEEN_LOOKS if body in self._waited else 0
            for body in waiting
        }
        slow = Counter(body.peer for body in waiting if waited[body] >= CROWDED_SECONDS)
        if slow.total() >= CROWD:
            peers = set(slow)
            self.shut_out |= {peer: now + SHUT_OUT_SECONDS for peer, count in slow.items() if count > 1}
        else:
            peers = {body.peer for body in waiting if waited[body] >= self._timeout}
        if peers:
            log.warning("hung up on stalled request bodies", extra={"fields": {"ips": sorted(peers)}})
            for body in waiting:
                body.cut |= body.peer in peers
            _hang_up(self._port, peers)


def _hang_up(port: int, peers: set[str]) -> None:
    """Granian tells neither a request's socket nor its sender's port, so all of a sender's sockets go."""
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):
            # Borrowed, not duplicated: closing a copy of SQLite's file would drop this process's locks on it.
            borrowed = socket.socket(fileno=int(name))
            try:
                here, there = borrowed.getsockname(), borrowed.getpeername()
                if isinstance(here, tuple) and here[1] == port and there[0] in peers:
                    borrowed.shutdown(socket.SHUT_RDWR)
            finally:
                borrowed.detach()
