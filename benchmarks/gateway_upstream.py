"""The upstream for benchmarks/gateway.py: it counts what it is sent, and sends as much as it is asked for."""

CHUNK = b"0123456789abcdef" * 4096


async def app(scope, receive, send):
    size, more = 0, scope["method"] != "GET"
    while more:
        event = await receive()
        size, more = size + len(event.get("body", b"")), event.get("more_body")
    await send({"type": "http.response.start", "status": 200, "headers": []})
    if scope["query_string"]:
        for _ in range(int(scope["query_string"]) // len(CHUNK)):
            await send({"type": "http.response.body", "body": CHUNK, "more_body": True})
    await send({"type": "http.response.body", "body": b"" if scope["query_string"] else b"%d" % size})
