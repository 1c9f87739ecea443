"""An HTTP API behind the gateway: the method and path choose the rule."""

from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote, unquote

from authserver.gateway import overrides
from authserver.gateway.call import Call, bad_request
from authserver.gateway.paths import Segments, join_path
from authserver.gateway.proxy import Outgoing, Proxy
from authserver.gateway.transfer import Transfer
from authserver.guard import Need, Refusal
from authserver.guard.arguments import http_arguments
from authserver.guard.asgi_http import RequestBody, header

# A body this small is sent with its headers, in one write.
_SMALL_BODY_BYTES = 64 * 1024
_QUERY_SAFE = "!$%&'()*+,/:;=?@[]"


class RestDoor:
    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy

    async def serve(self, call: Call, segments: Segments) -> None:
        transfer = Transfer(call, self.proxy.upstream)
        try:
            async with transfer.limited():
                await self._serve(call, transfer, segments or ("",))
        except Refusal as refusal:
            call.refused(refusal, self.proxy.guard.settings)
            await call.answer(refusal.status, refusal.headers, refusal.body)

    async def _serve(self, call: Call, transfer: Transfer, segments: Segments) -> None:
        upstream, guard = self.proxy.upstream, self.proxy.guard
        path, query = join_path(segments), quote(call.scope["query_string"], safe=_QUERY_SAFE)
        overrides.refuse_in_head(call)
        token = (call.authorization or "").partition(" ")[2].strip()
        if len(token) >= 20 and token in unquote(f"{path}?{query}"):
            raise bad_request("The URL holds the access token. Send it in the Authorization header only.")
        match = upstream.table.match(call.method, segments)
        if match is None:
            call.action = f"{call.method} {path}"
            # 401 comes first, so that a stranger learns nothing about the rules.
            call.caller = await guard.check(
                call.authorization, Need(action=call.action), client_ip=call.client_ip
            )
            raise guard.undeclared(call.authorization, call.action, call.client_ip)
        call.rule, call.action = match.rule.name, f"{call.method} {match.rule.path}"
        transfer.check_length(upstream.max_request_bytes)
        content_type = header(call.scope, b"content-type") or ""
        held = RequestBody(call.scope, call.receive)
        call.receive = held.receive

        async def arguments() -> Any:
            return http_arguments(path, query.encode(), content_type, await held.read())

        need = match.need(call.action, {})
        call.caller = await guard.check(
            call.authorization, need, client_ip=call.client_ip, arguments=arguments
        )
        body = await self._body(call, transfer, content_type.lower())
        length = {"content-length": str(transfer.length)} if transfer.length else {}
        url = f"{self.proxy.base_url}{path}{'?' if query else ''}{query}"
        await self.proxy.relay(call, transfer, [call.caller], Outgoing(url, body, length))

    async def _body(self, call: Call, transfer: Transfer, content_type: str) -> bytes | AsyncIterator[bytes]:
        upstream = self.proxy.upstream
        limit = upstream.max_request_bytes
        is_small = transfer.length is not None and transfer.length <= _SMALL_BODY_BYTES
        if call.method == "POST" and "urlencoded" in content_type:
            form = await transfer.read(min(limit, upstream.max_message_bytes))
            overrides.refuse_in_form(form)
            return form
        chunks = transfer.upload(limit)
        if call.method == "POST" and "multipart/" in content_type:
            chunks = _without_override(transfer, chunks)
        elif call.method == "POST" and not content_type:
            # Rack reads a body with no type as a form.
            chunks = _without_override(transfer, chunks, as_form=True)
        if is_small:
            return b"".join([chunk async for chunk in chunks])
        # The first chunk is read here, so that an HTTP/2 request with no body is sent with none.
        first = await anext(chunks, b"")
        return _chain(first, chunks) if first else b""


async def _without_override(
    transfer: Transfer, chunks: AsyncIterator[bytes], as_form: bool = False
) -> AsyncIterator[bytes]:
    """Stops before the chunk that completes a `_method` field, so the upstream never gets a whole request."""
    tail = b""
    async for chunk in chunks:
        with transfer.failing():
            (overrides.refuse_in_form if as_form else overrides.refuse_in_multipart)(tail + chunk)
        tail = (tail + chunk[-256:])[-256:]
        yield chunk


async def _chain(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for chunk in rest:
        yield chunk
