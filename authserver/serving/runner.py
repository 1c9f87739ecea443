"""Runs the server under Granian."""

import logging
from functools import partial
from pathlib import Path
from wsgiref.types import WSGIApplication

from granian import Granian
from granian.constants import Interfaces, SSLProtocols

from authserver.admin.catalogue import apply_catalogue, read_catalogue
from authserver.server import Server
from authserver.serving.app import create_app
from authserver.serving.jobs import start_jobs
from authserver.settings import load_settings
from authserver.store.audit import OPERATOR
from authserver.store.schema import migrate

# Requests that wait for the disk, the database or a password hash must leave threads for introspection.
THREADS = 16


def _load_worker(config: Path) -> WSGIApplication:
    logging.basicConfig(level=logging.INFO)
    server = Server.open(load_settings(config))
    start_jobs(server)
    return create_app(server)


def serve(
    server: Server, host: str, port: int, workers: int, tls_cert: Path | None, tls_key: Path | None
) -> None:
    file = read_catalogue(server)
    # What would stop a worker from starting is better said once, here.
    create_app(server)
    migrate(server.db)
    with server.db.write() as tx:
        apply_catalogue(server, tx, OPERATOR, file)
    server.db.close()
    Granian(
        "authserver",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        blocking_threads=THREADS,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=10,
        ssl_cert=tls_cert,
        ssl_key=tls_key,
        ssl_protocol_min=SSLProtocols.tls12,
    ).serve(target_loader=partial(_load_worker, server.settings.source), wrap_loader=False)
