"""urllib3 connections whose timeout covers the whole reply. Its own starts again with every byte."""

import http.client
import io
import socket
from time import monotonic
from typing import Any

from urllib3 import connection


class _ByDeadline(io.RawIOBase):
    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._raw = sock.makefile("rb", buffering=0)
        # urllib3 has just set this to what is left of the total.
        self._deadline = monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - monotonic()) <= 0:
            raise TimeoutError("timed out")
        self._sock.settimeout(left)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp.close()
        self.fp = io.BufferedReader(_ByDeadline(sock))


class HttpConnection(connection.HTTPConnection):
    response_class = _Response


class HttpsConnection(connection.HTTPSConnection):
    response_class = _Response
