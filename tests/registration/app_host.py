"""An app's website: TLS on loopback, under a name that only a fake resolver knows."""

import json
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiohttp.abc import AbstractResolver
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from authserver.oauth.registration import fetching
from tests.registration.apps import EDITOR
from tests.support.loopback import free_port

NAME = "app.test"


def _certificate(directory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={NAME}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(NAME)]), False).sign(
        key, hashes.SHA256()
    )
    pem, path = serialization.Encoding.PEM, directory / "app.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + signed.public_bytes(pem))
    return path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits.append(self.path)
        with suppress(OSError):
            self.server.pages[self.path](self)

    def reply(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


class AppHost(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, certificate):
        # A port that came round again would give a new document the id of a client that is still stored.
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate)
        self.pages, self.hits, self.connections = {}, [], 0
        self.dns = {NAME: "127.0.0.1", "other.test": "127.0.0.1"}

    def finish_request(self, request, address):
        self.connections += 1
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)

    def url(self, path, host=NAME):
        return f"https://{host}:{self.server_port}{path}"

    def serve(self, path, body, status=200, headers=()):
        self.pages[path] = lambda handler: handler.reply(body, status, headers)
        return self.url(path)

    def document(self, path="/client.json", headers=(), **changes):
        """Publishes a client's metadata, and returns its client id."""
        return self.serve(path, {"client_id": self.url(path), **EDITOR, **changes}, headers=headers)


class _Resolver(AbstractResolver):
    def __init__(self, dns):
        self.dns = dns

    async def resolve(self, host, port=0, family=socket.AF_INET):
        if host not in self.dns:
            raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        found = {"hostname": host, "host": self.dns[host], "port": port}
        return [found | {"family": socket.AF_INET, "proto": 0, "flags": socket.AI_NUMERICHOST}]

    async def close(self):
        pass


@contextmanager
def app_host(directory):
    """While it is open, servers in this process can fetch from it, and from nowhere else."""
    certificate = _certificate(directory)
    with AppHost(certificate) as host, pytest.MonkeyPatch.context() as patch:
        network = fetching.Network(
            admits=lambda address: address == "127.0.0.1",
            resolver=lambda: _Resolver(host.dns),
            tls=ssl.create_default_context(cafile=certificate),
        )
        patch.setattr(fetching, "NETWORK", network)
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()
