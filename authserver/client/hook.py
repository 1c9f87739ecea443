"""The auth hook for httpx2, which sends the token to its resource and nowhere else."""

from collections.abc import AsyncGenerator, Callable, Generator

import httpx2


class ResourceAuth(httpx2.Auth):
    def __init__(self, resource: str, token: Callable[[], str], renew: Callable[[str], str]) -> None:
        self._resource = httpx2.URL(resource)
        self._token = token
        self._renew = renew

    def covers(self, url: httpx2.URL) -> bool:
        resource = self._resource
        # The path is decoded: a server may read `/api/%2e%2e/other` as `/other`.
        segments = [part.partition(";")[0] for part in url.path.replace("\\", "/").split("/")]
        return (
            _origin(url) == _origin(resource)
            and _folder(url).startswith(_folder(resource))
            and (resource.path == "/" or ".." not in segments)
        )

    def sync_auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        if not self.covers(request.url):
            yield request
            return
        token = self._token()
        response = yield _bearing(request, token)
        if self._worth_a_retry(request, response) and (newer := self._renew(token)) != token:
            yield _bearing(request, newer)

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        from anyio.to_thread import run_sync

        if not self.covers(request.url):
            yield request
            return
        token = await run_sync(self._token)
        response = yield _bearing(request, token)
        if self._worth_a_retry(request, response) and (newer := await run_sync(self._renew, token)) != token:
            yield _bearing(request, newer)

    def _worth_a_retry(self, request: httpx2.Request, response: httpx2.Response) -> bool:
        # After a redirect the first request may have had its effect, and a streamed body is spent.
        return (
            response.status_code == 401
            and response.request is request
            and isinstance(request.stream, httpx2.ByteStream)
        )


def _origin(url: httpx2.URL) -> tuple[str, str, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


def _folder(url: httpx2.URL) -> bytes:
    return url.raw_path.partition(b"?")[0].rstrip(b"/") + b"/"


def _bearing(request: httpx2.Request, token: str) -> httpx2.Request:
    request.headers["Authorization"] = f"Bearer {token}"
    return request
