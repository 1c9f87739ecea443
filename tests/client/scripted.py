"""A loopback server that answers as a test tells it to, for faults that the real server never shows."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

METADATA = "/.well-known/oauth-authorization-server"
HANG_UP = object()
TOKENS = {
    "access_token": "at_1",
    "refresh_token": "rt_1",
    "expires_in": 900,
    "scope": "kv:read",
    "grant_id": "con_1",
}
INFO = {
    "username": "alice",
    "account": "default",
    "client_id": "cli",
    "grant_id": "con_1",
    "aud": ["https://api.example.com"],
    "scope": "kv:read",
    "expires_in": 900,
    "grant_expires_in": 86400,
}


class Scripted:
    """`replies[path]` is a list of `(status, body)` or `(status, body, headers)`. The last one repeats."""

    def __init__(self, url):
        self.url = url
        self.received = defaultdict(list)
        self.metadata = {
            "issuer": url,
            "authorization_endpoint": f"{url}/auth",
            "device_authorization_endpoint": f"{url}/device",
            "token_endpoint": f"{url}/token",
            "revocation_endpoint": f"{url}/revoke",
        }
        self.device = {
            "device_code": "dc",
            "user_code": "WDJB-MJHT",
            "verification_uri": f"{url}/verify",
            "expires_in": 600,
            "interval": 5,
        }
        self.replies = {
            METADATA: [(200, self.metadata)],
            "/device": [(200, self.device)],
            "/token": [(200, TOKENS)],
            "/revoke": [(200, b"")],
            "/oauth2/tokeninfo": [(200, INFO)],
        }


@contextmanager
def scripted_server():
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            script.received[self.path].append({**dict(parse_qsl(form)), **self.headers})
            queue = script.replies.get(self.path, [(200, {})])
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            if reply is HANG_UP:
                return
            status, body, *headers = reply
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_GET = do_POST = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        script = Scripted(f"http://127.0.0.1:{http.server_port}")
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield script
        finally:
            http.shutdown()
