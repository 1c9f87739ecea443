"""A stand-in for the authorization server that misbehaves on demand, which the real one will not."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.site import API


class FaultyServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.options = {
            "issuer": self.url,
            "resource": API,
            "client_id": "api",
            "client_secret": "s3cret",
            "timeout": 20,
        }
        self.closing = threading.Event()
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.events = []
        self.behaviour = {"introspect": active(), "approvals": reply(404, "no"), "usage": _record}

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        with suppress(ConnectionError):
            self.server.behaviour[self.path.rpartition("/")[2]](self)

    def log_message(self, *arguments):
        pass


def reply(status, body, **headers):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()

    def send(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(data)

    return send


def active(status=200, without=None, **changes):
    def send(handler):
        fields = {
            "active": True,
            "scope": "kv:read",
            "client_id": "cli",
            "sub": "usr_1",
            "username": "alice",
            "account": "default",
            "grant_id": "con_1",
            "aud": API,
            "iss": handler.server.url,
        }
        fields.pop(without, None)
        reply(status, fields | changes)(handler)

    return send


def hang(handler):
    handler.server.closing.wait()


def drip(handler):
    reply(200, "", **{"Content-Length": 100_000})(handler)
    _trickle(handler)


def drip_headers(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nServer: ")
    _trickle(handler)


def _trickle(handler):
    while not handler.server.closing.wait(0.05):
        handler.wfile.write(b" ")


def _record(handler):
    events = json.loads(handler.body)["events"]
    handler.server.events += events
    reply(200, {"recorded": len(events)})(handler)
