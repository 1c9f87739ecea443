"""Blocking calls to the authorization server, over pooled connections."""

import os
from typing import Any
from urllib.parse import urlsplit

import urllib3

from authserver.errors import Unavailable
from authserver.guard.settings import Settings
from authserver.guard.sync_connections import HttpConnection, HttpsConnection
from authserver.guard.wire import MAX_REPLY_BYTES, Post, read_reply

_KEPT_CONNECTIONS = 64


class SyncHttp:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prefix = urlsplit(settings.server_url).path
        self._tls = settings.tls_context()
        # By process id: a forked worker that shared its parent's socket could read another call's answer.
        self._pools: dict[int, urllib3.HTTPConnectionPool] = {}

    def post(self, post: Post) -> dict[str, Any]:
        try:
            response = self._pool().urlopen(
                "POST",
                self._prefix + post.path,
                body=post.body,
                headers=post.headers(self._settings),
                redirect=False,
                preload_content=False,
            )
            body = b""
            while chunk := response.read1(MAX_REPLY_BYTES):
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    response.close()
                    raise Unavailable(f"{post.path} answered at too great a length")
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"{post.path} did not answer ({error})") from None
        return read_reply(post, response.status, body)

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def _pool(self) -> urllib3.HTTPConnectionPool:
        if (pool := self._pools.get(os.getpid())) is None:
            pool = urllib3.connection_from_url(
                self._settings.server_url,
                maxsize=_KEPT_CONNECTIONS,
                retries=False,
                timeout=urllib3.Timeout(total=self._settings.timeout),
                **({"ssl_context": self._tls} if self._tls else {}),
            )
            pool.ConnectionCls = HttpsConnection if self._tls else HttpConnection
            self._pools[os.getpid()] = pool
        return pool
